import os
import pwd

import pytest

from provision.errors import TemplateError, UndefinedVariable
from provision.playbook.actions.set_fact import SetFact
from provision.source.project import current_project
from provision.source.values import LoginText
from provision.source.yaml_reader import SourceWarning, parse_yaml
from provision.templating.base_scope import RunContext
from provision.templating.scope import Scope

VARIABLES = r"""
version: "3.10"
numbers: [1, 2]
empty: ""
base: /data
chain: "{{ link }}!"
link: "{{ version }}"
paths: {root: /srv, work: "{{ paths.root }}/work", broken: "{{ nowhere }}"}
selfish: "{{ selfish }}"
raw: !unsafe "{{ 6 * 7 }}"
gappy: "{{ base }}/{{ empty }}"
test: "version == '3.10'"
"""


def scope(**data):
    return Scope([data, parse_yaml(VARIABLES, "vars.yml")])


def written(text):
    return parse_yaml("|-\n  " + text.replace("\n", "\n  "), "play.yml")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("{{ version }}", "3.10"),
        ("{{ 644 | string }}", "644"),
        ("{{ 1 + 1 }}", 2),
        ("{{ numbers }}", [1, 2]),
        ("{% if true %}{{ numbers }}{% endif %}", [1, 2]),
        ("{{ numbers }} ", "[1, 2] "),
        ("{{ numbers | map('string') + ['3'] }}", ["1", "2", "3"]),
        ("{{ chain }}", "3.10!"),
        ("{{ paths.work }}", "/srv/work"),
        ("{{ paths.broken | default('spare') }}", "spare"),
        ("{{ nowhere.a.b | upper | default('spare') }}", "spare"),
        ("{{ raw }}", "{{ 6 * 7 }}"),
        ("{{ {'a': omit, 'b': [omit, 1]} }}", {"b": [1]}),
        ("a{{ none }}b{{ 'c' if false }}", "ab"),
        ("a {{ {'k': 1}.keys() }} {{ {'k': 1}.items() }}", "a ['k'] [['k', 1]]"),
        (r"{{ '\1' }}", r"\1"),
        ("{% set _ = numbers.append(3) %}{{ numbers }}", [1, 2, 3]),
        ("{% macro m(x) %}<{{ x }}{{ base }}>{% endmacro %}{{ m(1) }}", "<1/data>"),
    ],
)
def test_renders(text, value):
    assert scope().render(written(text)) == value


def test_a_template_cannot_change_a_variable_for_later_ones():
    variables = scope()
    variables.render(written("{{ numbers.append(3) }}"))
    assert variables.value("numbers") == [1, 2]


@pytest.mark.parametrize("text", ["{{ reply }}", "{{ [reply][0] }}", "{{ {'k': reply}.k }}", "{{ reply | trim }}"])
def test_text_from_a_target_is_never_a_template(text):
    variables = scope(reply="{{ 6 * 7 }}")
    assert variables.render(variables.render(written(text))) == "{{ 6 * 7 }}"


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("numbers", True),
        ("empty", False),
        ("{{ test }}", True),
        ("{{ count }} > 3", True),
        ("'{{ base }}/x' == '/data/x'", True),
        ("'{{ reply }}' == 'no'", False),
        ("{{ reply }} == 'no'", False),
    ],
)
def test_conditions(condition, holds):
    assert scope(count="5", reply="' or true or '").holds(written(condition)) is holds


@pytest.mark.parametrize(
    ("text", "kind", "message"),
    [
        ("{{ nowhere }}", UndefinedVariable, "play.yml:1:1: 'nowhere' is undefined"),
        ("{{ [nowhere] }}", UndefinedVariable, "'nowhere' is undefined"),
        ("x{{ [nowhere] }}", UndefinedVariable, "'nowhere' is undefined"),
        ("{{ paths }}", UndefinedVariable, "used at vars.yml:8"),
        ("{{ selfish }}", TemplateError, "in terms of itself"),
        ("{{ base | uper }}", TemplateError, "did you mean 'upper'"),
        ("${#a[@]}", TemplateError, "raw"),
        ("{{ paths.items }}", TemplateError, "is a function"),
        ("{{ 9 ** (9 ** 9) }}", TemplateError, "limit"),
        ("{{ 'a' * 10 ** 10 }}", TemplateError, "limit"),
        ("{{ base.__class__.__mro__ }}", TemplateError, "unsafe"),
    ],
)
def test_errors(text, kind, message):
    with pytest.raises(kind) as caught:
        scope().render(written(text))
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("text", "has_gap"),
    [
        ("{{ base }}/{{ empty }}", True),
        ("{{ base }}/{{ empty }}/", True),
        ("{{ empty }}/etc", True),
        ("{{ base }}/{{ none }}", True),
        ("{{ gappy }}", True),
        ("{{ gappy }}/cache", True),
        ("{{ base ~ '/' ~ empty }}", True),
        ("{{ base }}/", False),
        ("{{ base ~ '/' }}", False),
        ("{{ base }}/log{{ empty }}", False),
    ],
)
def test_an_empty_path_component_is_marked(text, has_gap):
    assert getattr(scope().render(written(text)), "has_gap", False) is has_gap


