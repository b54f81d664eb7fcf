"""What a terminal folds into a count, and what it never does."""

import os
import re

import pytest

from provision.agent.protocol import Change
from provision.cli import change_lines
from tests.lab import Terminal
from tests.support.command import PROVISION

MIXED = """\
- {name: Look, ping: }
- {name: Passed over, ping: , when: false}
- {name: Write, copy: {dest: ~/file, content: "new\\n"}}
- {name: Greet, debug: {msg: hello}}
- {name: Ignored, fail: {msg: first}, ignore_errors: true}
- block: [{name: Rescued, fail: {msg: second}}]
  rescue: [{name: Recover, ping: }]
- {name: Warn, notice: {msg: look here, attention: true}}
- {name: Echo, command: echo printed, changed_when: false}"""


def start(project, *arguments, **environment):
    """A terminal that can't redraw keeps all that was printed, so that a test can compare it."""
    variables = {**os.environ, "HOME": str(project.home), "TERM": "dumb", **environment}
    return Terminal([*PROVISION, "run", "play.yml", *arguments], env=variables, cwd=project.folder)


def shown(project, *arguments, expect=0):
    with start(project, *arguments) as terminal:
        assert terminal.wait() == expect, terminal.screen
        return [line for line in terminal.screen.partition("\nRecap")[0].splitlines() if "  running  " not in line]


def test_only_tasks_with_nothing_to_say_are_folded(project):
    project.play(MIXED)
    lines = shown(project, expect=3)
    assert [line.strip() for line in lines if re.match(r"  \w", line)] == [
        "changed  Write",
        "ok       Greet",
        "ignored  Ignored",
        "rescued  Rescued",
        "ok       Warn",
        "ok       3 tasks changed nothing, 1 skipped (-v shows everything)",
    ]
    assert {"create ~/file", "hello", "first", "second", "attention: look here"} <= {line.strip() for line in lines}


@pytest.mark.thorough
def test_v_has_every_line_of_a_pipe_and_vv_has_the_results(project):
    project.play(MIXED)
    piped = project.run("--check", expect=3).out.partition("\nRecap")[0].splitlines()
    verbose = shown(project, "--check", "-v", expect=3)
    assert "  ok       Look" in piped
    assert {*piped, "  skipped  Passed over"} <= set(verbose)
    assert "pong" not in str(verbose)
    assert '"ping": "pong"' in str(shown(project, "--check", "-vv", expect=3))


def test_an_uncertain_task_is_not_counted_as_unchanged(project):
    project.play("- command: make\n- {name: Later, file: {path: ~/gone, state: absent}}")
    assert shown(project, "--check")[-2:] == [
        "  ok       Later",
        "           uncertain: an earlier task was not run, and may change this",
    ]


@pytest.mark.thorough
def test_a_diff_folds_only_the_new_files_of_a_shipped_role(project):
    (project.home / ".bashrc").write_text("mine\n")
    play = "- hosts: all\n  roles: [shell]\n  tasks: [copy: {dest: ~/own, src: own}]"
    project.write({"play.yml": play, "own": "line\n" * 30})
    text = "\n".join(shown(project, "--check", "--diff"))
    assert "login.sh (text folded)" in text
    assert "Written by provision" not in text
    assert "would update ~/.bashrc\n             @@" in text
    assert "+# BEGIN provision: every shell" in text
    assert text.count("+line") == 30


