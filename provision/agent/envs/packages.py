"""Which packages an env has, which installer put each there, and which files are whose."""

import hashlib
import os
from typing import Dict, List, NamedTuple, Tuple

from provision.agent.envs.conda_meta import CondaRecord, read_conda_records
from provision.agent.envs.dists import Dist, canonical, read_dists, recorded_hashes
from provision.agent.envs.layout import Env, read_bytes, read_text
from provision.agent.envs.model import EDITABLE, UNRECORDED, Interpreter
from provision.agent.envs.record_digests import record_digests


class Claim(NamedTuple):
    """What the records say of one file."""

    package: str
    hashes: Tuple[str, ...]  # several if packages overwrote each other; an empty one means that any content will do
    by_conda: bool
    is_link: bool = False
    recorded: float = 0  # when pip wrote the RECORD


def is_bytecode(path: str) -> bool:
    return "__pycache__/" in path


class InstalledPackages:
    def __init__(self, env: Env) -> None:
        self.env = env
        self.conda: List[CondaRecord] = read_conda_records(env.prefix)
        self.claims: Dict[str, Claim] = {}
        for record in self.conda:
            for path, digest in record.hashes.items():
                self._claim(path, Claim(record.package.name, (digest,), True, path in record.links))
        self.dists = [dist for site in env.sites for dist in read_dists(env.prefix, site)]  # conda's too
        theirs = [dist for dist in self.dists if not self._is_condas(dist)]
        providers = self._conda_providers()
        self.pip: List[Dist] = []
        self.pip_files: Dict[str, Dict[str, str]] = {}  # by record
        for dist in theirs:
            self._add_pip(dist, providers)

    def interpreter(self) -> Interpreter:
        return self.env.interpreter(next((r.package.version for r in self.conda if r.package.name == "python"), ""))

    def _claim(self, path: str, claim: Claim) -> None:
        if not is_bytecode(path):
            earlier = self.claims.get(path)
            is_peer = earlier is not None and earlier.by_conda == claim.by_conda
            self.claims[path] = claim._replace(hashes=earlier.hashes + claim.hashes) if earlier and is_peer else claim

    def _is_condas(self, dist: Dist) -> bool:
        """By conda's records: INSTALLER and direct_url.json in its packages are leftovers of their build."""
        record = dist.package.record
        if not any(record + name in self.claims for name in ("/METADATA", "/PKG-INFO", "/EGG-INFO/PKG-INFO", "")):
            return False
        if dist.package.installer not in ("pip", "uv"):
            return True
        return all(self._is_as_claimed(f"{record}/{name}") for name in ("INSTALLER", "RECORD"))

    def _is_as_claimed(self, path: str) -> bool:
        try:
            digest = hashlib.sha256(read_bytes(self.env.path(path))).hexdigest()
        except OSError:
            return True
        return path in self.claims and not {digest, ""}.isdisjoint(self.claims[path].hashes)

    def _conda_providers(self) -> Dict[str, str]:
        """The conda package behind each Python distribution, as pytorch is behind torch."""
        providers = {}
        for path, claim in self.claims.items():
            if path.endswith((".dist-info/METADATA", ".egg-info/PKG-INFO", ".egg-info")):
                inner = path.partition("/site-packages/")[2]
                if inner.count("/") <= 1:
                    providers[canonical(inner.partition("-")[0])] = claim.package
        return providers

    def _add_pip(self, dist: Dist, providers: Dict[str, str]) -> None:
        package = dist.package
        hashes = recorded_hashes(self.env.prefix, package.record)
        self.pip_files[package.record] = hashes = {path: sha for path, sha in hashes.items() if not is_bytecode(path)}
        overlapped = {
            self.claims[path].package for path in hashes if path in self.claims and self.claims[path].by_conda
        }
        over = providers.get(package.name) or next((name for name in overlapped if canonical(name) == package.name), "")
        is_pips = package.installer == "pip" and package.origin != UNRECORDED
        recorded = os.path.getmtime(self.env.path(f"{package.record}/RECORD")) if is_pips else 0
        for path, digest in hashes.items():
            self._claim(path, Claim(package.name, (digest,), False, recorded=recorded))
        if package.origin not in (EDITABLE, UNRECORDED):
            digest, metadata, data = record_digests(package.record, hashes)
            package = package._replace(digest=digest, metadata_digest=metadata, data_digest=data)
        self.pip.append(dist._replace(package=package._replace(over=over)))

    def source_folders(self, dist: Dist) -> List[str]:
        """The folders that an editable install puts on the path."""
        record = dist.package.record
        pointers = [path for path in [record, *self.pip_files[record]] if path.endswith((".pth", ".egg-link"))]
        lines = (line.strip() for path in pointers for line in read_text(self.env.path(path)).splitlines())
        return [line for line in lines if line.startswith("/")]
