"""One run of a job's steps. Each is tried whatever became of the one before."""

import contextlib
import os
import time
from typing import Callable, List, Optional

from provision.agent.failure import Cancelled, Failure
from provision.agent.job.agent_process import Lost, Worker
from provision.agent.job.log import Log, details
from provision.agent.job.storage_timeout import apart
from provision.agent.protocol import Result, Settings
from provision.agent.runtime.frames import Message
from provision.agent.schedules.schedule import Schedule
from provision.agent.schedules.status_dir import claimed_by_twin
from provision.agent.schedules.summary import Area, Trouble
from provision.agent.system.disk import Disk
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.system.storage_identity import storage_id
from provision.agent.system.wire_text import from_wire
from provision.agent.view import View, user_name

FAILED, ATTENTION, INTERRUPTED = 2, 3, 130

_WORST_LAST = (0, ATTENTION, FAILED, INTERRUPTED)
_PERMS = "provision.agent.modules.perms"
_WALKS = (_PERMS, "provision.agent.modules.git_gc", "provision.agent.modules.disk_usage")
_HIDDEN = "(hidden by no_log)"


def _reply(result: Result, attention: Optional[str] = None) -> Message:
    notices = {"warnings": [], "attention": [attention] if attention else []}
    return {"result": {"changed": False, "failed": False, **result}, "changes": [], "count": 0, **notices}


def _area(path: str, result: Result, is_preview: bool) -> Area:
    unmended = {user_name(os.geteuid()): result["fixed"]} if is_preview and result["fixed"] else {}
    fixed = 0 if is_preview else result["fixed"]
    return Area(path, time.time(), result["scanned"], fixed, {**result["foreign"], **unmended})


class JobRun:
    def __init__(
        self,
        schedule: Schedule,
        run: str,
        is_by_hand: bool,
        log: Log,
        heartbeat: Heartbeat,
        tell: Callable[[Message], None],
    ) -> None:
        self._schedule, self._log, self._heartbeat, self._tell = schedule, log, heartbeat, tell
        self._settings = Settings(run, schedule.target, f"schedule {schedule.name}", schedule.state_dir, schedule.umask)
        # The jobs of an account's other machines name this run alike: by its id, or by the day on which it was due.
        due = time.localtime(schedule.next_time(time.time() + 600 - 86400))
        self._occasion = run if is_by_hand else time.strftime("%Y-%m-%d", due)
        self._worker: Optional[Worker] = None
        self._has_changed = False
        self.exit = 0
        self.troubles: List[Trouble] = []
        self.areas: List[Area] = []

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
            self._dismiss()

    def _step(self, name: str, step: Message, plan: Message, add_code: Callable[[bytes], None]) -> None:
        operation, schedule, files = step["operation"], self._schedule, plan["files"]
        module = operation["module"].partition(":")[0]
        paths = self._paths(operation) if module in _WALKS else []
        twin = self._twin(paths, plan) if paths else None
        try:
            if twin:
                reply = _reply({"skipped": True, "msg": f"the job of {twin} does this"})
            else:
                self._worker = self._worker or Worker(self._settings, schedule.environment, add_code, files, self._beat)
                reply = self._worker.run(operation)
        except (Lost, OSError) as error:
            self._dismiss()
            reply = _reply({"failed": True, "msg": str(error)})
        result = reply["result"]
        result.update(step["verdict"] if result.get("skipped") is not True else {})
        self._has_changed |= bool(result.get("changed"))
        if operation["no_log"]:
            flags = {flag: result[flag] is True for flag in ("changed", "failed", "skipped") if flag in result}
            reply = _reply({**flags, "msg": _HIDDEN}, _HIDDEN if reply["attention"] else None)
        elif module == _PERMS and "scanned" in result and not result["failed"]:
            self.areas.append(_area(", ".join(paths), result, operation["check"]))
        label = None if operation["no_log"] else from_wire(step["label"])
        self._report(name if label is None else f"{name} ({label})", reply, step["ignore_errors"])

    def _paths(self, operation: Message) -> List[str]:
        environment = {**self._schedule.environment, **from_wire(operation["environment"] or {})}
        view, given = View(Disk(self._heartbeat), environment["HOME"], environment, 0), operation["arguments"]["path"]
        try:
            return [view.expand(path) for path in from_wire(given if isinstance(given, list) else [given])]
        except Failure:
            return []

    def _twin(self, paths: List[str], plan: Message) -> Optional[str]:
        """All the walks of one folder are claimed together, so that they keep their order."""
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
            twin: Optional[str] = apart(claim)
            return twin
        return None

    def _beat(self, progress: str) -> None:
        self._heartbeat.checkpoint("running a task")
        if progress:
            self._heartbeat.show("| " + " ".join(progress.split()))
        for refresh in self._heartbeat.on_beat:
            refresh()

    def _finish(self) -> None:
        with contextlib.suppress(Lost):
            if self._worker:
                reply = self._worker.finish("failed" if self.exit == FAILED else "ok", self._has_changed)
                reply["result"].pop("undoable")
                if reply["result"].get("failed") or reply["warnings"]:
                    self._report("Check that logins still work", reply, False)

    def _dismiss(self) -> None:
        if self._worker:
            self._worker.close()
        self._worker = None

    def note(self, name: str, code: int, message: str) -> None:
        """Report what happened to the job itself, like a step."""
        self._report(
            name, _reply({}, message) if code == ATTENTION else _reply({"failed": True, "msg": message}), False
        )
        self.exit = max(self.exit, code, key=_WORST_LAST.index)

    def _report(self, name: str, reply: Message, ignore_errors: bool) -> None:
        result = reply["result"]
        status = next((flag for flag in ("failed", "skipped", "changed") if result.get(flag) is True), "ok")
        status = "ignored" if status == "failed" and ignore_errors else status
        self._log.write(f"{status}: {name}", list(details(reply)))
        self._tell({"name": name, "status": status, "reply": reply})
        if status == "failed":
            self.troubles.append(Trouble(name, "failed", str(result.get("msg"))[:500]))
        elif len(reply["attention"]) > bool(result.get("foreign")):  # others' entries are told in `areas`
            self.troubles.append(Trouble(name, "attention", "; ".join(reply["attention"])[:500]))
        code = FAILED if status == "failed" else ATTENTION if reply["attention"] else 0
        self.exit = max(self.exit, code, key=_WORST_LAST.index)
