"""One run of a job's steps. Each step runs even if the one before it failed."""

import contextlib
import os
import time
from typing import Callable, List, Optional

from provision.agent.failure import Cancelled, Failure
from provision.agent.job.agent_process import AgentFailed, AgentProcess
from provision.agent.job.log import Log, details
from provision.agent.job.storage_timeout import with_timeout
from provision.agent.protocol import Operation, Reply, Result, Settings
from provision.agent.runtime.frames import Message
from provision.agent.schedules.schedule import Schedule
from provision.agent.schedules.status_dir import claimed_by_twin
from provision.agent.schedules.summary import Area, Limit, Trouble
from provision.agent.system.disk import Disk
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.system.storage_identity import storage_id
from provision.agent.system.wire_text import from_wire
from provision.agent.view import View, user_name

FAILED, ATTENTION, INTERRUPTED = 2, 3, 130

_WORST_LAST = (0, ATTENTION, FAILED, INTERRUPTED)
_PERMS, _USAGE = "provision.agent.modules.perms", "provision.agent.modules.disk_usage"
_WALKS = (_PERMS, "provision.agent.modules.git_gc", _USAGE)
_HIDDEN = "(hidden by no_log)"


def _reply(result: Result, attention: Optional[str] = None) -> Reply:
    return Reply({"changed": False, "failed": False, **result}, attention=[attention] if attention else [])


def _area(path: str, result: Result, check: bool) -> Area:
    """With `check`, the entries that the task would have fixed are reported as still wrong."""
    unfixed = {user_name(os.geteuid()): result["fixed"]} if check and result["fixed"] else {}
    walk = result.get("walk") or {"by": "", "time": time.time(), "scanned": result["scanned"], "from_list": False}
    fixed, foreign = 0 if check else result["fixed"], {**result["foreign"], **unfixed}
    return Area(path, time.time(), walk["scanned"], fixed, foreign, walk["by"] * walk["from_list"], walk["time"])


