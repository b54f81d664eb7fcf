"""A release's file: three lines that give its format, key and signature, and then a zip archive."""

import hashlib
import io
import re
import zipfile
import zlib
from typing import NamedTuple

from provision.agent.failure import Failure
from provision.agent.schedules.schedule import NewerFormat, loads
from provision.agent.system.typed_json import Malformed, from_json
from provision.agent.team.manifest import Manifest
from provision.agent.team.signature import is_signed

FORMAT = 1
MAX_BYTES = 10 * 1000 * 1000  # of a release and its engine together
MANIFEST, PROJECT = "manifest.json", "project"
FIRST_LINE = b"provision release %d\n" % FORMAT

_HEADER = re.compile(rb"provision release ([0-9]{1,9})\n(?:([0-9a-f]{768})\n([0-9a-f]{768})\n)?")


class Release(NamedTuple):
    manifest: Manifest
    key: str  # it signed this, but may be anybody's
    digest: str
    archive: bytes


def file_name(revision: int) -> str:
    return f"release-{revision}"


def revision_in(name: str) -> int:
    """0 if this is no release's name."""
    match = re.fullmatch("release-([1-9][0-9]{0,8})", name)
    return int(match.group(1)) if match else 0


def damaged(path: str) -> Failure:
    return Failure(f"{path} is damaged, or was changed after it was published; ask a maintainer to publish again")


def parse_release(data: bytes, path: str) -> Release:
    header = _HEADER.match(data)
    if header and int(header.group(1)) > FORMAT:
        raise NewerFormat(
            f"{path} has format {int(header.group(1))}, and this provision reads {FORMAT}; "
            "upgrade it, or as a member run the `join` beside that file again"
        )
    if not header or not header.group(2):
        raise damaged(path)
    key, signature, archive = header.group(2).decode(), header.group(3).decode(), data[header.end() :]
    if not data.startswith(FIRST_LINE) or not is_signed(FIRST_LINE + archive, key, signature):
        raise damaged(path)
    try:
        manifest = parse_manifest(zipfile.ZipFile(io.BytesIO(archive)).read(MANIFEST), path)
    except (zipfile.BadZipFile, zlib.error, KeyError):
        raise damaged(path) from None
    return Release(manifest, key, hashlib.sha256(data).hexdigest(), archive)


def parse_manifest(data: bytes, path: str) -> Manifest:
    try:
        return from_json(Manifest, loads(data))
    except (Malformed, ValueError, RecursionError):
        raise damaged(path) from None
