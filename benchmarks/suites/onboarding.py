"""The shipped onboarding.yml on one target on loopback: an empty home, a team's group, and its folder."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Bench, Figure
from benchmarks.race import Race


class TeamRace(Race):
    groups = ("team",)


def measure(bench: Bench) -> Iterator[Figure]:
    race = TeamRace(bench, bench.sshd.alias, 1, Path("onboarding.yml"))
    race.set("team_group", "team")
    race.set("team_work", str(bench.lab.folder(group="team", mode=0o2770)))
    race.set("team_links", "true")
    yield from race.run(peers=())
    race.run_provision("--fail-on-change")
    yield from race.ratios("times the bare login", "provision", "floor")
