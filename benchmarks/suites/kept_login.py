"""The workload on one target that is 50 ms away, through a login that has been kept open."""

from collections.abc import Iterator

from benchmarks.harness import PROVISION, Bench, Figure, require, timed
from benchmarks.race import TRIES, Race, far_away


def measure(bench: Bench) -> Iterator[Figure]:
    with far_away(bench, 0.05) as alias:
        race = Race(bench, alias, 1)
        race.set("provision_keep_login", "10m")
        try:
            race.provision()
            yield from race.run(peers=())
        finally:
            timed([PROVISION, "disconnect"])
    logins = bench.sshd.log().count("Accepted publickey") - TRIES  # each round has a bare login
    require(logins == 1, f"provision logged in {logins} times")
    yield from race.ratios("times a bare login that is not kept", "provision", "floor")
