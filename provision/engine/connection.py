"""One login and the agents behind it: the account's own, and one for each user that tasks become."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from provision.agent.protocol import DEFAULT_STATE_DIR, Operation, Reply, RunEnd
from provision.engine.routes import Become, TargetRoute
from provision.errors import AgentError, Interrupted, LoginRefused, ProvisionError, Unreachable
from provision.transport.bootstrap import NoAgent
from provision.transport.endpoint import Endpoint
from provision.transport.pipe import Pipe
from provision.transport.session import Greeting, OfferedFiles, Session, pack_ahead
from provision.transport.sudo import PasswordTrials, UnknownUser, open_sudo

if TYPE_CHECKING:
    from provision.engine.allocation import Allocation
    from provision.engine.placement import JobRequest

T = TypeVar("T")

_HEAD_START_SECONDS = 0.005  # enough to start ssh, which rendering would starve of the GIL


class Connection:
    """Logs in when first used. Several targets may delegate to it, and take turns."""

    def __init__(
        self,
        route: TargetRoute,
        open_pipe: Callable[[Endpoint], Pipe],
        trials: PasswordTrials,
        interrupted: threading.Event,
    ) -> None:
        self.route = route
        self.changed = False  # whether any task here counted as changed
        self.home = ""
        self.has_lost_agent = False  # the login worked, and then failed
        self._open_pipe, self._trials, self._interrupted = open_pipe, trials, interrupted
        self._lock = threading.RLock()
        self._login: Session | None = None
        self._sudo_sessions: dict[str, Session] = {}
        self._refusals: dict[Become, AgentError] = {}
        self._broken: ProvisionError | None = None
        self._allocation: Allocation | None = None
        self._is_expected = False
        self.waits = 0

    @property
    def is_broken(self) -> bool:
        return self._broken is not None

    def expect_work(self) -> None:
        """Log in while the caller goes on rendering. Whoever sends the work finds out how that went."""

        def log_in() -> None:
            with contextlib.suppress(ProvisionError, Interrupted), self._guarded():
                if self._is_expected:
                    self._session(None)

        if self._login is None and not self._is_expected and not self.route.refusal:
            self._is_expected = True
            thread = threading.Thread(target=log_in, daemon=True)
            thread.start()
            thread.join(_HEAD_START_SECONDS)

    def greeting(self) -> Greeting:
        with self._guarded():
            return self._session(None).greeting()

    def run(
        self,
        become: Become | None,
        operations: Sequence[Operation],
        offers: OfferedFiles,
        show: Callable[[str], None],
        job_request: JobRequest | None = None,
    ) -> Iterator[Reply]:
        if self._login is None:
            pack_ahead(operations)
        with self._guarded():
            session = self._session_or_refusal(become)
            if isinstance(session, AgentError):
                yield from (self._refused(operation, session) for operation in operations)
                return
            if job_request:
                replies = self._slurm().run(session, job_request, operations, offers, show)
            else:
                if self._allocation:
                    self._allocation.pause()
                replies = session.run(operations, offers, show)
            for reply in replies:
                self.home = self.home or session.greeting().home
                yield reply

    def _refused(self, operation: Operation, error: AgentError) -> Reply:
        if isinstance(error, UnknownUser) and operation.check and self.changed:
            note = f"not previewed; it will fail unless an earlier task adds the account: {error.message}"
            return Reply({"changed": False, "failed": False, "skipped": True, "msg": note}, warnings=[note])
        return Reply.failure(error.message)

    def _slurm(self) -> Allocation:
        from provision.engine.allocation import Allocation

        self._allocation = self._allocation or Allocation(self.route, lambda: self.changed)
        return self._allocation

    def release(self) -> None:
        """End the Slurm job, if there is one."""
        if self._allocation and not self._broken and not self._interrupted.is_set():
            with self._guarded():
                self._allocation.release()

    def call(self, become: Become | None, request: Callable[[Session], T]) -> T | AgentError:
        """Returns the error if sudo refuses."""
        with self._guarded():
            session = self._session_or_refusal(become)
            if isinstance(session, AgentError):
                return session
            answer = request(session)
            self.home = self.home or session.greeting().home
            return answer

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                if self._interrupted.is_set():
                    raise Interrupted()
                if self._broken:
                    raise self._broken
                yield
            except (Unreachable, AgentError) as error:
                self._broken = error
                is_stuck = self._login is not None or (isinstance(error, NoAgent) and error.timed_out)
                self.has_lost_agent = is_stuck and not self._interrupted.is_set()
                if self._allocation:
                    self._allocation.abandon()
                if self._interrupted.is_set():
                    raise Interrupted() from None
                raise

    def _session_or_refusal(self, become: Become | None) -> Session | AgentError:
        """A refusal by sudo fails the task, and leaves the login usable."""
        if self.route.refusal and not (become and become.user == self.route.account):
            raise LoginRefused(self.route.refusal)
        own = self._session(None)
        if become is None or become.user == own.greeting().user:
            return own
        if become not in self._refusals:
            try:
                is_new = become.user not in self._sudo_sessions
                session = self._session(become)
            except UnknownUser as error:
                return error  # a later task may add the account
            except AgentError as error:
                self._refusals[become] = error  # a wrong password is never tried twice
            else:
                if is_new and not self.route.settings.check:
                    own.post({"type": "became", "user": become.user})
                    own.flush()
                return session
        return self._refusals[become]

    def _session(self, become: Become | None) -> Session:
        route = self.route
        if self._login is None:
            settings = route.settings._replace(login_env=False, journal=False) if route.via else route.settings
            settings = settings._replace(state_dir=DEFAULT_STATE_DIR) if route.via else settings
            account = "" if route.refusal else route.account
            self._login = Session(self._open_pipe(route.endpoint), settings, route.silence, route.stall, account)
            if self._interrupted.is_set():
                self._login.hang_up()
        become = become or route.via
        if become is None:
            return self._login
        if become.user not in self._sudo_sessions:
            is_account = route.via is not None and become.user == route.via.user
            settings = (
                route.settings
                if is_account
                else route.settings._replace(state_dir=DEFAULT_STATE_DIR, login_env=False, is_become=True)
            )
            how = (route.endpoint.python, become.flags, become.program)
            start = partial(open_sudo, self._login, become.user, become.password, *how)
            pipe = self._trials.open(route.endpoint, become.password, start)
            self._sudo_sessions[become.user] = Session(pipe, settings, route.silence, route.stall)
        return self._sudo_sessions[become.user]

    def finish_after_next_batch(self, outcome: str, unless: str) -> None:
        """Only `finish` may follow that batch, unless its result has `unless` set. Agents behind this one end first."""
        with self._lock:
            if self._login and not self._sudo_sessions and not self._allocation:
                self._login.finish_after_next_batch(outcome, self.changed, unless)

    def forget_failure(self) -> None:
        """Close a connection that has failed, so that the next use logs in again."""
        with self._lock:
            self.finish("interrupted")
            self._broken = None

    def hang_up(self) -> None:
        if login := self._login:
            login.hang_up()

    def finish(self, outcome: str) -> list[RunEnd]:
        """End the run on every agent, and return their reports. The next use logs in again."""
        with self._lock:
            self._is_expected = False
            self.release()
            ends: list[RunEnd] = []
            if self._allocation:
                self._allocation.abandon()
                ends, self._allocation = self._allocation.run_ends, None
            sessions = [*reversed(self._sudo_sessions.values()), *filter(None, [self._login])]
            try:
                if self._interrupted.is_set() and self._login and not self._broken:
                    self._login.hang_up()
                    self._login.await_run_end()
                elif not self._broken:
                    for session in sessions:
                        session.finish(outcome, self.changed, last=True)
            finally:
                self.waits += sum(session.waits for session in sessions)
                self._login, self._sudo_sessions = None, {}
                for session in sessions:
                    session.close()
            return ends + [session.run_end for session in sessions if session.run_end]
