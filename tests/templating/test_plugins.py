"""A project's own filters and tests, and those that come from the user's Ansible."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import pytest

from provision.errors import Place, TemplateError
from provision.source.project import Project, current_project, enter_project
from provision.source.values import Text
from provision.source.yaml_reader import SourceWarning
from provision.templating.plugins import load_plugins_beside
from provision.templating.scope import Scope
from tests.support.command import provision
from tests.support.files import write_files
from tests.support.needs import need_ansible

TOOLS = "collections/ansible_collections/lab/tools"


def plugin(provided, before="", kind="filter"):
    return f"{before}\nclass {kind.title()}Module:\n    def {kind}s(self):\n        return {provided}\n"


FOREIGN = {
    f"{TOOLS}/meta/runtime.yml": "plugin_routing: {filter: {old: {redirect: lab.tools.same}, "
    "gone: {tombstone: {warning_text: Use same.}}}}",
    f"{TOOLS}/plugins/module_utils/sizes.py": "BIG = 9\n",
    f"{TOOLS}/plugins/test/big.py": plugin(
        "{'big': lambda n: n > BIG}", "from ..module_utils.sizes import BIG", "test"
    ),
    f"{TOOLS}/plugins/filter/broken.py": "import nowhere\n",
    f"{TOOLS}/plugins/filter/several.py": plugin(
        "{'same': lambda value: value, 'loud': loud, 'refuse': refuse, 'crash': os._exit, 'variable': variable}",
        """
import os, jinja2
from ansible.errors import AnsibleFilterError
from ansible.utils.display import Display

def loud(value):
    print("noise")
    Display().warning("take care")
    return value

def refuse(value):
    raise AnsibleFilterError("not this")

@jinja2.pass_context
def variable(context, name):
    return context.get(name, "unset")
