"""The hashes by which a snapshot recognises a copy of a package, worked out from the package's list of files."""

import hashlib
import os
from typing import Any, Dict, Iterable, NamedTuple

# What installers write into a .dist-info, and a wheel doesn't have.
INSTALLERS_OWN = ("RECORD", "INSTALLER", "REQUESTED", "direct_url.json", "uv_cache.json", "uv_build.json")


class RecordDigests(NamedTuple):
    importable: str
    metadata: str
    data: str  # all other files. Scripts are among them, so it depends on the prefix


def is_installers_own(path: str, record: str) -> bool:
    folder, name = os.path.split(path)
    return folder == record and name in INSTALLERS_OWN


def record_digests(record: str, hashes: Dict[str, str]) -> RecordDigests:
    """`record` and the keys of `hashes` are relative to the prefix."""
    site = os.path.dirname(record) + "/"
    importable, metadata, data = [], [], []
    for path, sha in hashes.items():
        if path.startswith(site) and ".dist-info/" not in path and not path.endswith(".pyc"):
            importable.append(f"{path[len(site) :]} {sha}")
        elif not path.startswith(record + "/"):
            data += [f"{path} {sha}"] if sha or not path.endswith(".pyc") else []
        elif not is_installers_own(path, record):
            metadata.append(f"{path[len(site) :]} {sha}")
    return RecordDigests(_digest(importable), _digest(metadata), _digest(data))


def conda_digest(paths: Iterable[Dict[str, Any]]) -> str:
    """Of a record's `paths_data` or a package's paths.json. They spell paths differently, so only contents count."""
    hashes = {str(entry["sha256"]) for entry in paths if entry.get("path_type") == "hardlink" and entry.get("sha256")}
    return _digest(hashes) if hashes else ""


def _digest(lines: Iterable[str]) -> str:
    return hashlib.sha256(os.fsencode("\n".join(sorted(lines)))).hexdigest()[:32]
