"""`run --prune`, through the real command."""

import json
import os
import shutil

import pytest

from provision.cli.main import invoke
from tests.support.command import SAMPLES, Outcome
from tests.support.files import write_files
from tests.support.project import picture

RECORD = ".local/state/provision/prune.json"
KEEP = "- {name: Keep, copy: {dest: ~/kept, content: kept}}\n"
LINK = "- {name: Link, file: {path: ~/link, src: /tmp, state: link}}\n"
EVERY_KIND = """\
- file: {path: ~/link, src: /tmp, state: link}
- file: {path: ~/folder, state: directory}
- copy: {dest: ~/folder/file, content: text}
- copy: {src: tree, dest: ~/}
- blockinfile: {path: ~/rc, block: ours}
- blockinfile: {path: ~/.bash_profile, block: ours, create: true}
- lineinfile: {path: ~/rc, regexp: ^umask, line: "umask {{ mask | default(7) }}"}
- ini_file: {path: ~/ini, section: ours, option: a, value: "{{ mask | default(7) }}"}
- git_config: {scope: file, file: ~/git, name: safe.directory, value: ["/a (1)*"], add_mode: auto}
- git_config: {scope: file, file: ~/git, name: pull.rebase, value: "{{ mask | default(7) }}"}
"""
LIVED_IN = {"rc": "mine\n", "ini": "[mine]\nb = 2\n", "git": "[safe]\n\tdirectory = /mine\n"}


@pytest.fixture
def project(project, monkeypatch, capsys):
    """The command runs in this process, which halves the cost of these many runs. The agent is a real process."""

    def provision(*arguments, expect=0):
        outcome = Outcome(invoke(arguments), *capsys.readouterr())
        assert outcome.code == expect, outcome
        return outcome

    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("HOME", str(project.home))
    project.provision = provision
    project.write({"files/tree/inner/file": "text"})
    write_files(project.home, LIVED_IN)
    return project


def pruned(project, *arguments, expect=0):
    """The result of the pruning, if it had anything to say."""
    tasks = project.run("--json", *arguments, expect=expect).only["tasks"]
    return next((task["result"] for task in tasks if task["name"].startswith("Prune")), None)


def test_every_kind_is_mentioned_previewed_removed_and_brought_back(project):
    project.play(KEEP)
    project.run()
    start = picture(project.home)
    project.play(KEEP + EVERY_KIND)
    assert pruned(project) is None
    assert pruned(project, "-e", "mask=2", "--prune") is None  # a new value takes the old one's place
    made, written = picture(project.home), (project.home / RECORD).stat().st_ctime_ns
    assert pruned(project, "-e", "mask=2", "--prune") is None
    assert (project.home / RECORD).stat().st_ctime_ns == written

    project.play(KEEP)
    everything = picture(project.home, ())
    preview = pruned(project, "--prune", "--check", "--diff")
    assert picture(project.home, ()) == everything
    assert "note: the link ~/link is left over; --prune removes it" in project.run().out
    assert picture(project.home) == made
    assert pruned(project, "--prune", "--diff") == preview
    assert picture(project.home) == start

    project.provision("undo")
    assert picture(project.home) == made
    assert "remove the setting pull.rebase in ~/git" in project.run("--prune").out
    assert picture(project.home) == start

    (project.home / "link").symlink_to("/tmp")  # now the user's own
    assert pruned(project, "--prune") is None


def test_what_the_user_changed_stays_and_is_named_once(project):
    project.play(EVERY_KIND)
    project.run()
    (project.home / "link").unlink()
    (project.home / "link").symlink_to("/var")
    for name, old, new in [("rc", "ours", "edited"), ("rc", "k 7", "k 0"), ("ini", "7", "0"), ("git", "= 7", "= 0")]:
        (project.home / name).write_text((project.home / name).read_text().replace(old, new))
    write_files(project.home, {"folder/file": "edited", "tree/inner/data": "data"})
    with (project.home / ".bash_profile").open("a") as profile:
        profile.write("mine\n")
    edited = picture(project.home)

    project.play("- ping:")
    warnings = "\n".join(pruned(project, "--prune")["warnings"])
    now = picture(project.home)
    assert {name for name in edited if edited[name] != now.get(name)} == {"tree/inner/file", ".bash_profile", "git"}
    assert (now[".bash_profile"][1], now["git"][1]) == (b"mine\n", LIVED_IN["git"].encode() + b"[pull]\n\trebase = 0\n")
    assert "/link stays, since it was changed" in warnings
    assert "/tree/inner stays, since it is not empty" in warnings
    assert pruned(project, "--prune") is None


