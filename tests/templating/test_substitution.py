"""A template that skips Jinja's compiler gives what the compiled one would, and none is compiled or parsed twice."""

import threading
import time
from collections import Counter

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from provision.errors import Place
from provision.source.values import Text
from provision.source.yaml_reader import parse_yaml
from provision.templating import compiler
from provision.templating.environment import Environment
from provision.templating.markers import BooleanWord
from provision.templating.scope import Scope
from provision.templating.substitution import as_substitution
from provision.templating.unknown_names import unknown_names

VARIABLES = '{a: text, n: 1, nothing: null, list: [1], map: {a: "{{ a }}", items: 2, bad: "{{ absent }}"}, not: 4}'
NAMES = "a n nothing list map absent omit range vars if in not self super loop true None _x é 1"
ATTRIBUTES = ["", "", "", ".a", ".items", ".bad", ".a.b", ".__class__", ".0", "."]
TEXTS = ["/", " ", "\n", "\r\n", "\r", "\u2028", "\\1", "{", "}", "}}", "{#", "#}", "-", "#jinja2:", "é"]
REFERENCES = st.builds(
    "{{{{{}{}{} }}}}".format, *map(st.sampled_from, (["", " ", " ", "- ", "\n"], NAMES.split(), ATTRIBUTES))
)


class WatchedScope(Scope):
    def __init__(self):
        super().__init__([parse_yaml(VARIABLES, "vars.yml")])
        self.read = []

    def resolve(self, name, fallback):
        self.read.append(name)
        return super().resolve(name, fallback)


def outcome(chunks_of):
    scope = WatchedScope()
    try:
        found = [type(chunk) if callable(chunk) or chunk is scope else chunk for chunk in chunks_of(scope)]
        return repr(found), scope.read
    except Exception as error:
        return type(error), str(error), scope.read


@settings(max_examples=200)
@given(st.lists(REFERENCES | st.sampled_from(TEXTS), min_size=1, max_size=4).map("".join))
@example("{{ a }}\n")
@example("{{ a }}\n\n")
@example("{{ a }}\r\n")
@example("{{ absent }}{{ n }}{{ a }}{{ n }}")
@example("{{ map.bad }}")
@example("{{ self }}")
def test_a_substitution_reads_gives_and_fails_as_the_compiled_template_does(source):
    if simple := as_substitution(source):
        compiled = outcome(lambda scope: compiler._chunks(compiler._inline(source), scope))
        assert outcome(lambda scope: simple.chunks(compiler._environment(), scope)) == compiled


@pytest.fixture
def work(monkeypatch):
    """How often Jinja has begun to read a text, and to generate code. Each gives other threads their turn."""
    counts = Counter()

    def counted(name):
        real = getattr(Environment, name)

        def method(*arguments, **options):
            counts[name] += 1
            time.sleep(0.005)
            return real(*arguments, **options)

        return method

    for name in ("_tokenize", "_generate"):
        monkeypatch.setattr(Environment, name, counted(name))
    return counts


@pytest.mark.parametrize(
    ("source", "is_condition", "value", "times"),
    [
        ("counted/{{ a }}/{{ map.a }}", False, "counted/text/text", 0),
        ("{{ 'counted' if n else a }}", False, "counted", 1),
        ("a and not a == 'counted'", True, True, 1),
    ],
)
def test_checking_a_text_and_rendering_it_for_many_targets_does_the_work_once(work, source, is_condition, value, times):
    text, found = Text(source, Place("play.yml")), []
    compiler.check_syntax(text, text.place, is_condition)
    assert not list(unknown_names(text, is_condition))
    threads = [
        threading.Thread(
            target=lambda: found.append((Scope.holds if is_condition else Scope.render)(WatchedScope(), text))
        )
        for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert found == [value] * 4 and (work["_tokenize"], work["_generate"]) == (times, times)


def test_a_condition_does_not_change_the_same_text_as_an_expression():
    scope = WatchedScope().overlaid({"word": BooleanWord("no")})
    assert not scope.holds(Text("word or nothing", Place("play.yml")))
    assert scope.evaluate("word or nothing") == "no"
