"""Walks and histories as bytes: bounded, and refused with a reason whatever is wrong with them."""

import io
import itertools
import json
import random
import zlib

import pytest

from provision.agent.shared_walk import owner_lists
from provision.agent.shared_walk.history import DAY, History, history_bytes, measurement_of, read_history, thinned
from provision.agent.shared_walk.owner_lists import CLOSED, ENTRY, ListWriter, is_under, read_list
from provision.agent.shared_walk.packing import MAX_RECORD_BYTES, NewerFormat, encoded, unpack
from provision.agent.shared_walk.reliance import Reliance
from provision.agent.shared_walk.walk_file import WalkFile, file_chunks
from provision.agent.system.typed_json import from_json
from provision.agent.upkeep.usage_records import FolderUsage, Measured, OwnerUsage, Usage
from tests.support.command import SAMPLES


def whole(path):
    with path.open("rb") as file:
        walk = WalkFile(file)
        return walk.header, walk.usage(), {name: walk.list_of(name) for name in walk.header.lists}


def test_the_samples_of_version_1_still_open():
    header, usage, lists = whole(SAMPLES / "walk-1.walk")
    assert (header.foreign, header.wrong[0].folder) == ({"ual07": 3}, "datasets")
    assert lists["ual07"] == (["closed", "datasets/a\nb", "datasets/é"], ["closed"], [], ["code"])
    assert (usage.folders[0].inodes, usage.closed, usage.candidates.largest_files[0].path) == (8, 1, "datasets/large")
    with (SAMPLES / "usage-1.usage").open("rb") as file:
        [night] = read_history(file).measurements
    assert (night.inodes, night.folders["datasets"][1], night.owners["ual07"][1]) == (8, 4, 6)
    reliance = from_json(Reliance, json.loads((SAMPLES / "reliance-1.json").read_text()))
    assert reliance.walks == {"ual01": header.started}


def test_a_walk_with_any_byte_changed_or_missing_is_refused_or_reads_the_same(tmp_path):
    sample, path = (SAMPLES / "walk-1.walk").read_bytes(), tmp_path / "walk"
    expected, refused = whole(SAMPLES / "walk-1.walk"), 0
    for index in range(0, len(sample), 3):
        for data in (sample[:index], sample[:index] + bytes([sample[index] ^ 0x10]) + sample[index + 1 :]):
            path.write_bytes(data)
            try:
                assert whole(path) == expected
            except ValueError:
                refused += 1
    assert refused > len(sample) / 2


def test_a_newer_format_is_named():
    with pytest.raises(NewerFormat, match="upgrade provision"):
        read_history(io.BytesIO(b"provision usage 2\n"))


@pytest.mark.parametrize("line", [b"e../x", b"e/x", b"ea//b", b"ea/", b"ea/./b", b"e.", b"t..", b"xa", b""])
def test_a_path_that_does_not_lead_straight_down_is_refused(line):
    with pytest.raises(ValueError, match="damaged"):
        read_list(zlib.compress(line + b"\n"))


@pytest.mark.parametrize("data", [b"ea\n" * 200_000, b"e" + b"a" * (64 << 20)], ids=["lines", "bytes"])
def test_an_oversized_list_is_refused(data):
    with pytest.raises(ValueError, match="too large"):
        read_list(zlib.compress(data, 1))


@pytest.mark.parametrize(
    "change", ['"path":"../x"', '"bytes":-1', '"bytes":1e3', '"changed":1e300', '"changed":NaN', r'"owner":"\ud800"']
)
def test_a_made_up_value_is_refused(change):
    row = encoded(FolderUsage("a", "b", 1, 1, 0.0, 0.0)).decode().replace("}", f",{change}}}")
    with pytest.raises(ValueError, match="damaged"):
        unpack(FolderUsage, zlib.compress(row.encode()))


@pytest.mark.parametrize("seed", range(4))
def test_what_does_not_fit_into_a_list_lies_below_one_of_its_folders(seed, monkeypatch):
    for name, value in {"MAX_LINES": 50, "MAX_TOTAL_BYTES": 1500, "_MAX_TREES": 10, "MAX_OWNERS": 3}.items():
        monkeypatch.setattr(owner_lists, name, value)
    chance, writer, wanted = random.Random(seed), ListWriter(), {uid: set() for uid in range(4)}
    for number in range(2000):
        uid = number % 4
        path = "/".join(str(chance.randrange(2 + 3 * uid)) for _ in range(chance.randrange(1 + seed, 12))) + "\n\udcff"
        writer.add(uid, chance.choice([ENTRY, CLOSED]), path)
        wanted[uid].add(path)
    lists = {uid: read_list(block) for uid, block in writer.blocks()}
    assert (sorted(lists), writer.has_all_owners) == ([0, 1, 2], False)
    for uid, listed in lists.items():
        named = {*listed.entries, *listed.closed}
        assert len(named) <= 50 and len(listed.trees) <= 10
        assert all(path in named or is_under(path, set(listed.trees)) for path in wanted[uid])


def huge_usage(chance):
    """More folders and owners than are kept, with the longest names, which don't compress."""
    paths = ["/".join(f"\x01{chance.randbytes(120).hex()}" for _ in range(6)) for _ in range(4000)]
    folders = [FolderUsage(path, "u", 10**15 - size, 10**9 + size, 0.0, 0.0) for size, path in enumerate(["", *paths])]
    owners = [OwnerUsage(f"{number:032}", 10**15, 10**9) for number in range(1000)]
    return Usage(folders, [Measured("", owners, [4000])], whole(SAMPLES / "walk-1.walk")[1].candidates, 0, 0, -1, -1)


def test_what_a_walker_writes_about_the_worst_tree_can_be_read(tmp_path):
    usage = huge_usage(random.Random(1))
    (tmp_path / "walk").write_bytes(b"".join(file_chunks(whole(SAMPLES / "walk-1.walk")[0], ListWriter(), usage)))
    read = whole(tmp_path / "walk")[1]
    assert read.folders == usage.folders[: len(read.folders)] and read.measured[0].subfolders == []


@pytest.mark.thorough
def test_two_years_of_walks_leave_a_year_in_bounded_space():
    night, start, kept = measurement_of(huge_usage(random.Random(1)), 0.0), 1.8e9, []
    for step in range(0, 730 * 4, 7):
        kept = thinned(
            [*kept, *(night._replace(time=start + (step + n) * DAY / 4) for n in range(7))],
            start + (step + 6) * DAY / 4,
        )
    ages = [(kept[-1].time - one.time) / DAY for one in kept]
    assert 365 < ages[0] < 372 and max(old - new for old, new in itertools.pairwise(ages)) <= 1
    detailed = [age for age, one in zip(ages, kept, strict=True) if one.owners and one.folders]
    assert detailed[0] > 358 and max(old - new for old, new in itertools.pairwise(detailed)) <= 8
    assert len(encoded(History("key", kept))) < MAX_RECORD_BYTES
    assert read_history(io.BytesIO(history_bytes(History("key", kept)))).measurements == kept
