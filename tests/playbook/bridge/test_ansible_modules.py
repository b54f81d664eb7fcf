"""Modules that need the user's Ansible, run with real ones."""

import glob
import json
import os
import subprocess
import sys

import pytest

from tests.support.bridge import LIBRARY, note
from tests.support.command import ROOT
from tests.support.needs import need_ansible, need_program, need_python36

LAB = "collections/ansible_collections/lab"
RUNTIME = {
    "plugin_routing": {
        "modules": {
            "old_greet": {"redirect": "lab.tools.greet"},
            "put": {"redirect": "ansible.builtin.copy"},
            "gone": {"tombstone": {"warning_text": "Use greet."}},
        },
        "module_utils": {"moved": {"redirect": "lab.base.words"}},
    },
    "action_groups": {"all": [{"metadata": {"extend_group": "polite"}}], "polite": ["old_greet"]},
}
COLLECTIONS = {
    f"{LAB}/tools/meta/runtime.yml": json.dumps(RUNTIME),
    f"{LAB}/tools/plugins/modules/greet.py": "from ansible.module_utils.basic import AnsibleModule\n"
    "from ..module_utils.text import greeting\n"
    "module = AnsibleModule({'name': {}})\nmodule.exit_json(said=greeting(module.params['name']))\n",
    f"{LAB}/tools/plugins/module_utils/text/__init__.py": "from .build import greeting\n",
    f"{LAB}/tools/plugins/module_utils/text/build.py": "from ..moved import HELLO\n"
    "def greeting(name):\n    return HELLO + name\n",
    f"{LAB}/base/plugins/module_utils/words.py": "HELLO = 'hello '\n",
    f"{LAB}/tools/roles/welcome/tasks/main.yml": "- greet: name=role\n- import_role: name=second\n",
    f"{LAB}/tools/roles/second/tasks/main.yml": "- old_greet: name=second\n",
}
OTHER_SERIES = [
    pytest.param(series, marks=pytest.mark.thorough) for series in ("2.14", "2.15", "2.17", "2.18", "2.20", "2.21")
]


@pytest.mark.parametrize("series", ["", "2.16", *OTHER_SERIES])
def test_a_module_is_previewed_run_and_leaves_facts(project, series):
    project.with_ansible(series).write(LIBRARY)
    tasks = [note("first\n"), note("first\n", check_mode=True, when="last_note == 'first\n'")]
    tasks += [note("second\n", check_mode=True, diff=True), note("x", name="no/folder", ignore_errors=True)]
    tasks += [{"debug": {"msg": "{{ ansible_user | default('') }}"}}]
    done = project.run(tasks, "--json").only
    assert [task["status"] for task in done["tasks"]] == ["changed", "ok", "changed", "failed", "ok"]
    assert (project.home / "note").read_text() == "first\n"
    assert done["tasks"][0]["result"]["warnings"] == ["notes are not backed up"]
    assert done["tasks"][2]["result"]["diff"]["after"] == "second\n"
    assert done["tasks"][4]["result"]["msg"] != "someone_else"
    assert not list(project.tmp.iterdir())


def test_diffs_are_shown_and_secrets_are_not(project):
    project.with_ansible().write(LIBRARY)
    tasks = [note("plain\n"), note("hunter2\n", name="secret", no_log=True)]
    with_token = {"path": "~/third", "text": "swordfish", "token": "s3cret"}
    tasks += [{"note": with_token, "register": "third", "loop": [1]}, {"debug": "var=third"}]
    argv, given = "third.results[0].argv", "third.results[0].invocation.module_args"
    tasks += [
        {"assert": {"that": [f"'launcher.py' in {argv}", f"'sword' not in {argv}", f"{given}.text == 'swordfish'"]}}
    ]
    shown = project.run(tasks, "--diff", "-vv").out
    assert "+plain" in shown and "hunter2" not in shown and "s3cret" not in shown
    assert (project.home / "secret").read_text() == "hunter2\n"


