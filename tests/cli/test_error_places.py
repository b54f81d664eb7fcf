"""A failure in a shipped role leads with the user's own file, and ends with a short place of ours."""

import pytest

from provision.errors import InputError, Place
from provision.playbook.files import shipped

THOROUGH = pytest.mark.thorough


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
        pytest.param("git", "git_settings:\n  user.name: '{{ nope }}'", "2:14: 'nope' is undefined", marks=THOROUGH),
        pytest.param(
            "tmux", "tmux: true\ntmux_options: '{{ ansible_user_id }}'", "2:15: tmux_options: expected", marks=THOROUGH
        ),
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


@pytest.mark.thorough
def test_a_default_that_does_not_suit_is_named_after_the_message(project):
    (project.home / ".cargo").write_text("not a folder")
    lines = failure(project, "cargo", "cargo: true")
    assert lines[-2] == "cargo_home has its default value; you can set it in your inventory"


@pytest.mark.parametrize(
    ("in_the_way", "blamed"), [(".bashrc", "extra_home_links"), pytest.param("prod", "team_work", marks=THOROUGH)]
)
def test_a_variable_is_not_blamed_for_having_an_equal_value(project, in_the_way, blamed):
    (project.home / in_the_way).write_text("mine")
    variables = f"team_links: true\nteam_work: {project.folder}\nextra_home_links: {{.bashrc: {project.folder}}}"
    lines = failure(project, "links", variables)
    assert [line.split()[1] for line in lines if line.endswith("is set here")] == [blamed]


def test_no_variable_is_blamed_when_the_message_is_hidden(project):
    play = "- hosts: all\n  gather_facts: false\n  tasks: [{import_role: {name: preflight}, no_log: true}]"
    project.write({"play.yml": play, "inventory/group_vars/all.yml": "team_group: team"})
    out = project.run("--check", "-q", expect=2).out
    assert "the output has been hidden" in out
    assert "is set here" not in out


@pytest.mark.thorough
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
