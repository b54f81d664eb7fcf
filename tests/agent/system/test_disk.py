"""What a file and its lock look like to others while it is being written."""

import os
import stat

import pytest

from provision.agent.content import Content
from provision.agent.filesystem import Metadata, beside
from provision.agent.system.disk import Disk
from provision.agent.system.heartbeat import Heartbeat


@pytest.fixture
def umask():
    before = os.umask(0)
    yield os.umask
    os.umask(before)


def mode_of(path):
    return stat.S_IMODE(os.lstat(path).st_mode)


@pytest.mark.parametrize("metadata", [Metadata(0o640), Metadata(0o4777), Metadata(0o640, gid=os.getegid())])
def test_a_staged_file_is_closed_until_it_has_its_mode(tmp_path, umask, metadata):
    path, seen = str(tmp_path / "file"), []

    def chunks():
        seen.append(mode_of(beside(path, "new")))
        yield b"x"

    Disk(Heartbeat()).write_file(path, Content(1, chunks), metadata)
    assert (seen, mode_of(path)) == ([0o600], metadata.mode)


def test_a_wanted_mode_is_set_even_if_it_seems_right(tmp_path, mocker):
    """An inherited NFSv4 ACL does not show in the mode."""
    calls, disk = [mocker.spy(os, name) for name in ("chmod", "fchmod")], Disk(Heartbeat())
    disk.write_file(str(tmp_path / "file"), Content.of(b"x"), Metadata(0o600))
    disk.make_directory(str(tmp_path / "folder"), Metadata(0o700))
    assert sorted(call.args[1] for spy in calls for call in spy.call_args_list) == [0o600, 0o700]


@pytest.mark.parametrize("mask", [0, 0o077])
def test_a_umask_changes_no_wanted_mode_and_closes_no_lock(tmp_path, umask, mask):
    disk, file, folder = Disk(Heartbeat()), str(tmp_path / "file"), str(tmp_path / "folder")
    tmp_path.chmod(0o770)
    umask(mask)
    disk.make_directory(folder, Metadata(0o750))
    with disk.locked(file):
        disk.write_file(file, Content.of(b"x"), Metadata(0o640))
        assert [mode_of(path) for path in (file, folder, beside(file, "lock"))] == [0o640, 0o750, 0o770]


@pytest.mark.parametrize("kind", ["file", "link", "hard link"])
def test_what_has_the_hidden_name_is_removed_and_never_written_through(tmp_path, kind):
    disk, path, other = Disk(Heartbeat()), tmp_path / "file", tmp_path / "other"
    for name in ("file", "other", "source"):
        (tmp_path / name).write_text(name)
    os.symlink(other, beside(str(path), "new"))
    if kind == "file":
        disk.write_file(str(path), Content.of(b"source"), Metadata())
    elif kind == "link":
        disk.make_link(str(path), "source", Metadata())
    else:
        disk.make_hard_link(str(path), str(tmp_path / "source"))
    assert (path.read_text(), other.read_text()) == ("source", "other")
    assert sorted(os.listdir(tmp_path)) == ["file", "other", "source"]
