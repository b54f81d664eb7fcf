"""A small archive that holds a great deal is read in little memory, whatever packed it."""

import bz2
import gzip
import lzma
import os
import re
import stat
import struct
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from provision.agent.failure import Failure
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.tools.archives import reading
from tests.support.files import tar

LARGE = 64 << 20
METHODS = {"deflate": zipfile.ZIP_DEFLATED, "bzip2": zipfile.ZIP_BZIP2, "lzma": zipfile.ZIP_LZMA}
PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lambda data: lzma.compress(data, preset=0)}


def zipped(path, method, **members):
    with zipfile.ZipFile(path, "w", METHODS[method]) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


def peak_bytes(target):
    agent = target.task("shell", cmd="echo $PPID").result["stdout"]
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{agent}/status").read_text())[1]) << 10


@pytest.mark.parametrize("method", [*METHODS, *PACKERS])
@pytest.mark.one_in(2)
def test_a_preview_and_a_run_take_little_memory(target, tmp_path, method):
    if method in METHODS:
        archive = zipped(tmp_path / "a", method, zeros=bytes(LARGE))
    else:
        archive = tar(tmp_path / "a", ("zeros", bytes(LARGE)))
        archive.write_bytes(PACKERS[method](archive.read_bytes()))
    target.does("unarchive", check=True, src=archive, dest=target.home, remote_src=True)
    target.does("unarchive", src=archive, dest=target.home, remote_src=True)
    assert (target.home / "zeros").read_bytes() == bytes(LARGE)
    (target.home / "zeros").unlink()
    assert peak_bytes(target) < LARGE


@pytest.mark.parametrize("python", [None, sys.executable], ids=["oldest", "ours"])
@pytest.mark.parametrize("method", METHODS)
def test_each_zip_method_gives_the_bytes_and_notices_damage(make_target, tmp_path, method, python):
    target, members = make_target(python), {"noise": os.urandom(1_200_000), "empty": b"", "short": b"x"}
    archive = zipped(tmp_path / "a.zip", method, **members)
    whole = archive.read_bytes()
    for place in (600_000, whole.index(b"PK\x01\x02") + 16):  # in the data; in the checksum
        archive.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        assert "damaged" in target.fails("unarchive", src=archive, dest=target.home, remote_src=True)
    archive.write_bytes(whole)
    target.does("unarchive", src=archive, dest=target.home, remote_src=True)
    assert {name: (target.home / name).read_bytes() for name in members} == members


def test_joined_xz_streams_are_one_archive(target, tmp_path):
    archive = tar(tmp_path / "a", ("a", b"1" * 3000), ("b", b"2"))
    whole = archive.read_bytes()
    archive.write_bytes(lzma.compress(whole[:2000]) + lzma.compress(whole[2000:]))
    target.does("unarchive", src=archive, dest=target.home, remote_src=True)
    assert [(target.home / name).read_bytes() for name in "ab"] == [b"1" * 3000, b"2"]


def long_zip_link(path):
    link = zipfile.ZipInfo("link")
    link.external_attr = stat.S_IFLNK << 16
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(link, b"a" * LARGE, zipfile.ZIP_DEFLATED)


def long_tar_header(path):
    with tarfile.open(path, "w:gz", compresslevel=1, format=tarfile.GNU_FORMAT) as archive:
        archive.addfile(tarfile.TarInfo("first"))
        archive.addfile(tarfile.TarInfo("a" * LARGE))


def large_tar_dictionary(path):
    packed = lzma.compress(tar(path, ("a", b"x")).read_bytes(), lzma.FORMAT_ALONE)
    path.write_bytes(packed[:1] + struct.pack("<I", 1 << 30) + packed[5:])


def large_zip_dictionary(path):
    data = bytearray(zipped(path, "lzma", a=b"x").read_bytes())
    for place in (30 + len("a") + 5, data.index(b"PK\x01\x02") + 24):  # the dictionary's size; the member's
        struct.pack_into("<I", data, place, 1 << 30)
    path.write_bytes(data)


def unknown_zip_method(path):
    data = bytearray(zipped(path, "deflate", a=b"x").read_bytes())
    data[data.index(b"PK\x01\x02") + 10] = 9
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (long_zip_link, "over 4,096 bytes"),
        (long_tar_header, "over 8 MB of headers"),
        (large_tar_dictionary, "over 256 MB of memory"),
        (large_zip_dictionary, "over 256 MB of memory"),
        (unknown_zip_method, "packed with method 9"),
    ],
)
def test_what_cannot_be_streamed_is_refused(target, tmp_path, make, message):
    make(tmp_path / "a")
    assert message in target.fails("unarchive", src=tmp_path / "a", dest=target.home, remote_src=True)
    assert peak_bytes(target) < LARGE


def test_a_list_of_members_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MAX_LISTING_BYTES", 1000)
    archive = tar(tmp_path / "a", *((f"f{number}", b"") for number in range(20)))
    with open(archive, "rb") as file, pytest.raises(Failure, match="its list of members is over"):
        reading.read_archive(file, Heartbeat(), None, None)
