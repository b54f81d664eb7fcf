"""The permission sync over SSH: against find and chmod -R, with a slow filesystem, and its memory."""

import contextlib
import json
import os
import shlex
import statistics
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Bench, Figure, timed
from tests.lab import Account

FILES_PER_FOLDER = 99
ROUNDS = 3


class Tree:
    """Folders of 99 files, a hundred to a parent. One entry in a hundred gets the wrong group and mode."""

    def __init__(self, bench: Bench, user: Account, entries: int) -> None:
        self.bench, self.user, self.team = bench, user, bench.lab.group("team")
        self.root = bench.lab.folder(group="team")
        os.chown(self.root, user.uid, -1)
        self.entries, self.wrong = 1, list[str]()
        self.grow(entries)

    def grow(self, entries: int) -> None:
        umask = os.umask(0o002)
        os.seteuid(self.user.uid)
        try:
            while self.entries < entries:
                number = len(self.wrong)
                folder = self.root / f"set{number // 100:03d}" / f"part{number % 100:02d}"
                self.entries += 1 + FILES_PER_FOLDER + (not folder.parent.exists())
                folder.mkdir(parents=True)
                descriptor = os.open(folder, os.O_RDONLY)
                for index in range(FILES_PER_FOLDER):
                    os.mknod(f"sample-{index:05d}.json", 0o664, dir_fd=descriptor)
                os.close(descriptor)
                self.wrong.append(f"{folder}/sample-{number % FILES_PER_FOLDER:05d}.json")
        finally:
            os.seteuid(0)
            os.umask(umask)

    def spoil(self) -> None:
        for path in self.wrong:
            os.chown(path, -1, self.user.gid)
            os.chmod(path, 0o644)
        os.sync()

    def over_ssh(self, command: str) -> tuple[float, str]:
        return timed(self.bench.ssh(self.user, f"cd {shlex.quote(str(self.root))} && {command}"))

    def find(self, expected: int) -> float:
        seconds, found = self.over_ssh("find . ! -perm -g+rw -o ! -group team")
        _require(len(found.splitlines()) == expected, f"find saw {len(found.splitlines())} wrong entries")
        return seconds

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
        _require((result["scanned"], result["fixed"]) == (self.entries, len(self.wrong)), f"perms said {result}")
        mended = map(os.stat, self.wrong)
        _require(all((one.st_gid, one.st_mode) == (self.team, 0o100664) for one in mended), "perms left wrong entries")
        return seconds

    def peak_megabytes(self) -> float:
        """Of the controller, ssh, and all that the account runs on the target. Each counts at its own peak."""
        self.spoil()
        done, samples = threading.Event(), [0]

        def watch() -> None:
            while not done.wait(0.05):
                samples.append(_resident_kilobytes(self.user.uid, bytes(self.bench.lab.ssh_config)))

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            self.sync()
        finally:
            done.set()
            watcher.join()
        return max(samples) * 1024 / 1e6


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise SystemExit(message)


def _resident_kilobytes(uid: int, argument: bytes) -> int:
    total = 0
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if process.stat().st_uid == uid or argument in (process / "cmdline").read_bytes():
                lines = (process / "status").read_text().splitlines()
                total += sum(int(line.split()[1]) for line in lines if line.startswith("VmHWM:"))
    return total


def local_disk(bench: Bench, entries: int) -> Iterator[Figure]:
    tree = Tree(bench, bench.lab.account(groups=["team"]), entries // 10)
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
    tree = Tree(bench, user, entries)
    tree.spoil()
    tree.sync()  # the first run compiles the controller's bytecode
    tree.spoil()
    find, sync = tree.find(len(tree.wrong)), tree.sync()
    _require(find > entries / 1000, "the latency shim did not slow find")
    yield Figure(f"perms, {entries:,} entries, 1 ms added to each metadata call", sync, "s")
    yield Figure("  the same find", find, "s")
    yield Figure("  speed-up over find", find / sync, at_least=10)


def measure(bench: Bench) -> Iterator[Figure]:
    yield from slow_filesystem(bench, 30_000)
    yield from local_disk(bench, 1_000_000)
