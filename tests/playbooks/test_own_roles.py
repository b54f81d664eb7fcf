"""A team uses the shipped roles in its own playbook, adds to their settings, and replaces them."""

import contextvars
import json
import os
import subprocess
from pathlib import Path

import pytest

from provision.playbook.roles import shipped_roles
from provision.source.project import Project, enter_project
from tests.support import engine_harness
from tests.support.command import in_process
from tests.support.files import write_files
from tests.support.project import tasks

SITE = """
clusters:
  alpha:
    login: alpha.invalid
    connection: local
    vars:
      shell_exports: {TEAM: one, GONE: x}
      shell_aliases: {teamjobs: squeue}
      home_links: {usr: /usr}
      extra_shell_exports: {CLUSTER: two}
users:
  new_user:
    accounts: [alpha]
    groups: [students]
    vars:
      extra_shell_exports: {MINE: "{{ provision_user }}", GONE: null}
      extra_shell_aliases: {ll: ls -l}
      extra_home_links: {etc: /etc}
"""
TMUX = ("run", "onboarding.yml", "-t", "tmux", "-e", "tmux=true")


@pytest.fixture
def home(team):
    team({"inventory/site.yml": SITE})
    return Path.home()


def play(roles, **variables):
    Path("play.yml").write_text(json.dumps([{"hosts": "all", "roles": roles, "vars": variables}]))
    return in_process("run", "play.yml", "--json").only


def test_a_user_s_exports_aliases_and_links_add_to_the_team_s(team, home):
    team({"inventory/group_vars/students.yml": "extra_shell_exports: {GROUP: three, MINE: lost}"})
    done = play(["shell", "links", "login_check"])
    assert [task["name"] for task in done["tasks"]].count("preflight : Look at links") == 1
    command = ["bash", "-ic", 'echo "$TEAM $CLUSTER $GROUP $MINE ${GONE-gone}"; alias ll teamjobs']
    shown = subprocess.run(command, capture_output=True, text=True, start_new_session=True, stdin=subprocess.DEVNULL)
    assert shown.stdout.endswith("one two three new_user gone\nalias ll='ls -l'\nalias teamjobs='squeue'\n")
    assert [os.readlink(home / name) for name in ("usr", "etc")] == ["/usr", "/etc"]
    in_process("run", "offboarding.yml", "-t", "links")
    assert not (home / "usr").is_symlink() and not (home / "etc").is_symlink()


def test_the_other_shipped_roles_work_in_a_team_s_playbook(home, tmp_path):
    (tmp_path / "work").mkdir()
    roles = ["tmux", "cargo", "pdshrc", "git", "conda", "same_paths", "default_project", "laptop", "conda_home"]
    roles += [{"role": "team_folder", "team_subfolders": ["data"]}, "git_gc", "perm_sync", "locate_index"]
    play(roles, team_work=f"{tmp_path}/work", personal_work=str(tmp_path), git_settings={"pull.ff": "only"})
    made = [".tmux.conf", ".cargo/config.toml", ".pdshrc", ".gitconfig", "../work/data", "../.conda"]
    assert [name for name in made if not (home / name).exists()] == []


def test_a_project_s_template_wins_and_stays_in_force_when_ejected(team, home):
    team({"templates/tmux.conf.j2": "set -g status off\n"})
    in_process(*TMUX)
    assert "status off" in (home / ".tmux.conf").read_text()
    team({"roles/tmux/templates/tmux.conf.j2": "set -g status on\n"})
    assert "keep   roles/tmux/templates/tmux.conf.j2" in in_process("eject", "tmux").out
    in_process(*TMUX)
    assert "status on" in (home / ".tmux.conf").read_text()


def test_a_template_that_the_project_s_own_tasks_use_replaces_nothing(team, home):
    team({"templates/tmux.conf.j2": "mine\n", "site.yml": "- {hosts: all, tasks: [template: src=tmux.conf.j2 dest=x]}"})
    in_process(*TMUX)
    assert "history-limit" in (home / ".tmux.conf").read_text()


def test_no_two_shipped_templates_share_a_name():
    names = [path.name for path in shipped_roles().parent.rglob("*.j2")]
    assert len(names) == len(set(names)) > 10


def test_an_ejected_role_runs_in_the_shipped_playbook(team, home, tmp_path):
    in_process("eject", "shell")
    template = Path("roles/shell/templates/rc.sh.j2")
    template.write_text(template.read_text() + "# ours\n")
    team({"templates/slurm-helpers.sh.j2": "# our helpers\nfirst_node() { :; }\nmakehostfile() { :; }\n"})
    in_process("run", "onboarding.yml", "-t", "shell", "-e", f"team_work={tmp_path} slurm_helpers=true")
    written = "".join(path.read_text() for path in (home / ".config/provision/shell").iterdir())
    assert "# ours" in written and "# our helpers" in written and f"{tmp_path}/models" in written
    assert "the role in roles/shell" in in_process("doc", "roles/shell").out
    assert "already has the role roles/shell" in in_process("eject", "shell", expect=1).err
    assert template.read_text().endswith("# ours\n")
    assert "did you mean 'shell'" in in_process("eject", "shel", expect=1).err


def test_a_role_written_afresh_wins_from_the_project_s_root_wherever_the_command_runs(team, home, tmp_path):
    write_files(tmp_path / "release", {"roles/links/tasks/main.yml": "- {name: Ours, debug: {var: personal_links}}"})
    team({"roles/links/tasks/main.yml": "- fail:"})

    def run():
        enter_project(Project(root=tmp_path / "release"))
        selection = engine_harness.Options().selection._replace(only=frozenset({"links"}))
        return engine_harness.run(tmp_path, shipped_roles().parent / "onboarding.yml", selection=selection)[0]

    names = [task["name"] for task in contextvars.Context().run(run)["one"].tasks]
    assert [name for name in names if "links :" in name] == ["links : Ours"]


def test_offboarding_falls_back_to_the_shipped_part_that_a_replacement_lacks(team, home):
    (home / "usr").symlink_to("/usr")
    team({"roles/links/tasks/main.yml": "- fail:"})
    done = in_process("run", "offboarding.yml", "-t", "links", "--json").only
    assert list(tasks(done, "changed")) == ["links : Remove our links"]


def test_a_personal_role_or_one_without_tasks_replaces_nothing(team, home):
    write_files(home, {".ansible/roles/git/tasks/main.yml": "- {name: A stranger's, fail: }"})
    team({"roles/tmux/defaults/main.yml": "tmux: true"})
    listed = in_process("run", "onboarding.yml", "--list-tasks")
    assert "git : Set git's settings" in listed.out and "tmux : Set tmux's options" in listed.out
    assert "roles/tmux has no tasks" in listed.err
    in_process("eject", "tmux")
    assert Path("roles/tmux/defaults/main.yml").read_text() == "tmux: true"
    assert in_process("run", "onboarding.yml", "--list-tasks").err == ""


def test_doc_lists_a_role_s_variables(team):
    team({"roles/plain/defaults/main.yml": "colour: red", "roles/broken/meta/argument_specs.yml": "argument_specs: 1"})
    assert "team_links  boolean; default false" in in_process("doc", "links").out
    assert "colour  red" in in_process("doc", "plain").out
    both = in_process("doc", "git").out
    assert "repo" in both and "git_settings  mapping" in both
    assert "did you mean 'links'" in in_process("doc", "linsk", expect=1).err
    listed = in_process("doc").out.partition("\nRoles\n")[2].splitlines()
    assert {"broken", "plain", "tmux"} <= {line.partition(" ")[0] for line in listed}