def test_what_was_there_before_is_never_ours(project):
    block = "# BEGIN ANSIBLE MANAGED BLOCK\nold\n# END ANSIBLE MANAGED BLOCK\n"
    theirs = {"rc": block + "umask 0\n", "ini": "[ours]\na = 0\n", ".bash_profile": block, "folder/file": "old"}
    git = "[safe]\ndirectory = /a (1)*\n[pull]\nrebase = 0\n"
    write_files(project.home, {**theirs, "tree/inner/file": "text", "git": git})
    (project.home / "link").symlink_to("/tmp")
    project.play(EVERY_KIND)
    project.run()
    done = picture(project.home)
    project.play("- ping:")
    assert pruned(project, "--prune") is None
    assert picture(project.home) == done


def test_a_failed_or_partial_run_records_and_removes_nothing(project):
    stops = "- {fail: , when: stop == 'fail'}\n- {meta: end_play, when: stop == 'end'}\n"
    project.play(LINK + "- git_config: {scope: file, file: ~/git, name: a.b, value: c}\n- fail:")
    project.run(expect=2)
    project.play(KEEP + stops, head="  vars: {stop: never}\n")
    assert pruned(project, "--prune", "-e", "stop=fail", expect=2) is None
    for partial in (["--skip-tags", "x"], ["-t", "untagged"], ["--start-at-task", "Keep"], ["-e", "stop=end"]):
        assert "nothing was pruned, since only a part" in project.run("--prune", *partial).out
    assert len(pruned(project, "--prune")["removed"]) == 2


def test_a_task_that_is_skipped_since_its_work_is_done_keeps_it(project):
    project.write({"once.yml": "- copy: {dest: ~/included, content: x}"})
    tasks = """\
- {stat: {path: ~/guarded}, register: found}
- set_fact: {missing: "{{ [] if found.stat.exists else ['looped'] }}"}
- set_fact: {listed: "{{ names }}"}
- {name: Guarded, copy: {dest: ~/guarded, content: x}, when: not found.stat.exists, notify: Handle}
- {copy: {dest: "~/{{ item }}", content: x}, loop: "{{ missing }}"}
- {include_tasks: once.yml, when: not found.stat.exists}
- {copy: {dest: ~/tested, content: x}, when: "'~/tested' | expanduser is not exists"}
- {copy: {dest: ~/unforced, content: x, force: false}}
- {copy: {dest: ~/flaky, content: x, mode: "{{ 420 if is_on else nil }}"}, ignore_errors: true}
- {copy: {dest: ~/switched, content: x}, when: [found is defined, is_on]}
- {file: {path: "~/{{ item }}", state: touch}, loop: "{{ listed }}"}
- {copy: {dest: ~/exempt, content: x}, when: is_on, vars: {provision_prune: false}}
"""
    handlers = "  handlers: [{name: Handle, copy: {dest: ~/handled, content: x}}]\n"
    project.play(tasks, head=handlers)
    project.run("-e", '{"is_on": true, "names": ["a", "b"]}')
    project.play(tasks.replace("Guarded", "Renamed"), head=handlers)
    removed = pruned(project, "--prune", "-e", '{"is_on": false, "names": ["a"]}')["removed"]
    assert [os.path.basename(text) for text in removed] == ["b", "switched"]

    project.play(KEEP)
    project.run("--prune")
    assert sorted(picture(project.home)) == sorted([*LIVED_IN, "kept", "exempt"])