@pytest.mark.thorough
def test_accounts_whose_paths_differ_only_in_the_login_share_a_row(project):
    pythons = {name: project.folder / f"python-{name}" for name in ("first", "second")}
    for name, wrapper in pythons.items():
        (project.folder / name).mkdir()
        wrapper.write_text(f'#!/bin/sh\nHOME={project.folder / name} exec {PROVISION[0]} "$@"\n')
        wrapper.chmod(0o755)
    hosts = (f"{name} ansible_connection=local ansible_python_interpreter={path}" for name, path in pythons.items())
    project.write({"inventory/hosts.ini": "\n".join(hosts)})
    project.play('- {name: Link, file: {path: ~/w, src: "/work/{{ inventory_hostname }}", state: link, force: true}}')
    assert shown(project, "--check")[1:3] == ["  changed  Link", "           would link ~/w -> /work/<login>"]


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("term", "task", "sign"),
    [
        ("dumb", "- {name: Slow, command: sleep 60}", "  running  Slow  one"),
        ("xterm", "- set_fact: {a: \"{{ lookup('pipe', 'sleep 20') }}\"}", "  1 s"),
    ],
)
def test_slow_work_shows_a_sign_of_life(project, term, task, sign):
    project.play(task)
    with start(project, TERM=term) as terminal:
        terminal.expect(sign)
        assert "Recap" not in terminal.screen
        terminal.type("\x03")
        assert terminal.wait() == 130


def test_a_detail_is_set_apart_on_a_terminal_and_not_in_a_pipe(project):
    for name in "ab":
        (project.home / name).touch()
        (project.home / name).chmod(0o644)
    project.play("- {file: {path: '~/{{ item }}', mode: '0600'}, loop: [a, b]}")
    assert shown(project, "--check")[-1].strip() == "would set ~/a, ~/b (mode 0644 -> 0600)"
    assert "would set ~/a mode 0644 -> 0600\n" in project.run("--check").out


@pytest.mark.parametrize("detail", ["", "-> /there", "=> /there", "(daily at 02:00)"])
def test_a_detail_that_stands_apart_already_is_left_alone(detail):
    assert change_lines.set_apart(detail) == detail


def folded(changes, width=60, has_diff=False):
    lines = change_lines.folded(changes, 0, False, width, has_diff).lines
    return ["".join(span if isinstance(span, str) else span[0] for span in line) for line in lines]


def test_an_existing_file_is_named_among_hundreds_of_new_ones():
    new = [Change("create", f"~/a/b/{number}") for number in range(300)]
    changes = [*new, Change("update", "~/a/b/mine"), Change("create", "~/c/"), Change("create", "~/c/d")]
    assert folded(changes[:-2], width=70) == [
        "create in ~/a/b/: 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14,",
        "  15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31 and 268 more",
        "update ~/a/b/mine",
    ]
    assert folded(changes[-3:]) == ["update ~/a/b/mine", "create ~/c/ (1 inside)"]


def test_the_changes_of_one_path_keep_their_order():
    changes = [Change("create", "~/a"), Change("remove", "~/b"), Change("create", "~/b")]
    assert folded(changes) == ["create ~/a", "remove ~/b", "create ~/b"]


def test_no_diff_is_lost_in_a_long_list_or_a_removed_folder():
    changes = [Change("move", f"~/{number}", f"-> /{number}") for number in range(40)]
    changes += [Change("remove", "~/d/f", diff="-kept\n"), Change("remove", "~/d/")]
    assert folded(changes)[-3:] == ["remove ~/d/f", "  -kept", "and 11 more"]


def test_links_keep_their_destinations_under_diff():
    links = [Change("link", f"~/{name}", f"-> /{name}") for name in "abc"]
    assert folded(links) == ["link ~/a, ~/b, ~/c"]
    assert folded(links, has_diff=True) == ["link ~/a -> /a", "link ~/b -> /b", "link ~/c -> /c"]


def test_a_link_in_a_new_folder_or_a_long_list_keeps_its_destination_under_diff():
    changes = [Change("create", "~/n/"), Change("create", "~/n/f"), Change("link", "~/n/l", "-> /there")]
    assert folded(changes) == ["create ~/n/ (2 inside)"]
    assert folded(changes, has_diff=True) == ["create ~/n/ (1 inside)", "link ~/n/l -> /there"]
    moves = [Change("move", f"~/{number}", f"-> /{number}") for number in range(40)]
    assert "link ~/n/l -> /there" in folded([*moves, *changes], has_diff=True)


def test_a_narrow_terminal_hides_no_more_than_a_usual_one():
    names = [f"~/old-file-{number}" for number in range(40)]
    lines = folded([Change("remove", name) for name in names], width=19)
    assert re.findall(r"~[^,\s]+", " ".join(lines)) == names
