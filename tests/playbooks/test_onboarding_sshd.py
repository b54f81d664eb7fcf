"""Onboarding of real accounts behind OpenSSH's sshd, judged by logging in afterwards."""

import json
import os
import re
import shlex
import subprocess

import pytest

from provision.sandbox.scripts import CLOUD_SDK, SKELETON_BASHRC, SKELETON_PROFILE
from tests.support.needs import need_program
from tests.support.project import Project, changed, picture

AWKWARD = 'it\'s "two"  $(touch ~/ran) `touch ~/ran` \\ !x\nlines'
SCONTROL = "#!/bin/sh\n[ \"$*\" = 'show hostnames n[1-2]' ] && printf 'n1\\nn2\\n'\n"


class Site(Project):
    """One account of a team whose storage has an awkward name."""

    def __init__(self, folder, lab, sshd, shell="bash", member=True, connection="ssh"):
        super().__init__(folder)
        need_program(shell)
        self.sshd, self.user = sshd, lab.account(shell=shell, groups=["onboarded"] if member else [])
        self.work = lab.folder(f"{self.user.name}'s $(team) work", "onboarded", 0o2770)
        self.personal = lab.folder(mode=0o700)
        os.chown(self.personal, self.user.uid, self.user.gid)
        self.sdk = self.work / "lib/google-cloud-sdk"
        for name, text in {**CLOUD_SDK, "../../start-prod": "echo started\n"}.items():
            (self.sdk / "bin").mkdir(parents=True, exist_ok=True)
            (self.sdk / name).write_text(text)
            (self.sdk / name).chmod(0o755)
        self.flags = ["--ssh-config", lab.ssh_config, "-c", connection]
        self.describe()

    def describe(self, login_env=False, **variables):
        inventory = {
            "clusters": {"alpha": {"login": self.sshd.alias, "login_env": login_env, "vars": variables}},
            "users": {"new_user": {"accounts": {"alpha": self.user.name}}},
        }
        (self.folder / "inventory/site.yml").write_text(json.dumps(inventory))

    def run(self, command):
        ran = self.sshd.run(self.user, command)
        assert (ran.returncode, ran.stderr) == (0, "")
        return ran.stdout

    def at_terminal(self, **commands):
        """What each command prints when it is typed into an interactive login."""
        typed = "\n".join(f"echo '<'{name}'>'; {command}; echo '</'{name}'>'" for name, command in commands.items())
        screen = self.sshd.run_on_pty(self.user, typed)
        assert "Password" not in screen
        found = {name: re.search(f"<{name}>\n(.*?)\n?</{name}>", screen, re.DOTALL) for name in commands}
        assert all(found.values()), screen
        return {name: match[1] for name, match in found.items()}


@pytest.fixture
def site(tmp_path, lab, sshd):
    return lambda **settings: Site(tmp_path, lab, sshd, **settings)


@pytest.mark.parametrize("connection", ["ssh", "fabric"])
@pytest.mark.parametrize("shell", ["bash", "zsh"])
@pytest.mark.one_in(3)
def test_a_member_gets_everything(site, shell, connection):
    site = site(shell=shell, connection=connection)
    user, work = site.user, site.work
    login_lines = f"export TEAM_WORK={shlex.quote(str(work))} LD_LIBRARY_PATH=/opt/lib\n"
    user.write(".bashrc", SKELETON_BASHRC)
    user.write(".profile", SKELETON_PROFILE + login_lines)
    user.write(".zlogin", login_lines)
    user.write(".conda/environments.txt", "/envs/mine\n")
    user.write(".pdshrc", "export MINE=kept\n")
    user.write("bin/scontrol", SCONTROL, 0o755)
    switches = dict.fromkeys(["team_links", "gsutil", "cargo", "pdshrc", "move_conda", "slurm_helpers"], True)
    site.describe(
        login_env=True,
        team_group="onboarded",
        team_work="$TEAM_WORK",
        personal_work=str(site.personal),
        locate_indexes=["/a b.db", "~/c.db"],
        shell_exports={"AWKWARD": AWKWARD},
        shell_aliases={"greet": "echo 'hi  there'"},
        **switches,
    )
    start = picture(user.home)
    assert changed(site.onboard())
    assert changed(site.onboard()) == {}

    assert site.run("true") == ""
    assert site.run('touch "$PROD/new"; printf "%s\\n" "$CONDA_ENVS_PATH" "$AWKWARD"; gsutil ls') == (
        f"{work}/conda\n{AWKWARD}\nstand-in gsutil: ls\n"
    )
    assert (work / "new").stat().st_mode & 0o777 == 0o660
    job = "PATH=~/bin:$PATH; SLURM_JOB_NODELIST='n[1-2]' SLURM_JOB_GPUS=0,1,2; makehostfile; makehostfile 8; first_node"
    assert site.run(job) == "n1 slots=3\nn2 slots=3\nn1 slots=8\nn2 slots=8\nn1\n"
    assert site.run("""env -i HOME="$HOME" sh -c '. ~/.pdshrc; echo "$MINE $PROD"'""") == f"kept {work}\n"
    assert "ran it" in site.sshd.run_on_pty(user, f"{shell} -ic 'echo ran\\ it'")
    assert site.at_terminal(
        group="id -gn",
        umask="umask | tail -c 4",
        cache='echo "$TRANSFORMERS_CACHE"',
        late='echo "$TEAM_WORK $LD_LIBRARY_PATH"',
        gsutil="sh -c 'command -v gsutil'",
        start="start-prod",
        greet="greet",
        aliases="alias myjobs locate | grep -c -e squeue -e 'a b.db'",
    ) == {
        "group": "onboarded",
        "umask": "007",
        "cache": f"{work}/models",
        "late": f"{work} /opt/lib",
        "gsutil": f"{site.sdk}/bin/gsutil",
        "start": "started",
        "greet": "hi  there",
        "aliases": "2",
    }

    after = picture(user.home)
    links = {name: target for name, (mode, target) in after.items() if mode.startswith("l")}
    assert links == {"prod": str(work), "user": str(site.personal), ".conda": f"{site.personal}/.conda"}
    assert after[".cargo/config.toml"][1].strip() == b"[net]\ngit-fetch-with-cli = true"
    assert not {"ran", ".bash_profile"} & set(after)

    assert site.provision("undo").returncode == 0
    assert {name: entry for name, entry in picture(user.home).items() if "history" not in name} == start


