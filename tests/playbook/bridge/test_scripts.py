"""Modules in library/ that are plain scripts or programs. No Ansible is on PATH here."""

import json
import shlex
import subprocess

import pytest

from tests.support.bridge import ECHO, LIBRARY, note
from tests.support.needs import need_program

HOSTILE = "it's \"$(touch ~/ran)\" `id` \\ é\n{{ '{{ 6 * 7 }}' }}"
RENDERED = HOSTILE.replace("{{ '{{ 6 * 7 }}' }}", "{{ 6 * 7 }}")
PAIRS = """\
#!/bin/sh
. "$1"
exec python3 -c 'import json, sys; print(json.dumps({"given": sys.argv[1]}))' "$text"
"""
INSIDE = '''\
#!/usr/bin/python
import json
print(json.dumps({"given": json.loads(r"""<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>""")}))
'''
BINARY = '#include <stdio.h>\nint main(int n, char **v) { FILE *f = fopen(v[1], "r"); int c; printf("{\\"given\\": ");'
BINARY += ' while ((c = getc(f)) != EOF) putchar(c); puts("}"); }\n'


def test_each_style_gets_its_arguments_as_text(project):
    project.write({"library/echo": ECHO, "library/pairs.sh": PAIRS, "library/inside.py": INSIDE, "binary.c": BINARY})
    project.write({"library/saved-on-windows.sh": "\ufeff" + ECHO.replace("\n", "\r\n")})
    subprocess.run([need_program("gcc"), "-o", "library/binary", "binary.c"], cwd=project.folder, check=True)
    names = ("pairs", "echo", "inside", "binary", "saved-on-windows", "ansible.legacy.echo")
    pairs, *others = project.results([{name: {"text": HOSTILE, "list": [1, None]}} for name in names])
    assert pairs["given"] == RENDERED
    assert [(one["given"]["text"], one["given"]["list"]) for one in others] == [(RENDERED, [1, None])] * 5
    assert not (project.home / "ran").exists()
    assert not list(project.tmp.iterdir())


def test_what_a_script_prints_decides_its_result(project):
    scripts = {
        "silent": "echo broken >&2; exit 4",
        "code": """echo '{"rc": 3, "stdout": "a\\\\nb"}'""",
        "denies": """echo '{"rc": 3, "failed": false}'; exit 1""",
        "after_banner": """echo 'a banner'; echo '{"changed": true, "_ansible_no_log": 1, "results": ["a"]}'""",
    }
    project.write({f"library/{name}": f"#!/bin/sh\n{text}\n" for name, text in scripts.items()})
    project.write({"library/ruby": "#!/nowhere/ruby\n"})
    silent, code, denies, after, ruby = project.results(
        [{name: None} for name in [*scripts, "ruby"]], ignore_errors=True
    )
    assert (silent["failed"], silent["rc"], silent["module_stderr"]) == (True, 4, "broken\n")
    assert silent["msg"] == "library/silent printed no JSON result; its last line was: broken"
    assert (code["failed"], code["stdout_lines"], denies["failed"]) == (True, ["a", "b"], False)
    assert after == {"changed": True, "failed": False, "results": ["a"]}
    assert "library/ruby needs /nowhere/ruby" in ruby["msg"]


def test_broken_json_and_a_failure_without_a_reason_are_failures(project):
    broken = """#!/bin/sh\ncat << END\n{"failed": true, "items": [\n  {"name": "a"},\n]}\nEND\n"""
    project.write({"library/broken": broken, "library/mute": """#!/bin/sh\necho '{"failed": true, "msg": null}'\n"""})
    broken, mute = project.results([{"broken": None}, {"mute": None}], ignore_errors=True)
    assert "printed no JSON result" in broken["msg"] and "did not say why" in mute["msg"]


def test_a_variable_replaces_the_interpreter(project):
    project.write({"library/echo": ECHO.replace("/bin/sh", "/opt/nowhere/ksh")})
    assert project.results([{"echo": "a=1", "vars": {"ansible_ksh_interpreter": "/bin/sh"}}])[0]["given"]["a"] == "1"
    project.write({"hosts.ini": "a ansible_ksh_interpreter=/bin/false\nb ansible_ksh_interpreter=/bin/sh\nc\n"})
    flags, of_play = ("-i", "hosts.ini", "-c", "local"), {"ansible_ksh_interpreter": "/bin/sh"}
    assert "changed=1" in project.run([{"echo": None, "delegate_to": "b"}], *flags, hosts="a").out
    assert "changed=1" in project.run([{"echo": None, "delegate_to": "localhost"}], *flags, hosts="c", vars=of_play).out


def test_a_fact_cannot_replace_the_interpreter(project):
    forging = """#!/bin/sh\necho '{"ansible_facts": {"ansible_sh_interpreter": "/bin/false", "colour": "red"}}'\n"""
    project.write({"library/forge": forging, "library/echo": ECHO})
    assert project.results([{"forge": None}, {"echo": "a={{ colour }}"}])[1]["given"]["a"] == "red"


