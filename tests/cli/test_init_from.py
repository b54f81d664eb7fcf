"""`provision init --from` against a real sshd, as a new user meets it."""

import os
import shlex
import shutil
from pathlib import Path

import click
import pytest

from tests.lab.slurm import Slurm
from tests.lab.terminal import Terminal
from tests.support.command import PROVISION, ROOT
from tests.support.needs import need_python36
from tests.support.surveyed_site import SurveyedSite

SUPERCOMPUTER = """
echo Welcome
export API_PASSWORD=hunter2 LICENCE=/hunter2
export six_ALL_CCFRWORK=/mnt/work/six/commun ALL_CCFRWORK=/mnt/work/six/commun WORK=/mnt/work/six/$USER
export six_ALL_CCFRSCRATCH=/mnt/scratch/six/commun
"""
SUPERCOMPUTER_AREAS = {
    "team_group": "six",
    "team_work": "/mnt/work/six/commun",
    "team_scratch": "/mnt/scratch/six/commun",
    "team_flash": "/mnt/flash/projects/six",
    "personal_work": "/mnt/work/six/ual01",
}


@pytest.fixture
def site(own_lab, tmp_path):
    return SurveyedSite(own_lab, tmp_path)


def supercomputer(site):
    accounts = [site.lab.account(name, groups=["six", "matlab"]) for name in ("ual01", "ual42")]
    for path in ("/mnt/work/six/commun", "/mnt/scratch/six/commun", "/mnt/flash/projects/six"):
        site.folder(path, "six")
    for account in accounts:
        site.folder(f"/mnt/work/six/{account.name}", "six", account, 0o2770)
    site.login_variables(SUPERCOMPUTER)
    return accounts


def company_lab(site):
    account = site.lab.account("nuser")
    site.lab.tmpfs(account.home / "Backups", owner=account)
    site.folder("/mnt/zdata/users/nuser", owner=account)
    return account, {"personal_work": "/mnt/zdata/users/nuser"}, "# backups: ~/Backups"


def cloud(site):
    return site.lab.account("nuser", shell="tcsh"), {}, "No team group was found"


def centre(site):
    account = site.lab.account("nuser", shell="bash")
    account.write("user-scratch/notes", "mine")
    site.folder("/mnt/capstor/nuser", owner=account)
    site.login_variables("export SCRATCH=/mnt/capstor/$USER PYTHONPATH=/mnt")
    return account, {"personal_scratch": "/mnt/capstor/nuser"}, "personal_links: false"


def course(site):
    for team in ("team01", "team02"):
        site.folder(f"/mnt/courses/vision/{team}", team)
    chosen = {"team_group": "team01", "team_work": "/mnt/courses/vision/team01"}
    return site.lab.account("student1", groups=["students", "team01"]), chosen, "groups of yours: students"


def own_variable(site):
    """A teammate's login would lack it."""
    account = site.lab.account("nuser", groups=["six"])
    path = site.folder("/mnt/a/b/c/d/{{ it's }} #1", "six")
    site.folder(f"{path}/models", "six")
    account.write(".profile", f"export SHARED={shlex.quote(path)}; export HF_HOME=$SHARED/models")
    return account, {"team_group": "six", "team_work": path}, 'team_work: !unsafe "/mnt/a'


def state(*folders):
    paths = [path for folder in folders for path in (folder, *folder.rglob("*"))]
    return {path: (found.st_ino, found.st_mtime_ns, found.st_ctime_ns) for path in paths for found in [path.lstat()]}


def test_one_login_that_changes_nothing(site):
    lead, _ = supercomputer(site)
    places = lead.home, site.lab.outside("/mnt")
    before = state(*places)
    done = site.init(lead, "--json")
    assert state(*places) == before and site.sshd.log().count("Accepted publickey") == 1
    assert done.json["chosen"] == SUPERCOMPUTER_AREAS and done.json["found"]["slurm"] is None
    assert [group["name"] for group in done.json["found"]["groups"]] == ["six", "matlab"]
    text = site.inventory.read_text()
    assert "team_work: /mnt/work/six/commun " in text and "hunter2" not in text + done.out + done.err


