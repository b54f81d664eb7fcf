import pytest
from hypothesis import given
from hypothesis import strategies as st

from provision.errors import InputError, Place
from provision.playbook.key_values import split_pairs
from provision.source.values import Text
from provision.source.yaml_reader import SourceWarning

PLACE = Place("play.yml", 1)


@pytest.mark.parametrize(
    ("text", "pairs", "rest"),
    [
        ("a=1  b='two words'", {"a": "1", "b": "two words"}, ""),
        ("a={{ x | default('y z') }}/b c=", {"a": "{{ x | default('y z') }}/b", "c": ""}, ""),
        ('line="{{ x["k"] }} y"', {"line": '{{ x["k"] }} y'}, ""),
        (r'content="one\ntwo \"q\"" re=^\s', {"content": 'one\ntwo "q"', "re": r"^\s"}, ""),
        ("a=b=c --flag=1", {"a": "b=c"}, "--flag=1"),
    ],
)
def test_pairs(text, pairs, rest):
    assert split_pairs(Text(text, PLACE), PLACE) == (pairs, rest)


def test_a_command_keeps_its_own_words_and_spacing():
    text = "A=1 make  'chdir=x' chdir=/tmp\n  echo it's done\n"
    assert split_pairs(text, PLACE, lambda name: name == "chdir") == (
        {"chdir": "/tmp"},
        text.replace(" chdir=/tmp", ""),
    )


def test_unsafe_text_does_not_become_a_template():
    pairs, rest = split_pairs("a={{x}} {{y}}", PLACE)
    assert (type(pairs["a"]), type(rest)) == (str, str)


@given(st.dictionaries(st.from_regex(r"[a-z_]{1,5}", fullmatch=True), st.text("ab '\"\\=\n\t", max_size=8)))
def test_quoted_values_come_back(pairs):
    quoted = {name: value.replace("\\", "\\\\").replace('"', '\\"') for name, value in pairs.items()}
    assert split_pairs(" ".join(f'{name}="{value}"' for name, value in quoted.items()), PLACE) == (pairs, "")


@given(st.text("a= '\"\\{}%#\n", max_size=20))
def test_any_text_is_split_or_refused_and_a_command_is_never_altered(text):
    try:
        split_pairs(text, PLACE)
    except InputError as error:
        assert "never closed" in error.message
    assert split_pairs(text, PLACE, lambda name: False) == ({}, text if text.strip() else "")


def test_a_backspace_is_pointed_out_and_an_escape_of_no_character_is_refused():
    with pytest.warns(SourceWarning, match="backspace"):
        assert split_pairs(r"regexp='\bword\\b'", PLACE)[0] == {"regexp": "\bword\\b"}
    for escape in (r"\N{NOTHING}", r"\Uffffffff", r"\ud800"):
        with pytest.raises(InputError, match="names no character"):
            split_pairs(f"a={escape}", PLACE)