def test_a_result_counts_by_whichever_way_it_reaches_a_condition(project, monkeypatch):
    def made(name, when):
        return f'- {{copy: {{dest: ~/{name}, content: x}}, when: "{when}"}}\n'

    project.write({"set.yml": "- set_fact: {included: true}", "vars.yml": "loaded: true", "True.yml": "[]"})
    project.write({"False.yml": "- copy: {dest: ~/named, content: x}", "inner.yml": made("inner", "true")})
    tasks = """\
- {stat: {path: ~/named}, register: found}
- block: [{command: test -e named}, {set_fact: {passed: true}}]
  rescue: [{set_fact: {rescued: true}}]
- {include_tasks: set.yml, when: not found.stat.exists}
- {include_vars: vars.yml, when: not found.stat.exists}
- {copy: {dest: ~/kept, content: x}, notify: Handle}
- meta: flush_handlers
- set_fact: {derived: "{{ rescued | default(false) }}", from_fact: "{{ ansible_env.SET is defined }}"}
- group_by: {key: "was_{{ found.stat.exists }}"}
- include_tasks: "{{ found.stat.exists }}.yml"
- {include_tasks: inner.yml, when: included is defined}
"""
    tasks += "".join(made(name, f"{name} is defined") for name in ("rescued", "included", "loaded", "handled"))
    tasks += made("passed", "passed is undefined") + made("derived", "derived") + made("fact", "from_fact")
    tasks += made("group", "'was_False' in group_names") + made("env", "lookup('env', 'SET')")
    tasks += made("limit", "ansible_limit is undefined") + made("switched", "is_on")
    project.play("- setup:\n" + tasks, head="  handlers: [{name: Handle, set_fact: {handled: true}}]\n")
    with (project.folder / "play.yml").open("a") as playbook:
        playbook.write("\n- {hosts: was_False, gather_facts: false, tasks: [{copy: {dest: ~/play, content: x}}]}\n")
    monkeypatch.setenv("SET", "1")
    project.run("-e", '{"is_on": true}')
    assert len(picture(project.home)) == len(LIVED_IN) + 15
    monkeypatch.delenv("SET")
    removed = pruned(project, "--prune", "-l", "one", "-e", '{"is_on": false}')["removed"]
    assert removed == [f"the file {project.home}/switched"]


def test_a_guarded_task_can_be_renamed_and_edited_in_turn(project):
    tasks = "- {stat: {path: ~/a}, register: found}\n- {name: First, copy: {dest: ~/a, content: x}, when: GUARD}\n"
    tasks = (tasks + "- {copy: {dest: ~/unnamed, content: x}, when: GUARD}").replace("GUARD", "not found.stat.exists")
    for old, new in (("", ""), ("First", "Second"), ("content: x", "content: y"), ("Second", "Third")):
        project.play(tasks := tasks.replace(old, new))
        assert pruned(project, "--prune") is None


def test_what_the_home_or_another_task_needs_stays(project, tmp_path):
    write_files(tmp_path / "store", {"ssh/authorized_keys": "key\n", "env.sh": ""})
    names = ("keys", "sourced", "exported", "linked", "free")
    links = "".join(f"- file: {{path: ~/{name}, src: {tmp_path}/store, state: link}}\n" for name in names)
    copy = "- copy: {src: ~/source, dest: ~/copied, remote_src: true}\n"
    backup = "- copy: {src: ~/rc, dest: ~/saved, remote_src: true}\n"
    project.play(links + "- copy: {dest: ~/source, content: x}\n" + copy + backup)
    project.run()
    write_files(project.home, {".bashrc": '. ~/sourced/env.sh\nexport HF_HOME="$HOME"/exported/hf\n# ~/free\n'})
    (project.home / ".ssh").symlink_to("keys/ssh")
    (project.home / ".conda").symlink_to("linked/conda")
    project.play(copy)
    result = pruned(project, "--prune")
    assert result["removed"] == [f"the link {project.home}/free"]
    assert (
        f"the link {project.home}/keys stays, since {project.home}/.ssh/authorized_keys needs it" in result["warnings"]
    )


def test_what_two_playbooks_or_targets_ask_for_goes_with_the_last(project):
    project.write({"inventory/hosts.ini": "one\ntwo\n[all:vars]\nansible_connection=local\n"})
    project.play(LINK)
    (project.folder / "other").mkdir()
    shutil.copy(project.folder / "play.yml", project.folder / "other")
    project.run("other/play.yml")
    project.play("- ping:")
    assert "other/play.yml asks for it on one" in project.run("--prune").out
    shutil.copy(project.folder / "play.yml", project.folder / "other")
    project.provision("run", "other/play.yml", "--prune", "-l", "two")
    assert (project.home / "link").is_symlink()
    project.provision("run", "other/play.yml", "--prune")
    assert not (project.home / "link").is_symlink()


