"""The calls that the home-setup workload makes to the file server of a home on NFSv3."""

import json
from collections.abc import Iterator

from benchmarks.harness import PROVISION, Bench, Figure, require, timed
from benchmarks.race import RUNS, WORKLOAD
from tests.lab.nfs import Guest, NfsSite

GOALS = (500, 60)
COMMONEST = 6


def measure(bench: Bench) -> Iterator[Figure]:
    """Each count includes the login's own calls. The rerun follows at once, on the same node."""
    with Guest().held() as guest, guest.turn(), NfsSite(guest, "3") as nfs:
        account, node = nfs.account(), nfs.nodes[0]
        inventory = bench.scratch / "nfs.json"
        inventory.write_text(json.dumps({"all": {"hosts": {node.name: {"ansible_user": account.name}}}}))
        argv = [PROVISION, "run", WORKLOAD / "play.yml", "-i", inventory, "--ssh-config", nfs.ssh_config]
        homes = []
        for run, goal in zip(RUNS, GOALS, strict=True):
            with node.counting("/home") as calls:
                timed(argv)
            homes.append(nfs.picture(account.home))
            yield Figure(f"NFSv3 calls, {run}", calls.total(), "", at_most=goal)
            yield from (Figure(f"  {call}", count, "") for call, count in calls.most_common(COMMONEST))
        require("bin/job.sbatch" in homes[0] and homes[0] == homes[1], "the runs did not leave the workload's files")
