import os
from typing import Any, Mapping, Optional, Set

from provision.agent.apply.actions import Read, ReadContext
from provision.agent.envs.dists import canonical
from provision.agent.envs.findings import first_few
from provision.agent.envs.layout import Env, kind_of
from provision.agent.envs.model import Snapshot
from provision.agent.envs.packages import InstalledPackages
from provision.agent.envs.published.builds import VERSION, BuildFolder
from provision.agent.envs.published.lock import ALL, Lock, lock_of, names_in_env, upgraded_version
from provision.agent.failure import BadArgument, Failure
from provision.agent.fields import BOOL, PATH, TEXT, ListOf, default, required
from provision.agent.module import Module
from provision.agent.steps import Steps
from provision.agent.view import View

_NOTHING = Lock([], [])


class EnvLock(Module):
    """Work out which version of an env to build, and which package versions it should keep. It changes nothing.

    A new version keeps the package versions that the version in use had when it was built. The result's `version` is
    the version to build. Its `conda` and `pip` list the packages to keep, for the `prefer` arguments of conda_env and
    pip.

    Example:
        - env_lock: {path: $TEAM_WORK/conda/prod, version: 3f2a91c0, upgrade: [numpy]}
          register: lock
    """

    path = required(PATH, "The link that leads to the env's version in use.")
    version = required(TEXT, "The hash of the env's description, as 8 hex digits.")
    revision = default(
        TEXT, "0", "If this differs from the revision of the published version, no package version is kept."
    )
    upgrade = default(
        ListOf(TEXT, commas=True),
        [],
        "Make a new version of the env, in which these packages may be upgraded. `all` means every package.",
    )
    keep = default(BOOL, True, "With false, no package version is kept.")
    follow_edits = default(
        BOOL, False, "Keep the package versions that are installed now, including those installed by hand."
    )

    @classmethod
    def check(cls, arguments: Mapping[str, Any]) -> None:
        if isinstance(arguments.get("version"), str) and not VERSION.fullmatch(arguments["version"]):
            raise BadArgument(f"version: expected 8 hex digits, got {arguments['version']!r}", "version")

    def run(self, view: View) -> Steps:
        builds, names = BuildFolder(self.path, view), {canonical(name.strip()) for name in self.upgrade} - {""}
        version = builds.version_in(f"{self.version}.upgraded") or self.version
        lock = _NOTHING
        if builds.is_managed() and kind_of(builds.name):
            version = upgraded_version(builds, self.version, list(names)) if names else version
            if ALL not in names and not builds.is_built(version):
                lock = yield from _ReadLock(self, builds, names)
        return {"version": version, "conda": lock.conda, "pip": lock.pip}


class _ReadLock(Read[Lock]):
    def __init__(self, task: EnvLock, builds: BuildFolder, free: Set[str]) -> None:
        self.task, self.builds, self.free = task, builds, free

    def read(self, context: ReadContext) -> Lock:
        task, builds, packages = self.task, self.builds, InstalledPackages(Env(self.builds.name))
        conda, pip = [one.package for one in packages.conda], [one.package for one in packages.pip]
        live = Snapshot(packages.env.prefix, packages.env.kind, conda=conda, pip=pip)
        baseline = None if task.follow_edits else builds.baseline(live.prefix)
        unknown = sorted(self.free - names_in_env(live) - names_in_env(baseline or live))
        if unknown:
            raise Failure(f"can't upgrade {first_few(unknown)}: not in {task.path}; name its packages, or `{ALL}`")
        if not task.keep or not self._has_same_revision(builds.revision(builds.version_in("published")), context):
            return _NOTHING
        if baseline or task.follow_edits:
            return lock_of(baseline or live, self.free)
        # What was installed by hand must not get into the lock, and the version before it is not known.
        finished = builds.finished_at(live.prefix)
        later = {canonical(one.name) for one in conda if one.installed_at > finished}
        return lock_of(live, self.free | later | {one.name for one in pip if one.installed_at > finished})

    def _has_same_revision(self, published: Optional[str], context: ReadContext) -> bool:
        if published is None and self.task.revision != "0":
            context.report.warnings.append(
                f"the revision of {os.path.basename(self.task.path)} was not recorded and may have changed, "
                "so this version takes the newest releases; later ones keep its versions"
            )
        return (published or "0") == self.task.revision