def test_a_preview_does_not_fail_for_what_an_earlier_task_would_make(project):
    project.with_ansible().write(LIBRARY)
    inside = note("x", name="new/note")
    assert project.results([inside], "--check", expect=2)[0]["msg"] == "no folder for the note"
    _, result = project.results([{"file": "path=~/new state=directory"}, inside], "--check")
    assert result["changed"] and "without that it fails: no folder for the note" in result["warnings"][-1]
    misspelt = [{"file": "path=~/new state=directory"}, {"note": {"pth": "~/new/note"}}]
    assert "Unsupported parameters" in project.results(misspelt, "--check", expect=2)[1]["msg"]
    assert not list(project.home.iterdir())


def test_a_module_that_saw_the_disk_without_earlier_changes_is_uncertain(project):
    (project.home / "note").write_text("same")
    tasks = [note("same"), {"file": "path=~/note state=absent"}, note("same")]
    done = project.with_ansible().write(LIBRARY).run(tasks, "--check", "--json").only["tasks"]
    assert [(task["status"], "uncertain" in task) for task in done] == [("ok", False), ("changed", False), ("ok", True)]


def test_each_machine_runs_a_module_with_its_own_python(project):
    module = (
        "import sys\nfrom ansible.module_utils.basic import *\nAnsibleModule({}).exit_json(python=sys.executable)\n"
    )
    pythons = {"a": "/usr/bin/python3", "b": "/opt/provision-py312/bin/python"}
    hosts = "".join(f"{name} ansible_connection=local ansible_python_interpreter={pythons[name]}\n" for name in pythons)
    project.with_ansible().write({"library/which.py": module, "hosts.ini": hosts})
    tasks = [{"which": None}, {"which": None, "delegate_to": "a"}, {"which": None, "delegate_to": "localhost"}]
    used = [result["python"] for result in project.results(tasks, "-i", "hosts.ini", hosts="b")]
    assert used == [pythons["b"], pythons["a"], f"{need_ansible()}/python"]


def test_two_roles_each_get_their_own_module_of_one_name(project):
    module = "from ansible.module_utils.basic import AnsibleModule\nAnsibleModule({}).exit_json(role='%s')\n"
    for role in ("one", "two"):
        project.write({f"roles/{role}/library/who.py": module % role, f"roles/{role}/tasks/main.yml": "- who:\n"})
    tasks = [{"import_role": {"name": role}} for role in ("one", "two", "one")]
    assert [result["role"] for result in project.with_ansible().results(tasks)] == ["one", "two", "one"]


@pytest.mark.parametrize("series", ["", pytest.param("2.14", marks=pytest.mark.thorough)])
def test_a_collection_beside_the_playbook(project, series):
    project.with_ansible(series).write(COLLECTIONS)
    tasks = [{"lab.tools.greet": None}, {"greet": "name=short"}, {"lab.tools.put": "dest=~/f content=x"}]
    play = {"collections": ["lab.tools"], "module_defaults": {"group/lab.tools.all": {"name": "default"}}}
    *greetings, put = project.run(tasks, "--json", roles=["lab.tools.welcome"], **play).only["tasks"]
    said = [task["result"]["said"].removeprefix("hello ") for task in greetings]
    assert said == ["role", "second", "default", "short"]
    assert greetings[0]["name"] == "lab.tools.welcome : greet"
    assert put["status"] == "changed" and "bridged" not in put


def test_a_collections_playbook_and_its_roles_handlers_need_no_ansible(project):
    role = f"{LAB}/tools/roles/web"
    notify = ["web : short", "lab.tools.web : long"]
    project.write(
        {
            f"{LAB}/tools/playbooks/site.yml": "- {hosts: localhost, gather_facts: false, roles: [lab.tools.web]}",
            f"{role}/tasks/main.yml": f"- {{debug: 'msg={{{{ role_name }}}}', changed_when: true, notify: {notify}}}",
            f"{role}/handlers/main.yml": "- {name: short, ping: }\n- {name: long, ping: }",
            "play.yml": "- import_playbook: lab.tools.site",
        }
    )
    tasks = project.provision("run", "play.yml", "--json").only["tasks"]
    assert [task["name"] for task in tasks] == [f"lab.tools.web : {name}" for name in ("debug", "short", "long")]
    assert tasks[0]["result"]["msg"] == "web"


