"""Our filters, tests and lookups against the answers that ansible-playbook gave."""

import importlib
import os
import re
import time

import pytest

from provision.errors import Place, TemplateError
from provision.source.values import Text
from provision.source.yaml_reader import load_yaml
from provision.templating.filters import FILTERS
from provision.templating.jinja_tests import TESTS
from provision.templating.lookups import LOOKUPS
from provision.templating.scope import Scope
from tests.support import expressions
from tests.support.needs import need_ansible

# Where we answer otherwise on purpose.
OURS = {
    "[{'a': [1]}, {'a': [1]}] | unique(attribute='a')": [{"a": [1]}],
    "(partly | combine({'c': 1})).good": "hello",
    "partly | combine({'bad': 1})": {"good": "hello", "bad": 1},
    "numbers | json_query('sum(@)')": 10,
    "{'a': omit, 'b': 1} | to_json": '{"b": 1}',
    "query('sequence', 'start=0x0a end=0x0c format=%x')": ["a", "b", "c"],
    "lookup('first_found', [missing, 'files/a.txt'])": "<root>/files/a.txt",
    "lookup('first_found', ['a.txt'])": "<root>/files/a.txt",
    "lookup('template', 'list.j2')": "[1, 2, 7]",
    # Ansible 2.19 shows its own classes here.
    "numbers | community.general.reveal_ansible_type": "list[int]",
    "numbers is community.general.ansible_type('list[int]')": True,
}


@pytest.fixture
def site(tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("NOT_SET", raising=False)
        for name, value in expressions.make_site(tmp_path).items():
            patch.setenv(name, value)
        time.tzset()
        yield tmp_path
    time.tzset()


@pytest.mark.filterwarnings("ignore::provision.source.yaml_reader.SourceWarning")
@pytest.mark.parametrize("family", [*expressions.FAMILIES, expressions.BRIDGED])
def test_answers_are_ansibles(family, site, monkeypatch):
    if family == expressions.BRIDGED:
        monkeypatch.setenv("PATH", need_ansible(), prepend=os.pathsep)
    scope = Scope([load_yaml(site / "vars.yml"), {"groups": expressions.GROUPS}], [site])
    recorded = expressions.answers(family)
    assert list(recorded) == expressions.expressions(family), "record again with tests/support/expressions.py"
    wrong = []
    for expression, answer in recorded.items():
        try:
            given = {"value": expressions.portable(scope.render(Text("{{ " + expression + " }}", Place("x"))), site)}
        except TemplateError as error:
            given = expressions.ERROR
            assert not re.search("unknown (filter|test)|template syntax", error.message), expression
        if expression in OURS:
            assert answer != {"value": OURS[expression]}, f"{expression} is no longer a difference"
            answer = {"value": OURS[expression]}
        # By repr, so that 1, 1.0 and true differ.
        if repr(given) != repr(answer):
            wrong.append(f"{expression}\n  ours {given}\n  theirs {answer}")
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize(("family", "catalog"), [("filters", FILTERS), ("tests", TESTS), ("lookups", LOOKUPS)])
def test_each_name_is_listed_under_its_family_and_has_a_recorded_answer(family, catalog):
    provided = {
        name: module for module in catalog.modules.values() for name in importlib.import_module(module).PROVIDES
    }
    assert provided == catalog.modules
    answered = " ".join(text for text, answer in expressions.answers(family).items() if answer != expressions.ERROR)
    assert set(provided) - set(re.findall(r"\w+", answered)) == set()
