"""What a maintainer's account stores: the signing key, and what it has seen of each folder that it publishes to."""

import hashlib
import os
from typing import List, Optional

from provision.agent.failure import Failure
from provision.agent.system.shared_access import shared_place
from provision.agent.team import stored
from provision.agent.team.trust import Trust
from provision.agent.view import View


class PublisherHome:
    def __init__(self, view: View) -> None:
        self._view, self.folder = view, os.path.join(view.resolve(view.state_dir), "publishing")
        self.key_file, self.python_prefix, self.python_archive = (
            os.path.join(self.folder, name) for name in ("key.pem", "python", "python.zip")
        )

    def key(self) -> Optional[bytes]:
        shared, entry = shared_place(self._view, self.folder), self._view.entry(self.key_file)
        if shared:
            remedy = "run `chmod go-w` on it, or set another state_dir"
            raise Failure(f"others can write {shared}, and so could replace your signing key; {remedy}")
        if entry and entry.mode & 0o077:
            raise Failure(
                f"others may have read your signing key {self.key_file}; remove it, and publish with --new-key"
            )
        return self._view.read(self.key_file)

    def trust_file(self, releases: str) -> str:
        return os.path.join(self.folder, hashlib.sha1(os.fsencode(releases)).hexdigest()[:16] + ".json")

    def trusts(self) -> List[Trust]:
        paths = self._view.glob(os.path.join(self.folder, "*.json"))
        return list(filter(None, (stored.load(Trust, path, "remove it") for path in paths)))
