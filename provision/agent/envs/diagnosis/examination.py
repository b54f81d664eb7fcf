"""The doctor's whole examination of one env: its files, its check if there is one, and its recent changes."""

import os
from typing import Dict, List, NamedTuple, Optional

from provision.agent.apply.actions import Action, PreviewContext, ReadContext, StepContext
from provision.agent.envs import model
from provision.agent.envs.check import last_check
from provision.agent.envs.commands import EnvCommands
from provision.agent.envs.diagnosis.changes import Changes
from provision.agent.envs.diagnosis.file_faults import FileFaults
from provision.agent.envs.diagnosis.half_installs import half_installs
from provision.agent.envs.diagnosis.library_faults import LibraryFaults
from provision.agent.envs.diagnosis.observation import Observation, observing
from provision.agent.envs.diagnosis.owners import Owners
from provision.agent.envs.diagnosis.python_faults import PythonFaults
from provision.agent.envs.diagnosis.recent import latest_changes, recent_events, with_the_stack
from provision.agent.envs.diagnosis.requirements import Requirements
from provision.agent.envs.diagnosis.shadowing import ImportPaths
from provision.agent.envs.diagnosis.stale_builds import stale_builds
from provision.agent.envs.diagnosis.tracebacks import FailureText, paths_in, read_failure
from provision.agent.envs.findings import EnvFinding
from provision.agent.envs.model import Check, PathFolder, Snapshot
from provision.agent.envs.outside.packages import with_packages
from provision.agent.envs.outside.search_settings import search_settings
from provision.agent.envs.packages import InstalledPackages
from provision.agent.envs.references import LiveEnv, open_env
from provision.agent.envs.restore.conda import find_conda
from provision.agent.envs.stored import StoredSnapshot, stored_snapshots
from provision.agent.envs.timeline import Event, timeline
from provision.agent.failure import Failure


class Examination(NamedTuple):
    findings: List[EnvFinding]  # those that explain the check's failure come first
    check: Optional[Check]
    timeline: List[Event]
    snapshot: Snapshot


class Examine(Action[Examination]):
    """A preview runs no check."""

    def __init__(
        self, name: str, store: Optional[str], check: Optional[str], since: Optional[str], or_last_check: bool = False
    ) -> None:
        self.name, self.store, self.check, self.since, self.or_last_check = name, store, check, since, or_last_check

    def preview(self, context: PreviewContext) -> Examination:
        return _Examiner(LiveEnv(self.name, self.store, context), None, context).examination(self.since)

    def apply(self, context: StepContext) -> Examination:
        packages, command = InstalledPackages(open_env(self.name, context)), self.check
        env = packages.env
        try:
            command = command or (last_check(env.name, context.view) if self.or_last_check else "")
        except Failure as failure:
            context.report.warnings.append(f"no check was run: {failure.message}")
        if not command:
            return _Examiner(LiveEnv(self.name, self.store, context, packages), None, context).examination(self.since)
        with observing(env, command, packages.interpreter().problem, context) as outcome:
            live = LiveEnv(self.name, self.store, context, packages)
            seen = outcome()
        return _Examiner(live, seen, context).examination(self.since)


def _history(live: LiveEnv, context: ReadContext) -> List[StoredSnapshot]:
    """A damaged one only means less evidence."""
    try:
        return stored_snapshots(live.packages.env.name, live.store, context)
    except (Failure, OSError):
        return []


