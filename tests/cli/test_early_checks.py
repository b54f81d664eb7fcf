"""Before a login, only what is certain to fail the run is refused. The rest is a warning, or listed as not read."""

import contextvars
import warnings

import pytest

from provision.engine.options import Options
from provision.engine.runner import plan
from provision.errors import InputError
from provision.inventory.load import load_inventory
from provision.playbook.catalog import find_module
from provision.playbook.model import tasks_in
from provision.playbook.plays import load_playbook
from provision.playbook.selection import Selection
from tests.support.command import in_process
from tests.support.files import write_files

TYPO = "file: {pth: x}"
FILES = {
    "hosts.ini": "one\n",
    "typo.yml": f"- {TYPO}\n",
    "fine.yml": "- ping:\n",
    "by_item.yml": "- include_tasks: '{{ item }}.yml'\n",
    "roles/good/tasks/main.yml": "- ping:\n",
    "roles/strict/meta/argument_specs.yml": "argument_specs: {main: {options: {a: {required: true}}}}\n",
    "roles/bad/tasks/main.yml": f"- {TYPO}\n",
}


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))

    def write_play(tasks, play="hosts: all", **files):
        write_files(tmp_path, {**FILES, **files, "play.yml": f"- {{{play}, gather_facts: false, tasks: [{tasks}]}}\n"})
        return tmp_path / "play.yml"

    return write_play


def planned(path, unattended=False, **options):
    """The warnings of a run that may start."""

    def run():
        plan(load_playbook(path, {}), load_inventory(["one,"]), None, Options(**options), unattended=unattended)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        contextvars.Context().run(run)
    return [str(warning.message) for warning in caught]


def checked(expect):
    return in_process("run", "play.yml", "-i", "hosts.ini", "--syntax-check", "--json", expect=expect).json


@pytest.mark.parametrize(
    "tasks",
    [
        f"{{{TYPO}, when: true, ignore_errors: 'no', loop: [1]}}",
        f"{{block: [ping: ], rescue: [ping: ], always: [{TYPO}]}}",
        f"{{meta: end_host, when: false}}, {TYPO}",
        f"{{include_tasks: '{{{{ ansible_system }}}}.yml'}}, {TYPO}",
        "{include_tasks: typo.yml, ignore_errors: true}",
        "{include_role: {name: '{{ item }}'}, with_items: [good, [bad]]}",
        "{include_tasks: by_item.yml, loop: [fine, typo]}",
        "{include_tasks: '{{ part }}.yml', vars: {part: typo}}",
        "{include_tasks: typo.yml, when: x}, {include_tasks: typo.yml}",
        "debug: {msg: \"{{ lookup('nope') }}\"}",
        "{ping: , become: true, become_method: su}",
        "{ping: , changed_when: true, notify: nobody}",
        "meta: end_role",
    ],
)
def test_a_certain_failure_is_refused(write, tasks):
    with pytest.raises(InputError, match=r"'pth'|'nope'|'su'|'nobody'|only in a role"):
        planned(write(tasks))


@pytest.mark.parametrize(
    "tasks",
    [
        f"{{{TYPO}, when: x}}",
        f"{{{TYPO}, loop: '{{{{ x }}}}'}}",
        f"{{{TYPO}, with_items: ['{{{{ x }}}}']}}",
        f"{{{TYPO}, ignore_errors: '{{{{ x }}}}'}}",
        f"{{{TYPO}, failed_when: false}}",
        "{block: [include_tasks: typo.yml], rescue: [ping: ]}",
        f"{{block: [ping: ], rescue: [{TYPO}]}}",
        f"{{meta: end_play, when: x}}, {TYPO}",
        f"{TYPO}, meta: clear_host_errors",
        "{ping: , when: [x, a = b]}",
        "{ping: , become_method: su}",
        "{ping: , notify: nobody}",
        "{include_role: {name: gone}, when: x}",
        "{include_role: {name: strict, rolespec_validate: '{{ x }}'}}",
        "debug: {msg: '{% if x %}{{ x | nope }}{% endif %}'}",
        "debug: {msg: \"{{ x or lookup('nope') }}\"}",
    ],
)
def test_a_possible_failure_is_a_labelled_warning(write, tasks):
    [warning] = planned(write(tasks))
    assert warning.endswith(("[fails if it is reached]", "[fails if the task changes something]"))


def test_a_file_that_was_not_read_may_end_the_play(write):
    path = write(f"{{include_tasks: '{{{{ ansible_system }}}}.yml'}}, {TYPO}", **{"Linux.yml": "- meta: end_host\n"})
    assert len(planned(path)) == 1


def test_a_name_that_a_task_may_set_is_not_trusted(write):
    path = write("set_fact: {part: fine}, include_tasks: '{{ part }}.yml'", "hosts: all, vars: {part: typo}")
    assert "'pth'" in planned(path)[0]
    assert len(checked(expect=0)["unread"]) == 1