def test_what_is_asked_for_in_another_way_stays(project):
    project.play(
        """\
- blockinfile: {path: ~/rc, block: ours}
- lineinfile: {path: ~/ini, line: a = 1}
- lineinfile: {path: ~/whole, line: text, create: true}
- file: {path: ~/store, state: directory}
- file: {path: ~/link, src: ~/store, state: link}
- copy: {dest: ~/file, content: text}"""
    )
    project.run()
    moved = "- adopt: {path: ~/rc, to: ~/store/rc}\n"
    project.play(
        moved
        + """\
- blockinfile: {path: ~/store/rc, block: ours}
- ini_file: {path: ~/ini, section: mine, option: a, value: 1}
- copy: {dest: ~/whole, content: "text\\n"}
- file: {path: ~/link/inside, state: directory}
- file: {path: ~/file, mode: "0600"}"""
    )
    assert pruned(project, "--prune") is None
    project.play(moved)
    project.run("--prune")
    assert (project.home / "rc").read_text() == "mine\n"


def test_an_undone_run_has_made_nothing_and_an_undone_change_is_still_ours(project):
    project.play("- copy: {dest: ~/file, content: first}")
    project.run()
    project.play(LINK + "- copy: {dest: ~/file, content: second}")
    project.run()
    project.provision("undo")
    (project.home / "link").symlink_to("/tmp")
    project.play("- ping:")
    assert pruned(project, "--prune")["removed"] == [f"the file {project.home}/file"]


def test_the_journal_tells_what_a_run_without_a_record_made(project):
    if python := os.environ.get("PROVISION_TEST_PYTHON36"):
        project.write({"inventory/group_vars/all.yml": f"ansible_python_interpreter: {python}\n"})
    project.play(EVERY_KIND)
    project.run()
    (project.home / RECORD).unlink()
    project.run()
    project.play("- ping:")
    project.run("--prune")
    assert sorted(picture(project.home)) == sorted(LIVED_IN)
    assert (project.home / "rc").read_text() == "mine\numask 7\n"


def test_no_log_holds_for_the_record_the_removal_and_its_undo(project):
    project.play("- {lineinfile: {path: ~/rc, line: hunter2}, no_log: true}\n" + LINK)
    project.run()
    project.play(LINK)
    shown = project.run("-vv").out + project.run("--prune", "--diff", "-vv").out
    assert (project.home / "rc").read_text() == "mine\n"
    shown += project.provision("undo", "--diff").out + (project.home / RECORD).read_text()
    assert "remove something that a task with no_log made" in shown
    assert "hunter2" not in shown


def test_pruning_comes_before_a_last_play_that_is_exempt(project):
    def write(tasks, exempt):
        plays = [{"tasks": tasks}, {"vars": {"provision_prune": False}, "tasks": exempt}]
        project.write({"play.yml": json.dumps([{"hosts": "all", "gather_facts": False, **play} for play in plays])})

    write([{"copy": {"dest": "~/file", "content": "x"}}], [{"copy": {"dest": "~/exempt", "content": "x"}}])
    project.run()
    write([], [{"command": "test ! -e file"}])
    project.run("--prune")
    assert sorted(picture(project.home)) == sorted([*LIVED_IN, "exempt"])


def test_the_first_format_opens_and_a_damaged_or_newer_record_removes_nothing(project):
    sample = (SAMPLES / "prune-1.json").read_text().replace("/home/ada", str(project.home))
    sample = sample.replace("/home/lead/team", str(project.folder))
    (project.home / "link").symlink_to("/tmp")
    project.play("- ping:")
    for text, mode, message in [
        (sample.replace('"format": 1', '"format": 2'), 0o600, "has format 2, and this version reads 1; upgrade"),
        (sample[:200], 0o600, "is damaged"),
        (sample.replace('"link"', '"home"'), 0o600, "has a wrong kind, path or name); delete it"),
        (sample, 0o660, "is not a private file"),
    ]:
        write_files(project.home, {RECORD: text})
        (project.home / RECORD).chmod(mode)
        assert message in project.run("--prune", expect=3).out
        assert (project.home / RECORD).read_text() == text
    assert "this run was not recorded" in project.run().out
    (project.home / RECORD).chmod(0o600)
    assert pruned(project, "--prune")["removed"] == [f"the link {project.home}/link"]
