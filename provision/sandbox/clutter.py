"""What a team area gathers, so that the upkeep playbooks have work: an unpacked archive, and a clone to pack."""

from __future__ import annotations

import hashlib
import zlib
from pathlib import Path

_SHARDS = 6
_SOURCES = 60


def add_clutter(area: Path) -> None:
    unpacked = area / "datasets" / "unpacked"
    for number in range(_SHARDS):
        _put(unpacked / f"shard-{number}.txt", b"sample\n" * 2000)
    _make_clone(area / "code" / "tool.git")
    for top in (area / "datasets", area / "code"):
        for path in (top, *top.rglob("*")):
            path.chmod(0o755 if path.is_dir() else 0o644)


def _put(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def _make_clone(folder: Path) -> None:
    """A bare one, all in loose objects. Written directly, as the caller may have no git."""

    def store(kind: bytes, body: bytes) -> str:
        data = b"%s %d\0%s" % (kind, len(body), body)
        name = hashlib.sha1(data).hexdigest()
        _put(folder / "objects" / name[:2] / name[2:], zlib.compress(data))
        return name

    entries = (b"100644 step%02d.py\0" % n + bytes.fromhex(store(b"blob", b"STEP = %d\n" % n)) for n in range(_SOURCES))
    tree, who = store(b"tree", b"".join(entries)), "lead <lead@example.org> 1700000000 +0000"
    commit = store(b"commit", f"tree {tree}\nauthor {who}\ncommitter {who}\n\nAdd the steps\n".encode())
    _put(folder / "refs" / "heads" / "main", f"{commit}\n".encode())
    _put(folder / "HEAD", b"ref: refs/heads/main\n")
    _put(folder / "config", b"[core]\n\trepositoryformatversion = 0\n\tbare = true\n")