def test_a_preview_runs_only_a_script_that_knows_of_check_mode(project):
    touch = """#!/bin/sh\n. "$1"\n%s touch ~/touched\necho '{"changed": true}'\n"""
    project.write({"library/blind": touch % "", "library/aware": touch % '[ "$_ansible_check_mode" = True ] ||'})
    blind, aware = project.run([{"blind": None}, {"aware": None}], "--check", "--json").only["tasks"]
    assert (blind["status"], aware["status"], aware["uncertain"]) == ("skipped", "changed", True)
    assert not list(project.home.iterdir())


def test_output_and_undo_name_the_bridged_tasks_that_changed_something(project):
    project.write({"library/echo": ECHO, "library/calm": "#!/bin/sh\necho {}\n"})
    tasks = [{"name": "Look", "calm": None}, {"name": "Greet", "echo": None}, {"copy": "dest=~/f content=x"}]
    shown = project.run(tasks).out
    assert "Look (bridged: library/calm)" in shown and "copy (bridged" not in shown
    undone = project.provision(*shlex.split(shown.rpartition("To undo it: provision ")[2]), expect=None)
    assert "library/echo" in undone.out and "library/calm" not in undone.out
    assert not (project.home / "f").exists()
    listed = project.run(tasks, "--json").only["tasks"]
    assert [task.get("bridged") for task in listed] == ["library/calm", "library/echo", None]


def test_our_own_modules_win(project):
    project.write({"library/ping": ECHO, "library/echo": ECHO})
    assert project.results([{"ping": None}])[0]["ping"] == "pong"
    checked = project.run([{"ping": None}, {"name": "Greet", "echo": None}], "--syntax-check", "--json").json
    assert checked["warnings"] == ["library/ping is not used: provision's own `ping` runs"]
    assert [(task["task"], task["module"]) for task in checked["bridged"]] == [("Greet", "library/echo")]


def test_where_libraries_are_found(project):
    def saying(word):
        return f"""#!/bin/sh\necho '{{"from": "{word}"}}'\n"""

    project.write({"ansible.cfg": "[defaults]\nlibrary = shared\n", "shared/deep/far": saying("far")})
    for role in ("one", "two"):
        project.write({f"roles/{role}/library/who": saying(role), f"roles/{role}/tasks/main.yml": "- who:\n"})
    project.write({"roles/only_modules/library/lent": saying("lent")})
    results = project.results([{"far": None}], pre_tasks=[{"lent": None}], roles=["one", "two", "only_modules"])
    project.write({"extra/near": saying("near")})
    assert project.results([{"near": None}], "-M", "extra")[0]["from"] == "near"
    assert [result["from"] for result in results] == ["lent", "one", "two", "far"]


def test_a_timeout_ends_the_script_and_leaves_nothing(project):
    project.write({"library/slow": "#!/bin/sh\nsleep 600\n"})
    [result] = project.results([{"slow": None, "timeout": 1}], expect=2)
    assert result["failed"] and not list(project.tmp.iterdir())


def test_nothing_runs_from_a_folder_that_teammates_can_write(project):
    project.write({"library/where": """#!/bin/sh\necho "{\\"path\\": \\"$0\\"}"\n"""})
    assert project.results([{"where": None}])[0]["path"].startswith(str(project.tmp))
    project.environment["TMPDIR"] = project.home / "shared"
    (project.home / "shared").mkdir()
    (project.home / "shared").chmod(0o777)
    for folder in (project.home, *project.home.parents[:3]):
        folder.chmod(folder.stat().st_mode | 0o011)
    assert project.results([{"where": None}])[0]["path"].startswith("/tmp/.provision-")


@pytest.mark.parametrize(
    ("task", "said"),
    [
        ({"apt": "name=git"}, "unknown module 'apt'; if it is one of Ansible's, install provision with its `ansible`"),
        ({"community.general.npm": None}, "the collection community.general is not installed; install provision"),
        (note("x"), "can't run the module 'note': it needs Ansible: install provision with its `ansible` extra"),
        ({"greet": None}, "action_plugins/greet.py is an action plug-in"),
        ({"bare": None}, "library/bare:1: a module's first line names its interpreter"),
    ],
)
def test_what_is_missing_is_said_in_one_line_before_anything_runs(project, task, said):
    project.write({**LIBRARY, "action_plugins/greet.py": "", "library/greet": ECHO, "library/bare": "echo {}\n"})
    refused = project.run([{"copy": "dest=~/f content=x"}, task], expect=1)
    assert said in refused.err and len(refused.err.splitlines()) == 1
    assert not list(project.home.iterdir())


def test_a_run_without_foreign_modules_loads_nothing_of_the_bridge(project):
    project.with_ansible().environment["PYTHONPROFILEIMPORTTIME"] = "1"
    imported = project.write({"roles/web/tasks/main.yml": json.dumps([{"ping": None}])}).run([], roles=["web"]).err
    assert "provision.engine" in imported
    assert "playbook.bridge" not in imported and "tools.ansible" not in imported
