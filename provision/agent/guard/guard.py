"""Watches a run's changes, and reverts those after which nobody could log in."""

import contextlib
import fnmatch
import functools
import os
import threading
from typing import Callable, Dict, List, Optional, Set, Tuple

from provision.agent.content import Content
from provision.agent.filesystem import FILE, Metadata, is_within
from provision.agent.guard.watched import SavedEntry, ShellFiles, key_paths, key_problem, restore, save
from provision.agent.journal.recorder import make_state_dir
from provision.agent.protocol import Result
from provision.agent.steps import Steps
from provision.agent.system.disk import Disk
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.system.login import login_shell
from provision.agent.tools.shells.probes import COMMAND, LOGIN, Verdict, try_shell
from provision.agent.tools.shells.state import starting_home
from provision.agent.view import View

FIRST_TRY_SECONDS = 15.0
SPARE_SECONDS = 8.0  # a shell may take this much, plus three times what it took before
_DISCOVERY_SECONDS = 5.0

Copies = Dict[str, Optional[SavedEntry]]
Converge = Callable[[Callable[[View], Steps]], Result]


class Guard:
    def __init__(
        self, home: str, environment: Dict[str, str], state_dir: str, heartbeat: Heartbeat, converge: Converge
    ) -> None:
        self._disk = Disk(Heartbeat())  # its own, so that neither a timeout nor a lost controller stops the guard
        self._view = View(self._disk, home, environment, 0o077)
        self._rejected = os.path.join(state_dir, "rejected")
        self._heartbeat, self._converge = heartbeat, converge
        self._shell_files: Copies = {}
        self._key_files: Copies = {}
        self._patterns: List[str] = []
        self._watched_paths: Set[str] = set()  # the watched paths, and the folders above them
        self._touched: Set[str] = set()
        self._limits: Optional[Dict[str, float]] = None  # for the kinds of shell that worked before
        self._starting_home: Optional[str] = None
        self._has_discovered = self._commands_ran = self._is_restoring = False
        self.failures: List[str] = []
        self.warnings: List[str] = []

    def _discover(self) -> None:
        if self._has_discovered:
            return
        self._has_discovered = True
        files = ShellFiles(self._view)
        keys: List[Tuple[str, Optional[SavedEntry]]] = []

        def discover() -> None:
            if key_problem(self._view) is None:
                keys.extend((path, save(self._view, path)) for path in key_paths(self._view))
            files.discover()

        # A sourced file may be on a dead mount, which must not block a run that does not need it.
        thread = threading.Thread(target=discover, daemon=True)
        thread.start()
        thread.join(_DISCOVERY_SECONDS)
        self._shell_files, self._key_files, self._patterns = dict(files.saved), dict(keys), list(files.patterns)
        names = [*self._shell_files, *self._key_files]
        self._watched_paths = {path for name in names for path in _path_and_parents(name)}

    def before_change(self, path: str) -> None:
        if self._is_restoring:
            return
        self._discover()
        if path not in self._shell_files and any(fnmatch.fnmatchcase(path, pattern) for pattern in self._patterns):
            self._shell_files[path] = save(self._view, path)
            self._watched_paths.update(_path_and_parents(path))
        elif path not in self._watched_paths:
            return
        self._find_home()
        for copies in (self._shell_files, self._key_files):
            for watched in [name for name in copies if name == path or (copies[name] and is_within(name, path))]:
                if watched not in self._touched and not self._commands_ran:
                    copies[watched] = save(self._view, watched)  # its owner may have edited it since we looked
                self._touched.add(watched)

    def before_command(self) -> None:
        """A command may run for hours, and may itself change anything."""
        if self._touched:
            self.check()
        self._discover()
        self._find_home()
        self._commands_ran = True

    def _find_home(self) -> str:
        """This needs a working login, so it is first called before any change."""
        self._starting_home = self._starting_home or starting_home(self._view.environment, self._tick)
        return self._starting_home

    def check(self) -> None:
        if not self._touched and not self._commands_ran:
            return
        self._check_keys()
        self._check_shell()
        self._touched, self._has_discovered, self._commands_ran = set(), False, False

    def _changed(self, copies: Copies) -> Copies:
        """The old copies of what this run has changed. A command is not blamed for other people's files."""
        suspects = [path for path in copies if self._commands_ran or path in self._touched]
        now = {path: save(self._view, path) for path in suspects}
        return {
            path: copies[path]
            for path, saved in now.items()
            if saved != copies[path] and (path in self._touched or _is_ours(copies[path] or saved))
        }

    def _check_keys(self) -> None:
        changed = self._changed(self._key_files)
        fault = key_problem(self._view) if changed else None
        if fault:
            self._roll_back(f"sshd would have refused every key, as {fault}", changed, "")

    def _check_shell(self) -> None:
        changed = self._changed(self._shell_files)
        if not changed or self._limits == {}:
            return
        after = self._try(self._limits or {})
        broken = [kind for kind, verdict in after.items() if verdict.fault]
        if broken and self._limits is None:
            # Try the old files only now, so that a run which breaks nothing needs just one trial login.
            current = {path: save(self._view, path) for path in changed}
            self._put_back(changed)
            self._limits = self._working(self._try({}))
            self._put_back(current)
            slow = {kind: limit for kind, limit in self._limits.items() if kind in broken and limit > FIRST_TRY_SECONDS}
            after.update(self._try(slow) if slow else {})
            broken = [kind for kind in broken if kind in self._limits and after[kind].fault]
        elif self._limits is None:
            self._limits = self._working(after)
        if broken:
            verdict = after[broken[-1]]
            printed = f"\nThe shell printed:\n{verdict.printed}" if verdict.printed else "\nThe shell printed nothing."
            self._roll_back(f"{broken[-1]} now {verdict.fault}", changed, printed)

    def _try(self, limits: Dict[str, float]) -> Dict[str, Verdict]:
        environment = {**self._view.environment, "HOME": self._find_home()}
        limits = limits or dict.fromkeys((COMMAND, LOGIN), FIRST_TRY_SECONDS)
        return try_shell(login_shell(environment), environment, limits, self._tick)

    def _tick(self) -> None:
        self._heartbeat.tick("trying a login")

    def _working(self, verdicts: Dict[str, Verdict]) -> Dict[str, float]:
        for kind, verdict in verdicts.items():
            if verdict.fault:
                self.warnings.append(f"{kind} is not guarded: even without this run's changes it {verdict.fault}")
        return {kind: SPARE_SECONDS + 3 * verdict.seconds for kind, verdict in verdicts.items() if not verdict.fault}

    def _roll_back(self, reason: str, old: Copies, details: str) -> None:
        kept = self._keep_rejected(old)
        errors = self._put_back(old)
        outcome = f"putting it back FAILED, so repair it from a shell that is still open: {errors[0]}" if errors else ""
        outcome = outcome or f"put back: {', '.join(old)}" + (f" (the rejected text is in {self._rejected})" * kept)
        self.failures.append(f"this run would have locked the account out: {reason}; {outcome}{details}")

    def _keep_rejected(self, old: Copies) -> bool:
        kept = False
        for path, before in old.items():
            now = save(self._view, path)
            if now and now.kind == FILE and (before is None or before.data != now.data):
                with contextlib.suppress(OSError):
                    folder = self._view.resolve(self._rejected)
                    make_state_dir(self._disk, self._view, folder)
                    copy = os.path.join(folder, os.path.basename(path))
                    self._disk.write_file(copy, Content.of(now.data), Metadata(mode=0o600))
                    kept = True
        return kept

    def _put_back(self, copies: Copies) -> List[str]:
        self._is_restoring = True
        try:
            results = [
                self._converge(functools.partial(restore, path=path, saved=copies[path])) for path in sorted(copies)
            ]
        finally:
            self._is_restoring = False
        return [result["msg"] for result in results if result["failed"]]


def _path_and_parents(path: str) -> List[str]:
    return [path] if path == "/" else [path, *_path_and_parents(os.path.dirname(path))]


def _is_ours(saved: Optional[SavedEntry]) -> bool:
    return saved is not None and saved.uid == os.geteuid()
