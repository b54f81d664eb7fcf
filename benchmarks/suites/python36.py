"""The workload on one target whose Python is 3.6, which gets the agent as source and has to compile it."""

from collections.abc import Iterator

from benchmarks.harness import Bench, Figure, require
from benchmarks.race import Race
from tests.support.needs import find_python36


def measure(bench: Bench) -> Iterator[Figure]:
    python = find_python36()
    require(python is not None, "this needs Python 3.6: set PROVISION_TEST_PYTHON36 to one that all accounts can run")
    race = Race(bench, bench.sshd.alias, 1)
    race.python = python
    race.set("ansible_python_interpreter", python)
    yield from race.run(peers=())
    yield from race.ratios("times the bare login", "provision", "floor")
