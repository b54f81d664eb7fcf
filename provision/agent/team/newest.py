"""The newest release of a team, as an account that runs none of it sees it: for `status` and `publish`."""

import os
from typing import Dict, List, NamedTuple, Optional

from provision.agent.failure import Failure
from provision.agent.team.folder import open_folder
from provision.agent.team.membership import MemberHome
from provision.agent.team.publisher_home import PublisherHome
from provision.agent.team.trust import Trust, any_key, newest_release
from provision.agent.view import View


class Published(NamedTuple):
    folder: str
    revision: int
    time: float
    publisher: str
    message: str
    targets: List[str]  # that can join it
    playbook: str


def pins(view: View) -> Dict[str, Trust]:
    """By folder, what this account has pinned as a maintainer or as a member, whichever is the later."""
    membership = MemberHome(view.home).membership()
    trusts = [*([membership.trust] if membership else []), *PublisherHome(view).trusts()]
    return {trust.folder: trust for trust in sorted(trusts, key=lambda trust: trust.revision)}


def newest_for(view: View, usual_folder: Optional[str], status_dir: Optional[str]) -> Optional[Published]:
    """Also looks where this account has published or joined, as that may be another folder. Raises Failure."""
    pinned = pins(view)
    folders = dict.fromkeys([*pinned, *([usual_folder] if usual_folder and os.path.lexists(usual_folder) else [])])
    found: List[Published] = []
    problem = None
    for path in folders:
        try:
            with open_folder(path) as folder:
                if path not in pinned and not folder.releases():
                    continue
                manifest = newest_release(folder, pinned.get(path) or Trust.in_owner_of(folder), any_key)[0].manifest
        except Failure as failure:
            problem = failure if path == usual_folder or len(folders) == 1 else problem
            continue
        if path == usual_folder or manifest.status_dir == status_dir:
            targets = [member.target for member in manifest.members if not member.left]
            about = (manifest.revision, manifest.time, manifest.publisher.user, manifest.message)
            found.append(Published(path, *about, targets, manifest.playbook))
    if problem and not found:
        raise problem
    # Any teammate can make the usual folder, if the team has another.
    return max(found, key=lambda published: (published.folder in pinned, published.time), default=None)
