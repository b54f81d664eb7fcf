"""The modules that the `schedule` and `status` commands run on a target."""

import json
import os
import time
from typing import List, Optional, Tuple

from provision.agent.apply.actions import Action, Read, ReadContext, StepContext
from provision.agent.failure import Failure, did_you_mean
from provision.agent.fields import PATH, TEXT, optional, required
from provision.agent.journal.records import Record
from provision.agent.module import Module
from provision.agent.protocol import Result
from provision.agent.schedules.install import installed, is_running, waiting_since
from provision.agent.schedules.requirements import require_private
from provision.agent.schedules.schedule import MARKER, Schedule, is_overdue, schedules_folder
from provision.agent.schedules.scrontab_entry import why_entry_stopped
from provision.agent.schedules.slurm_chain import Chain
from provision.agent.schedules.status_dir import read_board
from provision.agent.schedules.summary import last_summary
from provision.agent.steps import Ran, Steps
from provision.agent.system.process import run_process
from provision.agent.system.program_errors import error_line
from provision.agent.system.typed_json import to_json
from provision.agent.system.wire_text import from_wire
from provision.agent.team.newest import newest_for
from provision.agent.team.report import REPORT_SUFFIX, report_of
from provision.agent.tools.cron.crontab import Crontab
from provision.agent.tools.cron.table import Table
from provision.agent.view import View, user_name


def _names(view: View) -> List[str]:
    folder = schedules_folder(view.state_dir)
    return [name for name in view.names(folder) if not name.startswith(".")] if view.entry(folder) else []


class ListSchedules(Module):
    """The account's own schedules, and what the team has published."""

    status_dir = optional(PATH, "The team's status folder.")
    releases = optional(PATH, "Where the team's releases usually are.")

    def run(self, view: View) -> Steps:
        schedules = []
        for name in _names(view):
            try:
                schedule = installed(view, os.path.join(schedules_folder(view.state_dir), name))
            except Failure as failure:
                schedules.append({"name": name, "state": "stopped", "reason": failure.message})
            else:
                schedules += [(yield from _InspectSchedule(schedule))] if schedule else []
        found: Result = {"now": time.time(), "login": user_name(os.geteuid()), "schedules": schedules, "board": []}
        folder = self.status_dir and os.path.join(view.home, self.status_dir).rstrip("/")
        if folder and (view.entry(folder, follow=False) or not view.entry(os.path.dirname(folder))):
            try:
                found["board"] = read_board(folder)
                found["reports"] = read_board(folder, REPORT_SUFFIX, lambda record: report_of(record)._asdict())
            except OSError as error:
                found["board_error"] = f"can't read the status folder {folder}: {error.strerror}"
        try:
            usual = self.releases and os.path.normpath(os.path.join(view.home, self.releases))
            found["release"] = to_json(newest_for(view, usual, folder)) if usual or folder else None
        except Failure as failure:
            found["release_error"] = failure.message
        return found


class _InspectSchedule(Read[Record]):
    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule

    def read(self, context: ReadContext) -> Record:
        schedule, last = self._schedule, last_summary(self._schedule)
        state, reason = self._state(context)
        shown = {name: getattr(schedule, name) for name in ("name", "playbook", "at", "time", "via", "node")}
        shown.update(state=state, reason=reason, log=os.path.join(schedule.logs, "log"), last=last and last.record())
        return shown

    def _state(self, context: ReadContext) -> Tuple[str, str]:
        schedule, view = self._schedule, context.view
        try:
            stop = self._why_stopped(context)
        except Failure as failure:
            return "unknown", failure.message
        if stop:
            return "stopped", stop
        if is_overdue(schedule.via, waiting_since(view, schedule), time.time()):
            return "overdue", f"{f'cron on {schedule.node}' if schedule.node else 'Slurm'} has not started it in time"
        return "running" if is_running(view, schedule) else "waiting", ""

    def _why_stopped(self, context: ReadContext) -> Optional[str]:
        schedule = self._schedule
        for needed in (schedule.argv[-1], schedule.python):
            if context.view.entry(needed) is None:
                return f"{needed} no longer exists"
        if schedule.via == "sbatch":
            return Chain(schedule, context.heartbeat).why_stopped()
        if schedule.via == "scrontab":
            return why_entry_stopped(schedule, context)
        if schedule.node == os.uname().nodename:
            table = Table(Crontab(lambda text: text).current(context), MARKER)
            if table.job(schedule.name) != schedule.cron_line:
                return f"its line in the crontab on {schedule.node} was removed or changed"
        return None


class RunNow(Module):
    """Run the installed job, and return its report of each step."""

    schedule = required(TEXT, "The schedule's name.")
    run_id = required(TEXT, "The id under which the job journals its changes.")

    def run(self, view: View) -> Steps:
        names = _names(view)
        folder = os.path.join(schedules_folder(view.state_dir), self.schedule)
        schedule = self.schedule in names and installed(view, folder)
        if not schedule:
            hint = did_you_mean(self.schedule, names) or "; `provision schedule list` shows all schedules"
            raise Failure(f"there is no schedule '{self.schedule}' here{hint}")
        require_private(view, schedule.folder)
        ran = yield from _RunJob([*schedule.argv, "--now", self.run_id])
        steps = [from_wire(json.loads(line)) for line in ran.stdout.splitlines() if line.startswith(b'{"')]
        if ran.rc not in (0, 3) and not any(step["status"] == "failed" for step in steps):
            raise Failure(f"the job stopped unexpectedly: {error_line(ran._replace(stdout=b''))}", steps=steps)
        return {"steps": steps}


class _RunJob(Action[Ran]):
    """Unlike a `Run`, it can be undone: the job journals its own changes."""

    def __init__(self, argv: List[str]) -> None:
        self._argv = argv

    def apply(self, context: StepContext) -> Ran:
        def show(line: str) -> None:
            if line.startswith("| "):
                context.heartbeat.show(line[2:])

        return run_process(self._argv, "/", {}, None, context.heartbeat, show)
