"""How cost grows with operations, targets and file size, and what the command costs to start."""

import json
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import PROVISION, Bench, Figure, median, timed, timed_with_memory
from benchmarks.race import empty


def playbook(bench: Bench, *tasks: dict[str, object]) -> Path:
    path = bench.scratch / "play.json"
    path.write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
    return path


def operations(bench: Bench) -> Iterator[Figure]:
    account = bench.lab.account()

    def seconds(count: int) -> float:
        empty(account)
        tasks = ({"copy": {"dest": f"~/f{number}", "content": "{{ inventory_hostname }}"}} for number in range(count))
        return timed(bench.provision("run", playbook(bench, *tasks), on=account))[0]

    few, many = (median(3, lambda count=count: seconds(count)) for count in (400, 4000))
    yield Figure("4,000 tasks on one target", many, "s")
    yield Figure("4,000 tasks over 400", many / few, at_most=12)


def loading(bench: Bench) -> Iterator[Figure]:
    def seconds(count: int) -> float:
        users = {f"user{number}": {"accounts": ["alpha", "beta"]} for number in range(count // 2)}
        inventory = bench.scratch / "site.json"
        inventory.write_text(
            json.dumps({"clusters": {name: {"login": name} for name in ("alpha", "beta")}, "users": users})
        )
        return timed([PROVISION, "run", playbook(bench, {"ping": None}), "-i", inventory, "--list-hosts"])[0]

    few, many = (median(3, lambda count=count: seconds(count)) for count in (1000, 10_000))
    yield Figure("loading 10,000 targets", many, "s")
    yield Figure("loading 10,000 targets over 1,000", many / few, at_most=12)


def small_files(bench: Bench) -> Iterator[Figure]:
    account, source = bench.lab.account(), bench.scratch / "small"
    for number in range(2000):
        (source / str(number // 50)).mkdir(parents=True, exist_ok=True)
        (source / str(number // 50) / str(number)).write_bytes(os.urandom(2000))

    def seconds(argv: list[str]) -> float:
        empty(account)
        spent = timed(argv)[0]
        if sum(path.is_file() for path in (account.home / "small").rglob("*")) != 2000:
            raise SystemExit(f"{argv[0]} did not copy every file")
        return spent

    rsync = ["rsync", "-a", "-e", f"ssh -F {bench.lab.ssh_config}", str(source), f"{account.name}@{bench.sshd.alias}:"]
    copy = bench.provision("run", playbook(bench, {"copy": {"src": str(source), "dest": "~/"}}), on=account)
    theirs, ours = (median(3, lambda argv=argv: seconds(argv)) for argv in (rsync, copy))
    shutil.rmtree(source)
    yield Figure("2,000 small files: rsync", theirs, "s")
    yield Figure("2,000 small files: times rsync", ours / theirs, at_most=4)


def large_file(bench: Bench) -> Iterator[Figure]:
    account, source = bench.lab.account(), bench.scratch / "large"
    with source.open("wb") as file:
        for _ in range(1024):
            file.write(os.urandom(1 << 20))
    peak = {"shell": "awk '/VmHWM/ { print $2 }' /proc/$PPID/status > ~/peak"}
    copy = {"copy": {"src": str(source), "dest": "~/large"}}
    seconds, megabytes = timed_with_memory(bench.provision("run", playbook(bench, copy, peak), on=account))
    timed(["cmp", source, account.home / "large"])
    yield Figure("a 1 GB file", seconds, "s")
    yield Figure("a 1 GB file: the controller's memory", megabytes, "MB", at_most=100)
    yield Figure("a 1 GB file: the agent's memory", int((account.home / "peak").read_text()) / 1024, "MB", at_most=100)


def measure(bench: Bench) -> Iterator[Figure]:
    bare, helped = (
        median(15, lambda a=argv: timed(a)[0]) for argv in ([sys.executable, "-c", "pass"], [PROVISION, "--help"])
    )
    yield Figure("provision --help: times python -c pass", helped / bare, at_most=5)
    for part in (operations, loading, small_files, large_file):
        yield from part(bench)