def test_a_refused_login_writes_nothing(site):
    done = site.init(site.lab.account(authorized=False), "new", "--json", expect=4)
    assert done.json["file"] is None and done.json["unreachable"] and os.listdir(site.laptop) == []
    assert "give a password with -k" in done.err and "--me" not in done.err


@pytest.mark.thorough
def test_from_an_empty_folder_to_a_status_page(own_lab, tmp_path):
    site = SurveyedSite(own_lab, tmp_path, has_slurm=True)
    lead, teammate = supercomputer(site)
    flags = ["--ssh-config", own_lab.ssh_config]
    with Slurm(
        own_lab, config="PartitionName=long Nodes=ALL State=UP\nPartitionName=old Nodes=ALL State=DOWN"
    ) as slurm:
        site.sshd = slurm.sshd
        key = shutil.copy2(own_lab.key, tmp_path / "id_cluster")
        done = site.init(lead, "--private-key", key)
        text = site.inventory.read_text()
        assert done.err == "" and "  partition: main" in text and "# partition: long" in text and ": old" not in text
        site.follow(done.out)
        site.provision("run", "onboarding.yml", "--me", *flags)
        site.inventory.write_text(text.replace("# teammate:", "teammate:").replace("LOGIN", teammate.name))
        join = site.provision("publish", *flags).out.split()[-1]
        joined = site.sshd.run(teammate, f"{join} --yes", timeout=300)
        assert joined.returncode == 0, joined.stdout + joined.stderr
        assert os.readlink(lead.home / "user") == "/mnt/work/six/ual01" and not (teammate.home / "user").is_symlink()
        assert site.sshd.run(teammate, "echo $PROD; umask").stdout == "/mnt/work/six/commun\n0007\n"
        site.provision("schedule", "add", "nightly.yml", "--at", "03:00", "--me", *flags)
        site.provision("schedule", "run", "nightly", "--me", *flags)
        [team] = site.provision("status", "--html", "status.html", "--json", *flags, expect=3).json["teams"]
        assert {one["user"]: one["rollout"] for one in team["members"]} == {
            "laptop_name": "never",
            "teammate": "current",
        }
        assert "/mnt/flash/projects/six" in (tmp_path / "status.html").read_text()
        again = site.init(lead, "again", "--json").json  # onboarding's own variables and links mislead nothing
        assert again["chosen"] == {**SUPERCOMPUTER_AREAS, "slurm_partition": "main"}
        assert "$PROD " not in (tmp_path / again["file"]).read_text()


@pytest.mark.thorough
@pytest.mark.parametrize("kind", [company_lab, cloud, centre, course, own_variable])
def test_the_next_command_works(site, kind):
    account, chosen, line = kind(site)
    done = site.init(account, "my project", "--json").json
    assert done["chosen"] == chosen and line in (site.laptop / done["file"]).read_text()
    site.follow(f"preview: {done['next']}")


@pytest.mark.thorough
def test_a_password_a_port_a_jump_host_and_an_old_python(site):
    server = site.lab.sshd("PasswordAuthentication yes")
    account, gate = site.lab.account(password="sesame", authorized=False), site.lab.account()
    with site.lab.ssh_config.open("a") as config:
        config.write(f"Host 127.0.0.1\n  User {account.name}\n")
    words = ["--port", server.port, "--jump", f"{gate.name}@{site.sshd.alias}", "--python", need_python36(), "-k"]
    done = site.provision("init", "--from", "127.0.0.1", "--ssh-config", site.lab.ssh_config, *words, stdin="sesame\n")
    text = site.inventory.read_text()
    assert "Tasks run on Python 3.6" in text and f"{{cluster: {account.name}}}" in text and "sesame" not in text
    site.follow(done.out, stdin="sesame\n")