class _Examiner:
    def __init__(self, live: LiveEnv, seen: Optional[Observation], context: ReadContext) -> None:
        self._packages, self._seen, self._context = live.packages, seen, context
        snapshot, settings = live.archive.snapshot, search_settings(live.packages.env, context.view)
        if seen and seen.sys_path:
            settings.variables.update(seen.variables)
            snapshot = snapshot._replace(sys_path=self._real_folders(snapshot, seen))
        self._snapshot, self._events = snapshot, with_the_stack(timeline(snapshot), snapshot)
        self._owners = Owners(live.packages, snapshot)
        conda = find_conda(context.view, None) or "conda"
        self._commands = EnvCommands(snapshot, live.packages.env.name, conda)
        self._changes = Changes(snapshot, self._owners, _history(live, context), self._commands)
        self._requirements = Requirements(snapshot, self._owners, self._changes)
        self._libraries = LibraryFaults(snapshot, self._owners, self._changes, settings)

    def _real_folders(self, snapshot: Snapshot, seen: Observation) -> List[PathFolder]:
        """Scripts and .pth files can run any code, so the check knows better; unless it ran another Python."""
        known: Dict[str, PathFolder] = {os.path.realpath(one.path): one for one in snapshot.sys_path or []}
        paths = {os.path.realpath(path): path for path in seen.sys_path if os.path.isabs(path) and os.path.isdir(path)}
        if not any(known[path].source == model.OWN_SITE for path in paths if path in known):
            return snapshot.sys_path or []
        listed = {os.path.realpath(path) for path in seen.variables.get("PYTHONPATH", "").split(":") if path}
        for real in paths.keys() - known.keys():
            new = PathFolder(paths[real], model.PYTHONPATH if real in listed else "the check's sys.path")
            [known[real]] = with_packages([new], snapshot, self._context.heartbeat)
        return [known[real] for real in paths]

    def examination(self, since: Optional[str]) -> Examination:
        check = self._seen.check if self._seen else None
        findings = self._of_failure(self._seen) if self._seen and not self._seen.check.passed else self._of_files([])
        good = self._changes.last_good() if findings and not since else None
        return Examination(findings, check, recent_events(self._events, since, good), self._snapshot)

    def _of_files(self, failing: List[str]) -> List[EnvFinding]:
        files = FileFaults(self._packages, self._snapshot, self._commands)
        import_paths = ImportPaths(self._packages, self._owners.folders, self._context.view)
        return [
            *files.interpreter(),
            *import_paths.shadows(),
            *files.dangling(),
            *half_installs(self._packages, self._snapshot, self._changes),
            *files.damage(self._changes.last_good, self._bisect),
            *self._libraries.recorded(),
            *stale_builds(self._snapshot, self._owners, self._changes, failing, self._context.heartbeat),
            *files.layers(),
            *self._requirements.unmet_for_conda(),
            *self._requirements.unmet_for_pip(),
            *files.closed(),
            *import_paths.wrong_pip(),
        ]

    def _of_failure(self, seen: Observation) -> List[EnvFinding]:
        failure = read_failure(seen.output or seen.check.output, seen.status)
        python = PythonFaults(failure, self._owners, self._changes, self._requirements)
        subjects = set(python.subjects())
        of_libraries = list(self._libraries.behind(failure, [*python.running, *python.named], seen.mapped))
        told = {name for finding in of_libraries for name in finding.about}
        found = [one for one in self._of_files(list(subjects)) if told.isdisjoint(one.about)]
        related = [one for one in found if one.kind == "interpreter" or subjects.intersection(one.about)]
        # A broken requirement or an edit may be harmless, so it doesn't stand in for what the traceback shows.
        harmless = ("unmet", "stack conflict", *["edited"] * (not self._runs_edited_file(failure)))
        causes = [*(one for one in related if one.kind not in harmless), *of_libraries]
        if all(one.kind == "shadowed" for one in causes):
            causes += filter(None, [python.abi_mismatch()])
        if not causes:
            good, bisect = self._changes.last_good(), self._bisect()
            later = [event for event in self._events if not good or event.time >= good.time]
            cause = python.missing_module() or python.incompatibility() or python.edited_clone(bisect)
            causes = [cause or python.unexplained(latest_changes(later), bisect)]
        return list(dict.fromkeys([*causes, *related, *found]))

    def _runs_edited_file(self, failure: FailureText) -> bool:
        edited = {f"{self._snapshot.prefix}/{one.path}" for one in self._snapshot.files if one.state == model.EDITED}
        return not edited.isdisjoint([*(frame.path for frame in failure.frames), *paths_in(failure.error)])

    def _bisect(self) -> str:
        check = self._seen.check.command if self._seen else "COMMAND"
        return self._commands.bisect("last-good" if self._changes.last_good() else "", check)
