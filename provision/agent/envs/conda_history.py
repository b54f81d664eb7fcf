"""Reads conda-meta/history, in which conda, mamba and micromamba list what each command linked and unlinked."""

import os
import re
import time
from typing import Dict, List, NamedTuple

from provision.agent.envs.layout import read_text
from provision.agent.envs.model import CondaPackage
from provision.agent.system.redact import redact_url

_HEADING = re.compile(r"==>\s*(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)\s*<==")
_PACKAGE = re.compile(r"([+-]?)(?:(\S+)::)?(\w[\w.+-]*)-(\w[\w.+!]*)-(\w[\w.+]*)", re.ASCII)


class Revision(NamedTuple):
    time: int  # it is written without a zone, and read in ours
    command: str
    removed: List[CondaPackage]  # each with only a name, version, build and channel, which includes the subdir
    added: List[CondaPackage]


def read_revisions(prefix: str) -> List[Revision]:
    """Oldest first. Lines that make no sense are passed over."""
    revisions: List[Revision] = []
    for line in map(str.strip, read_text(os.path.join(prefix, "conda-meta/history")).splitlines()):
        heading, package = _HEADING.fullmatch(line), _PACKAGE.fullmatch(line)
        if heading:
            revisions.append(Revision(_seconds(heading.group(1), revisions), "", [], []))
        elif revisions and line.startswith("# cmd:"):
            revisions[-1] = revisions[-1]._replace(command=redact_url(line[len("# cmd:") :].strip())[:300])
        elif revisions and package:
            sign, channel, name, version, build = package.groups()
            found = CondaPackage(name, version, build, channel=redact_url(channel or ""))
            (revisions[-1].removed if sign == "-" else revisions[-1].added).append(found)
    return [revision for revision in revisions if revision.removed or revision.added]


def _seconds(date: str, earlier: List[Revision]) -> int:
    try:
        return max(0, int(time.mktime(time.strptime(date, "%Y-%m-%d %H:%M:%S"))))
    except (ValueError, OverflowError):
        return earlier[-1].time if earlier else 0


def packages_after(revisions: List[Revision]) -> Dict[str, CondaPackage]:
    """By name."""
    installed: Dict[str, CondaPackage] = {}
    for revision in revisions:
        for package in revision.removed:
            installed.pop(package.name, None)
        installed.update({package.name: package for package in revision.added})
    return installed
