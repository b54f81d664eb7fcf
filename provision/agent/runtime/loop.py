"""The loop that every module runs through: take a step, make it so, hand back the outcome."""

import contextlib
import os
import re
import shlex
from typing import TYPE_CHECKING, Any, Callable, Dict, NamedTuple, Optional, Tuple

from provision.agent import steps
from provision.agent.apply import actions
from provision.agent.apply.actions import Action, EndOfPreview, Read, shown_command
from provision.agent.apply.writer import Writer
from provision.agent.failure import Failure, again_if_stale, explain
from provision.agent.filesystem import DIRECTORY, FileSystem
from provision.agent.journal import claims
from provision.agent.journal.recorder import Recorder
from provision.agent.journal.report import Report
from provision.agent.journal.store import Journal, PreviewJournal
from provision.agent.protocol import Claim, Operation, Result, Settings
from provision.agent.steps import Ran, Steps
from provision.agent.system.disk import Disk
from provision.agent.system.heartbeat import Heartbeat, TimedOut
from provision.agent.system.same_storage import require_apart
from provision.agent.system.scratch import Scratch
from provision.agent.undo.recovery import recover
from provision.agent.view import View

if TYPE_CHECKING:
    from provision.agent.guard.guard import Guard
    from provision.agent.runtime.activate import Activator

_ON_A_PATH = (steps.File, steps.Edit, steps.Directory, steps.Symlink, steps.HardLink, steps.Attributes, steps.Adopted)


class Outcome(NamedTuple):
    result: Result
    report: Report
    uncertain: bool  # a preview that follows a command which it could not run