def test_installed_collections_and_old_short_names(project):
    need_program("setfacl", "acl")
    patch = "--- a\n+++ b\n@@ -1 +1 @@\n-old\n+new\n"
    project.with_ansible().write({"files/fix.patch": patch})
    (project.home / "text").write_text("old\n")
    tasks = [
        {"acl": "path=~/text entity=nobody etype=user permissions=r state=present"},
        {"ansible.posix.patch": {"src": "fix.patch", "dest": "~/text"}},
        {"community.general.archive": {"path": "~/text", "dest": "~/text.zip", "format": "zip"}},
    ]
    first = project.run(tasks, "--json").only["tasks"]
    assert [task["bridged"] for task in first] == [
        "ansible.posix.acl",
        "ansible.posix.patch",
        "community.general.archive",
    ]
    assert [task["status"] for task in first] == ["changed"] * 3
    assert (project.home / "text").read_text() == "new\n" and (project.home / "text.zip").exists()


@pytest.mark.one_in(2)
@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("reboot", "ansible.builtin.reboot is an action plug-in, which only Ansible itself can run"),
        ("lab.tools.gone", "it was removed from lab.tools. Use greet."),
        ("lab.other.greet", "run `ansible-galaxy collection install lab.other`"),
        ("community.general.homebrw", "(did you mean 'homebrew'?)"),
        ("apt_repositry", "(did you mean 'apt_repository'?)"),
    ],
)
def test_refusals_name_the_cause(project, name, said):
    assert said in project.with_ansible().write(COLLECTIONS).run([{name: None}], expect=1).err


def test_python_36_takes_an_older_ansible_or_a_newer_python(project):
    project.write(LIBRARY)
    old = {"ansible_python_interpreter": need_python36()}
    [refused] = project.with_ansible().results([note("x", environment={"PATH": "/nowhere"})], vars=old, expect=2)
    assert "needs Python 3.8 or newer with ansible-core 2.19" in refused["msg"] and "has 3.6" in refused["msg"]
    assert project.with_ansible("2.16").results([note("x")], vars=old)[0]["python"] == [3, 6]


def test_an_ansible_behind_a_wrapper(project):
    wrapper = project.write(LIBRARY).tmp / "ansible-playbook"
    wrapper.write_text(f'#!/bin/sh\nexec {need_ansible()}/ansible-playbook "$@"\n')
    wrapper.chmod(0o755)
    project.environment.update(PATH=f"{os.environ['PATH']}:{project.tmp}", LC_ALL="C.UTF-8")
    assert project.results([note("x")])[0]["changed"]


def test_an_ansible_in_our_own_environment_comes_first(project, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "both"], check=True)
    [packages] = (tmp_path / "both").glob("lib/*/site-packages")
    theirs = glob.glob(f"{need_ansible()}/../lib/*/site-packages")
    (packages / "both.pth").write_text("\n".join([str(ROOT), *sys.path[1:], *theirs]))
    # A folder of that name must not be taken for the package.
    project.with_ansible("2.16").write({"ansible/site.yml": "", "play.yml": "- {hosts: localhost, tasks: [make: {}]}"})
    argv = [tmp_path / "both/bin/python", "-m", "provision", "run", "play.yml"]
    environment = {name: str(value) for name, value in project.environment.items()}
    done = subprocess.run(argv, cwd=project.folder, env=environment, capture_output=True, text=True)
    assert "(bridged: community.general.make)" in done.stdout and "missing required arguments: chdir" in done.stdout
