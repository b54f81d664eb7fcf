"""Sets up and closes what a command needs to reach its targets: the output, the prompts and the sandbox."""

from __future__ import annotations

import contextlib
import os
import resource
import shlex
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from provision.cli import prompts, recap
from provision.cli.early_watch import EarlyWatch
from provision.cli.exits import Exit
from provision.cli.flags import Flags
from provision.cli.progress import Progress
from provision.cli.reporter import Reporter
from provision.cli.selection import extra_variables, operator_name
from provision.cli.terminal import Terminal
from provision.engine.events import Listener, RunNotice
from provision.engine.options import DEFAULT_FORKS, Options
from provision.engine.pool import ConnectionPool
from provision.engine.summary import RunSummary
from provision.inventory.model import Inventory
from provision.source.project import current_project
from provision.transport.connector import Connector
from provision.transport.endpoint import Endpoint
from provision.transport.kept import DEFAULT_SECONDS
from provision.transport.pipe import Pipe


def options_of(flags: Flags, **more: Any) -> Options:
    return Options(
        connection=flags.connection,
        ssh_config=flags.ssh_config and os.path.abspath(flags.ssh_config),
        user=flags.user,
        identity=flags.private_key and os.path.abspath(flags.private_key),
        ssh_args=" ".join(filter(None, [flags.ssh_common_args, flags.ssh_extra_args])),
        connect_timeout=flags.timeout,
        forks=flags.forks or DEFAULT_FORKS,
        become=flags.become,
        become_user=flags.become_user,
        extra_vars=current_project().run_settings.combined(
            [_published_variables(), *(extra_variables([text]) for text in flags.extra_vars)]
        ),
        verbosity=flags.verbose,
        limit=flags.limit,
        operator=operator_name(),
        **more,
    )


def _published_variables() -> dict[str, Any]:
    """Those that were given to `publish` with -e."""
    if (release := current_project().release) is None:
        return {}
    from provision.team.inventory_copy import decoded

    return decoded(release.extra_vars)


class _Dialer:
    """Logs in, after pointing the targets of sandbox clusters at the sandbox."""

    def __init__(self, connector: Connector, sandbox: Any) -> None:
        self._connector, self._sandbox = connector, sandbox

    def open(self, endpoint: Endpoint) -> Pipe:
        return self._connector.open(self._sandbox.route(endpoint) if self._sandbox else endpoint)

    def disconnect(self, endpoint: Endpoint) -> None:
        self._connector.disconnect(endpoint)

    def cancel(self) -> None:
        self._connector.cancel()


