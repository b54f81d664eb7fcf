"""The versions that an env's next build keeps, and the name of a build that upgrades some."""

import hashlib
import itertools
import json
import time
from typing import List, NamedTuple, Set

from provision.agent.envs.dists import canonical
from provision.agent.envs.model import INDEX, Snapshot
from provision.agent.envs.published.builds import BuildFolder
from provision.agent.envs.versions import is_version

ALL = "all"


class Lock(NamedTuple):
    conda: List[str]  # NAME=VERSION=BUILD
    pip: List[str]  # NAME==VERSION


def names_in_env(snapshot: Snapshot) -> Set[str]:
    return {canonical(one.name) for one in snapshot.conda} | {one.name for one in snapshot.pip}


def lock_of(snapshot: Snapshot, free: Set[str]) -> Lock:
    """A pip package from a clone or a URL is decided by that."""
    from_index = [one for one in snapshot.pip if one.origin == INDEX and is_version(one.version)]
    return Lock(
        ["=".join(one[:3]) for one in snapshot.conda if canonical(one.name) not in free],
        [f"{one.name}=={one.version}" for one in from_index if one.name not in free],
    )


def upgraded_version(builds: BuildFolder, described: str, names: List[str]) -> str:
    """Never a finished one. One that failed is continued only on that day, as it holds that day's releases."""
    inputs = [described, builds.version_in("published"), sorted(names), time.strftime("%Y-%m-%d")]
    versions = (hashlib.sha1(json.dumps([inputs, number]).encode()).hexdigest()[:8] for number in itertools.count())
    return next(version for version in versions if not builds.is_built(version))
