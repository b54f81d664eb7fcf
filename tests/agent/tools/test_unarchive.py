import os
import resource
import subprocess
import tarfile

import pytest

from tests.support.files import tar
from tests.support.local_target import tree
from tests.support.needs import need_program


@pytest.fixture
def dest(target):
    (target.home / "dest").mkdir()
    return target.home / "dest"


@pytest.mark.parametrize("ending", ["tar", "tar.gz", "tar.bz2", "tar.xz", "tar.lzma", "tar.zst"])
def test_it_unpacks_what_tar_packed_and_notices_damage(target, dest, tmp_path, ending):
    need_program({"tar.zst": "zstd", "tar.xz": "xz", "tar.lzma": "xz", "tar.bz2": "bzip2"}.get(ending, "tar"))
    source, archive = tmp_path / "source", tmp_path / f"a.{ending}"
    (source / "closed").mkdir(parents=True)
    for number in range(3):
        (source / f"closed/{number}").write_bytes(os.urandom(20_000))
    (source / "closed").chmod(0o555)
    subprocess.run(["tar", "caf", archive, "-C", source, "."], check=True)
    cut = tmp_path / "cut"
    cut.write_bytes(archive.read_bytes()[: 41_984 + 512 if ending == "tar" else -6])
    assert "damaged, cut short" in target.fails("unarchive", src=cut, dest=dest, remote_src=True)
    assert os.listdir(dest) == []
    target.does("unarchive", src=archive, dest=dest)
    subprocess.run(["tar", "df", archive, "-C", dest, "./closed"], check=True)
    target.does("unarchive", changed=False, src=archive, dest=dest, remote_src=True)


@pytest.mark.parametrize(
    "members",
    [
        [("../outside", b"x")],
        [("a/../../outside", b"x")],
        [("up", tarfile.SYMTYPE, ".."), ("up/outside", b"x")],
        [("a/b", b"x"), ("a", tarfile.SYMTYPE, "..")],
        [("twin", tarfile.LNKTYPE, "../precious"), ("twin", b"x")],
    ],
)
def test_nothing_lands_outside(target, dest, tmp_path, members):
    (target.home / "precious").write_text("mine")
    before = tree(target.home)
    assert "can't unpack" in target.fails("unarchive", src=tar(tmp_path / "a.tar", ("fine", b"x"), *members), dest=dest)
    assert tree(target.home) == before


def test_absolute_names_devices_and_setuid_are_tamed(target, dest, tmp_path):
    archive = tar(tmp_path / "a.tar", (f"{tmp_path}/f", b"x"), ("pipe", tarfile.FIFOTYPE, ""))
    assert "pipe" in target.does("unarchive", src=archive, dest=dest).warnings[0]
    assert (dest / tmp_path.relative_to("/") / "f").stat().st_mode & 0o7777 == 0o755
    assert not (tmp_path / "f").exists() and not (dest / "pipe").exists()


def test_a_failed_write_leaves_all_as_it_was(target, dest, tmp_path):
    (dest / "a").write_text("old")
    archive = tar(tmp_path / "a.tar", ("a", b"new"), ("d/small", b"x"), ("d/large", bytes(200_000)))
    agent = int(target.task("shell", cmd="echo $PPID").result["stdout"])
    resource.prlimit(agent, resource.RLIMIT_FSIZE, (100_000, 100_000))
    assert f"{dest}/d/large: File too large" in target.fails("unarchive", src=archive, dest=dest, remote_src=True)
    assert [(path.name, path.read_text()) for path in dest.iterdir()] == [("a", "old")]


def test_a_rerun_clears_what_a_killed_run_staged(target, dest, tmp_path, server):
    (dest / ".d.provision-landing/half").mkdir(parents=True)
    url = server.serve("/a.tar", tar(tmp_path / "a.tar", ("d/f", b"x")).read_bytes())
    target.does("unarchive", src=url, dest=dest, remote_src=True)
    assert sorted(tree(dest)) == [f"{dest}/d", f"{dest}/d/f"]