class CommandContext:
    def __init__(self, flags: Flags, inventory: Inventory, options: Options) -> None:
        self._flags, self._inventory, self._options = flags, inventory, options
        self.out = Terminal(sys.stdout)
        # With --json, stdout holds the document alone, and only problems are shown, on stderr.
        self.messages = Terminal(sys.stderr) if flags.json else self.out
        self.summary = RunSummary(keeps_results=flags.json)
        self.was_interrupted = False
        self._cleared: set[str] = set()  # targets whose errors the playbook has cleared
        self._progress: Progress | None = None
        self._started = time.monotonic()

    def _ask(self, prompt: str, echo: bool) -> str:
        with self._progress.paused() if self._progress else contextlib.nullcontext():
            return prompts.ask(prompt, echo)

    @contextlib.contextmanager
    def pool(self, *more_listeners: Listener) -> Iterator[ConnectionPool]:
        flags, options = self._flags, self._options
        stored = current_project().passwords
        if flags.ask_pass:
            options = replace(options, password=prompts.ask_password("SSH password: ", "-k"))
        elif "login" in stored:
            options = replace(options, password=stored["login"]())
        if flags.ask_become_pass:
            options = replace(options, become_password=prompts.ask_password("sudo password: ", "-K"))
        elif "sudo" in stored:
            options = replace(options, become_password=stored["sudo"]())
        options = replace(options, build_job=lambda *request: _build_job(pool, *request))
        _allow_many_files()
        reporter = Reporter(self.messages, options.check, -1 if flags.json else flags.verbosity)
        listeners: list[Listener] = [self.summary, reporter, *more_listeners]
        with contextlib.ExitStack() as stack:
            sandbox = None
            if any(cluster.sandbox is not None for cluster in self._inventory.clusters.values()):
                from provision.sandbox.sandbox import Sandbox

                sandbox = stack.enter_context(contextlib.closing(Sandbox(self._inventory)))
            ask = self._ask if prompts.has_terminal() else None
            if watch := EarlyWatch.of_this_command(flags, self._inventory, options):
                listeners.append(watch)
                stack.callback(watch.record)
            early = watch.early if watch else None
            connector = Connector(ask, lambda message: pool.emit(RunNotice(message)), early)
            stack.callback(self._mention_kept_logins, connector)
            stack.callback(connector.close)
            stack.callback(reporter.flush)
            if self.messages.is_terminal and not flags.quiet:
                self._progress = Progress(self.messages)
                listeners.append(self._progress)
                stack.callback(self._progress.stop)
            pool = ConnectionPool(self._inventory, options, _Dialer(connector, sandbox), listeners)
            pool.ask = ask
            try:
                yield pool
            except KeyboardInterrupt:
                pool.interrupt()
            self.was_interrupted, self._cleared = pool.interrupted.is_set(), pool.cleared - pool.failed

    def _mention_kept_logins(self, connector: Connector) -> None:
        if (kept := connector.newly_kept) and not self._flags.quiet:
            which = f"The login to {kept[0]} stays" if len(kept) == 1 else f"{len(kept)} logins stay"
            until = f"open until unused for {DEFAULT_SECONDS // 60} minutes. To log out now: "
            Terminal(sys.stderr).line((f"{which} {until}", "dim"), ("provision disconnect", "bold"))

    @contextlib.contextmanager
    def connections(self) -> Iterator[ConnectionPool]:
        """A pool for work outside a play, which must close the targets' connections itself."""
        with self.pool() as pool:
            try:
                yield pool
            finally:
                pool.finish_all()

    @property
    def exit_code(self) -> Exit:
        tallies = self.summary.targets.values()
        counted = [tally for name, tally in self.summary.targets.items() if name not in self._cleared]
        if self.was_interrupted:
            return Exit.INTERRUPTED
        if any(tally.failed for tally in counted):
            return Exit.FAILED
        if any(tally.unreachable for tally in counted):
            return Exit.UNREACHABLE
        return Exit.ATTENTION if any(tally.attention for tally in tallies) else Exit.DONE

    @property
    def unreachable(self) -> list[str]:
        return [name for name, tally in self.summary.targets.items() if tally.unreachable]

    def json_by_target(self, names: list[str], key: str, found: Mapping[str, list[Any]]) -> None:
        lost = self.unreachable
        self.out.json({"targets": {name: {key: found.get(name, []), "unreachable": name in lost} for name in names}})

    def conclude(self, run: str | None, offer_undo: bool = False, **more: Any) -> Exit:
        """Print the recap, or the JSON document with `more` fields."""
        code = self.exit_code
        if self._flags.json:
            self.out.json({**recap.document(self.summary, run, self._options.check), **more})
        elif not self._flags.quiet or code:
            recap.print_recap(self.out, self.summary, time.monotonic() - self._started)
        if self.was_interrupted:
            self.messages.line(
                ("Interrupted.", "bold red"), " The tasks above are done; one more may have been running."
            )
        undoable = [name for name, tally in self.summary.targets.items() if tally.undoable]
        if offer_undo and run and undoable and not self._flags.json and (code or not self._flags.quiet):
            self.out.line("To undo it: ", (self.command_line("undo", run, targets=undoable), "bold"))
        return code

    def command_line(self, *words: str, targets: list[str]) -> str:
        """A command that reaches these targets as this one did."""
        flags, line = self._flags, ["provision", *words]
        if targets == [current_project().own_target]:
            return shlex.join(line)
        valued = {"-c": flags.connection, "--ssh-config": flags.ssh_config, "-u": flags.user}
        valued.update({"--private-key": flags.private_key, "--become-user": flags.become_user})
        line += [word for source in flags.inventory for word in ("-i", source)]
        line += [word for flag, value in valued.items() if value for word in (flag, value)]
        line += [flag for flag, is_set in (("-k", flags.ask_pass), ("-K", flags.ask_become_pass)) if is_set]
        unlisted = [name for name in targets if name not in self._inventory.targets]
        if len(targets) <= 3 and (unlisted or flags.me or not flags.limit):
            return shlex.join([*line, "-l", ",".join(targets)])
        pattern = ",".join([flags.limit or "all", *unlisted])
        return shlex.join([*line, *(["--me"] if flags.me else []), *(["-l", pattern] if pattern != "all" else [])])


def _build_job(pool: ConnectionPool, *request: Any) -> dict[str, Any]:
    from provision.schedules.job import build_job

    return build_job(pool, *request)


def _allow_many_files() -> None:
    """Each open login holds three descriptors, and a Mac allows 256 by default."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 10240 if hard == resource.RLIM_INFINITY else min(hard, 10240)
    if 0 <= soft < wanted:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
