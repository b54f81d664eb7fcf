import hashlib
import os
from pathlib import Path

import pytest

from provision.agent.system.storage_identity import StorageIdentity, storage_id


@pytest.fixture
def mounts(tmp_path):
    def write(kind, source="filer:/team"):
        (tmp_path / "mounts").write_text(f"2 1 0:50 / /team rw - {kind} {source} rw\n")
        return str(tmp_path / "mounts")

    return write


def test_ids_are_those_that_installed_jobs_store(mounts):
    assert storage_id("/team/a", 12, mounts("nfs4")) == hashlib.sha1(b"filer:/team\x0012").hexdigest()[:16]
    local = [os.uname().nodename, Path("/proc/sys/kernel/random/boot_id").read_text(), "/team/a", "12"]
    for kind in ("ext4", "fuse.unknown"):
        assert storage_id("/team/a", 12, mounts(kind)) == hashlib.sha1("\0".join(local).encode()).hexdigest()[:16]


@pytest.mark.parametrize(
    ("ours", "theirs", "inode", "is_seen"),
    [
        ("nfs4", "nfs4", 12, True),
        ("xfs", "nfs", 12, True),
        ("fuse.unknown", "fuse.unknown", 12, True),
        ("nfs4", "nfs4", 13, False),
        ("nfs4", "nfs4", None, False),
        ("ext4", "ext4", 12, False),
    ],
)
def test_another_node_sees_a_folder_unless_its_own_is_local_or_differs(mounts, ours, theirs, inode, is_seen):
    here = StorageIdentity.of("/team/a", 12, mounts(ours))
    there = StorageIdentity.of("/team/a", inode, mounts(theirs))._replace(boot_id="another")
    assert here.is_seen_as(there) == is_seen


def test_under_one_kernel_the_device_decides(tmp_path):
    here, missing = StorageIdentity.on_disk(str(tmp_path)), StorageIdentity.on_disk(str(tmp_path / "missing"))
    assert here.is_seen_as(here)
    assert not here.is_seen_as(here._replace(device=here.device + 1))
    assert not missing.is_seen_as(missing)
