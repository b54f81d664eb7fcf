"""A member with more wrong entries than a list can hold."""

from collections.abc import Iterator

from benchmarks.harness import Bench, Figure, peak_megabytes, require
from benchmarks.nightly_team import NightlyTeam


def measure(bench: Bench) -> Iterator[Figure]:
    team = NightlyTeam(bench, 3, 1_000_000)
    walker, member, _ = team.members
    team.add_jobs([walker, member], "-e", "perms_file_mode=g+rw,o-r")  # so that every file is wrong
    team.run_job(walker)
    memory = peak_megabytes(lambda: team.run_job(member), member.uid)
    left = team.tree.over_ssh(f"find set* -type f -user {member.name} -perm -o+r")[1]
    require(not left, "a member whose list was full left wrong entries")
    yield Figure("the memory of a member whose list is full", memory, "MB", at_most=150)
