import os
import re
from typing import Any, Dict, Mapping

from provision.agent.failure import BadArgument
from provision.agent.fields import MAPPING, Choice, Controller, Kind, PathKind, default, optional
from provision.agent.journal import claims
from provision.agent.journal.claims import Claimed
from provision.agent.module import UNKNOWN, Module
from provision.agent.protocol import Claim
from provision.agent.schedules import install, requirements
from provision.agent.schedules.job_file import job_file
from provision.agent.schedules.schedule import NAME_PATTERN, TRIGGERS, Schedule, schedules_folder
from provision.agent.steps import Steps
from provision.agent.view import View


class _TimeOfDay(Kind[str]):
    name = "text"

    def parse(self, value: Any) -> str:
        # YAML reads an unquoted 3:30 as a number.
        match = re.fullmatch("([01]?[0-9]|2[0-3]):([0-5][0-9])", str(getattr(value, "spelling", value)))
        if not match:
            raise BadArgument(f'expected a time of day such as "03:00", got {value!r}')
        return f"{int(match.group(1)):02d}:{match.group(2)}"


class _Name(Kind[str]):
    name = "text"

    def parse(self, value: Any) -> str:
        if not re.fullmatch(NAME_PATTERN, str(value)):
            raise BadArgument(f"a schedule's name is up to 64 letters, digits, '.', '_' and '-', not {value!r}")
        return str(value)


class _Job(PathKind[Dict[str, Any]]):
    """A playbook, which the controller turns into the steps of a job."""

    def prepare(self, value: Any, arguments: Mapping[str, Any], controller: Controller) -> Any:
        if arguments["state"] == "absent":
            return {"playbook": os.path.basename(value)}
        return controller.build_job(value, arguments.get("vars", {}))


CLOCK, NAME = _TimeOfDay(), _Name()


def name_for(playbook: str) -> str:
    return os.path.splitext(os.path.basename(playbook))[0]


class ScheduleModule(Module):
    """Install a playbook as a daily job that needs no controller, as `provision schedule add` does.

    The variables schedule_spread, schedule_on_failure, schedule_status_dir and schedule_slurm apply to it.

    Example:
        - schedule: {playbook: nightly.yml, at: "03:00"}
        - schedule: {name: nightly, state: absent}
    """

    playbook = optional(
        _Job(),
        "The playbook to install. It is looked for beside this playbook, in playbooks/, and among the shipped ones.",
    )
    at = optional(CLOCK, "HH:MM, by the target's clock. Each account adds a fixed offset of a few minutes.")
    name = optional(NAME, "What the schedule is called. The default is the playbook's name without its extension.")
    via = optional(Choice(*TRIGGERS), "What starts the job. The default is cron, if the target has it.")
    vars = optional(MAPPING, "Variables for the playbook. It also gets the variables from the inventory and from -e.")
    state = default(Choice("present", "absent"), "present", "Whether the schedule should be there.")

    @classmethod
    def check(cls, arguments: Mapping[str, Any]) -> None:
        for name in ("playbook", "at") if arguments["state"] == "present" else ():
            if name not in arguments:
                raise BadArgument(f"missing required arguments: {name}")
        if "name" not in arguments:
            if "playbook" not in arguments:
                raise BadArgument("one of the following is required: name, playbook")
            if arguments["playbook"] is not UNKNOWN:
                NAME.parse(name_for(arguments["playbook"]))

    def run(self, view: View) -> Steps:
        job = self.playbook or {}
        name = self.name or name_for(job["playbook"])
        folder = os.path.join(schedules_folder(view.resolve(view.state_dir, to_write=True)), name)
        old = install.replaceable(view, folder)
        if self.state == "absent":
            yield from install.remove(view, folder, old)
            return {"name": name}
        assert self.at
        via = yield from install.choose_via(view, self.via, old)
        wanted = Schedule(
            name=name,
            playbook=job["playbook"],
            target=job["target"],
            folder=folder,
            at=self.at,
            time=requirements.offset_time(view, self.at, job["spread"]),
            via=via,
            node=os.uname().nodename if via == "cron" else "",
            python=(yield from requirements.standalone_python(view, job["python_is_chosen"])),
            slurm=[] if via == "cron" else job["slurm"],
            environment=requirements.pinned_environment(view, job["variables"]),
            umask=view.umask,
            on_failure=job["on_failure"],
            status_dir=job["status_dir"] and os.path.join(view.home, view.expand(job["status_dir"])).rstrip("/"),
        )
        yield Claimed(Claim(claims.SCHEDULE, folder, digest=install.schedule_digest(wanted), made=old is None))
        added = yield from install.add(view, wanted, old, job_file(job["code"], job["plan"]))
        return {field: getattr(added, field) for field in ("name", "at", "time", "via", "node")}
