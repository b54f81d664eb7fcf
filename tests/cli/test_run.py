"""What `provision run` prints, and how it exits."""

import os
import re
import shlex

import pytest

from tests.lab import Terminal
from tests.support.command import PROVISION

TOUCH = '- {name: Touch, copy: {dest: ~/file, content: "new\\n"}}'


def on_terminal(project, *arguments, **environment):
    variables = {"PATH": os.environ["PATH"], "HOME": str(project.home), "TERM": "xterm", **environment}
    return Terminal([*PROVISION, "run", "play.yml", *arguments], env=variables, cwd=project.folder)


def test_piped_output_is_plain_and_its_undo_command_works(project):
    project.play(f"{TOUCH}\n- {{name: Passed over, ping: , when: false}}\n- {{name: Look, ping: }}")
    *lines, undo = project.run().out.splitlines()
    assert [re.sub(r"[\d.]+ s$", "", line) for line in lines] == [
        "all  one",
        "  changed  Touch",
        "           create ~/file",
        "  ok       Look",
        "",
        "Recap  ",
        "  one  ok=2  changed=1  failed=0  skipped=1",
    ]
    project.provision(*shlex.split(undo.removeprefix("To undo it: provision ")))
    assert not (project.home / "file").exists()


def test_identical_targets_fold_and_the_odd_one_stands_out(project):
    project.write({"inventory/hosts.ini": "n[01:12] ansible_connection=local\n"})
    project.play(
        "- {name: Greet, debug: {msg: hello}}\n- {name: Test, assert: {that: \"inventory_hostname != 'n07'\"}}"
    )
    out = project.run(expect=2).out
    assert out.count("hello") == 1
    assert "  failed   Test  n07\n" in out
    assert "  ok       Test  n[01-06,08-12]\n" in out
    assert "at play.yml:5:5" in out


def test_a_long_list_of_targets_is_cut_short_unless_they_failed(project):
    names = [f"{letter * 8}.example.org" for letter in "abcdefgh"]
    project.write({"inventory/hosts.ini": "\n".join([*names, "[all:vars]", "ansible_connection=local"])})
    project.play("- {debug: , when: inventory_hostname < 'e'}\n- {fail: , when: inventory_hostname > 'e'}")
    out = project.run(expect=2).out
    assert f"debug  {', '.join(names[:1])} and 3 more\n" in out
    assert f"fail  {', '.join(names[4:])}\n" in out
    assert f"debug  {', '.join(names[:4])}\n" in project.run("-v", expect=2).out


def test_a_failed_command_shows_its_last_lines(project):
    project.play("- shell: seq 100; echo broken >&2; exit 7")
    out = project.run("-q", expect=2).out
    assert all(text in out for text in ("(exit 7)", "stdout | 100", "stderr | broken", "85 earlier lines"))
    assert "stdout | 85\n" not in out


def test_quiet_says_nothing_when_all_is_well(project):
    project.play(TOUCH)
    assert project.run("-q").out == ""


def test_json_is_one_document_with_the_contract_s_fields(project):
    project.play(f"{TOUCH}\n- {{name: Noise, shell: echo noise; exit 1, ignore_errors: true}}\n- debug:")
    outcome = project.provision("--json", "-l", "one", "run", "play.yml")
    assert re.fullmatch(r"\d{8}-\d{6}-[0-9a-f]{4}", outcome.json["run"])
    assert outcome.json["check"] is False
    counts = {"ok": 3, "changed": 2, "failed": 0, "skipped": 0, "ignored": 1, "rescued": 0}
    assert {**counts, "unreachable": False, "attention": []}.items() <= outcome.only.items()
    assert [(task["name"], task["status"]) for task in outcome.only["tasks"]] == [
        ("Touch", "changed"),
        ("Noise", "failed"),
        ("debug", "ok"),
    ]
    assert outcome.only["tasks"][1]["result"]["stdout"] == "noise"


def test_a_preview_shows_diffs_and_says_what_it_cannot_know(project):
    (project.home / "file").write_text("old\n")
    project.play(f"{TOUCH}\n- command: make\n- {{name: After, copy: {{dest: ~/other, content: x}}}}")
    before, after = project.run("--check", "--diff").out.split("would run make")
    assert all(text in before for text in ("would update ~/file", "-old", "+new"))
    assert ("uncertain" in before, "uncertain" in after) == (False, True)
    assert [path.name for path in project.home.iterdir()] == ["file"]


