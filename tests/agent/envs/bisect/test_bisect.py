"""Real envs, broken among harmless changes. The commands that bisect gives must repair them."""

import json
import os
import shlex
import shutil
import signal
import subprocess

import pytest

from provision.agent.envs.bisect.redirection import redirected
from provision.agent.envs.bisect.scratch import Plan, Progress
from provision.agent.system.disk import Disk
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.system.typed_json import from_json
from provision.agent.view import View
from tests.support.command import PROVISION, SAMPLES, provision
from tests.support.env_sites import CHECK, fingerprints, rewrite
from tests.support.needs import need_program
from tests.support.packages import base_python, commit, git, wheel
from tests.support.waiting import wait_until

IDENTITY = {f"GIT_{role}_{key}": "lead" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}


def bisect(site, *flags, expect=3, **more):
    ends = f"{site.prefix}@last-good", site.prefix
    return site.env("bisect", *ends, *flags, expect=expect, **more)


def culprits(found):
    return [" ".join(filter(None, one.values())) for one in found["culprits"]]


def repaired(site, commands, check=CHECK, **more):
    script = "\n".join([*commands, f"PATH={site.prefix}/bin:$PATH", check])
    channel = {"CONDA_CHANNELS": site.channel.url} if hasattr(site, "channel") else {}
    return site.run("bash", "-ec", script, MAMBA_ALWAYS_YES="true", **channel, **IDENTITY, **more).returncode == 0


def add_noise(site):
    for name in ("extra1", "extra2"):
        wheel(site.wheels, name, "1.0")
    site.pip("install", "extra1", "extra2")
    commit(site.clone.parent / "other", {"a": "b"})
    rewrite(site.site_packages / "notes.txt", "harmless")


def conda_upgrade(site):
    site.conda("install", "alpha=2.0")
    return ["package alpha 1.0 2.0"]


def pip_over_conda_without_its_record(site):
    site.pip("install", "alpha==2.0")
    next(site.prefix.glob("conda-meta/alpha-*")).unlink()  # as `conda list` does
    return ["package alpha 1.0 2.0"]


def two_causes(site):
    site.pip("install", "beta==2.0")
    rewrite(site.site_packages / "zz.pth", "import sys; sys.modules['gamma'] = None\n")
    return ["package beta 1.0 2.0", f"file {site.site_packages.relative_to(site.prefix)}/zz.pth stray"]


def edit_of_the_same_size(site):
    path = site.site_packages / "gamma/__init__.py"
    rewrite(path, path.read_text().replace("1.0", "9.9"))
    return [f"file {path.relative_to(site.prefix)} intact edited"]


def removed_folder(site):
    shutil.rmtree(site.site_packages / "gamma")
    return [f"file {site.site_packages.relative_to(site.prefix)}/gamma intact missing"]


def lost_edit_in_the_clone(site):
    git(site.clone, "checkout", "src/mylib/__init__.py")
    return ["file mylib: src/mylib/__init__.py edited intact"]


def folder_replaced_by_a_link(site):
    rewrite(site.home / "mine/__init__.py", "VERSION = 'mine'\n")
    shutil.rmtree(site.site_packages / "gamma")
    (site.site_packages / "gamma").symlink_to(site.home / "mine")
    return [f"file {site.site_packages.relative_to(site.prefix)}/gamma stray"]


def step_back_among_new_commits(site):
    good, base = git(site.clone, "rev-parse", "HEAD"), git(site.clone, "rev-parse", "HEAD~")
    git(site.clone, "status")  # which refreshes the index of the copied clone
    git(site.clone, "reset", "--keep", base)
    git(site.clone, "commit", "--allow-empty", "-qm", "Harmless")
    return [f"commit mylib {good} {base}"]


def commit_among_others(site):
    def add(path, text):
        rewrite(site.clone / path, text)
        git(site.clone, "add", path)
        git(site.clone, "commit", "-qm", f"Change {path}", path)
        return git(site.clone, "rev-parse", "HEAD")

    core = (site.clone / "src/mylib/core.py").read_text()
    commits = [add("a", "1"), add("b", "2"), add("src/mylib/core.py", core + "    assert 0\n"), add("c", "3")]
    rewrite(site.clone / "src/mylib/core.py", "# a harmless edit\n" + core + "    assert 0\n")
    return [f"commit mylib {commits[1]} {commits[2]}"]


@pytest.mark.parametrize(
    "spoil",
    [
        two_causes,
        *(conda_upgrade, pip_over_conda_without_its_record, edit_of_the_same_size),
        *(commit_among_others, removed_folder, lost_edit_in_the_clone),
        *(folder_replaced_by_a_link, step_back_among_new_commits),
    ],
)
@pytest.mark.one_in(9)
def test_the_culprits_are_found_and_taken_back(conda_site, spoil):
    site = conda_site
    add_noise(site)
    expected = spoil(site)
    before = fingerprints(site.team)

    found = bisect(site, "--json").json

    assert (culprits(found), found["verified"], found["dependents"]) == (expected, True, [])
    assert fingerprints(site.team) == before and not os.path.exists(found["scratch"])
    assert repaired(site, found["commands"])
    assert (site.site_packages / "extra1").exists() and (site.site_packages / "notes.txt").exists()


