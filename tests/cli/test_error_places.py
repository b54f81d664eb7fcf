"""A failure in a shipped role leads with the user's own file, and ends with a short place of ours."""

import pytest

from provision.errors import InputError, Place
from provision.playbook.files import shipped


def failure(project, role, variables, head=""):
    project.write({"play.yml": f"- hosts: all\n{head}  roles: [{role}]", "inventory/group_vars/all.yml": variables})
    out = project.run("--check", "-q", expect=2).out
    assert str(shipped("playbooks")) not in out
    return [line.strip() for line in out.partition("\n\nRecap")[0].splitlines()[1:]]


@pytest.mark.parametrize(
    ("role", "variables", "first"),
    [
        ("preflight", "team_store: /\nteam_work: /no/such", "2:12: team_work is set here"),
        ("git", "git_settings:\n  user.name: Me\n  wrong: x", "3:3: git_settings is set here"),
        ("git", "git_settings:\n  user.name: '{{ nope }}'", "2:14: 'nope' is undefined"),
        ("tmux", "tmux: true\ntmux_options: '{{ ansible_user_id }}'", "2:15: tmux_options: expected"),
    ],
)
def test_the_line_of_the_wrong_value_comes_first(project, role, variables, first):
    lines = failure(project, role, variables)
    assert lines[0].startswith(f"inventory/group_vars/all.yml:{first}")
    assert "is set here" not in lines[1]
    assert lines[-1].startswith(("at shipped role ", "at play.yml:"))


@pytest.mark.thorough
def test_a_missing_variable_is_named_with_where_to_set_it(project):
    assert failure(project, "env_base", "")[0].startswith("prod_env is not set; set it in your inventory")


def test_a_default_that_does_not_suit_is_named_after_the_message(project):
    (project.home / ".cargo").write_text("not a folder")
    lines = failure(project, "cargo", "cargo: true")
    assert lines[-2] == "cargo_home has its default value; you can set it in your inventory"


def test_a_missing_fact_points_to_the_play(project):
    assert (
        "write `gather_facts: true`" in failure(project, "keys", "authorized_keys: [x]", "  gather_facts: false\n")[0]
    )


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("roles/shell/tasks/main.yml", "wrong (at shipped role shell, tasks/main.yml:12)"),
        ("onboarding.yml", "wrong (at shipped playbook onboarding.yml:12)"),
        ("shared_templates/words.j2", "wrong (at shipped file shared_templates/words.j2:12)"),
    ],
)
def test_a_place_of_ours_is_short_and_comes_last(file, expected):
    assert str(InputError("wrong", Place(str(shipped("playbooks") / file), 12, 3))) == expected


def test_a_project_s_own_role_keeps_its_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    place = Place("playbooks/roles/shell/tasks/main.yml", 12, 3)
    assert str(InputError("wrong", place)) == "playbooks/roles/shell/tasks/main.yml:12:3: wrong"
