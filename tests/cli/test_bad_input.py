"""Bad input gets one message with its place and the remedy, exit 1, and no target is touched."""

import contextvars

import pytest

from provision.cli.main import invoke

FIRST = "- copy: {dest: ~/touched, content: x}\n"  # line 4 of the playbook; the mistake is on line 5


@pytest.fixture
def refused(project, monkeypatch, capsys):
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("HOME", str(project.home))

    def run(*arguments):
        assert contextvars.Context().run(invoke, arguments) == 1
        out, err = capsys.readouterr()
        assert (out, list(project.home.iterdir())) == ("", [])
        return err.strip()

    return run


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("- file: {pth: x}", "play.yml:5:12: file: unknown argument 'pth' (did you mean 'path'?)"),
        ("- file: {state: absent}", "play.yml:5:5: file: missing required arguments: path"),
        ("- file: {path: x, state: dir}", "play.yml:5:21: file: value of state must be one of"),
        ("- file: {path: x, mode: 644}", 'which is mode 1204; write "0644"'),
        ("- file: path=x stray", "play.yml:5:11: file takes `name: value` or name=value arguments, and 'stray'"),
        ("- file: path='x", "play.yml:5:11: the quote after path= is never closed"),
        ("- file: [x]", "play.yml:5:11: the arguments of file must be a mapping"),
        ("- fiel: {path: x}", "play.yml:5:5: unknown module 'fiel' (did you mean 'file'?)"),
        ("- {ping: , whn: x}", "play.yml:5:14: 'whn' is not a keyword of a task (did you mean 'when'?)"),
        ("- file:\n  path: x", "play.yml:6:5: 'path' is an argument of file; indent it under `file:`"),
        ("- ping:\n  debug:", "play.yml:6:5: a task runs one module, and this has both 'ping' and 'debug'"),
        ("- name: nothing", "play.yml:5:5: this task names no module"),
        ("- just text", "play.yml:5:5: a task must be a mapping"),
        ("- debug:\n    msg: {{ x }}", 'a value that starts with {{ needs quotes: "{{ x }}"'),
        ("- debug: {msg: '{{ x | uper }}'}", "play.yml:5:18: unknown filter 'uper' (did you mean 'upper'?)"),
        ("- debug: {msg: '{{ x '}", "play.yml:5:18: template syntax"),
        ("- {ping: , when: a = b}", "play.yml:5:20: template syntax"),
        ("- {ping: , loop: things}", 'loop takes a list; write "{{ things }}" for a variable'),
        ("- {ping: , with_itmes: [1]}", "play.yml:5:14: with_itmes: there is no such lookup"),
        ("- {shell: x, notify: nobody}", "play.yml:5:24: notify: there is no handler 'nobody'"),
        ("- {ping: , register: a-b}", "play.yml:5:14: register: 'a-b' is not a valid variable name"),
        ("- {ping: , become: perhaps}", "play.yml:5:14: become: expected true or false"),
        ("- {ping: , umask: 9}", "play.yml:5:14: umask: expected octal digits"),
        ("- {ping: , sudo: true}", "play.yml:5:14: 'sudo' is not supported: write `become`"),
        ("- {ping: , rescue: []}", "play.yml:5:14: 'rescue' needs a `block:` beside it"),
        ("- import_tasks: gone.yml", "play.yml:5:5: there is no task file 'gone.yml'"),
        ("- include_tasks: gone.yml", "play.yml:5:5: there is no task file 'gone.yml'"),
        ("- import_tasks: '{{ ansible_system }}.yml'", "undefined when the playbook is read; use include_tasks"),
        ("- import_role: {name: gone}", "there is no role 'gone'"),
        ("- include_tasks: wrong.yml", "wrong.yml:1:10: copy: unknown argument 'dst'"),
        ("- import_tasks: selfish.yml", "selfish.yml:1:3: includes nest deeper than the limit of 50"),
    ],
)
def test_playbook_mistakes(project, refused, task, message):
    project.write({"wrong.yml": "- copy: {dst: x}\n", "selfish.yml": "- import_tasks: selfish.yml\n"})
    project.play(FIRST + task)
    said = refused("run", "play.yml")
    assert message in said
    assert "\n" not in said


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "play.yml:1: this playbook is empty"),
        ("hosts: all\n", "play.yml:1:1: a playbook must be a list"),
        ("- ping:\n", "play.yml:1:3: a play needs `hosts:`"),
        ("- hosts: all\n  task: []\n", "play.yml:2:3: 'task' is not a keyword of a play (did you mean 'tasks'?)"),
        ("- hosts: hree\n", "play.yml:1:3: "),
        ("- hosts: all\n  serial: some\n", "play.yml:2:3: serial takes a number"),
        ("- hosts: all\n  vars: {ansible_port: many}\n", "play.yml:2:24: ansible_port: expected a whole number"),
        ("- hosts: all\n  vars_prompt: [{name: x}]\n  tasks: [{hosts: all}]\n", "this is a play, where tasks were"),
    ],
)
def test_play_mistakes(project, refused, text, message):
    project.write({"play.yml": text})
    assert message in refused("run", "play.yml")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "paly.yml"], "did you mean 'play.yml'?"),
        (["run", "play.yml", "-l", "one,hree"], "did you mean 'here'?"),
        (["run", "play.yml", "-l", "one:!here"], "selects no target"),
        (["run", "play.yml", "-i", "gone"], "there is no inventory 'gone'"),
        (["run", "play.yml", "-e", "a=1 b"], "'b' is not name=value"),
        (["run", "play.yml", "-e", "@gone.yml"], "gone.yml: can't read it"),
        (["run", "play.yml", "-t", "nothing"], "no task has the tag 'nothing'"),
        (["run", "play.yml", "--start-at-task", "x"], "no task is named 'x'"),
        (["run", "play.yml", "--me"], "set PROVISION_USER"),
        (["run", "play.yml", "-f", "0"], "--forks"),
        (["run", "play.yml", "--chek"], "--check"),
        (["play.yml"], "did you mean 'run play.yml'?"),
        (["doc", "lineinfle"], "did you mean 'lineinfile'?"),
        (["init"], "is an inventory already"),
    ],
)
def test_command_line_mistakes(project, refused, arguments, message):
    project.play(FIRST)
    assert message in refused(*arguments)


