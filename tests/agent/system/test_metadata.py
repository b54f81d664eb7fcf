"""NFSv4 ACLs on servers that Linux's can't stand for: one rewrites them on chmod, and one refuses them."""

import errno
import os
import struct

import pytest

from provision.agent.filesystem import Metadata
from provision.agent.system.metadata import apply_metadata

NAME = "system.nfs4_acl"


def acl(*whos):
    entries = (struct.pack(">IIII", 0, 0, 1, len(who)) + who + bytes(-len(who) % 4) for who in whos)
    return struct.pack(">I", len(whos)) + b"".join(entries)


PLAIN, GRANTING = acl(b"OWNER@", b"GROUP@", b"EVERYONE@"), acl(b"OWNER@", b"ann@site")


class Server:
    def __init__(self, monkeypatch, refuses):
        self.acl, self.refuses, self._chmod = acl(b"OWNER@"), refuses, os.chmod
        for name in ("chmod", "setxattr", "getxattr"):
            monkeypatch.setattr(os, name, getattr(self, name))

    def chmod(self, *arguments):
        self.acl = acl(b"OWNER@", b"GROUP@")
        self._chmod(*arguments)

    def getxattr(self, file, name):
        return self.acl

    def setxattr(self, file, name, value):
        if self.refuses:
            raise OSError(errno.EPERM, "Operation not permitted")
        self.acl = value


@pytest.fixture
def file(tmp_path):
    (tmp_path / "f").touch(0o600)
    return str(tmp_path / "f")


def test_the_acl_outlasts_the_mode(file, monkeypatch):
    server = Server(monkeypatch, refuses=False)
    apply_metadata(file, Metadata(mode=0o640, xattrs={NAME: GRANTING}))
    assert (server.acl, os.stat(file).st_mode & 0o777) == (GRANTING, 0o640)


def test_a_refusal_counts_only_if_someone_would_lose_access(file, monkeypatch):
    Server(monkeypatch, refuses=True)
    for harmless in (PLAIN, acl(b"OWNER@", b"GROUP@")):
        apply_metadata(file, Metadata(mode=0o640, xattrs={NAME: harmless}))
    with pytest.raises(OSError, match="refused to keep its NFSv4 ACL"):
        apply_metadata(file, Metadata(mode=0o640, xattrs={NAME: GRANTING}))