@pytest.mark.parametrize(
    ("hosts", "task", "flags", "code"),
    [
        ("one", TOUCH, ["--fail-on-change", "--check"], 3),
        ("one", "- ping:", ["--fail-on-change"], 0),
        ("one,lost", TOUCH, ["--fail-on-change"], 4),
        ("one,lost", "- ping:\n- fail:", [], 2),
        ("lost", "- {ping: , ignore_unreachable: true}", [], 0),
    ],
)
def test_exit_codes_in_their_order(project, hosts, task, flags, code):
    project.write({"inventory/lost.ini": "lost ansible_python_interpreter=/no/python\n"})
    project.play(task)
    project.run("-l", hosts, *flags, expect=code)


def test_an_unknown_module_fails_only_when_it_is_reached(project):
    project.play("- {homebrew: {name: git}, when: is_mac | bool}\n- {apt: , tags: root}")
    project.run("-e", "is_mac=no", "--skip-tags", "root")
    assert "unknown module 'homebrew'" in project.run("-e", "is_mac=yes", "--skip-tags", "root", expect=2).out


def test_listing_and_starting_midway(project):
    project.play("- {name: First, fail: , tags: early}\n- {name: Second, ping: }")
    listed = project.run("--list-tasks", "--list-hosts", "--json").json["plays"]
    tasks = [{"name": "First", "tags": ["early"]}, {"name": "Second", "tags": []}]
    assert listed == [{"name": "all", "hosts": ["one"], "tasks": tasks}]
    assert project.run("--start-at-task", "Sec*", "--json").only["ok"] == 1


def test_the_old_include_takes_variables_on_its_line(project):
    project.write({"more.yml": '- copy: {content: "{{ a }} {{ b }}", dest: ~/made}'})
    project.play("- include: more.yml a=1 b='x y'")
    project.run()
    assert (project.home / "made").read_text() == "1 x y"


def test_the_umask_keyword(project):
    project.play("- {copy: {dest: ~/a, content: x}, umask: '0007'}\n- {shell: touch ~/b, umask: 077}")
    project.run()
    assert [(project.home / name).stat().st_mode & 0o777 for name in "ab"] == [0o660, 0o600]


def test_a_terminal_shows_a_command_s_latest_output_while_it_runs(project):
    project.play("- {name: Build, shell: 'until test -e ~/seen; do echo compiling; sleep 0.1; done'}")
    with on_terminal(project) as terminal:
        terminal.expect("compiling")
        (project.home / "seen").touch()
        assert terminal.wait() == 0
        assert "\x1b[33mchanged" in terminal.screen


def test_no_color(project):
    project.play("- command: sleep 1")
    with on_terminal(project, NO_COLOR="1") as terminal:
        assert terminal.wait() == 0
        assert "changed" in terminal.screen
        assert not re.search(r"\x1b\[[\d;]*m", terminal.screen)


def test_questions_are_asked_once_and_answers_stay_text(project):
    project.write({"inventory/hosts.ini": "n[1:2] ansible_connection=local\n"})
    head = "  vars_prompt: [{name: secret, prompt: Secret, confirm: true}, {name: size, default: 3, private: false}]\n"
    project.play(
        "- {pause: {prompt: Sure}, register: sure}\n"
        "- copy: {dest: ~/said, content: '{{ [secret, size, sure.user_input] | join(\" \") }}'}",
        head,
    )
    with on_terminal(project) as terminal:
        for prompt, answer in [
            ("Secret: ", "{{ hush }}"),
            ("confirm Secret: ", "{{ hush }}"),
            ("size [3]: ", ""),
            ("Sure: ", "yes"),
        ]:
            terminal.expect(prompt)
            terminal.type(answer + "\n")
        assert terminal.wait() == 0
        assert "hush" not in terminal.screen
    assert (project.home / "said").read_text() == "{{ hush }} 3 yes"
    assert "give it with -e" in project.run(expect=1).err


def test_ctrl_c_at_a_question(project):
    project.play("- pause:\n- copy: {dest: ~/late, content: x}")
    with on_terminal(project) as terminal:
        terminal.expect("Press Enter")
        terminal.type("\x03")
        assert terminal.wait() == 130
    assert not (project.home / "late").exists()