@pytest.mark.thorough
def test_taking_an_edit_back_keeps_it_and_the_edits_that_good_had(venv_site):
    site, local = venv_site, venv_site.clone / "src/mylib/local.py"
    wheel(site.wheels, "delta", "1.0", {"delta/a.py": "assert 0\n", "delta/b.py": ""})
    site.pip("install", "delta")
    rewrite(site.site_packages / "delta/a.py", "# mended by hand\n")
    check = f"{CHECK} && python -c 'import delta.a, delta.b'"
    site.env("snapshot", site.prefix, "--check-with", check)
    rewrite(site.site_packages / "delta/b.py", "assert 0\n")
    rewrite(local, "a day's work\n")

    assert repaired(site, bisect(site, "--json").json["commands"], check)
    assert local.with_name("local.py.off").read_text() == "a day's work\n"


@pytest.mark.thorough
def test_a_check_that_builds_in_the_clone_gets_a_clean_copy_by_any_name(venv_site):
    site = venv_site
    wheel(site.wheels, "beta", "1.5")
    site.pip("install", "beta==1.5")
    build = "[ -e built ] || $TEAM/prod/bin/python -c 'import beta; print(beta.VERSION)' > built"
    before = fingerprints(site.team)
    found = bisect(site, "--json", "--check-with", f'cd "$TEAM"/code/mylib; {build}; grep 1.0 built', TEAM=site.team)
    assert (culprits(found.json), fingerprints(site.team)) == (["package beta 1.0 1.5"], before)


@pytest.mark.parametrize(
    ("check", "wanted"),
    [
        ("~/link/bin/python -c 'import mylib' mylib", "/s/bin/python -c 'import mylib' mylib"),
        (
            "cd mylib && pytest ${W}/mylib/tests mylib/a mylibs/a",
            "cd /s/src/mylib && pytest /s/src/mylib/tests /s/src/mylib/a mylibs/a",
        ),
        ('cd "$W"/mylib; ls $W $UNSET/x /usr/bin 1/2', 'cd "/s/src/mylib"; ls $W $UNSET/x /usr/bin 1/2'),
    ],
)
def test_a_check_is_pointed_at_the_copy(tmp_path, check, wanted):
    (tmp_path / "link").symlink_to("prod")
    view = View(Disk(Heartbeat()), str(tmp_path), {"W": str(tmp_path)}, 0)
    assert redirected(check, {f"{tmp_path}/prod": "", f"{tmp_path}/mylib": "src/mylib"}, "/s", view) == wanted


def versions_site(site, wheels, check):
    """`wheels` maps a name to the requirements of its 1.0 and its 2.0. The env goes from all 1.0 to all 2.0."""
    for name, requires in wheels.items():
        for version, needed in zip(("1.0", "2.0"), requires, strict=True):
            wheel(site.wheels, name, version, requires=needed)
    site.run(base_python(), "-m", "venv", "--without-pip", site.prefix)
    site.pip("install", *(f"{name}==1.0" for name in wheels))
    site.env("snapshot", site.prefix, "--check-with", check)
    site.pip("install", *(f"{name}==2.0" for name in wheels))


@pytest.mark.thorough
def test_changes_that_break_together_and_mixtures_that_cannot_be_installed(site):
    log = site.root / "mixtures"
    code = f"""import a, b, c, d, e
open({str(log)!r}, "a").write(a.VERSION + e.VERSION + "\\n")
assert (a.VERSION, e.VERSION) != ("2.0", "1.0")
assert (b.VERSION, d.VERSION) != ("2.0", "2.0")"""
    plain = ([], [])
    wheels = {"a": ([], ["e>=2"]), "b": plain, "c": ([], ["d>=2"]), "d": plain, "e": plain}
    versions_site(site, wheels, f"{site.prefix}/bin/python -c {shlex.quote(code)}")  # it names the real env

    out = bisect(site, "-v").out

    assert "These 2 changes break the check together:\n" in out and "go back with it: c.\n" in out
    assert f"  b 1.0 -> 2.0, installed with pip by {site.prefix.owner()} on 20" in out and "  d 1.0 -> 2.0" in out
    assert [line.split()[-1] for line in out.splitlines() if "pip install" in line] == ["b==1.0", "c==1.0", "d==1.0"]
    assert {"1.01.0", "2.02.0"} <= set(log.read_text().split()) <= {"1.01.0", "1.02.0", "2.02.0"}