class AgentState:
    """What lasts from one operation to the next: the environment, the journal and the overlay."""

    def __init__(self, settings: Settings, environment: Dict[str, str], heartbeat: Heartbeat) -> None:
        self.settings, self.environment, self.heartbeat = settings, environment, heartbeat
        self.home = environment.get("HOME", "")
        if not os.path.isabs(self.home):
            raise Failure("$HOME is not set to an absolute path on the target; set it in the shell's start-up file")
        inherited = os.umask(0o077)
        self.default_umask = self.umask = inherited if settings.umask is None else settings.umask
        os.umask(self.umask)
        self.disk = Disk(heartbeat)
        expanded = View(self.disk, self.home, environment, self.umask).expand(settings.state_dir)
        self.state_dir = os.path.join(self.home, expanded)
        self._lacks_home = (
            settings.is_become and not os.access(self.home, os.W_OK) and not os.path.isdir(self.state_dir)
        )
        has_journal = settings.journal and not self._lacks_home
        self.journal = Journal(self.state_dir, settings, self.disk) if has_journal else None
        self.preview_journal = PreviewJournal(self.state_dir, settings, self.disk) if has_journal else None
        self.crontabs: Dict[Optional[str], Optional[bytes]] = {}  # like the overlay, for what is no file of ours
        self.uncertain = False
        self.has_previewed_changes = False
        self.scratch = Scratch()
        self._has_recovered = False
        self._previous = Operation("", {})
        self._overlay: Optional[FileSystem] = None
        self._activator: Optional[Activator] = None
        self.guarded: Optional[Guard] = None  # made by the first change, so that a rerun never imports it

    def starting_folder(self, home: str) -> str:
        """`home` is the task's, which its `environment` may have changed."""
        return "/" if self._lacks_home and home == self.home and not os.path.isdir(home) else home

    def guard(self) -> "Guard":
        if self.guarded is None:
            from provision.agent.guard.guard import Guard

            self.guarded = Guard(self.home, self.environment, self.state_dir, self.heartbeat, self._put_back)
        return self.guarded

    def _put_back(self, plan: Callable[[View], Steps]) -> Result:
        """For the guard, which may be called in the middle of a task and must finish whatever happens."""
        with self.heartbeat.shielded():
            return _Loop(self, Operation("", {}, name="put back"), None).result(plan)

    def view(self, files: FileSystem, environment: Optional[Dict[str, str]] = None) -> View:
        merged = {**self.environment, **(environment or {})}
        return View(files, merged["HOME"], merged, self.umask, self.state_dir)

    def activate(self, operation: Operation, view: View) -> None:
        """Give the view the variables that the operation's activations leave."""
        if not operation.activations:
            self._activator = None
            return
        from provision.agent.runtime.activate import Activator

        self._activator = self._activator or Activator(self.heartbeat)
        files, lenient = self.files(operation), self.uncertain and operation.check

        def view_with(variables: Dict[str, str]) -> View:
            inner = View(files, view.home, variables, self.umask)
            inner.folder = view.folder
            return inner

        activated = self._activator.enter(operation.activations, self.environment, view_with, lenient)
        self.uncertain |= not activated.is_complete
        view.environment = {**activated.variables, **(operation.environment or {})}

    def files(self, operation: Operation) -> FileSystem:
        if not operation.check:
            return self.disk
        if self._overlay is None:
            from provision.agent.system.overlay import Overlay

            self._overlay = Overlay(self.disk, lambda: self.umask)
        return self._overlay

    def converge(self, operation: Operation, plan: Callable[[View], Steps], journaled: bool = True) -> Outcome:
        """Run the steps that `plan` yields. A failure becomes a failed result; what was done by then is reported."""
        self.umask = self.default_umask if operation.umask is None else operation.umask
        os.umask(self.umask)
        self.heartbeat.allow(operation.timeout)
        recovered = Report(False)
        previous, self._previous = self._previous, operation
        is_apart = operation.task != previous.task and (operation.is_alone or previous.is_alone)
        if not self.settings.check and (is_apart or not operation.check):
            # In a real run, what a check_mode task foresaw will not happen.
            self._overlay, self.crontabs, self.has_previewed_changes = None, {}, False
            self.uncertain &= operation.check
        if not operation.check and not self.settings.check and journaled and not self._has_recovered:
            self._has_recovered = True
            recovery = _Loop(self, Operation("", {}, name="clear up after earlier runs"), None)
            result, recovered = recovery.result(recover), recovery.report
            if result["failed"]:
                recovered.warnings.append(f"could not clean up after an earlier run: {result['msg']}")
        uncertain = self.uncertain and operation.check
        journal = self.preview_journal if operation.check else self.journal
        loop = _Loop(self, operation, journal if journaled else None)
        loop.report.warnings, loop.report.attention = recovered.warnings, recovered.attention
        try:
            result = loop.result(plan)
            if self._lacks_home and self.settings.journal and result["changed"]:
                loop.report.warnings.append(f"this cannot be undone: the account can't keep a journal in {self.home}")
            is_out_of_date = loop.preview_context is not None and loop.preview_context.has_missed_changes
            return Outcome(result, loop.report, uncertain or is_out_of_date)
        finally:
            self.has_previewed_changes |= operation.check and loop.report.count > 0
            self.heartbeat.allow(0)


