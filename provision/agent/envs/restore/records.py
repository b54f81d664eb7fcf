"""Brings the .dist-info of a restored package in line with the snapshot."""

import base64
import csv
import hashlib
import io
import json
import os
import re
from typing import Any, Dict, Iterable, List, Optional
from urllib.parse import quote

from provision.agent.envs.layout import read_text
from provision.agent.envs.model import ARCHIVE, EDITABLE, INDEX, VCS, PipPackage
from provision.agent.envs.restore.root import RestoreRoot


def record_row(name: str, sha256: str, size: Optional[int]) -> List[str]:
    raw = bytes.fromhex(sha256) if re.fullmatch("[0-9a-fA-F]{64}", sha256) else b""
    digest = base64.urlsafe_b64encode(raw).decode().rstrip("=")
    return [name, digest and f"sha256={digest}", "" if size is None else str(size)]


def record_text(rows: Iterable[List[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return os.fsencode(text.getvalue())


def _direct_url(package: PipPackage, root: RestoreRoot) -> Optional[Dict[str, Any]]:
    if package.origin == INDEX:
        return None
    direct = {"url": package.url, **({"subdirectory": package.subdirectory} if package.subdirectory else {})}
    if package.origin == VCS:
        return {**direct, "vcs_info": {"vcs": "git", "commit_id": package.revision}}
    if package.origin == ARCHIVE:
        return {**direct, "archive_info": {"hashes": {"sha256": package.revision}} if package.revision else {}}
    url = "file://" + quote(os.fsencode(root.places.rewrite_text(package.url, root.prefix)))
    return {"url": url, "dir_info": {"editable": True} if package.origin == EDITABLE else {}}


def fix_record(package: PipPackage, rewritten: Dict[str, bytes], root: RestoreRoot) -> None:
    """Record its real origin and installer, and the hashes of the files whose paths were rewritten."""
    site = os.path.dirname(package.record)
    origin_file, record_file = f"{package.record}/direct_url.json", f"{package.record}/RECORD"
    installer_file = f"{package.record}/INSTALLER"
    if not os.path.isfile(root.locate(record_file)):
        return
    rows = {row[0]: row for row in csv.reader(read_text(root.locate(record_file)).splitlines()) if row}
    direct = _direct_url(package, root)
    written = {path: data for path, data in rewritten.items() if path != record_file}
    if package.installer and package.installer != read_text(root.locate(installer_file)).strip():
        written[installer_file] = os.fsencode(package.installer + "\n")
        root.write(installer_file, written[installer_file])
    if direct:
        written[origin_file] = json.dumps(direct).encode()
        root.write(origin_file, written[origin_file])
    else:
        rows.pop(os.path.relpath(origin_file, site), None)
        root.remove(origin_file)
    for path, content in written.items():
        name = os.path.join(root.prefix, path)
        name = name if name in rows else os.path.relpath(path, site)
        rows[name] = record_row(name, hashlib.sha256(content).hexdigest(), len(content))
    before = os.stat(root.locate(record_file))
    root.write(record_file, record_text(rows.values()))
    os.utime(root.locate(record_file), ns=(before.st_atime_ns, before.st_mtime_ns))  # the audit compares with it
