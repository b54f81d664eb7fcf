"""The search itself. A mixture is a bit mask of the changes that are made, so 0 is GOOD. It knows nothing of envs."""

import functools
import itertools
import operator
from typing import Callable, Dict, Iterable, Iterator, List, NamedTuple, Optional, Sequence, Tuple

REPEATS = 2  # of each trial on which the answer rests
_RECHECKS = 3  # of the trials that the answer doesn't explain

Pair = Tuple[int, int]
Outcomes = Dict[int, List[bool]]  # by mixture: whether each run of the check passed


class WrongEnd(Exception):
    """GOOD fails, or BAD passes."""

    def __init__(self, mixture: int) -> None:
        self.mixture = mixture


class Flaky(Exception):
    """The check both passed and failed with this mixture."""

    def __init__(self, mixture: int) -> None:
        self.mixture = mixture


class Answer(NamedTuple):
    causes: List[int]  # each is enough to break GOOD, and has no change that it can do without
    taken_back: int  # those, and the changes that can't stay without them. BAD without all of these passes


def members(mask: int) -> Iterator[int]:
    return (index for index, bit in enumerate(reversed(bin(mask))) if bit == "1")


def union(masks: Iterable[int]) -> int:
    return functools.reduce(operator.or_, masks, 0)


def _needs(count: int, pairs: Sequence[Pair]) -> List[int]:
    """For each change, all that it needs, itself included."""
    needs, is_settled = [1 << index for index in range(count)], False
    while not is_settled:
        before = list(needs)
        for change, needed in sorted(pairs):
            needs[change] |= needs[needed]
        is_settled = needs == before
    return needs


class Search:
    def __init__(
        self,
        count: int,
        requires: Sequence[Pair],
        follows: Sequence[Pair],
        trial: Callable[[int], Optional[bool]],
        outcomes: Outcomes,
    ) -> None:
        """In a pair, the first change can't be made without the second. With `follows`, as for commits, the second
        may yet be taken back alone; `trial` gives None where that can't be done.

        `outcomes` is filled as the search goes. With those of an interrupted search, it goes on from there.
        """
        self._trial, self._outcomes, self._all = trial, outcomes, (1 << count) - 1
        self._needs, self._must_have = _needs(count, [*requires, *follows]), _needs(count, requires)
        groups: Dict[int, int] = {}  # changes that need each other have the same needs
        for index, needs in enumerate(self._needs):
            groups[needs] = groups.get(needs, 0) | 1 << index
        self._groups = [groups[needs] for needs in sorted(groups, key=lambda needs: bin(needs).count("1"))]
        self._seen: Dict[int, bool] = {}  # by this search, which must not depend on what a later part of it has found

    def answer(self) -> Answer:
        """Raises WrongEnd or Flaky."""
        for end, should_pass in ((0, True), (self._all, False)):
            if self._passes(end) != should_pass:
                self._repeat(end, REPEATS)
                raise WrongEnd(end)
        causes: List[int] = []
        while self._repaired(union(causes)) is None:
            causes.append(self._smallest_cause(self._without(union(causes), self._needs)))
        # One may have broken only a mixture that nobody has, such as a new package with an old one.
        for cause in list(causes) if len(causes) > 1 else ():
            if self._repaired(union(other for other in causes if other != cause)) is not None:
                causes.remove(cause)
        repaired = self._repaired(union(causes))
        assert repaired is not None
        self._confirm(causes, repaired)
        return Answer(causes, self._all & ~repaired)

    def _smallest_cause(self, failing: int) -> int:
        """Adds changes in an order in which each comes after what it needs, and finds the first that makes it fail.

        If that one is not enough, the rest of the cause is among those before it.
        """
        found: List[int] = []
        candidates = [group for group in self._groups if group & failing]
        while not found or self._passes(self._with_needs(union(found))):
            base = self._with_needs(union(found))
            candidates = [group for group in candidates if not group & base]
            mixtures = list(itertools.accumulate([base, *candidates], operator.or_))
            passing, fails = 0, len(candidates)
            while fails - passing > 1:
                middle = (passing + fails) // 2
                passing, fails = (middle, fails) if self._passes(mixtures[middle]) else (passing, middle)
            found.append(candidates[fails - 1])
            candidates = candidates[: fails - 1]
        for group in found[:-1]:
            if not self._passes(self._with_needs(union(found) & ~group)):
                found.remove(group)
        return union(found)

    def _repaired(self, culprits: int) -> Optional[int]:
        """BAD without these, and without as little else as possible. None if that still fails."""
        mixtures = (self._without(culprits, needs) for needs in (self._must_have, self._needs))
        return next((mixture for mixture in mixtures if self._passes(mixture)), None)

    def _confirm(self, causes: List[int], repaired: int) -> None:
        failing = [self._with_needs(cause) for cause in causes]
        parts = [cause & ~group for cause in causes for group in self._groups if group & cause and group != cause]
        unexplained = [
            mixture
            for mixture, has_passed in self._seen.items()
            if has_passed == any(mixture & cause == cause for cause in failing) and mixture in self._outcomes
        ]
        for mixture in [*failing, repaired]:
            self._repeat(mixture, REPEATS)
        for mixture in [*map(self._with_needs, parts), *unexplained[:_RECHECKS]]:
            self._repeat(mixture, 1)

    def _with_needs(self, changes: int) -> int:
        return union(self._needs[index] for index in members(changes))

    def _without(self, changes: int, needs: List[int]) -> int:
        return union(1 << index for index, needed in enumerate(needs) if not needed & changes)

    def _passes(self, mixture: int) -> bool:
        if mixture not in self._seen:
            self._repeat(mixture, 0)
            self._seen[mixture] = self._outcomes.get(mixture, [False])[0]
        return self._seen[mixture]

    def _repeat(self, mixture: int, times: int) -> None:
        while len(self._outcomes.get(mixture, ())) <= times:
            has_passed = self._trial(mixture)
            if has_passed is None:
                return
            self._outcomes.setdefault(mixture, []).append(has_passed)
            if len(set(self._outcomes[mixture])) > 1:
                raise Flaky(mixture)
