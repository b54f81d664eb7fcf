"""Offboarding on the sandbox. test_examples.py also runs it for real accounts, with a schedule and a team."""

import json
import sys

import pytest

from tests.support.packages import commit, git
from tests.support.project import changed, picture
from tests.support.sandboxed import ALPHA, ML01, Sandboxed

SITE = f"lib/python3.{sys.version_info.minor}/site-packages"


@pytest.fixture
def project(tmp_path):
    return Sandboxed(tmp_path).lay_out()


def offboard(project, *arguments, **settings):
    return project.play("offboarding.yml", "-c", "local", *arguments, **settings)


def files_in(home):
    return {name: content for name, (mode, content) in picture(home).items() if mode[0] != "d"}


def test_what_onboarding_added_goes_and_all_else_stays(project):
    (project.alpha / ".zshrc").write_text("alias mine=true\n")
    start = files_in(project.alpha)
    project.onboard("-l", ALPHA, "-c", "local", tmux=True)
    (project.alpha / "user-store").unlink()
    (project.alpha / "user-store").symlink_to("elsewhere")
    (project.alpha / "user/thesis.tex").write_text("mine")
    onboarded = picture(project.alpha)

    preview = offboard(project, "-l", ALPHA, "--check", exits=None)
    assert picture(project.alpha) == onboarded
    assert changed(offboard(project, "-l", ALPHA, exits=None)) == changed(preview)
    assert changed(offboard(project, "-l", ALPHA, exits=None)) == {}
    left = files_in(project.alpha)
    assert sorted(left.keys() - start.keys()) == [".cargo/config.toml", ".conda", "user-store"]
    assert [left[name] for name in (".bashrc", ".profile", ".zshrc")] == [
        start[name] for name in (".bashrc", ".profile", ".zshrc")
    ]
    assert (project.alpha / ".conda/../thesis.tex").read_text() == "mine"

    assert project.provision("undo", "-l", ALPHA, "-c", "local").returncode == 0
    assert picture(project.alpha) == onboarded


def test_a_login_file_of_ours_does_not_stay_to_hide_the_shared_profile(project):
    (project.ml01 / ".profile").unlink()
    (project.shared / ".profile").write_text("export MINE=kept\n")
    project.onboard("-l", ML01, "-c", "local", laptop_ssh_alias="ml01")
    assert (project.ml01 / ".bash_profile").exists()
    offboard(project, "-l", ML01, laptop_ssh_alias="ml01")
    assert project.login(ML01, "echo $MINE") == "kept\n"
    assert (project.sandbox / "laptop/.ssh/config").read_text() == ""


def test_a_forgotten_limit_offboards_nobody(project):
    targets = offboard(project, "-l", "alpha", exits=2)
    assert changed(targets) == {}
    assert "Name one with -l or --me" in json.dumps(targets[ALPHA])


def test_work_that_would_be_lost_is_named(project):
    work, code = project.sandbox / "alpha/work/team", project.alpha / "code"
    origin = project.folder / "origin"
    commit(origin, {"a.py": "1"})
    git(origin, "checkout", "--detach")
    commit(origin, {"a.py": "release"})
    git(origin, "tag", "v1")
    git(origin, "checkout", "main")
    code.mkdir()
    for name in ("pushed", "ahead", "release", "busy"):
        git(code, "clone", origin, name)
    git(code / "release", "checkout", "v1")
    git(code / "ahead", "checkout", "-b", "idea")
    for text in "23":
        commit(code / "ahead", {"a.py": text})
    git(code / "ahead", "checkout", "main")
    for step in (["stash"], ["status"]):
        (code / "busy/a.py").write_text("edited")
        git(code / "busy", *step)
    git(code, "clone", "--bare", origin, "served.git")

    env = work / "conda/other"
    personal = project.sandbox / "alpha/work/users/ual42"
    for name, text in {
        "conda-meta/history": "",
        f"{SITE}/__editable__.lib.pth": f"{code}/ahead\n",
        f"{SITE}/__editable___tool_finder.py": f"MAPPING = {{'tool': '{personal}/my tool'}}\n",
        f"{SITE}/team.pth": f"{work}/code\n",
        "etc/conda/activate.d/paths.sh": f"# not {code}/old\nexport PYTHONPATH=/opt/x:{code}/busy:$PYTHONPATH\n",
    }.items():
        (env / name).parent.mkdir(parents=True, exist_ok=True)
        (env / name).write_text(text)

    before = picture(code)
    target = offboard(project, "-l", ALPHA, "-t", "warnings", exits=3)[ALPHA]
    said = [reason for reason in target["attention"] if f"{code}/" in reason]
    assert len(said) == 3
    assert f"{code}/ahead has 2 unpushed commits (on idea)" in said[0]
    assert f"{code}/busy has 1 stash, 1 file with uncommitted edits" in said[1]
    imports = next(task["result"]["imports"] for task in target["tasks"] if "imports" in task["result"])
    assert {one["path"] for one in imports} == {f"{code}/ahead", f"{code}/busy", f"{personal}/my tool"}
    assert picture(code) == before
