"""The workload on one target on loopback, beside Ansible, Mitogen and pyinfra."""

from collections.abc import Iterator

from benchmarks.harness import Bench, Figure
from benchmarks.race import Race


def measure(bench: Bench) -> Iterator[Figure]:
    race = Race(bench, bench.sshd.alias, 1)
    yield from race.run()
    yield from race.ratios("times faster than Ansible", ("ansible",), "provision", at_least=60)
    yield from race.ratios("times faster than the best peer", ("mitogen", "pyinfra"), "provision", at_least=7)
    yield from race.ratios("times the bare login", ("provision",), "floor", at_most=3)
