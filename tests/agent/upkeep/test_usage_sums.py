"""The sums and candidates of a walk, on real trees and with no login."""

import os
import random
import subprocess
import time

import pytest

from provision.agent.system.heartbeat import Heartbeat
from provision.agent.tools.walk.coordinator import Walk, root_orders
from provision.agent.tools.walk.folders import Root
from provision.agent.tools.walk.limits import WalkLimits
from provision.agent.upkeep import usage_sums
from provision.agent.upkeep.usage_job import UsageJob, UsagePlan


def measured(root, depth=3):
    plan = UsagePlan([("", 2)], depth, finds_candidates=True)
    with Walk(UsageJob, plan, [Root(str(root), root.stat().st_ino)], WalkLimits(1), Heartbeat()) as walk:
        sums = usage_sums.UsageSums(walk, plan)
        walk.on_findings = lambda findings: [sums.add(finding) for finding in findings][:0]
        walk.run(root_orders(0))
        return sums.usage()


def write(root, files):
    for name, size in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(b"x" * size)


@pytest.mark.parametrize("held", [5, 20000])
def test_every_folder_has_what_du_says(tmp_path, monkeypatch, held):
    monkeypatch.setattr(usage_sums, "_HELD_FOLDERS", held)
    chance, names = random.Random(held), ["a", "a b", "a.", "a0", " ", '"', "\n", "é", "\udcff", ".cache"]
    paths = ("/".join([*chance.choices(names, k=chance.randrange(6)), f"f{number}"]) for number in range(300))
    write(tmp_path, {path: chance.randrange(20000) for path in paths})
    usage = measured(tmp_path)
    for unit, flag in (("bytes", "-B1"), ("inodes", "--inodes")):
        lines = os.fsdecode(subprocess.check_output(["du", "-0", "-d3", flag, "."], cwd=tmp_path)).split("\0")[:-1]
        expected = {path[2:]: int(amount) for amount, path in (line.split("\t", 1) for line in lines)}
        assert {row.path: getattr(row, unit) for row in usage.folders} == expected
    assert usage.measured[0].subfolders == [
        sum(bool(path) and path.count("/") == n for path in expected) for n in (0, 1)
    ]


def test_what_might_go(tmp_path):
    files = {
        "old/a/f": 90_000,
        "old/b/f": 1,
        "used/f": 95_000,
        "mixed/old/f": 1,
        "mixed/new": 1,
        "r/.git/pack": 200_000,
    }
    files |= {"p/1/2/3/4/__pycache__/x/.cache/f": 30_000, "built/CACHEDIR.TAG": 1, "built/hf_cache/f": 50_000}
    write(tmp_path, files | {"r/new": 1} | {f"p/many/{number}": 0 for number in range(300)})
    os.link(tmp_path / "old/a/f", tmp_path / "old/a/g")
    long_ago = time.time() - 91 * 86400
    for top in ("old", "used", "mixed/old", "r/.git"):
        for path in (tmp_path / top, *(tmp_path / top).rglob("*")):
            os.utime(path, (time.time() if top == "used" else long_ago, long_ago))

    found = measured(tmp_path).candidates

    assert [file.path for file in found.largest_files][:3] == ["used/f", "old/a/f", "built/hf_cache/f"]
    assert [row.path for row in found.untouched] == ["old", "mixed/old", "used"]
    assert [(row.path, row.inodes) for row in found.caches] == [("built", 4), ("p/1/2/3/4/__pycache__", 4)]
    assert (found.cache_count, found.cache_inodes) == (2, 8)
    assert [(row.path, row.inodes) for row in found.most_inodes] == [("p/many", 301)]
