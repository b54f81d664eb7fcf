import pytest
from hypothesis import given
from hypothesis import strategies as st

from provision.errors import InputError, Place
from provision.inventory.ranges import fold
from provision.source.patterns import LOCAL_NAMES, Selector
from provision.source.ranges import expand

PLACE = Place("hosts", 1)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("ml[08-10]", "ml08 ml09 ml10"),
        ("ml[9-10,3], head", "ml9 ml10 ml3 head"),
        ("ml[01:05:2].x", "ml01.x ml03.x ml05.x"),
        ("n[:1]", "n0 n1"),
        ("r[a:b]n[1-2]", "ran1 ran2 rbn1 rbn2"),
    ],
)
def test_expand(text, names):
    assert expand(text, PLACE) == names.split()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("n[1-999999999]", "limit"),
        ("n" + "[0-9]" * 40, "limit"),
        ("a[1-60000],b[1-60000]", "limit"),
        ("n" * 300 + "[1-2]", "limit"),
        ("n[4-1]", "count upwards"),
        ("n[1:4:0]", "is empty"),
        ("n[1-4", "are unbalanced"),
        ("n[]", "can't read the range"),
        ("n[1..4]", "can't read the range"),
    ],
)
def test_a_bad_range_is_refused(text, message):
    with pytest.raises(InputError, match=f"hosts:1: .*{message}"):
        expand(text, PLACE)


@pytest.mark.parametrize(
    ("names", "folded"),
    [
        ("new_user@ml[01-04]", "new_user@ml[01-04]"),
        ("new_user@alpha,new_user@ml[1,2,4]", "new_user@{alpha,ml[1-2,4]}"),
        ("lead@alpha,new_user@alpha,guest@beta", "{lead,new_user}@alpha, guest@beta"),
        ("student[001-200]@ml[1-4]", "student[001-200]@ml[1-4]"),
        ("[a-j][a-t]@alpha,[a-j][a-t]@beta", "{aa,ab,ac,+197 more}@{alpha,beta}"),
        ("r[1-3]n1.x2", "r[1-3]n1.x2"),
        ("", ""),
    ],
)
def test_fold(names, folded):
    assert fold(expand(names, PLACE)) == folded


@given(st.sets(st.text("ab0019", min_size=1, max_size=5), max_size=30))
def test_folded_hosts_expand_to_the_same_hosts(names):
    assert sorted(expand(fold(sorted(names)), PLACE)) == sorted(names)


@given(st.text("ab019[]-:,", max_size=14))
def test_any_range_expands_fully_or_is_refused(text):
    try:
        assert not set("[],") & set("".join(expand(text, PLACE)))
    except InputError as error:
        assert error.place == PLACE


SELECTOR = Selector(["a", "b", "c"], {"all": ["a", "b", "c"], "g": ["a", "b"], "h": ["b", "c"], "e": []}, {})


@given(st.text("abgh01[]():,&!*?~- \\", max_size=12), st.booleans())
def test_any_pattern_selects_targets_once_each_or_is_refused(pattern, strict):
    try:
        selected = SELECTOR.select(pattern, PLACE, strict)
    except InputError as error:
        assert error.place == PLACE
    else:
        assert sorted(selected) == sorted(set(selected) & {"a", "b", "c", *LOCAL_NAMES})


@given(
    st.lists(st.tuples(st.sampled_from(["", "&", "!"]), st.sampled_from("abghe")), min_size=1), st.sampled_from(":,")
)
def test_a_pattern_is_its_union_then_intersections_then_exclusions(terms, separator):
    def has(sign, target):
        return [target in SELECTOR.groups.get(name, [name]) for its_sign, name in terms if its_sign == sign]

    expected = [t for t in "abc" if any(has("", t) or [True]) and all(has("&", t)) and not any(has("!", t))]
    assert sorted(SELECTOR.select(separator.join(map("".join, terms)), PLACE, True)) == expected
