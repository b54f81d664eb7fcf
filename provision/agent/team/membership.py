"""What a member's home stores. It has a fixed place, since no inventory is known until it has been read."""

# ruff: noqa: RUF012 - the defaults of these tuples are never changed

import contextlib
import os
from typing import List, NamedTuple, Optional

from provision.agent.failure import Failure
from provision.agent.protocol import MEMBER_FOLDER
from provision.agent.schedules.status_dir import replace_file
from provision.agent.team import stored
from provision.agent.team.manifest import Manifest
from provision.agent.team.release import MANIFEST, parse_manifest
from provision.agent.team.report import OK, MemberReport, publish_report
from provision.agent.team.trust import Trust

COMMAND = ".local/bin/provision"


class Membership(NamedTuple):
    target: str
    trust: Trust
    status_dir: str
    follow: bool
    umask: int  # of the member's terminal, for updates at night
    outcome: str = OK  # of the last update, or check for drift
    tasks: List[str] = []  # that failed or drifted then


class Applied(NamedTuple):
    """The last task of an update writes this, so undo takes it back with the rest."""

    revision: int
    digest: str


class MemberHome:
    def __init__(self, home: str) -> None:
        self.home, self.folder = home, os.path.join(home, MEMBER_FOLDER)
        self.settings, self.applied_file, self.notice, self.launcher, self.release = (
            os.path.join(self.folder, name)
            for name in ("member.json", "applied.json", "notice", "provision", "release")
        )

    def membership(self) -> Optional[Membership]:
        return stored.load(Membership, self.settings, "remove it, and run the team's `join` again")

    def save(self, membership: Membership) -> None:
        replace_file(self.settings, stored.encode(membership), 0o600)

    def applied(self) -> Applied:
        return stored.load(Applied, self.applied_file, "remove it, and run `provision update`") or Applied(0, "")

    def announce(self, membership: Membership, problem: str = "") -> None:
        """Leaves the line for the next login, and tells the team how this account stands."""
        applied, newest = self.applied(), membership.trust
        if problem:
            line = f"provision: {problem}"
        elif applied.digest != newest.digest:
            line = f"provision: the team's release {newest.revision} is not applied here yet; run: provision update"
        else:
            line = ""
        if line:
            replace_file(self.notice, os.fsencode("".join(filter(str.isprintable, line)) + "\n"), 0o600)
        else:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(self.notice)
        since = os.stat(self.applied_file).st_mtime if applied.revision else None
        about = (membership.follow, membership.outcome, membership.tasks[:20], problem[:500])
        report = MemberReport(membership.target, newest.folder, applied.revision, since, *about)
        publish_report(membership.status_dir, report)


def read_manifest(release_folder: str) -> Manifest:
    """Of a release that was verified, and then unpacked in a private place."""
    path = os.path.join(release_folder, MANIFEST)
    try:
        with open(path, "rb") as file:
            return parse_manifest(file.read(), path)
    except (OSError, Failure):
        raise Failure(
            f"your copy of the team's release in {release_folder} is damaged; run: provision update"
        ) from None