def test_all_mistakes_are_told_at_once(project, refused):
    project.play("- file: {pth: x}\n- fiel:\n- {homebrew: , when: is_mac}")
    assert [line.split(":")[1] for line in refused("run", "play.yml").splitlines()] == ["4", "5"]
    assert "unknown module 'homebrew'" in refused("run", "play.yml", "--syntax-check")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"ansible.cfg": "[defaults]\nforks = lots\n"}, "ansible.cfg:2: forks: expected a whole number"),
        ({"ansible.cfg": "[defaults]\nprecedence=all_inventory\n"}, "ansible.cfg:2: precedence = all_inventory is not"),
        ({"ansible.cfg": "forks = 3\n"}, "ansible.cfg:1: expected `[section]`"),
        ({"modules/copy.py": "def broken(:\n"}, "modules/copy.py:1: SyntaxError"),
        ({"modules/copy.py": "x = 1\n"}, "modules/copy.py: a module's file defines exactly one subclass of Module"),
        ({"group_vars/all.yml": "$ANSIBLE_VAULT;1.1;AES256\n30300a30300a3030\n"}, "give its password with"),
        ({"group_vars/all.yml": "$ANSIBLE_VAULT;1.1;AES256\nnonsense\n"}, "this vault is damaged"),
    ],
)
def test_project_mistakes(project, refused, files, message):
    project.play(FIRST)
    project.write(files)
    assert message in refused("run", "play.yml")
