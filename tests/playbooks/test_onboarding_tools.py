"""The parts of onboarding for keys, git, tmux, conda and the laptop, on the sandbox."""

import os
import subprocess

import pytest

from tests.support.needs import need_program
from tests.support.project import changed, picture, tasks
from tests.support.sandboxed import ALPHA, ML01, Sandboxed

AWKWARD = 'it\'s "two"  $(touch ran) $HOME ~ #{x} \\ ; %y'
OWN_CONFIG = "ServerAliveInterval 7\nHost *\n  User someone\n"


@pytest.fixture
def project(tmp_path):
    return Sandboxed(tmp_path / "it's here").lay_out()


def ssh_settings(config, host):
    return subprocess.check_output([need_program("ssh"), "-GTF", config, host], text=True).splitlines()


@pytest.mark.thorough
def test_the_interns_laptop_is_in_the_sandbox_and_own_settings_hold(project):
    laptop, home = project.sandbox / "laptop", project.sandbox / "lab/home/ml01/intern"
    (laptop / ".ssh/config").write_text(OWN_CONFIG)
    variables = {"git_settings": {"user.name": AWKWARD, "pull.rebase": False}}
    preview = project.onboard("-l", "intern", "--check", **variables)
    assert (laptop / ".ssh/config").read_text() == OWN_CONFIG
    first = project.onboard("-l", "intern", **variables)
    assert {*changed(preview)["intern@ml01"]} == {*changed(first)["intern@ml01"], *changed(first)["intern@ml02"]}
    assert changed(project.onboard("-l", "intern", **variables)) == {}

    assert (home / ".ssh/authorized_keys").read_text() == (laptop / ".ssh/id_ed25519.pub").read_text()
    assert os.listdir(home / "projects/project") == ["train.py"]
    shown = project.login("intern@ml02", "git config user.name; git config pull.rebase; echo $CONDA_DEFAULT_ENV", "-ic")
    assert shown == f"{AWKWARD}\nfalse\nbase\n"
    ours, others = (ssh_settings(laptop / ".ssh/config", host) for host in ("ml02", "other"))
    assert {"user intern", "localforward 6006 [localhost]:6006", "serveraliveinterval 7"} <= {*ours}
    assert {"user someone", "serveraliveinterval 7"} <= {*others}
    assert (picture(project.home, ()), picture(project.tmp)) == ({}, {})


def test_tmux_takes_values_as_text_and_own_lines_win(project, tmp_path_factory):
    own = project.ml01 / ".config/tmux/tmux.conf"
    own.parent.mkdir(parents=True)
    own.write_text("set -g history-limit 7\n")
    options = {"history-limit": 99, "mouse": True, "@note": AWKWARD}
    project.onboard("-l", ML01, "-c", "local", "-t", "tmux", tmux=True, tmux_options=options)
    assert not (project.ml01 / ".tmux.conf").exists()
    tmux = [need_program("tmux"), "-S", tmp_path_factory.mktemp("t") / "s", "-f", own, "start-server"]
    asked = [word for name in options for word in (";", "show-options", "-gv", name)]
    assert subprocess.check_output([*tmux, *asked], text=True, stdin=subprocess.DEVNULL) == f"7\non\n{AWKWARD}\n"


def test_a_machine_that_comes_later_merges_its_git_settings(project):
    for machine in ("ml01", "ml02"):
        project.onboard("-l", f"new_user@{machine}", "-c", "local", git_settings={"user.name": "New User"})
    assert (project.ml02 / ".gitconfig").is_symlink()
    assert (project.ml02 / ".gitconfig").read_text() == "[pull]\n\tff = only\n[user]\n\tname = New User\n"


def test_git_settings_add_to_those_that_have_several_values(project):
    (project.alpha / ".gitconfig").write_text("[safe]\n\tdirectory = /a\n\tdirectory = /b\n[user]\n\tname = old\n")
    for directory, listed in (("/c", "/a /b /c"), (["/b", "/d"], "/a /b /c /d")):
        settings = {"safe.directory": directory, "user.name": "new", "gc.auto": 0}
        project.onboard("-l", ALPHA, "-c", "local", "-t", "git", git_settings=settings)
        shown = project.login(
            ALPHA, "for name in safe.directory user.name gc.auto; do git config --get-all $name; done"
        )
        assert shown.split() == [*listed.split(), "new", "0"]


def test_links_may_lead_to_the_team_folders_that_the_run_makes(project):
    team = project.sandbox / "alpha/work/team"
    links = {"code": f"{team}/code", "runs": f"{team}/runs/", "tools": "~/prod/runs/tools"}
    variables = {"team_subfolders": ["code", "runs/tools"], "home_links": links, "team_links": True}
    flags = ("-l", ALPHA, "-c", "local", "-t", "links,team_folder")
    assert changed(project.onboard(*flags, "--check", **variables)) == changed(project.onboard(*flags, **variables))
    reached = [(project.alpha / name).resolve(strict=True) for name in links]
    assert reached == [team / "code", team / "runs", team / "runs/tools"]


def test_mistakes_about_the_laptop_change_nothing(project):
    laptop = picture(project.sandbox / "laptop")
    wrong = {"laptop_key": "~/.ssh/none", "laptop_code": "~/", "laptop_ssh_alias": "lab"}
    target = project.onboard("-l", "new_user:&lab", "-c", "local", "-t", "laptop", exits=2, **wrong)[ML01]
    [said] = [result["msg"] for result in tasks(target, "failed").values()]
    wanted = ["make the key with ssh-keygen", "holds the whole home", "for new_user@ml02 too"]
    assert [message for message in wanted if message not in said] == []
    assert picture(project.sandbox / "laptop") == laptop