@pytest.mark.thorough
def test_questions_at_a_terminal(site):
    account = site.lab.account(groups=["six", "seven"])
    for group in ("six", "seven"):
        site.folder(f"/mnt/{group}", group)
    argv, environment = [*PROVISION, *site.init_words(account)], {**os.environ, "HOME": str(site.laptop)}
    with Terminal(argv, environment, site.laptop) as terminal:
        terminal.expect("Number [1]: ")
        terminal.type("\x03")
        assert terminal.wait() == 130 and os.listdir(site.laptop) == []
    with Terminal(argv, environment, site.laptop) as terminal:
        terminal.expect("  2. seven  (/mnt/seven)\n  3. no team\nNumber [1]: ")
        terminal.type("9\n")
        terminal.expect("from 1 to 3")
        terminal.type("2\n")
        assert terminal.wait() == 0
    assert "\n      team_work: /mnt/seven" in site.inventory.read_text()


@pytest.mark.thorough
def test_what_hangs_costs_a_comment(site):
    lead, _ = supercomputer(site)
    site.login_variables(f"{SUPERCOMPUTER}\nexport STORE=/mnt/dead/store PATH=$PATH:/mnt/dead/bin")
    for program in ("sinfo", "sacctmgr", "crontab"):
        site.replace_program(program, "exec sleep 600")
    with site.lab.dead_mount(site.lab.outside("/mnt/dead")):
        assert site.init(lead, "--json").json["chosen"] == SUPERCOMPUTER_AREAS
    said = " ".join(site.inventory.read_text().replace("#", "").split())
    for part in (
        "(sinfo): no answer",
        "(sacctmgr): no answer",
        "cron can't be used: no answer",
        "$STORE",
        "/mnt/dead/bin",
    ):
        assert part in said
    assert site.sshd.run(lead, f"pgrep -u {lead.uid} -x sleep").returncode == 1


@pytest.mark.thorough
def test_a_login_shell_that_hangs(site):
    lead, _ = supercomputer(site)
    lead.write(".profile", "echo hunter2; sleep 600")
    done = site.init(lead)
    text = site.inventory.read_text()
    assert "A login shell took over" in done.err and "hunter2" not in text + done.err
    assert "# login_env: true" in text and "team_work: /mnt/work/six/commun" in text


@pytest.mark.thorough
def test_accounts_of_this_cluster(site):
    """The lab's Slurm keeps no accounts, so these programs only print what sacctmgr's manual describes."""
    site.replace_program("sinfo", "echo 'A banner'; echo 'cpu|up|1:00:00|(null)'; echo 'gpu|up|2:00:00|gpu:4'")
    site.replace_program("sacctmgr", r"printf 'here|six|ours\nhere|ours|ours\nthere|far|ours\n'")
    site.replace_program("scontrol", "echo 'ClusterName             = here'")
    done = site.init(site.lab.account(), "--json").json
    assert done["found"]["slurm"]["accounts"] == ["ours", "six"]
    assert done["chosen"] == {"slurm_account": "ours", "slurm_partition": "cpu"}


@pytest.mark.thorough
def test_on_the_login_node_itself(own_lab, tmp_path):
    installed = [own_lab.root / "checkout", own_lab.root / "libraries"]
    for source, path in zip([ROOT, Path(click.__file__).parents[1]], installed, strict=True):
        own_lab.bind_mount(source, path)
    site = SurveyedSite(own_lab, tmp_path)
    lead, _ = supercomputer(site)
    start = f"env PYTHONPATH={installed[0]}:{installed[1]} /usr/bin/python3 -B -m provision"
    lead.write(".bashrc", f'provision() {{ {start} "$@"; }}')
    assert site.sshd.run(lead, "provision init").returncode == 0
    done = site.sshd.run(lead, "provision init --from login1.alpha.example.org -c local")
    assert done.returncode == 0 and "/mnt/work/six/commun" in done.stdout, done.stdout + done.stderr
    previewed = site.sshd.run(lead, done.stdout.rpartition("preview: ")[2], timeout=300)
    assert previewed.returncode == 0 and "ual01@alpha" in previewed.stdout, previewed.stdout + previewed.stderr
    other = site.sshd.run(lead, "provision init --from ual42@alpha -c local other")
    assert other.returncode == 4 and "leave out -c local" in other.stdout and not (lead.home / "other").exists()
    full = site.sshd.run(lead, "provision init --from alpha -c local full >/dev/full")
    assert full.returncode == 2 and "can't write to standard output" in full.stderr