class _Loop:
    def __init__(self, state: AgentState, operation: Operation, journal: Optional[Journal]) -> None:
        self.state, self.operation = state, operation
        files = state.files(operation)
        self.view = state.view(files, operation.environment)
        self.view.folder = operation.folder or state.starting_folder(self.view.home)
        self.report = Report(operation.diff and not operation.no_log)
        self.recorder = Recorder(journal, files, self.view, operation, self.report)
        self.writer = writer = Writer(files, self.view, self.recorder, self.report, self.validate, self.before_change)
        shared = (writer, state.heartbeat, state.settings, state.scratch)
        self.context = actions.StepContext(*shared, lambda: state.guard().before_command())
        self.preview_context = actions.PreviewContext(*shared, state.crontabs) if operation.check else None
        self.locks = contextlib.ExitStack()
        self._has_run_something = False
        self.handlers: Dict[type, Callable[[Any], Any]] = {
            steps.File: writer.file,
            steps.Edit: writer.file,
            steps.Directory: writer.directory,
            steps.Symlink: writer.symlink,
            steps.HardLink: writer.hard_link,
            steps.Attributes: writer.attributes,
            steps.Absent: writer.absent,
            steps.Renamed: writer.renamed,
            steps.Adopted: self.adopt,
            steps.Reclaimed: self.reclaim,
            steps.Apart: lambda step: require_apart(files, step.source, step.to),
            steps.Exclusive: self.exclusive,
            steps.Tidy: lambda step: writer.locate(step.path, follow=False),
            steps.Notice: self.notice,
            steps.Sleep: self.sleep,
            steps.Umask: self.set_umask,
            claims.Claimed: self.claim,
        }

    def result(self, plan: Callable[[View], Steps]) -> Result:
        try:
            is_background = self.operation.background and not self.operation.check
            run = self.run_in_background if is_background else self.run
            result = again_if_stale(lambda: run(plan), self.state.disk.expire, lambda: not self.has_acted)
        except EndOfPreview as end:
            if end.command is not None:
                self.state.uncertain |= not self.operation.harmless
                self.report.add("run", end.command)
            result = end.result
        except (Failure, TimedOut) as failure:
            result = {**failure.fields, "failed": True, "msg": failure.message}
        except OSError as error:
            result = {"failed": True, "msg": explain(error)}
        except Exception as error:
            import traceback

            message = f"{type(error).__name__}: {error} (a fault in the module; -v shows where)"
            result = {"failed": True, "msg": message, "exception": traceback.format_exc()}
        self._note_what_was_left()
        return {"changed": self.report.count > 0, "failed": False, **result}

    def _note_what_was_left(self) -> None:
        disk = self.state.disk
        with contextlib.suppress(Failure, TimedOut):
            self.recorder.write_lost()
        while disk.leftovers:
            from provision.agent.apply.leftovers import note

            with self.state.heartbeat.shielded():
                self.report.warnings.append(note(disk, self.state.view(disk), *disk.leftovers.popitem()))

    @property
    def has_acted(self) -> bool:
        """Until then, starting the module again repeats nothing."""
        return self._has_run_something or self.report.count > 0

    def before_change(self, path: str) -> None:
        if not self.operation.check:
            self.state.guard().before_change(path)

    def run_in_background(self, plan: Callable[[View], Steps]) -> Result:
        """Only the program of `command` or `shell` goes on by itself. Other work is done now, and its result kept."""
        from provision.agent.runtime.async_job import AsyncJob

        job = AsyncJob(self.view.home)

        def detach(step: steps.Run) -> Result:
            job.start(step, *self.launching(step), self.operation.background)
            self.report.add("start", shown_command(step.argv))
            return {}

        result = self.run(plan, detach)
        if not job.is_started:
            job.store({"result": {"changed": self.report.count > 0, **result}})
        return job.receipt

    def run(self, plan: Callable[[View], Steps], detach: Optional[Callable[[steps.Run], Result]] = None) -> Result:
        if self.operation.module:  # not for our own repairs, which may come in the middle of a block
            self.state.activate(self.operation, self.view)
        if self.preview_context:
            self.preview_context.is_uncertain = self.state.uncertain
            self.preview_context.follows_changes = self.state.has_previewed_changes
        module, heartbeat = plan(self.view), self.state.heartbeat
        resume: Callable[[Any], Any] = module.send
        outcome = None
        with self.locks, contextlib.closing(module):
            while True:
                try:
                    # Between its steps a module only reads, so there every tick is a safe place to stop.
                    with heartbeat.reading() if self.operation.module else contextlib.ExitStack():
                        step = resume(outcome)
                except StopIteration as end:
                    return dict(end.value or {})
                heartbeat.checkpoint(self.operation.name)
                if isinstance(step, steps.Run) and self.operation.check and not step.reads:
                    raise EndOfPreview(shown_command(step.argv), step.preview)
                if detach and isinstance(step, steps.Run) and step.is_the_task:
                    return detach(step)
                try:
                    resume, outcome = module.send, self.take(step)
                except (Failure, OSError, TimedOut) as error:
                    resume, outcome = module.throw, error

    def take(self, step: steps.Step[Any]) -> Any:
        disk = self.state.disk
        if isinstance(step, _ON_A_PATH) and len(self.report.claims) < claims.MAX_PER_CALL:
            self.claim(claims.Claimed(Claim(claims.PATH, step.path)))
        if not isinstance(step, (Read, Action, steps.Run)):
            return again_if_stale(lambda: self.handlers[type(step)](step), disk.expire)
        self._has_run_something = True
        try:
            if isinstance(step, steps.Run):
                return self.command(step)
            if isinstance(step, Read):
                state, may_spool_nearby = self.state, not self.operation.check
                context = actions.ReadContext(self.view, self.report, state.heartbeat, state.settings, may_spool_nearby)
                return step.read(context)
            if self.preview_context:
                return step.preview(self.preview_context)
            if step.irreversible:
                self.recorder.running(step.irreversible)
            return step.apply(self.context)
        finally:
            disk.expire()  # it may have waited for a job on another machine

    def adopt(self, step: steps.Adopted) -> bool:
        from provision.agent.apply.move import Mover

        return Mover(self.writer).adopt(step)

    def reclaim(self, step: steps.Reclaimed) -> bool:
        from provision.agent.apply.move import Mover

        return Mover(self.writer).reclaim(step)

    def exclusive(self, step: steps.Exclusive) -> None:
        path = self.writer.locate(step.path, step.follow)
        self.writer.prepare_change(path)
        self.locks.enter_context(self.writer.files.locked(path))
        self.writer.files.expire()

    def claim(self, step: claims.Claimed) -> None:
        """Links in a path stay as written, so that it is the same in the next run wherever they lead by then."""
        for claim in step.claims:
            if claim.kind not in claims.CRON_ENTRIES:
                claim = claim._replace(
                    path=re.sub(r"(/\.?)+(?=/|$)", "", os.path.join(self.view.folder, claim.path)) or "/"
                )
            self.report.claims.append(claim)

    def notice(self, step: steps.Notice) -> None:
        (self.report.attention if step.attention else self.report.warnings).append(step.message)

    def sleep(self, step: steps.Sleep) -> None:
        self.state.heartbeat.sleep(step.seconds, step.reason, step.before_retry)
        if step.seconds:
            self.state.disk.expire()

    def set_umask(self, step: steps.Umask) -> None:
        os.umask(step.umask)
        self.view.umask = step.umask

    def launching(self, step: steps.Run) -> Tuple[str, Dict[str, str]]:
        """Get ready to run a program, and give its folder and its environment."""
        cwd = os.path.join(self.view.folder, step.cwd or "")
        if self.view.kind(cwd) != DIRECTORY:
            raise Failure(f"can't run in {cwd}: there is no such folder")
        if not step.reads:
            self.recorder.running(shown_command(step.argv))
            self.context.before_command()
        return cwd, {**self.view.environment, **step.environment, "PWD": os.path.normpath(cwd)}

    def command(self, step: steps.Run) -> Ran:
        from provision.agent.system.process import run_process

        cwd, environment = self.launching(step)
        heartbeat = self.state.heartbeat
        show = (lambda line: None) if self.operation.no_log or step.reads else heartbeat.show
        ran = run_process(step.argv, cwd, environment, step.stdin, heartbeat, show)
        if not step.reads:
            self.report.add("run", shown_command(step.argv))
        return ran

    def validate(self, command: str, staged: str) -> None:
        from provision.agent.system.program_errors import output_fields

        argv = ["%".join(part.replace("%s", staged) for part in word.split("%%")) for word in shlex.split(command)]
        try:
            ran = self.command(steps.Run(argv, reads=True))
        except OSError as error:
            message = f"Error executing command: validate: {explain(error)}"
            raise Failure(message, rc=error.errno, cmd=command, **output_fields(b"", b"")) from None
        if ran.rc:
            message = f"failed to validate: rc:{ran.rc} error:{os.fsdecode(ran.stderr)}"
            raise Failure(message, exit_status=ran.rc, **output_fields(ran.stdout, ran.stderr))