@pytest.mark.parametrize(
    ("tasks", "options"),
    [
        (f"{{{TYPO}, when: false}}", {}),
        (f"meta: end_host, {TYPO}", {}),
        (f"{{{TYPO}, tags: t}}", {"selection": Selection(skip=frozenset("t"))}),
        ("include_tasks: typo.yml, {name: start, ping: }", {"start_at_task": "start"}),
    ],
)
def test_nothing_is_said_of_a_task_that_this_run_cannot_reach(write, tasks, options):
    assert planned(write(tasks), **options) == []


def test_a_run_says_each_mistake_once_and_only_a_few(write):
    tasks = [f"{{{TYPO}, when: x}}"] * 3 + [f"{{file: {{a{number}: x}}, when: x}}" for number in range(9)]
    said = planned(write(", ".join(tasks)))
    assert said[0].endswith("(and in 2 more places)")
    assert said[4:] == ["6 more like these; --syntax-check lists them all"]


def test_an_unattended_run_refuses_a_mistake_but_not_a_module_for_another_system(write):
    with pytest.raises(InputError, match="'pth'"):
        planned(write(f"{{{TYPO}, when: x}}"), unattended=True)
    assert len(planned(write("{nope: , when: x}, {include_tasks: gone.yml, when: x}"), unattended=True)) == 2


def test_a_missing_vars_file_stops_only_what_would_do_harm(write):
    path = write("ping: ", "hosts: all, vars_files: [gone.yml]")
    assert planned(path) == ["play.yml:1:29: vars_files: there is no file gone.yml [the play runs without it]"]
    for how in ("prune", "unattended"):
        with pytest.raises(InputError, match=r"there is no file gone\.yml"):
            planned(path, **{how: True})


def test_the_check_lists_everything_apart(write):
    tasks = [
        "{ping: , whn: x}",
        "import_tasks: gone.yml",
        "{include_role: {name: '{{ item }}'}, loop: '{{ wanted }}'}",
        "{nope: , when: x}",
        "include_tasks: '{{ ansible_system }}.yml'",
    ]
    write(", ".join(tasks), "hosts: nobody, rols: [], roles: [gone], vars: {wanted: [good, bad]}")
    report = checked(expect=1)
    words = ["'rols'", "role 'gone'", "'whn'", "'gone.yml'", "'pth'"]
    assert [word in error for word, error in zip(words, report["errors"], strict=True)] == [True] * 5
    [warning], [unread] = report["warnings"], report["unread"]
    assert warning == f"{report['unsupported'][0]} [fails if it is reached]"
    assert "unknown module 'nope'" in warning
    assert "what include_tasks names" in unread


@pytest.mark.parametrize(
    ("tasks", "verdict"),
    [
        ("{include_role: {name: '{{ item }}'}, loop: [good]}", "no problems found"),
        ("{nope: , when: x}", "no errors, 1 warning"),
        ("{ping: , debugger: always}", "no errors, 1 warning"),
        ("action: '{{ ansible_pkg_mgr }} name=x', include_tasks: '{{ x }}'", "no errors, 2 parts not read"),
    ],
)
def test_the_verdict(write, tasks, verdict):
    write(tasks)
    assert in_process("run", "play.yml", "--syntax-check").out.splitlines()[-1] == f"play.yml: {verdict}"


def test_the_check_runs_no_lookup(write, tmp_path):
    write("include_tasks: \"{{ lookup('pipe', 'touch ran; echo fine.yml') }}\"")
    assert len(checked(expect=0)["unread"]) == 1
    assert not (tmp_path / "ran").exists()


def test_the_check_lists_bridged_tasks(write, monkeypatch):
    monkeypatch.setattr(find_module("ping"), "bridged", "some.collection.ping", raising=False)
    write("{name: Try, ping: }, debug: ")
    assert checked(expect=0)["bridged"] == [{"place": "play.yml:1:45", "task": "Try", "module": "some.collection.ping"}]


@pytest.mark.parametrize("line", ["- import_tasks: cycle.yml\n", "- include_tasks: '{{ \"cycle\" }}.yml'\n"])
def test_a_cycle_with_two_branches_ends(write, line):
    write("import_tasks: cycle.yml", **{"cycle.yml": line * 2})
    report = checked(expect=int("import" in line))
    assert "is there a cycle?" in str(report["errors"]) or "repeats itself" in str(report["unread"])


def test_collections_add_up_but_a_role_has_its_own(write):
    files = {"roles/good/meta/main.yml": "collections: [e.f]\n"}
    path = write("{ping: , collections: c.d}, import_role: {name: good}", "hosts: all, collections: [a.b]", **files)
    [(play, _)] = contextvars.Context().run(load_playbook, path, {}).plays
    assert [task.context.collections for task in tasks_in(play.body) if task.is_listed] == [("c.d", "a.b"), ("e.f",)]