""",
    ),
    "filter_plugins/own.py": plugin(
        "{'yes': boolean, 'upper': lambda text: 'own', 'share': lambda n: 1 // n}",
        "from ansible.module_utils.parsing.convert_bool import boolean",
    ),
    # Only Ansible's environment has resolvelib.
    "filter_plugins/third.py": plugin("{'third': lambda _: resolvelib.__name__}", "import resolvelib"),
    "filter_plugins/bad.py": plugin("{'bad': str}", "import ansible.release\n1 / 0"),
}


@pytest.fixture
def ask(tmp_path, monkeypatch):
    """Evaluates an expression in a project with these files. No Ansible is on PATH."""
    before = current_project()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.chdir(tmp_path)

    def evaluate(expression, files=None):
        if files is not None:
            write_files(tmp_path, files)
            enter_project(Project())
            load_plugins_beside(tmp_path)
        variables = {"word": Text("{{ 'a' | lab.tools.same }}", Place("vars.yml")), "data": "{{ 1 }}"}
        return Scope([variables], [tmp_path]).evaluate(expression, Place("play.yml", 3))

    yield evaluate
    enter_project(before)


def test_a_file_that_is_not_used_is_not_run_and_a_broken_one_stops_nothing(ask, tmp_path):
    files = {
        "filter_plugins/unused.py": plugin("{'unused': str}", "open('ran', 'w')\nimport ansible.plugins"),
        "filter_plugins/syntax.py": "class FilterModule(:\n",
        "filter_plugins/exits.py": plugin("NAMES", "raise SystemExit(1)"),
        "test_plugins/helper.py": "open('ran', 'w')\n",
        "filter_plugins/used.py": plugin("{'twice': lambda n: 2 * n}", "from ansible.errors import AnsibleFilterError"),
    }
    assert ask("[2 | twice, 2 | ansible.legacy.twice, 'a' | upper, 1 is odd]", files) == [4, 4, "A", True]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("provided", ["{'upper': str.title}", "{name: str.title for name in ['up' + 'per']}"])
@pytest.mark.parametrize("folder", ["filter_plugins", "home/.ansible/plugins/filter"])
def test_a_projects_filter_outranks_ours(ask, folder, provided):
    assert ask("['ab' | upper, 'ab' | ansible.builtin.upper]", {f"{folder}/f.py": plugin(provided)}) == ["Ab", "AB"]


@pytest.mark.parametrize(
    ("expression", "source", "message"),
    [
        ("1 | f", plugin("{'f': str}", "\nimport nowhere"), "f.py:2: ModuleNotFoundError: No module named 'nowhere'"),
        ("(1 | f) if true else 0", plugin("{'f': str}", "1 / 0"), "f.py:1: ZeroDivisionError"),
        ("[1] | map('f')", plugin("{'f': str}", "def broken(:"), "f.py:1: SyntaxError"),
        ("1 | upper", plugin("{'upper': nowhere}"), "f.py:4: NameError"),
        ("1 | f", plugin("dict(f=str)", "1 / 0"), "unknown filter 'f'.* does not load: .*f.py:1: ZeroDivisionError"),
        ("1 | f", plugin("{'f': str}", "import ansible.utils"), "f.py:1: this plug-in needs Ansible: install"),
        ("1 | community.general.counter", "", "the collection community.general is not installed; install"),
        ("1 | ipaddr", "", "unknown filter 'ipaddr'.*put `ansible-playbook` on PATH"),
        ("1 | lab.tools.same", "", "it needs Ansible: install"),
        ("lookup('mine')", "", "the lookup 'mine' is not supported: it is lookup_plugins/mine.py"),
        ("lookup('community.general.dig')", "", "'community.general.dig' is not supported: it is a collection's"),
    ],
)
def test_what_cannot_be_used_says_why(ask, expression, source, message):
    files = {"filter_plugins/f.py": source, "lookup_plugins/mine.py": "", f"{TOOLS}/README": ""}
    with pytest.raises(TemplateError, match=f"^play.yml:3: .*{message}"):
        ask(expression, files)


def test_a_lookup_that_would_replace_ours_is_pointed_out(ask):
    with pytest.warns(SourceWarning, match="lookup_plugins/items.py is not run"):
        assert ask("query('items', [1])", {"lookup_plugins/items.py": "1 / 0"}) == [1]


def bridge_to(series, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", need_ansible(series), prepend=os.pathsep)
    monkeypatch.setenv("ANSIBLE_LOG_PATH", str(tmp_path / "home/log"))


@pytest.mark.parametrize(
    "series", ["", *(pytest.param(series, marks=pytest.mark.thorough) for series in ("2.14", "2.16", "2.18", "2.20"))]
)
@pytest.mark.filterwarnings("ignore:Skipping")
def test_filters_and_tests_run_in_the_users_ansible(ask, series, monkeypatch, tmp_path):
    bridge_to(series, monkeypatch, tmp_path)
    (tmp_path / "home").mkdir()
    assert ask("{1: [none, 1.0, 'é', data]} | lab.tools.same", FOREIGN) == {1: [None, 1.0, "é", "{{ 1 }}"]}
    assert ask("[1 | lab.tools.old, 10 is lab.tools.big, 1 is lab.tools.big]") == [1, True, False]
    assert ask("['word', 'data', 'nothing'] | map('lab.tools.variable')") == ["a", "{{ 1 }}", "unset"]
    assert ask("['on' | yes, 'a' | upper, 1 | third]") == [True, "own", "resolvelib"]
    with pytest.warns(SourceWarning, match="take care"):
        assert ask("1 | lab.tools.loud") == 1
    for expression, message in {
        "1 | lab.tools.refuse | default(2)": "the filter 'lab.tools.refuse' failed: not this",
        "0 | share": "the filter 'share' failed at filter_plugins/own.py:4: integer division",
        "1 | bad": "filter_plugins/bad.py:2: ZeroDivisionError",
        "1 | lab.tools.gone": "removed from lab.tools. Use same.",
        "1 | lab.tools.absent": "lab.tools has no filter 'absent'",
        "1 | uper": r"unknown filter 'uper' \(did you mean 'upper'",
    }.items():
        with pytest.raises(TemplateError, match=message):
            ask(expression)
    with ThreadPoolExecutor(4) as pool:
        answers = [pool.submit(copy_context().run, ask, f"{number} | lab.tools.same") for number in range(20)]
    assert [answer.result() for answer in answers] == list(range(20))
    assert not {"ansible", "resolvelib"} & sys.modules.keys()
    assert [*(tmp_path / "home").iterdir(), *tmp_path.rglob("__pycache__")] == []


@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore:Skipping")
def test_a_filter_that_ends_its_python_fails_alone(ask, monkeypatch, tmp_path):
    bridge_to("", monkeypatch, tmp_path)
    with pytest.raises(TemplateError, match="which runs its filters, exited with 7"):
        ask("7 | lab.tools.crash", FOREIGN)
    assert ask("1 | lab.tools.same") == 1


@pytest.mark.thorough
def test_a_run_behind_a_wrapper_leaves_nothing_of_ansibles_behind(tmp_path):
    task = "debug: {msg: \"{{ ('brid' | lab.tools.same) ~ 'ged' }}\"}"
    wrapper = f'#!/bin/sh\nANSIBLE_HOME={tmp_path}/other exec {need_ansible("2.20")}/ansible-playbook "$@"\n'
    play = f"- hosts: all\n  gather_facts: false\n  tasks:\n  - {task}\n"
    write_files(
        tmp_path, {**FOREIGN, "play.yml": play, "bin/ansible-playbook": wrapper, "tmp/kept": "", "home/kept": ""}
    )
    (tmp_path / "bin/ansible-playbook").chmod(0o755)
    variables = {"HOME": tmp_path / "home", "TMPDIR": tmp_path / "tmp", "PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    assert "bridged" in provision("run", "play.yml", "-i", "one,", "-c", "local", cwd=tmp_path, **variables).out
    assert os.listdir(tmp_path / "tmp") == ["kept"]
    assert not (tmp_path / "home/.ansible").exists()
