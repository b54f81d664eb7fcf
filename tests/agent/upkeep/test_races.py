"""The walk one step at a time, with the tree changing between steps."""

import os
import random
import stat
import tracemalloc

import pytest

from provision.agent.tools.walk import external_sort, folders
from provision.agent.tools.walk.job import ACT, ENTER, VISIT, Throttle
from provision.agent.tools.walk.scanner import Scanner
from provision.agent.tools.walk.tally import Tally, decode, encode
from provision.agent.upkeep import fix
from provision.agent.upkeep.perms_job import PermsJob, Policy


class Stepper:
    def __init__(self, root):
        self.tally = Tally()
        opener = folders.Opener([(str(root), root.stat().st_ino)])
        policy = Policy(None, "g+w", "g+rw", 0o022, [], [], [False])
        self.scanner = Scanner(PermsJob(policy, opener, self.tally, Throttle(0)))

    def step(self):
        work = self.scanner.take()
        if work is not None:
            self.scanner.perform(work)
        return work is not None

    def finish(self):
        while self.step():
            pass

    def apply_fixes(self):
        self.scanner.add([[ACT, self.tally.take_findings()]])
        self.finish()


@pytest.fixture(params=[True, False], ids=["with /proc", "without"])
def tree(request, tmp_path, monkeypatch):
    for module in () if request.param else (folders, fix):
        monkeypatch.setattr(module, "HAS_PROC", False)
        monkeypatch.setattr(module, "O_PATH", 0)
    for name in ("root/d/f", "private/f"):
        (tmp_path / name).parent.mkdir(0o700, parents=True)
        (tmp_path / name).touch(0o600)
    walk = Stepper(tmp_path / "root")
    walk.scanner.add([[ENTER, 0, ""]])
    return walk, tmp_path / "root", tmp_path / "private"


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_looking_costs_one_stat_for_each_entry(tree, mocker):
    walk, root, _ = tree
    for number in range(500):
        (root / f"d/{number}").touch()
    calls = [mocker.spy(os, name) for name in ("lstat", "stat")]
    walk.finish()
    assert sum(spy.call_count for spy in calls) == walk.tally["scanned"] == 502


def test_an_undisturbed_tree_is_fixed(tree):
    walk, root, _ = tree
    walk.finish()
    walk.apply_fixes()
    assert (mode(root / "d"), mode(root / "d/f")) == (0o720, 0o660)


@pytest.mark.parametrize("moment", ["before it is entered", "before it is handed over", "before it is mended"])
def test_a_folder_swapped_for_a_link_is_not_followed(tree, moment):
    walk, root, private = tree
    walk.finish() if "mended" in moment else walk.step()
    if "handed" in moment:
        walk.scanner.add(walk.scanner.share(keep_half=False))
    (root / "d").rename(root.parent / "away")
    (root / "d").symlink_to(private)
    walk.finish()
    walk.apply_fixes()
    assert (mode(private), mode(private / "f"), walk.tally["fixed"]) == (0o700, 0o600, 0)
    assert sum(walk.tally.under("skipped").values()) == 2


@pytest.mark.parametrize("swap", [os.symlink, os.link])
def test_a_file_swapped_after_it_was_seen_is_left(tree, swap):
    walk, root, private = tree
    walk.finish()
    (root / "d/f").unlink()
    swap(private / "f", root / "d/f")
    walk.apply_fixes()
    assert (mode(private / "f"), sum(walk.tally.under("skipped").values())) == (0o600, 1)


def test_entries_that_vanish_are_counted(tmp_path):
    for number in range(100):
        (tmp_path / str(number)).touch(0o600)
    walk = Stepper(tmp_path)
    walk.scanner.add([[ENTER, 0, ""]])
    walk.step()
    walk.scanner.add(walk.scanner.share(keep_half=False))
    for path in tmp_path.iterdir():
        path.unlink()
    walk.finish()
    walk.apply_fixes()
    assert walk.tally.counts == {"scanned": 100, "skipped:vanished": 100}


@pytest.mark.parametrize("seed", range(5))
def test_sharing_work_neither_loses_nor_repeats_an_entry(tmp_path, seed):
    chance, made, places = random.Random(seed), [], [tmp_path]
    for number in range(600):
        path = chance.choice(places[: chance.choice([1, 1000])]) / str(number)
        places += [path] if chance.random() < 0.1 else []
        path.mkdir(0o700) if path == places[-1] else path.touch(0o600)
        made.append(path.name)
    walks = [Stepper(tmp_path) for _ in range(3)]
    walks[0].scanner.add([[ENTER, 0, ""]])
    while any(walk.scanner for walk in walks):
        giver, taker = chance.sample(walks, 2)
        giver.step()
        taker.scanner.add(decode(encode(giver.scanner.share(keep_half=chance.random() < 0.8))))
    assert sorted(found.name for walk in walks for found in walk.tally.findings) == sorted(made)
    assert all(walk.tally["scanned"] for walk in walks)


def test_the_last_piece_of_work_is_not_given_away(tmp_path):
    walk = Stepper(tmp_path)
    walk.scanner.add([[VISIT, 0, "", ["last"]]])
    assert (walk.scanner.share(keep_half=True), len(walk.scanner)) == ([], 1)


def test_a_huge_folder_is_never_held_whole(tmp_path):
    (tmp_path / "first").touch()
    (tmp_path / "first").chmod(0o660)
    for number in range(20000):
        os.link(tmp_path / "first", f"{tmp_path}/{number:0200}")
    walk = Stepper(tmp_path)
    walk.scanner.add([[ENTER, 0, ""]])
    tracemalloc.start()
    walk.finish()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert walk.tally["scanned"] == 20001
    assert peak < 20000 * 200 / 4


def test_held_back_lines_spill_to_disk_and_come_back_sorted(monkeypatch):
    monkeypatch.setattr(external_sort, "_HELD_BYTES", 100_000)
    chance, held = random.Random(1), external_sort.SortedLines()
    lines = [b"%x\r \n" % chance.getrandbits(chance.choice([8, 800])) for _ in range(20000)]
    tracemalloc.start()
    for line in lines:
        held.add(line[:-1] + b"\n")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < sum(map(len, lines)) / 2
    assert list(held.drain()) == sorted(lines)
