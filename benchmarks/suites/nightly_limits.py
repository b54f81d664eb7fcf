"""The team's walk at its limits: ten million entries, all of them wrong. It needs 11 million free inodes in /tmp."""

from collections.abc import Iterator

from benchmarks.harness import Bench, Figure
from benchmarks.nightly_team import NightlyTeam

MEMBERS, ENTRIES = 25, 1_000_000


def measure(bench: Bench) -> Iterator[Figure]:
    team = NightlyTeam(bench, MEMBERS, ENTRIES)
    walker = team.members[0]
    peaks = {}
    for entries in (ENTRIES, 10 * ENTRIES):
        team.tree.grow(entries)
        # Under the second rule, every file of this tree is wrong.
        for share, mode in (("1%", "g+rw"), ("all", "g+rw,o-r")):
            team.add_jobs([walker], "-e", f"perms_file_mode={mode}")
            team.tree.spoil()
            peaks[share, entries] = team.walker_megabytes()
            name = f"{entries:,} entries, {share} wrong"
            yield Figure(f"the walker's memory, {name}", peaks[share, entries], "MB", at_most=150)
            yield Figure("  what it publishes", team.walk_file().stat().st_size / 1e6, "MB", at_most=64)
    for share in ("1%", "all"):
        growth = peaks[share, 10 * ENTRIES] / peaks[share, ENTRIES]
        yield Figure(f"memory with ten times the entries, {share} wrong", growth, at_most=1.25)
