"""Reads a conda env's records. Needs neither conda nor the env's Python."""

import json
import os
import re
from typing import Any, Dict, List, NamedTuple, Set

from provision.agent.envs.layout import names_in, read_bytes, written
from provision.agent.envs.model import CondaPackage
from provision.agent.envs.record_digests import conda_digest
from provision.agent.system.redact import redact_url


class CondaRecord(NamedTuple):
    package: CondaPackage
    hashes: Dict[str, str]  # of each file as installed, by its path in the prefix; empty where none is recorded
    links: Set[str]
    problem: str = ""  # why the record can't be read, in which case only its file name is used


def read_conda_records(prefix: str) -> List[CondaRecord]:
    folder = os.path.join(prefix, "conda-meta")
    names = [name for name in names_in(folder) if re.fullmatch(r"\w[\w.+-]*-\w[\w.+!]*-\w[\w.+]*\.json", name)]
    records = []
    for name in names:
        package = CondaPackage(*name[: -len(".json")].rsplit("-", 2))  # type: ignore[arg-type]
        by, at = written(os.path.join(folder, name))
        package = package._replace(installed_by=by, installed_at=at)
        try:
            records.append(_record(package, json.loads(read_bytes(os.path.join(folder, name)).decode("utf-8"))))
        except OSError as error:
            records.append(CondaRecord(package, {}, set(), f"conda-meta/{name}: {error.strerror}"))
        except (ValueError, TypeError, KeyError, AttributeError):
            records.append(CondaRecord(package, {}, set(), f"conda-meta/{name} is damaged"))
    return records


def _record(package: CondaPackage, meta: Dict[str, Any]) -> CondaRecord:
    hashes, links = {str(path): "" for path in meta.get("files") or []}, set()
    site = next((path[: path.index("site-packages/")] for path in hashes if "/site-packages/" in path), "")
    for entry in (meta.get("paths_data") or {}).get("paths") or []:
        path = entry["_path"]
        if path not in hashes:  # conda keeps a noarch package's own spelling here
            path = site + path if path.startswith("site-packages/") else re.sub("^python-scripts/", "bin/", path)
        if entry.get("path_type") == "directory":
            hashes.pop(path, None)
        elif path in hashes:
            as_packaged = None if entry.get("prefix_placeholder") else entry.get("sha256")
            hashes[path] = str(entry.get("sha256_in_prefix") or as_packaged or "")
            if entry.get("path_type") == "softlink":
                links.add(path)
    package = package._replace(digest=conda_digest((meta.get("paths_data") or {}).get("paths") or []))
    return CondaRecord(with_record(package, meta), hashes, links)


def with_record(package: CondaPackage, meta: Dict[str, Any]) -> CondaPackage:
    return package._replace(
        url=redact_url(str(meta.get("url") or "")),
        channel=redact_url(str(meta.get("channel") or "")),
        sha256=_hex(meta.get("sha256")),
        md5=_hex(meta.get("md5")),
        depends=[str(spec) for spec in meta.get("depends") or []],
        cache=os.path.dirname(meta.get("package_tarball_full_path") or ""),
    )


def _hex(value: Any) -> str:
    return value if isinstance(value, str) and re.fullmatch("[0-9a-f]+", value) else ""
