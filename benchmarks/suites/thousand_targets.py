"""The workload for 200 users on 5 clusters, each behind an sshd with its default MaxStartups."""

import json
from collections.abc import Iterator

from benchmarks.harness import KEY_EXCHANGE, PROVISION, Bench, Figure, timed_with_memory
from benchmarks.race import WORKLOAD, empty, tree


def measure(bench: Bench) -> Iterator[Figure]:
    clusters = {f"site{number}": {"login": bench.lab.sshd(KEY_EXCHANGE).alias} for number in range(5)}
    accounts = [bench.lab.account() for _ in range(200)]  # each has one home for all five
    seconds = {}
    for users in (accounts[:20], accounts):
        inventory, count = bench.scratch / "site.json", len(users) * len(clusters)
        members = {user.name: {"accounts": list(clusters)} for user in users}
        inventory.write_text(json.dumps({"clusters": clusters, "users": members}))
        argv = [PROVISION, "run", WORKLOAD / "play.yml", "-i", inventory, "--ssh-config", bench.lab.ssh_config]
        seconds[count], megabytes = timed_with_memory(argv)
        if any(tree(user.home) != tree(users[0].home) or "prod" not in tree(user.home) for user in users):
            raise SystemExit("the homes differ")
        for user in users:
            empty(user)
        yield Figure(f"{count:,} targets, with no failure", seconds[count], "s")
    yield Figure("1,000 targets over 100", seconds[1000] / seconds[100], at_most=12)
    yield Figure("the controller's memory at 1,000", megabytes, "MB", at_most=300)
