"""An account's table in Slurm's `scrontab` as a wanted state. A cluster has one, whichever node asks."""

import os
import re
from typing import Callable, List, Optional

from provision.agent.apply.actions import ReadContext, StepContext
from provision.agent.failure import Failure
from provision.agent.steps import Ran
from provision.agent.tools.cron.crontab import Crontab, NoCron, Tables
from provision.agent.tools.slurm.clients import SlurmClients, slurm_error

_NONE_YET = re.compile(rb"^no crontab for ", re.M)
_FIRST_RELEASE = 21  # 20.11 takes a table only from an editor


def _said(ran: Ran) -> str:
    """scrontab prints some errors on stdout, and "(null)" for a part that it lacks."""
    printed = os.fsdecode(ran.stderr + b"\n" + ran.stdout)
    return slurm_error(re.sub(r"(?m)^scrontab: (fatal: )?|^.*: \(null\)$", "", printed))


class Scrontab(Crontab):
    """Writing the table replaces each of its waiting jobs. A running one goes on, but does not come back."""

    def __init__(self, edit: Callable[[Optional[bytes]], Optional[bytes]], detail: str = "") -> None:
        super().__init__(edit, detail=detail)
        self._title, self._key = "the scrontab", ":scrontab"  # no user's name has a colon

    def current(self, context: ReadContext) -> Optional[bytes]:
        ran = self._call(context, ["-l"])
        if ran.rc == 0:
            return ran.stdout
        if b"scrontab is disabled" in ran.stderr:
            raise NoCron("scrontab is disabled on this cluster (its admins can set ScronParameters=enable)")
        if _NONE_YET.search(ran.stdout + ran.stderr):
            return None
        raise Failure(f"can't read the scrontab, so it was left as it is: {_said(ran)}")

    def _write(self, context: StepContext, tables: Tables) -> None:
        ran = self._call(context, ["-r" if tables.new is None else "-"], tables.new)
        if ran.rc:
            raise Failure(f"scrontab refused the new table and keeps the old one: {_said(ran)}")

    def _call(self, context: ReadContext, words: List[str], stdin: Optional[bytes] = None) -> Ran:
        if context.view.which("scrontab") is None:
            raise NoCron(f"there is no scrontab command on {os.uname().nodename}")
        clients = SlurmClients(context.view.environment, context.heartbeat)
        if (clients.release("squeue") or _FIRST_RELEASE) < _FIRST_RELEASE:
            raise NoCron("before Slurm 21.08, scrontab takes a table only from an editor")
        return clients.run("scrontab", *words, stdin=stdin, LC_ALL="C")