class JobRun:
    def __init__(
        self,
        schedule: Schedule,
        run: str,
        is_by_hand: bool,
        log: Log,
        heartbeat: Heartbeat,
        report_step: Callable[[Message], None],
    ) -> None:
        self._schedule, self._log, self._heartbeat, self._report_step = schedule, log, heartbeat, report_step
        playbook = f"schedule {schedule.name}"
        self._settings = Settings(run, schedule.target, playbook, schedule.state_dir, schedule.umask, is_job=True)
        # The jobs on all of an account's machines use one name for this run: its id, or the day when it was due.
        due = time.localtime(schedule.next_time(time.time() + 600 - 86400))
        self._occasion = run if is_by_hand else time.strftime("%Y-%m-%d", due)
        self._agent: Optional[AgentProcess] = None
        self._has_changed = False
        self.exit = 0
        self.troubles: List[Trouble] = []
        self.areas: List[Area] = []
        self.limits: List[Limit] = []

    def work(self, plan: Message, add_code: Callable[[bytes], None]) -> None:
        name = "Start"
        try:
            for step in plan["steps"]:
                name = from_wire(step["operation"]["name"])
                self._heartbeat.checkpoint(name)
                self._step(name, step, plan, add_code)
            self._finish()
        except Cancelled:
            self.note(name, INTERRUPTED, "the job was cancelled, or ran out of time")
        finally:
            self._close_agent()

    def _step(self, name: str, step: Message, plan: Message, add_code: Callable[[bytes], None]) -> None:
        def read(token: int, offset: int, length: int) -> bytes:
            return bytes(plan["files"][token][offset : offset + length])

        operation, schedule = step["operation"], self._schedule
        module = operation["module"].partition(":")[0]
        paths = self._paths(operation) if module in _WALKS else []
        other_target = self._claimed_by(paths, plan) if paths else None
        try:
            if other_target:
                reply = _reply({"skipped": True, "msg": f"the job of {other_target} does this"})
            else:
                self._agent = self._agent or AgentProcess(self._settings, schedule.environment, add_code, self._beat)
                [reply] = self._agent.run_batch([Operation(**operation)], read, self._show_progress)
        except (AgentFailed, OSError) as error:
            self._close_agent()
            reply = Reply.failure(str(error))
        result, limited = reply.result, ""
        result.update(step["verdict"] if result.get("skipped") is not True else {})
        self._has_changed |= bool(result.get("changed"))
        if operation["no_log"]:
            flags: Result = {flag: result[flag] is True for flag in ("changed", "failed", "skipped") if flag in result}
            reply = _reply({**flags, "msg": _HIDDEN}, _HIDDEN if reply.attention else None)
        elif module == _PERMS and "scanned" in result and not result["failed"]:
            self.areas.append(_area(", ".join(paths), result, operation["check"]))
        elif module == _USAGE and any(result.get(name) is not None for name in ("max_bytes", "max_inodes")):
            self.limits.append(Limit(result["path"], result["max_bytes"], result["max_inodes"]))
            limited = result["path"]
        label = None if operation["no_log"] else from_wire(step["label"])
        self._report(name if label is None else f"{name} ({label})", reply, step["ignore_errors"], limited)

    def _paths(self, operation: Message) -> List[str]:
        environment = {**self._schedule.environment, **from_wire(operation["environment"] or {})}
        view, given = View(Disk(self._heartbeat), environment["HOME"], environment, 0), operation["arguments"]["path"]
        try:
            return [view.expand(path) for path in from_wire(given if isinstance(given, list) else [given])]
        except Failure:
            return []

    def _claimed_by(self, paths: List[str], plan: Message) -> Optional[str]:
        """The other target of this account whose job walks these paths, if any.

        All the walks of one folder are claimed together, so that they keep their order.
        """
        walks = [
            [other["module"], other["check"], {**other["arguments"], "path": None}]
            for other in (step["operation"] for step in plan["steps"])
            if other["module"].partition(":")[0] in _WALKS and self._paths(other) == paths
        ]

        def claim() -> Optional[str]:
            real = [os.path.realpath(os.path.join(self._schedule.environment["HOME"], path)) for path in paths]
            tops = [Disk(self._heartbeat).fresh_entry(path) for path in real]  # which mounts an idle automount
            if None in tops:
                return None
            places = [storage_id(path, top and top.inode) for path, top in zip(real, tops)]
            return claimed_by_twin(self._schedule, [self._occasion, self._schedule.name, ascii(walks), *places])

        with contextlib.suppress(OSError):
            other_target: Optional[str] = with_timeout(claim)
            return other_target
        return None

    def _show_progress(self, text: str) -> None:
        if text:
            self._heartbeat.show("| " + " ".join(text.split()))

    def _beat(self) -> None:
        self._heartbeat.checkpoint("running a task")
        for refresh in self._heartbeat.on_beat:
            refresh()

    def _finish(self) -> None:
        with contextlib.suppress(AgentFailed):
            end = self._agent and self._agent.finish("failed" if self.exit == FAILED else "ok", self._has_changed)
            if end and (end.failure or end.warnings):
                reply = Reply.failure(end.failure) if end.failure else Reply({})
                self._report("Check that logins still work", reply._replace(warnings=end.warnings), False)

    def _close_agent(self) -> None:
        if self._agent:
            self._agent.close()
        self._agent = None

    def note(self, name: str, code: int, message: str) -> None:
        """Report what happened to the job itself, like a step."""
        self._report(name, _reply({}, message) if code == ATTENTION else Reply.failure(message), False)
        self.exit = max(self.exit, code, key=_WORST_LAST.index)

    def _report(self, name: str, reply: Reply, ignore_errors: bool, limited: str = "") -> None:
        """`limited` is a folder whose limit the step has checked."""
        result = reply.result
        status = next((flag for flag in ("failed", "skipped", "changed") if result.get(flag) is True), "ok")
        status = "ignored" if status == "failed" and ignore_errors else status
        self._log.write(f"{status}: {name}", list(details(reply)))
        self._report_step({"name": name, "status": status, "reply": reply._asdict()})
        if status == "failed":
            self.troubles.append(Trouble(name, "failed", str(result.get("msg"))[:500]))
        elif reply.attention:
            self.troubles.append(Trouble(name, "attention", "; ".join(reply.attention)[:500], limited))
        code = FAILED if status == "failed" else ATTENTION if reply.attention else 0
        self.exit = max(self.exit, code, key=_WORST_LAST.index)
