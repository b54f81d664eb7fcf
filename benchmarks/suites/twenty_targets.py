"""The workload on twenty targets at once. Ansible alone takes about ten minutes on two cores."""

from collections.abc import Iterator

from benchmarks.harness import Bench, Figure
from benchmarks.race import Race


def measure(bench: Bench) -> Iterator[Figure]:
    race = Race(bench, bench.sshd.alias, 20)
    yield from race.run()
    yield from race.ratios("times the bare logins", "provision", "floor", at_most=(3.5, 2.5))