@pytest.mark.parametrize(("shell", "connection"), [("bash", "fabric"), ("zsh", "ssh")])
def test_someone_who_is_not_a_member_yet_is_told_and_can_still_log_in(site, shell, connection):
    site = site(shell=shell, connection=connection, member=False)
    variables = {"team_work": str(site.work), "team_links": True, "gsutil": True, "default_project_command": "false"}
    assert "not in the group onboarded yet" in json.dumps(site.onboard(team_group="onboarded", **variables))
    assert site.at_terminal(group="id -gn", prod="echo $PROD") == {"group": site.user.name, "prod": str(site.work)}
    assert site.provision("undo").returncode == 0


def test_an_sg_that_refuses_locks_nobody_out(tmp_path, own_lab):
    site = Site(tmp_path, own_lab, own_lab.sshd())
    subprocess.run(own_lab.inside("mount", "--bind", "/bin/false", "/usr/bin/sg"), check=True)
    [target] = site.onboard(team_group="onboarded", exits=3).values()
    assert f"a terminal has the group {site.user.name}, not onboarded" in target["attention"][0]
    assert site.at_terminal(group="id -gn") == {"group": site.user.name}


def test_with_no_variables_login_shells_load_bashrc_and_nothing_else_changes(site):
    site = site()
    site.user.write(".bashrc", "alias mine='echo kept'\nLOADS=x$LOADS\n")
    before = site.at_terminal(umask="umask", group="id -gn")
    site.onboard()
    after = site.at_terminal(umask="umask", group="id -gn", mine="mine", loads="echo $LOADS")
    assert after == {**before, "mine": "kept", "loads": "x"}


def test_own_dotfiles_and_settings_stay_and_nothing_is_left_open_to_the_team(site):
    site = site()
    user = site.user
    # As on RHEL, where .bashrc has no guard and reads a system file that sets the umask.
    user.write("dotfiles/bashrc", "umask 002\nexport HF_DATASETS_CACHE=/mine\nalias myjobs='echo mine'\n")
    user.write("dotfiles/bash_profile", ". ~/.bashrc\nexport MINE=kept\n")
    user.write(".profile", "echo bash does not read this\n")
    for name in ("bashrc", "bash_profile"):
        (user.home / f".{name}").symlink_to(f"dotfiles/{name}")
    switches = dict.fromkeys(["cargo", "pdshrc", "shell_zsh", "slurm_helpers"], True)
    site.onboard(team_group="onboarded", team_work=str(site.work), **switches)
    assert site.run("umask") == "0007\n"
    seen = site.at_terminal(mine="echo $MINE $HF_DATASETS_CACHE", jobs="myjobs", group="id -gn")
    assert seen == {"mine": "kept /mine", "jobs": "mine", "group": "onboarded"}
    after = picture(user.home)
    assert (after[".bashrc"][1], after[".profile"][1]) == ("dotfiles/bashrc", b"echo bash does not read this\n")
    assert [name for name, (mode, _) in after.items() if mode[0] != "l" and "w" in mode[4:]] == []


def test_a_mounted_backups_folder_is_used_and_a_dead_one_does_not_hang_the_login(site, lab):
    site = site()
    user = site.user
    user.write(".vimrc", "set number\n")
    shared = lab.tmpfs(user.home / "Backups", owner=user)
    site.onboard(backups="~/Backups")
    assert (shared / ".vimrc").read_text() == "set number\n"
    assert changed(site.onboard(backups="~/Backups")) == {}
    # A `test` that never returns is how a dead mount looks to the login.
    user.write("bin/test", "#!/bin/sh\ntouch ~/asked\nexec sleep 600\n", 0o755)
    user.write(".bashrc", "PATH=~/bin:$PATH\n" + (user.home / ".bashrc").read_text())
    assert site.run("echo in") == "in\n"
    assert not (user.home / "asked").exists()
    assert site.at_terminal(here="echo in") == {"here": "in"}
    assert (user.home / "asked").exists()


def test_the_real_laptops_ssh_config_can_be_taken_back(site):
    site = site()
    config = site.home / ".ssh/config"
    config.parent.mkdir()
    config.write_text("ServerAliveInterval 7\n")
    site.onboard("-t", "laptop", laptop_ssh_alias="work")
    assert f"Host work\n    HostName {site.sshd.alias}\n    User {site.user.name}\n" in config.read_text()
    assert site.provision("undo", "-l", "localhost").returncode == 0
    assert config.read_text() == "ServerAliveInterval 7\n"

    site.flags = ["-c", "local", "-e", "provision_account=root"]
    assert "running on the cluster itself" in json.dumps(site.onboard("-t", "laptop", laptop_ssh_alias="work"))
    assert config.read_text() == "ServerAliveInterval 7\n"
