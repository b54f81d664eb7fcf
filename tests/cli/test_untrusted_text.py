"""Awkward text stays text: in files, in commands, in JSON and on the operator's screen."""

import json
import os
import re

import pytest

from tests.lab import Terminal
from tests.support.command import PROVISION
from tests.support.project import picture

ESCAPES = "\x1b]0;title\x07\x1b[31;5m\x9b2J\r\x08\u202e"
AWKWARD = f'it\'s "a" $(touch ran) `touch ran`; {{{{ 6 * 7 }}}} {{% if %}} [bold]x[/b] %s\nRecap{ESCAPES}'
RAW = re.compile("\x1b\\]0|\x07|\x1b\\[31;5m|\x9b|\x08|\u202e|^Recap.*title", re.MULTILINE)
TASKS = [
    {"command": "cat source", "register": "read"},
    {"set_fact": {"text": "{{ read.stdout }}"}},
    {"name": f"Name {ESCAPES}", "copy": {"dest": "~/{{ text | replace('/', '') }}", "content": "{{ text }}"}},
    {
        "name": "{{ text }}",
        "lineinfile": {"path": "~/lines", "line": "{{ item }}", "create": True},
        "loop": ["{{ text }}"],
    },
    {"command": {"argv": ["ln", "-s", "{{ text }}", "link"]}},
    {"shell": "printf %s {{ text | quote }} | tee quoted; sleep 0.6; cat quoted; sleep 0.3"},
    {
        "shell": 'printf %s "$TEXT" | tee variable >&2; false',
        "environment": {"TEXT": "{{ text }}"},
        "ignore_errors": True,
    },
    {"stat": {"path": "~/link"}, "register": "link"},
    {"debug": {"msg": "{{ item }}"}, "loop": "{{ [link.stat.lnk_target] }}", "vars": {"again": "{{ text }}"}},
    {
        "copy": {"dest": "~/nested", "content": "{{ outer }}"},
        "vars": {"outer": "{{ [inner][0] }}", "inner": "{{ text }}"},
    },
    {"file": {"path": "~/missing/{{ text }}"}, "ignore_errors": True},
    {"fail": {"msg": "{{ text }}"}, "ignore_errors": True},
]


@pytest.fixture
def site(site):
    made = site()
    made.user.write("source", AWKWARD)
    return made


def assert_harmless(screen):
    assert "\\x1b]0;title\\x07" in screen
    assert not RAW.search(screen), repr(screen[max(0, RAW.search(screen).start() - 200) :][:400])


def test_a_target_s_text_is_never_run_rendered_or_let_loose_on_the_screen(site):
    start = picture(site.home)
    outcome = site.run(TASKS, "--diff", "-vvv")
    assert_harmless(outcome.out + outcome.err)
    for name in (AWKWARD.replace("/", ""), "quoted", "variable", "nested"):
        assert (site.home / name).read_bytes() == AWKWARD.encode()
    assert os.readlink(site.home / "link") == AWKWARD
    assert not (site.home / "ran").exists() and not (site.folder / "ran").exists()
    assert_harmless(site.provision("history", "-v").out)
    assert_harmless(site.provision("undo", "--diff", expect=3).out)
    assert set(picture(site.home)) - set(start) == {"link", "quoted", "variable"}


def test_on_a_terminal_with_live_progress(site):
    argv = [*PROVISION, "run", site.playbook(TASKS), "--diff", *site.flags]
    with Terminal(argv, env={**os.environ, "TERM": "xterm"}, cwd=site.folder) as terminal:
        assert terminal.wait() == 0, terminal.screen
        assert_harmless(terminal.screen)


def test_json_carries_the_text_exactly(site):
    outcome = site.run(TASKS, "--json")
    assert outcome.out.isascii() and not RAW.search(outcome.out + outcome.err)
    assert outcome.only["tasks"][-1]["result"]["msg"] == AWKWARD


def test_a_reply_is_no_condition(site):
    site.user.write("source", "lookup('pipe', 'touch ran') == ''")
    for when in ("read.stdout", "{{ read.stdout }}"):
        site.provision("run", site.playbook([TASKS[0], {"debug": {"msg": "x"}, "when": when}]), expect=None)
        assert not (site.folder / "ran").exists()


def test_names_that_are_not_utf_8_survive_the_journal(site):
    site.user.write(os.fsdecode(b"tree/caf\xe9 \n"), "x")
    start = picture(site.home)
    site.run([{"file": {"path": "~/tree", "state": "absent"}}])
    assert "caf\\xe9 \\n" in site.provision("undo").out
    assert picture(site.home) == start


def test_the_names_of_targets_plays_and_playbooks(site):
    host = {"ansible_host": site.sshd.alias, "ansible_user": site.user.name, "note": ESCAPES}
    (site.folder / "site.json").write_text(json.dumps({"all": {"hosts": {"a\x1b]0;title\x07": host}}}))
    play = {"name": ESCAPES, "hosts": "all", "tasks": [{"name": ESCAPES, "copy": {"dest": "~/f", "content": ""}}]}
    name = f"p{ESCAPES}.yml"
    (site.folder / name).write_text(json.dumps([play]))
    commands = [["run", name, flag] for flag in ("--list-hosts", "--list-tasks", "-v")]
    for command in [*commands, ["history"], ["undo"], ["inventory", "-v"], ["run", f"no{name}"]]:
        outcome = site.provision(*command, expect=None)
        assert_harmless(outcome.out + outcome.err)
