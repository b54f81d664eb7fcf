"""The workload on one target that is 50 ms away."""

from collections.abc import Iterator

from benchmarks.harness import Bench, Figure
from benchmarks.race import Race, far_away


def measure(bench: Bench) -> Iterator[Figure]:
    with far_away(bench, 0.05) as alias:
        race = Race(bench, alias, 1)
        yield from race.run()
    yield from race.ratios("times the bare login", "provision", "floor", at_most=(1.9, 1.6))
