"""Which release is the newest that an account may run.

A signature shows that a maintainer meant these bytes as a release. Ownership alone would not: a maintainer who copies a
teammate's files owns the copies. Ownership shows that the file has stayed where its maintainer put it, in a folder
from which no teammate can have removed a newer one.
"""

import os
import stat
from typing import Callable, Dict, List, NamedTuple, Optional, Tuple

from provision.agent.failure import Failure
from provision.agent.team.folder import ReleaseFolder
from provision.agent.team.manifest import Maintainer
from provision.agent.team.release import MAX_BYTES, Release, damaged, file_name, parse_release
from provision.agent.view import user_name

# Gets a release whose key is not pinned, and whether its publisher had another. Raises Failure to refuse it.
KeyCheck = Callable[[Release, bool], None]


class Trust(NamedTuple):
    folder: str
    owner: int  # of the folder
    maintainers: List[Maintainer]
    keys: Dict[str, str]  # by login
    revision: int  # the newest that was seen; none before it is accepted
    digest: str

    @classmethod
    def in_owner_of(cls, folder: ReleaseFolder) -> "Trust":
        """For a reader that has pinned nobody. Any release that the folder's owner has signed will do to start."""
        return cls(folder.path, folder.status.st_uid, [], {}, 0, "")

    @property
    def uids(self) -> List[int]:
        return [maintainer.uid for maintainer in self.maintainers] or [self.owner]

    def after(self, release: Release, owner: int) -> "Trust":
        """A maintainer's release may name other maintainers. Those who are no longer named lose their keys."""
        manifest = release.manifest
        known = {**self.keys, manifest.publisher.login: release.key}
        keys = {one.login: known[one.login] for one in manifest.maintainers if one.login in known}
        return Trust(self.folder, owner, manifest.maintainers, keys, manifest.revision, release.digest)


class Verdict(NamedTuple):
    release: Optional[Release]  # the newest good one
    trust: Trust
    problem: Optional[Failure]  # with a newer one, or with the folder


def any_key(release: Release, is_changed: bool) -> None:
    """For those who only read a release, as `status` does."""


def unchanged_key(release: Release, is_changed: bool) -> None:
    """For `publish`, which carries the maintainers and the Python of the last release over to the next."""
    if is_changed:
        raise Failure(f"release {release.manifest.revision} is not signed with its publisher's pinned key")


def newest_release(folder: ReleaseFolder, trust: Trust, check_key: KeyCheck) -> Tuple[Release, Trust]:
    """Raises Failure if the newest is no good. The one before may have been withdrawn, so it is no substitute."""
    release, trust, problem = judge(folder, trust, check_key)
    if problem or release is None:
        raise problem or Failure(
            f"{folder.path} no longer has release {trust.revision} or a newer one, so it may have been rolled back; "
            "ask a maintainer to publish again"
        )
    return release, trust


def judge(folder: ReleaseFolder, trust: Trust, check_key: KeyCheck) -> Verdict:
    owner, mode = folder.status.st_uid, folder.status.st_mode
    if owner not in (trust.owner, *trust.uids):
        text = f"{folder.path} now belongs to {user_name(owner)}, who is not a maintainer; tell a maintainer"
        return Verdict(None, trust, Failure(text))
    newest, problem = None, None
    for revision, status in folder.releases():
        if revision == trust.revision or (revision > trust.revision and status.st_uid in trust.uids):
            try:
                newest, problem = _accepted(folder, revision, trust, check_key), None
                trust = trust.after(newest, owner)
            except Failure as failure:
                problem = failure
    if mode & 0o022 and not mode & stat.S_ISVTX:
        problem = Failure(f"teammates can remove releases from {folder.path}; ask its owner to publish again")
    return Verdict(newest, trust, problem)


def _accepted(folder: ReleaseFolder, revision: int, trust: Trust, check_key: KeyCheck) -> Release:
    path = os.path.join(folder.path, file_name(revision))
    data, status = folder.read(file_name(revision), MAX_BYTES)
    release = parse_release(data, path)
    manifest, pinned = release.manifest, trust.keys.get(release.manifest.publisher.login)
    if (manifest.revision, manifest.folder) != (revision, trust.folder):
        raise Failure(
            f"{path} is release {manifest.revision} of {manifest.folder} under another name; tell a maintainer"
        )
    if release.digest == trust.digest:
        return release
    is_maintainer = manifest.publisher[1:] in [one[1:] for one in trust.maintainers] or not trust.maintainers
    if not is_maintainer or status.st_uid != manifest.publisher.uid or status.st_uid not in trust.uids:
        raise Failure(f"{path} was not put there by one of the maintainers; tell a maintainer")
    if release.key != pinned:
        if status.st_mode & 0o022:  # nothing but its owner speaks for a new key
            raise damaged(path)
        check_key(release, pinned is not None)
    return release
