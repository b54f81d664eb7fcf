"""The search, against made-up checks whose causes are known."""

import random

import pytest

from provision.agent.envs.bisect.search import Flaky, Search, WrongEnd, members, union


def mask(*numbers):
    return union(1 << number for number in numbers)


def search(count, fails, requires=(), follows=(), outcomes=None):
    tried = []

    def trial(mixture):
        tried.append(mixture)
        return not fails(mixture)

    return Search(count, requires, follows, trial, {} if outcomes is None else outcomes).answer(), tried


@pytest.mark.parametrize(("count", "most"), [(1, 6), (16, 12), (128, 18)])
def test_one_culprit_takes_few_trials(count, most):
    for culprit in range(count):
        answer, tried = search(count, lambda mixture, bit=1 << culprit: mixture & bit)
        assert answer == ([1 << culprit], 1 << culprit) and len(tried) <= most


@pytest.mark.parametrize("seed", range(40))
def test_every_cause_is_found_and_no_trial_lacks_what_it_needs(seed):
    dice = random.Random(seed)
    count = dice.randrange(8, 40)
    numbers = dice.sample(range(count), 6)
    causes = [mask(*numbers[start : start + dice.randint(1, 3)]) for start in (0, 3)[: dice.randint(1, 2)]]
    others = [number for number in range(count) if number not in numbers]
    requires = [(dice.randrange(count), dice.choice(others)) for _ in range(count // 3)]
    requires = [(change, needed) for change, needed in requires if change != needed]

    answer, tried = search(count, lambda mixture: any(mixture & cause == cause for cause in causes), requires)

    assert sorted(answer.causes) == sorted(causes) and answer.taken_back == union(causes)
    assert all(mixture >> needed & 1 for mixture in tried for change, needed in requires if mixture >> change & 1)


def test_what_needs_the_culprit_is_not_blamed_but_goes_back_with_it():
    assert search(4, lambda mixture: mixture & mask(3), [(0, 3)])[0] == ([mask(3)], mask(0, 3))
    assert search(4, lambda mixture: mixture & mask(0), [(0, 3)])[0] == ([mask(0)], mask(0))
    assert search(4, lambda mixture: mixture & mask(3), [(0, 3), (3, 0)])[0] == ([mask(0, 3)], mask(0, 3))


def test_a_change_that_breaks_only_a_mixture_is_not_blamed():
    answer, _ = search(8, lambda mixture: mixture & mask(7) or mixture & mask(1, 5) == mask(1))
    assert answer.causes == [mask(7)]


@pytest.mark.parametrize(("can_revert", "taken_back"), [(True, [2]), (False, [2, 3, 4])])
def test_a_commit_goes_back_alone_if_it_can(can_revert, taken_back):
    def trial(mixture):
        return not mixture & mask(2) if can_revert or not mixture & (mixture + 1) else None

    answer = Search(5, [], [(number + 1, number) for number in range(4)], trial, {}).answer()
    assert (answer.causes, list(members(answer.taken_back))) == ([mask(2)], taken_back)


@pytest.mark.parametrize(("fails", "end"), [(True, 0), (False, 7)])
def test_the_ends_must_be_as_they_are_said_to_be(fails, end):
    with pytest.raises(WrongEnd) as raised:
        search(3, lambda mixture: fails)
    assert raised.value.mixture == end


@pytest.mark.parametrize("culprit", [0, 5, 15])
@pytest.mark.parametrize("wrong_run", range(12))
def test_one_wrong_outcome_is_noticed_or_does_no_harm(culprit, wrong_run):
    runs = iter(range(100))
    try:
        answer, _ = search(16, lambda mixture: bool(mixture >> culprit & 1) != (next(runs) == wrong_run))
    except Flaky:
        return
    assert answer.causes == [1 << culprit]


def test_a_check_that_fails_at_random_is_rarely_believed():
    dice, believed = random.Random(1), 0
    for _ in range(300):
        try:
            believed += bool(search(16, lambda mixture: dice.random() < 0.5))
        except (Flaky, WrongEnd):
            continue
    assert believed < 6


def test_an_interrupted_search_repeats_no_trial():
    def fails(mixture):
        return mixture & mask(3, 9) == mask(3, 9)

    answer, whole = search(16, fails)
    for stop in range(len(whole)):
        outcomes = {}
        for mixture in whole[:stop]:
            outcomes.setdefault(mixture, []).append(not fails(mixture))
        assert search(16, fails, outcomes=outcomes) == (answer, whole[stop:])
