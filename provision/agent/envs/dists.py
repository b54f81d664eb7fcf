"""Reads the Python distributions in a folder such as site-packages. Needs neither pip nor the env's Python."""

import base64
import binascii
import csv
import json
import os
import re
from typing import Dict, List, NamedTuple
from urllib.parse import unquote_to_bytes, urlsplit

from provision.agent.envs.layout import names_in, read_text, written
from provision.agent.envs.model import ARCHIVE, EDITABLE, FOLDER, UNRECORDED, VCS, PipPackage
from provision.agent.system.redact import redact_url


class Dist(NamedTuple):
    package: PipPackage
    requires: List[str]


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def read_dists(prefix: str, site: str) -> List[Dist]:
    """`site` is relative to `prefix`, and so are the records' paths. Includes those that conda installed."""
    found = []
    for name in names_in(os.path.join(prefix, site)):
        record = os.path.join(site, name)
        path = os.path.join(prefix, record)
        if not name[0].isalnum():
            continue  # an interrupted pip leaves `~ame-1.0.dist-info`, which nothing reads
        if name.endswith(".dist-info"):
            dist = _described(record, read_text(f"{path}/METADATA"))
            found.append(dist._replace(package=_with_origin(dist.package, path)))
        elif name.endswith((".egg-info", ".egg")):
            dist = _described(record, _egg_metadata(path))
            found.append(dist._replace(package=dist.package._replace(origin=UNRECORDED)))
        elif name.endswith(".egg-link"):
            found.append(_linked(record, path))
    return [dist._replace(package=_with_author(dist.package, prefix)) for dist in found]


def _with_author(package: PipPackage, prefix: str) -> PipPackage:
    """uv links most files from its cache, where they keep their time. Every installer writes RECORD anew."""
    path = os.path.join(prefix, package.record)
    by, at = written(f"{path}/RECORD" if os.path.isfile(f"{path}/RECORD") else path)
    return package._replace(installed_by=by, installed_at=at)


def _egg_metadata(path: str) -> str:
    return read_text(f"{path}/PKG-INFO") or read_text(f"{path}/EGG-INFO/PKG-INFO") or read_text(path)


def _described(record: str, metadata: str) -> Dist:
    head = metadata.replace("\r\n", "\n").partition("\n\n")[0]
    stem = os.path.splitext(os.path.basename(record))[0]
    name, version = [*stem.split("-"), "0"][:2] if not record.endswith(".egg-link") else (stem, "0")

    def header(key: str, otherwise: str) -> str:
        stated = re.search(rf"^{key}: *(\S+)", head, re.MULTILINE)
        return re.sub(r"^\W|[^\w.+!-]", "_", stated.group(1) if stated else otherwise or "0", flags=re.ASCII)

    package = PipPackage(canonical(header("Name", name)).lstrip("-") or "0", header("Version", version), record)
    return Dist(package, re.findall(r"^Requires-Dist: *(.+)", head, re.MULTILINE))


def _linked(record: str, path: str) -> Dist:
    """An editable install of the old style, whose metadata lies in its source folder."""
    lines = [*read_text(path).splitlines(), "", ""]
    base = os.path.normpath(os.path.join(os.path.dirname(path), lines[0].strip()))
    wanted = canonical(os.path.basename(path)[: -len(".egg-link")] + ".egg-info")
    info = os.path.join(base, next((name for name in names_in(base) if canonical(name) == wanted), wanted))
    package = _described(record, _egg_metadata(info)).package
    source = os.path.normpath(os.path.join(base, lines[1].strip()))
    requires = read_text(f"{info}/requires.txt").partition("\n[")[0].split()
    return Dist(package._replace(origin=EDITABLE, url=source), [line for line in requires if line[0] != "["])


def _with_origin(package: PipPackage, path: str) -> PipPackage:
    package = package._replace(installer=read_text(f"{path}/INSTALLER").strip()[:40])
    if not os.path.isfile(f"{path}/RECORD"):
        return package._replace(origin=UNRECORDED)
    try:
        direct = json.loads(read_text(f"{path}/direct_url.json"))
        url, inner = direct["url"], os.path.normpath(direct.get("subdirectory") or ".").strip("./")
        if "dir_info" in direct:
            folder = os.path.normpath(os.path.join(path_of_url(url), inner))
            return package._replace(origin=EDITABLE if direct["dir_info"].get("editable") else FOLDER, url=folder)
        package = package._replace(url=redact_url(url), subdirectory=inner)
        if "vcs_info" in direct:
            return package._replace(origin=VCS, revision=str(direct["vcs_info"]["commit_id"]))
        info = direct["archive_info"]
        digest = (info.get("hashes") or {}).get("sha256") or (info.get("hash") or "").partition("sha256=")[2]
        return package._replace(origin=ARCHIVE, revision=str(digest))
    except (ValueError, KeyError, TypeError, AttributeError):
        return package


def path_of_url(url: str) -> str:
    return os.fsdecode(unquote_to_bytes(os.fsencode(urlsplit(url).path)))


def recorded_hashes(prefix: str, record: str) -> Dict[str, str]:
    """The sha256 of each file in a .dist-info's RECORD, by its path in the prefix; empty where none is recorded."""
    return hashes_in(read_text(os.path.join(prefix, record, "RECORD")), prefix, record)


def hashes_in(text: str, prefix: str, record: str) -> Dict[str, str]:
    site, hashes = os.path.dirname(record), {}
    try:
        rows = list(csv.reader(text.splitlines()))
    except csv.Error:
        return {}
    for name, stated in (row[:2] for row in rows if len(row) > 1 and row[0]):
        path = os.path.relpath(name, prefix) if name.startswith("/") else os.path.normpath(f"{site}/{name}")
        if not path.startswith("../") and not name.endswith("/"):
            hashes[path] = _hex(stated)
    return hashes


def _hex(stated: str) -> str:
    algorithm, _, digest = stated.partition("=")
    if algorithm != "sha256" or len(digest) == 64:  # Debian's wheels give hex
        return digest if algorithm == "sha256" else ""
    try:
        return base64.urlsafe_b64decode(digest + "==").hex()
    except (binascii.Error, ValueError):
        return ""