@pytest.mark.thorough
def test_ctrl_c_and_a_rerun_go_on_from_there(site):
    runs, hold = site.root / "runs", site.root / "hold"
    check = f"echo >> {runs}; [ $(wc -l < {runs}) != 5 ] || {{ touch {hold}; sleep 100; }}; python -c 'import p5; assert p5.VERSION < \"2\"'"  # noqa: E501
    versions_site(site, {f"p{number}": ([], []) for number in range(8)}, check)
    argv = [*PROVISION, "env", "bisect", f"{site.prefix}@last-good", site.prefix]
    with subprocess.Popen(argv, cwd=site.root, env={**os.environ, **site.environment}, stdout=subprocess.PIPE) as first:
        wait_until(hold.exists, 120)
        first.send_signal(signal.SIGINT)
        assert b"the same command goes on" in first.stdout.read() and first.wait() == 130
    shutil.rmtree(site.wheels)

    found = bisect(site, "--json").json

    assert (culprits(found), found["trials"] - len(found["log"])) == (["package p5 1.0 2.0"], 3)
    assert len(runs.read_text()) == 1 + found["trials"] + 1  # the snapshot's, and the one that was cut off


@pytest.mark.parametrize(
    ("check", "said"),
    [
        (
            "if [ -e ~/odd ]; then rm ~/odd; false; else touch ~/odd; fi",
            "the check is flaky: it both passed and failed",
        ),
        ("echo no such GPU; false", "GOOD fails the check too; choose an earlier state, or another check\n  | no such"),
        ("true", "BAD passes the check"),
    ],
    ids=["flaky", "good fails", "bad passes"],
)
@pytest.mark.one_in(3)
def test_a_check_that_does_not_tell_them_apart_blames_nothing(site, check, said):
    versions_site(site, {"a": ([], []), "b": ([], [])}, "true")
    found = bisect(site, "--json", "--check-with", check, "--scratch", site.team, expect=2).json
    assert said in found["error"] and (found["culprits"], found["verified"], found["trials"] > 1) == ([], False, True)
    assert os.listdir(site.team) == ["prod"]


@pytest.mark.thorough
def test_a_module_is_blamed_and_not_the_variable_that_it_sets(venv_site):
    lmod, site = need_program("/usr/share/lmod/lmod/libexec/lmod", "lmod"), venv_site
    rewrite(site.team / "stack/gamma.py", "VERSION = '0.9'\n")
    rewrite(site.team / "modules/stack/1.lua", f'prepend_path("PYTHONPATH", "{site.team}/stack")\n')
    rewrite(site.team / "modules/tools/2.lua", 'setenv("CC", "gcc")\n')
    script = f'eval "$({lmod} bash load tools stack)"; env -0'
    pairs = site.run("bash", "-c", script, MODULEPATH=f"{site.team}/modules").stdout.split("\0")[:-1]
    loaded = {**dict(pair.split("=", 1) for pair in pairs), "OMP_NUM_THREADS": "3"}

    found = bisect(site, "--json", **loaded).json
    assert (culprits(found), found["changes"], found["commands"]) == (
        ["module stack stack/1"],
        3,
        ["module unload stack/1"],
    )

    found = bisect(site, "--json", PYTHONPATH=site.team / "stack").json
    assert (culprits(found), found["commands"]) == ([f"variable PYTHONPATH {site.team}/stack"], ["unset PYTHONPATH"])


@pytest.mark.thorough
def test_a_pull_under_an_edit_blames_the_commit_and_works_from_files_and_a_playbook(venv_site):
    site, core = venv_site, venv_site.clone / "src/mylib/core.py"
    packaged = core.read_text()
    rewrite(core, "# our own\n" + packaged)
    site.env("snapshot", site.prefix, "--check-with", CHECK, "-o", "good.snapshot")
    rewrite(core, packaged + "    assert 0\n")
    git(site.clone, "commit", "-qm", "Be strict", core)
    rewrite(core, "# our own\n" + core.read_text())
    site.env("snapshot", site.prefix, "-o", "bad.snapshot")

    out = site.env("bisect", "good.snapshot", "bad.snapshot", expect=3).out
    assert 'of mylib, "Be strict" by lead, checked out by lead on 20' in out and "among 1 change" in out

    variables = json.dumps({"env_prefix": str(site.prefix), "env_bisect": True})
    flags = ["-i", "localhost,", "-c", "local", "-e", variables, "--tags", "explain"]
    assert "Be strict" in provision("run", "reproduce-env.yml", *flags, cwd=site.root, **site.environment).out


def test_the_sample_of_an_interrupted_bisect_opens():
    progress, plan = json.loads((SAMPLES / "bisect-1.json").read_text()).values()
    assert from_json(Progress, progress).outcomes == {"0": [True], "3": [False]}
    assert [change[:4] for change in from_json(Plan, plan).changes] == [("package", n, "1.0", "2.0") for n in "ab"]
