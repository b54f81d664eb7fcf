"""The permission sync over SSH: against find and chmod -R, with a slow filesystem, and its memory."""

import json
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Bench, Figure, peak_megabytes, require, timed
from benchmarks.tree import Tree

ROUNDS = 3


class SyncedTree(Tree):
    def sync(self, **arguments: str) -> float:
        playbook = self.bench.scratch / "sync.yml"
        task = {"perms": {"path": str(self.root), "group": "team", **arguments}}
        playbook.write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": [task]}]))
        seconds, out = timed(
            self.bench.provision("run", playbook, "--json", on=self.user),
            # An installed package has its bytecode, whatever this checkout's environment says.
            PYTHONDONTWRITEBYTECODE="",
            PYTHONPYCACHEPREFIX=str(self.bench.scratch / "bytecode"),
        )
        result = json.loads(out)["targets"][self.user.name]["tasks"][0]["result"]
        require((result["scanned"], result["fixed"]) == (self.entries, len(self.wrong)), f"perms said {result}")
        self.require_fixed()
        return seconds

    def peak_megabytes(self) -> float:
        """Of the controller, ssh, and all that the account runs on the target."""
        self.spoil()
        return peak_megabytes(self.sync, self.user.uid, bytes(self.bench.lab.ssh_config))


def local_disk(bench: Bench, entries: int) -> Iterator[Figure]:
    tree = SyncedTree(bench, [bench.lab.account(groups=["team"])], entries // 10)
    small = tree.peak_megabytes()
    tree.grow(entries)
    large = tree.peak_megabytes()
    finds, syncs, quick_syncs = [], [], []
    for _ in range(ROUNDS):
        tree.spoil()
        finds.append(tree.find(len(tree.wrong)))
        syncs.append(tree.sync())
        tree.spoil()
        quick_syncs.append(tree.sync(acls="wrong"))
    tree.spoil()
    recursive, _ = tree.over_ssh("chgrp -R team . && chmod -R g+rwX .")
    find, sync = statistics.median(finds), statistics.median(syncs)
    yield Figure(f"perms, {entries:,} entries, 1% wrong", sync, "s")
    yield Figure("  a read-only find that stats every entry", find, "s")
    yield Figure("  chgrp -R and chmod -R", recursive, "s")
    yield Figure("  perms' time over find's", sync / find, at_most=1.5)
    yield Figure("  the same with acls: wrong", statistics.median(quick_syncs) / find)
    yield Figure("  speed-up over chgrp -R and chmod -R", recursive / sync, at_least=1)
    yield Figure(f"memory of all processes, {entries // 10:,} entries", small, "MB", at_most=150)
    yield Figure(f"memory of all processes, {entries:,} entries", large, "MB", at_most=150)
    yield Figure("  the second over the first", large / small, at_most=1.1)


def slow_filesystem(bench: Bench, entries: int) -> Iterator[Figure]:
    user, shim = bench.lab.account(groups=["team"]), bench.lab.root / "latency.so"
    source = Path(__file__).with_name("_latency.c")
    subprocess.run(["gcc", "-O2", "-shared", "-fPIC", "-o", shim, source, "-ldl"], check=True)
    shim.chmod(0o755)
    user.write(".bashrc", f"export LD_PRELOAD={shim}\n")
    tree = SyncedTree(bench, [user], entries)
    tree.spoil()
    tree.sync()  # the first run compiles the controller's bytecode
    tree.spoil()
    find, sync = tree.find(len(tree.wrong)), tree.sync()
    require(find > entries / 1000, "the latency shim did not slow find")
    yield Figure(f"perms, {entries:,} entries, 1 ms added to each metadata call", sync, "s")
    yield Figure("  the same find", find, "s")
    yield Figure("  speed-up over find", find / sync, at_least=10)


def measure(bench: Bench) -> Iterator[Figure]:
    yield from slow_filesystem(bench, 30_000)
    yield from local_disk(bench, 1_000_000)
