"""The agent's main loop: one message at a time, until the controller finishes or disconnects."""

import importlib
import os
import signal
import sys
import threading
from typing import Callable, Dict, Optional

from provision.agent.failure import Cancelled, Failure, explain
from provision.agent.journal.recorder import Recorder
from provision.agent.journal.report import Report
from provision.agent.protocol import Operation, Reply, RunEnd, Settings, plain_result
from provision.agent.runtime.file_transfer import LinkTransfer
from provision.agent.runtime.frames import FrameError, Message
from provision.agent.runtime.identity import is_own, own_name
from provision.agent.runtime.interruption import CpuTimer
from provision.agent.runtime.link import GAVE_UP, Link
from provision.agent.runtime.loop import AgentState, Outcome
from provision.agent.runtime.watchdog import Watchdog
from provision.agent.steps import Steps
from provision.agent.system.stray_processes import StrayProcesses
from provision.agent.view import View, user_name

_EARLY_SECONDS = 0.01  # a longer silence at the start means that the controller is still loading


class AgentServer:
    state: AgentState

    def __init__(self, link: Link, add_code: Callable[[bytes], None]) -> None:
        self._link, self._timer, self._guarding = link, CpuTimer(link.heartbeat), threading.Lock()
        self._strays: Optional[StrayProcesses] = None  # of the login that `login_env` makes
        self._last_report = Report(False)  # sent when the run finishes
        self._is_over = False
        self._handlers: Dict[str, Callable[[Message], None]] = {
            "start": self._start,
            "batch": self._batch,
            "history": self._history,
            "undo": self._undo,
            "became": self._became,
            "slurm": self._slurm,
            "finish": self._finish,
        }
        link.at_once["code"] = lambda message: add_code(message["code"])
        link.at_once["spawn"] = self._spawn
        link.when_stuck = self._check_logins

    def serve(self) -> None:
        try:
            while True:
                message = self._link.receive(when_idle=self._check_logins)
                self._link.busy = True
                try:
                    self._handlers[message["type"]](message)
                except (Failure, OSError) as error:
                    text = error.message if isinstance(error, Failure) else explain(error)
                    self._link.send({"type": "error", "message": text})
                    if message["type"] == "start":
                        return
                self._link.busy = False
                if self._is_over:
                    return  # exiting first saves the controller a round trip
        except Cancelled:
            for wind_down in self._link.dependents:
                wind_down()
            if hasattr(self, "state"):
                self._link.heartbeat.cancelled = False
                self._finish({"outcome": "interrupted", "changed": True})
        finally:
            if self._strays:
                self._strays.end()
            if hasattr(self, "state"):
                self.state.scratch.remove()

    def _confirm_account(self, login: str, is_authenticated: bool) -> None:
        """A login that is unknown here belongs to a gateway, if a server has just accepted it."""
        verdict = is_own(login)
        if not (is_authenticated if verdict is None else verdict):
            self._link.send({"type": "wrong_account", "user": own_name()})
            while True:  # work that was sent ahead is dropped, until the controller hangs up
                self._link.receive()

    def _start(self, message: Message) -> None:
        if "account" in message:
            self._confirm_account(message["account"], message["is_authenticated"])
        settings, environment = Settings(**message["settings"]), dict(os.environ)
        if settings.login_env:
            from provision.agent.system.login import login_environment

            self._strays = StrayProcesses()
            environment = login_environment(environment, sys.executable, self._link.heartbeat, self._strays)
        self.state = AgentState(settings, environment, self._link.heartbeat)
        started = {"type": "started", "home": self.state.home, "user": user_name(os.geteuid())}
        self._link.send({**started, "login_env": environment if settings.login_env else {}})

    def _batch(self, message: Message) -> None:
        failed_task, finish = None, message.get("then")
        self.state.disk.expire()  # since the last batch, the playbook may have had other machines write here
        for operation in (Operation(**fields) for fields in message["operations"]):
            if failed_task not in (None, operation.task):
                break
            self._link.heartbeat.checkpoint(operation.name)
            with self._timer.in_task():
                outcome = self.state.converge(operation, self._plan(operation))
            try:
                # The controller would refuse it only after we had gone on to the next tasks.
                plain_result(outcome.result)
                self._send_result(outcome)
            except (FrameError, ValueError) as error:
                text = f"the module's result can't be sent: {error}"
                failed = {"changed": bool(outcome.result["changed"]), "failed": True, "msg": text}
                outcome = outcome._replace(result=failed)
                self._send_result(outcome)
            if outcome.result["failed"] and operation.halts:
                failed_task = operation.task
            if finish and (outcome.result["failed"] or outcome.result.get(finish["unless"])):
                finish = None
        self._link.send({"type": "done", "finishes": bool(finish)})
        if finish:
            self._finish(finish)

    def _plan(self, operation: Operation) -> Callable[[View], Steps]:
        def plan(view: View) -> Steps:
            module_name, _, class_name = operation.module.partition(":")
            module_class = getattr(importlib.import_module(module_name), class_name)
            steps: Steps = module_class.load(operation.arguments, view, LinkTransfer(self._link)).run(view)
            return steps

        return plan

    def _send_result(self, outcome: Outcome) -> None:
        report = outcome.report
        reply = Reply(
            outcome.result, report.changes, report.count, report.warnings, report.attention, outcome.uncertain
        )
        self._link.send({"type": "result", **reply._asdict(), "claims": report.claims, "versions": report.versions})

    def _history(self, message: Message) -> None:
        runs = importlib.import_module("provision.agent.undo.history").history(self.state.view(self.state.disk))
        self._link.send({"type": "answer", "value": runs})

    def _undo(self, message: Message) -> None:
        undo = importlib.import_module("provision.agent.runtime.undo_run")
        self._send_result(undo.undo(self.state, message["run"], message["check"], message["diff"]))

    def _became(self, message: Message) -> None:
        """Note that part of this run is in another account's journal, so that undo follows it there."""
        state, operation = self.state, Operation("", {}, name=f"as {message['user']}")
        recorder = Recorder(state.journal, state.disk, state.view(state.disk), operation, self._last_report)
        recorder.note("became", user=message["user"])

    def _slurm(self, message: Message) -> None:
        rpc = importlib.import_module("provision.agent.runtime.slurm_rpc").SlurmRpc(self._link, self.state)
        self._handlers["slurm"] = rpc.answer
        rpc.answer(message)

    def _spawn(self, message: Message) -> None:
        importlib.import_module("provision.agent.runtime.relay").spawn(self._link, message)

    def _check_logins(self) -> None:
        """Also called while we wait: a link that died silently may take hours to close."""
        if hasattr(self, "state") and self.state.guarded:
            with self._guarding:
                was_busy, self._link.busy = self._link.busy, True
                self.state.guarded.check()
                self._link.busy = was_busy

    def _finish(self, message: Message) -> None:
        self._is_over = bool(message.get("last"))
        self._check_logins()
        guard, journal = self.state.guarded, self.state.journal
        failure = "\n".join(guard.failures) if guard else ""
        outcome = "failed" if failure else message["outcome"]
        undoable = journal is not None and journal.close(outcome, message["changed"])
        warnings, self._last_report = self._last_report.warnings + (guard.warnings if guard else []), Report(False)
        self._link.send({"type": "finished", **RunEnd(undoable, failure, warnings)._asdict()})


def main(add_code: Callable[[bytes], None]) -> None:
    # Nothing but frames may reach the real stdout, and no child may read the real stdin.
    incoming = os.dup(0)
    watchdog = Watchdog(incoming)
    link = Link(incoming, os.dup(1), watchdog)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def cancel(number: int, frame: object) -> None:
        link.cancel()

    for number in (signal.SIGHUP, signal.SIGTERM, signal.SIGINT):
        signal.signal(number, cancel)
    server = AgentServer(link, add_code)
    try:
        # The first stage read its line through this buffer, which may hold the first frames too.
        link.start(sys.stdin.buffer.read())
        link.send({"type": "ready"})
        if link.stays_silent(_EARLY_SECONDS):
            from provision.agent.runtime import usual_code  # noqa: F401
        server.serve()
    except Exception:
        import traceback

        traceback.print_exc()
        sys.stderr.flush()
        link.exit(GAVE_UP)
    link.exit(0)
