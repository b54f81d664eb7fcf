"""The workload on one target on loopback, beside Ansible, Mitogen and pyinfra."""

from collections.abc import Iterator

from benchmarks.harness import Bench, Figure, median
from benchmarks.race import TRIES, Race


def measure(bench: Bench) -> Iterator[Figure]:
    race = Race(bench, bench.sshd.alias, 1)
    yield from race.run()
    for name, goal in (("ansible", 35), ("mitogen", 8), ("pyinfra", 10)):
        yield from race.ratios(f"times faster than {name}", name, "provision", at_least=(goal, goal))
    yield from race.ratios("times the bare login", "provision", "floor", at_most=(2.8, 2.2))
    yield Figure("provision, a rerun whose login does not start early", median(TRIES, race.unknown_logins), "s")
