import copy
import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from provision.errors import InputError, Place
from provision.source.values import Text, plain
from provision.source.yaml_reader import SourceWarning, parse_yaml


def parse(text):
    return parse_yaml(text, "a.yml")


def test_values_know_their_place_and_spelling():
    found = parse("a:\n  - text\nmode: 0644\npython: 3.10\nlogin: no\ntime: 20:00:00\nday: 2026-01-02\n")
    assert found["a"][0].place == Place("a.yml", 2, 5)
    assert found.place_of_key("mode") == Place("a.yml", 3, 1)
    assert list(found.values())[1:] == [0o644, 3.1, False, "20:00:00", "2026-01-02"]
    assert [found.as_typed(key) for key in ("mode", "python", "login")] == ["0644", "3.10", "no"]


def test_a_spelling_follows_its_value_through_aliases_merges_and_repeats():
    found = parse("a: &a no\nb: *a\nc: [*a]\nd: &d {x: no, y: no}\ne: {<<: *d, y: text}")
    assert (found.as_typed("b"), found["c"].spellings) == ("no", {0: "no"})
    assert (found["e"].as_typed("x"), found["e"].as_typed("y")) == ("no", "text")
    with pytest.warns(SourceWarning, match=r"a.yml:2:1: 'a' is also set on line 1"):
        assert parse("a: no\na: text").as_typed("a") == "text"


def test_values_can_be_copied():
    found = parse("a: [text, 0644, 1.5]")
    for copied in (copy.deepcopy(found), {"a": [copy.copy(item) for item in found["a"]]}):
        assert copied == found
        assert [item.place for item in copied["a"]] == [item.place for item in found["a"]]


def test_unsafe_text_is_not_a_template():
    found = parse("a: !unsafe '{{ x }}'\nb: !unsafe ['{{ x }}']\nc: '{{ x }}'")
    assert [type(found["a"]), type(found["b"][0]), type(found["c"])] == [str, str, Text]


@pytest.mark.parametrize("text", ["", "# note", "---\n", "---\n...\n"])
def test_an_empty_file_is_none(text):
    assert parse(text) is None


def test_json_may_be_indented_with_tabs_and_escape_any_character():
    data = {"a": ["\N{ROCKET}", {"b": "x\\ud83d\\ude80"}]}
    assert parse_yaml(json.dumps(data, indent="\t"), "a.json") == data


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: {{ x }}", '1:4: .*needs quotes: "{{'),
        ("a: {{ x }}/b", r'1:\d+: .*needs quotes: "{{ x }}/b"'),
        ("a:\n\tb: 1", "2:1: .*tabs"),
        ("a:\n\u00a0\u00a0b: 1", "2:1: .*no-break space"),
        ('a: "open\nb: 1', "1:4: .*check its quotes"),
        ("a:\n  b:\u00a01", "2:3: .*no-break space"),
        ("a: 1\nb:\u00a01\nc: 2", "2:1: .*no-break space"),
        ("```yaml\na: 1\n```", "1:1: .*Markdown"),
        ("a: b: c", "1:5: .*quote values"),
        ("a: *.txt", r"1:\d: .*quote"),
        ("a: *b", "1:4: .*has no complete"),
        ("a: &a [*a]", "1:8: .*has no complete"),
        ("a: 1\n---\nb: 2", "2:1: a second YAML document"),
        ("a: !!python/name:os.system x", "1:4: .*not supported"),
        ("a: !!binary a", "1:4: !!binary takes base64"),
        ("a: !!omap [b]", "1:4: each item of an !!omap"),
        ("a: !other {b: 1}", "1:4: .*not supported"),
        ("a: \x1b[0m", "1: .*control character"),
        ("a: " + "9" * 5000, "1:4: can't read"),
        ("[" * 5000, r"1:\d+: nested deeper"),
        ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(500)), r"\d+:\d+: nested deeper"),
        ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)), ".*aliases expand"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_yaml_gets_its_line_and_the_fix(text, message):
    with pytest.raises(InputError, match=f"^a.yml:{message}"):
        parse(text)


WORDS = st.text(st.characters(codec="utf-8"), max_size=8)
DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | WORDS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(WORDS, inner, max_size=4),
)


@given(DATA, st.booleans())
def test_reads_back_what_pyyaml_wrote(data, flow):
    assert plain(parse(yaml.safe_dump(data, default_flow_style=flow))) == data


@pytest.mark.filterwarnings("ignore::provision.source.yaml_reader.SourceWarning")
@given(st.lists(st.sampled_from([*"a1:-[]{},&*!|>'\"#?%\t\n ", ": ", "<<", "!!int ", "0x", "---\n"]), max_size=12))
def test_any_text_loads_or_is_refused_with_a_line(pieces):
    try:
        parse("".join(pieces))
    except InputError as error:
        assert error.place.line