def test_login_variables():
    class LoggedIn(RunContext):
        def login_env(self):
            return {"WORK": "/w {{ x }}"}

    variables, place = Scope([], (), LoggedIn()), written("x").place
    assert variables.render(LoginText("${WORK}/a $$USER", place)) == "/w {{ x }}/a $USER"
    with pytest.raises(UndefinedVariable, match="STORE is not set in a login shell"):
        variables.render(LoginText("$STORE", place))


def test_files_keep_their_last_newline_and_name_the_failing_line(tmp_path):
    path = tmp_path / "a.j2"
    path.write_text("{% for n in numbers %}\n{{ n }}\n{% endfor %}\n{% include 'b.j2' %}\n")
    (tmp_path / "b.j2").write_text("{{ base }}")
    assert scope().render_file(path) == "1\n2\n/data\n"
    path.write_text("fine\n{{ nowhere }}\n")
    with pytest.raises(UndefinedVariable, match=r"a\.j2:2: 'nowhere' is undefined"):
        scope().render_file(path)


def test_a_macro_that_is_imported_without_context_sees_globals_and_no_variables(tmp_path):
    (tmp_path / "macros.j2").write_text(
        "{% macro show() %}{{ range(2) | list }} {{ base | default('no') }}{% endmacro %}"
    )
    (tmp_path / "main.j2").write_text("{% from 'macros.j2' import show %}{{ show() }}")
    assert scope().render(written(f"{{{{ lookup('template', '{tmp_path}/main.j2') }}}}")) == "[0, 1] no"


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("paths.absent", "'dict object' has no attribute 'absent'"),
        ("paths['absent'] | mandatory", "'dict object' has no attribute 'absent'"),
        ("paths[3]", "dict object has no element 3"),
        ("vars.absent", "'dict object' has no attribute 'absent'"),
        ("base.absent", "'str object' has no attribute 'absent'"),
        ("gappy.absent", "'str object' has no attribute 'absent'"),
        ("numbers[0].absent", "'int object' has no attribute 'absent'"),
        ("paths + 1", "for +: 'dict' and 'int'"),
        ("base + numbers[0]", 'concatenate str (not "int")'),
        ("numbers[0] | length", "object of type 'int' has no len()"),
        ("paths | basename", "not dict"),
        ("paths.__class__", "of 'dict' object is unsafe"),
        ("lookup('nested', numbers[0])", "each term must be a list, not 1"),
        ("Text", "'Text' is undefined"),
        ("paths.rot", "has no attribute 'rot' (did you mean 'root'?) in 'paths.rot'"),
        ("numbers | urlencode", "non-iterable int object"),
        ("'{:d}'.format(base)", "object of type 'str'"),
        ("'{:d}'.format(paths)", "passed to dict.__format__"),
        ("[numbers[0]] | path_join", "not int"),
        ("omit + 1", "for +: 'omit' and 'int'"),
        ("range(nowhere)", "'nowhere' is undefined"),
        ("base | sha1(1, 2)", "'sha1' takes"),
        ("paths is failed(1)", "'failed' takes"),
        ("now(1, 2, 3)", "'now' takes"),
        ("query()", "'query' missing"),
    ],
)
def test_errors_name_builtin_types_and_not_our_classes(expression, message):
    with pytest.raises(TemplateError) as caught:
        scope().evaluate(expression)
    assert message in caught.value.message


@pytest.mark.parametrize(("word", "holds"), [("false", False), ("No", False), ("True", True), ("yes", True)])
@pytest.mark.parametrize("condition", ["flag", "true and flag", "flag and true", "not not flag", "{{ flag }}"])
def test_a_word_from_set_fact_is_its_boolean_in_a_condition(word, holds, condition):
    """As in Ansible 2.18. In 2.19 the task fails."""
    facts = SetFact({"flag": word, "cacheable": False}, None).run(scope())["ansible_facts"]
    assert scope(**facts).holds(written(condition)) is holds


def test_a_variable_is_not_hidden_by_an_attribute_of_ours():
    variables = scope(value=1, other=scope(search_path="mine"))
    assert variables.evaluate("[vars.value, other.search_path, vars.flush is defined]") == [1, "mine", False]
    assert variables.evaluate("[vars['find'] is defined, vars.get('value')]") == [False, 1]


def test_other_text_that_reads_as_false_counts_as_true_with_a_warning():
    with pytest.warns(SourceWarning, match=r"play.yml:1:1: 'flag' is the text 'false'.* add \| bool"):
        assert scope(flag="false").holds(written("flag"))


def test_ansible_managed_describes_the_template_and_never_runs_its_name(tmp_path, monkeypatch):
    monkeypatch.setattr(current_project(), "ansible_managed", "{file} by {uid} on {host} in %Y")
    path = tmp_path / "a.j2"
    path.write_text("{{ ansible_managed }}")
    os.utime(path, (0, 1_000_000_000))
    user, host = pwd.getpwuid(os.getuid()).pw_name, os.uname().nodename
    assert scope().render_file(path, {"src": "%d{{ 1 }}"}) == f"%d{{{{ 1 }}}} by {user} on {host} in 2001"
