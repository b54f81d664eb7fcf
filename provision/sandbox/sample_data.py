"""Sample files for a team area, so that the upkeep playbooks have work: an unpacked archive, and a clone to pack."""

from __future__ import annotations

import hashlib
import zlib
from collections.abc import Mapping
from pathlib import Path

_SHARDS = 6
_SOURCES = 60


def add_sample_data(area: Path) -> None:
    unpacked = area / "datasets" / "unpacked"
    for number in range(_SHARDS):
        _put(unpacked / f"shard-{number}.txt", b"sample\n" * 2000)
    make_repository(area / "code" / "tool.git", {f"step{n:02}.py": f"STEP = {n}\n" for n in range(_SOURCES)})
    for top in (area / "datasets", area / "code"):
        for path in (top, *top.rglob("*")):
            path.chmod(0o755 if path.is_dir() else 0o644)


def _put(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def make_repository(folder: Path, files: Mapping[str, str]) -> None:
    """A bare one, all in loose objects. Written directly, as the caller may have no git."""

    def store(kind: bytes, body: bytes) -> str:
        data = b"%s %d\0%s" % (kind, len(body), body)
        name = hashlib.sha1(data).hexdigest()
        _put(folder / "objects" / name[:2] / name[2:], zlib.compress(data))
        return name

    def store_tree(prefix: str) -> str:
        below = (path.removeprefix(prefix).partition("/") for path in files if path.startswith(prefix))
        entries = b""
        for name in sorted({first + slash for first, slash, _ in below}):
            is_folder = name.endswith("/")
            stored = store_tree(prefix + name) if is_folder else store(b"blob", files[prefix + name].encode())
            entries += f"{40000 if is_folder else 100644} {name.rstrip('/')}\0".encode() + bytes.fromhex(stored)
        return store(b"tree", entries)

    tree, who = store_tree(""), "lead <lead@example.org> 1700000000 +0000"
    commit = store(b"commit", f"tree {tree}\nauthor {who}\ncommitter {who}\n\nAdd the sources\n".encode())
    _put(folder / "refs" / "heads" / "main", f"{commit}\n".encode())
    _put(folder / "HEAD", b"ref: refs/heads/main\n")
    _put(folder / "config", b"[core]\n\trepositoryformatversion = 0\n\tbare = true\n")
