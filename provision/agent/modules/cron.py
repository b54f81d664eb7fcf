import os
import re
from typing import Any, ClassVar, Mapping, Optional, Sequence

from provision.agent.content import Content
from provision.agent.failure import BadArgument
from provision.agent.fields import BOOL, PATH, TEXT, Choice, default, optional, required
from provision.agent.journal import claims
from provision.agent.journal.claims import Claimed, text_digest
from provision.agent.modes import Mode
from provision.agent.module import UNKNOWN, Module
from provision.agent.modules._shared.cron_times import TIMES, check_time
from provision.agent.protocol import Claim, Result
from provision.agent.steps import Absent, Attrs, Edit, File, Notice, Steps
from provision.agent.tools.cron.crontab import Crontab
from provision.agent.tools.cron.table import Table
from provision.agent.view import View, user_name

_PRIVATE = Attrs(Mode(0o600))


class Cron(Module):
    """Keep a named job, or a variable, in a crontab. All other lines stay as they are.

    In `job`, cron reads a bare % as a line break; write \\%. Each login node may have a crontab of its own.

    Example:
        - cron: {name: tidy scratch, minute: "30", hour: "2", job: ~/bin/tidy}
        - cron: {name: MAILTO, env: true, job: team@example.org}
        - cron: {name: tidy scratch, state: absent}
    """

    exclusive: ClassVar[Sequence[Sequence[str]]] = [("insertafter", "insertbefore")]

    name = required(TEXT, "What identifies the job, in a comment above it; with `env`, the variable's name.")
    job = optional(TEXT, "The command, on one line; with `env`, the variable's value.", aliases=["value"])
    state = default(Choice("present", "absent"), "present", "Whether the entry should be there.")
    minute = default(TEXT, "*", "0-59, `*`, `*/5` and so on.")
    hour = default(TEXT, "*", "0-23, `*`, `*/2` and so on.")
    day = default(TEXT, "*", "The day of the month.", aliases=["dom"])
    month = default(TEXT, "*", "1-12, or JAN-DEC.")
    weekday = default(TEXT, "*", "0-6 from Sunday, or SUN-SAT.", aliases=["dow"])
    special_time = optional(
        Choice("annually", "daily", "hourly", "monthly", "reboot", "weekly", "yearly"),
        "When to run, in place of `minute`, `hour`, `day`, `month` and `weekday`.",
    )
    disabled = default(BOOL, False, "Keep the job, but commented out.")
    env = default(BOOL, False, "Set a variable, not a job. A new variable goes at the top of the crontab.")
    insertafter = optional(TEXT, "With `env`: put a new variable after this one.")
    insertbefore = optional(TEXT, "With `env`: put a new variable before this one.")
    user = optional(
        TEXT, "The user whose crontab to edit, which needs root. With `cron_file`, the user who runs the job."
    )
    cron_file = optional(PATH, "Edit this file, relative to /etc/cron.d, and remove it once it is empty.")
    backup = default(
        BOOL, False, "Before a change, save the old crontab in a private file. The result's `backup_file` names it."
    )

    @classmethod
    def check(cls, arguments: Mapping[str, Any]) -> None:
        known = {name: value for name, value in arguments.items() if value is not UNKNOWN}
        for name in ("name", "job", "user"):
            if re.search("[\r\n\0]", known.get(name, "").strip("\r\n") if name == "job" else known.get(name, "")):
                raise BadArgument(f"{name}: a crontab entry is one line, but this contains a line break", name)
        for name in TIMES:
            if not re.fullmatch(r"[\w*/,~-]+", known.get(name, "*")):
                raise BadArgument(f"{name}: expected a value such as 5, 1-5, 1,3 or */2, got {known[name]!r}", name)
            if "special_time" in known and known.get(name, "*") != "*":
                raise BadArgument(f"'special_time' and '{name}' are mutually exclusive; keep one", name)
        if known.get("env") is False and ("insertafter" in known or "insertbefore" in known):
            raise BadArgument("insertafter and insertbefore place a variable, so they need `env: true`")
        if known.get("env") and not re.fullmatch(r"[^\s#=]+", known.get("name", "x")):
            raise BadArgument(f"name: {known['name']!r} can't be a variable's name", "name")
        if known.get("state") == "present" and "job" not in arguments:
            raise BadArgument("missing required arguments: job")
        if known.get("state") == "present" and "cron_file" in known and "user" not in arguments:
            raise BadArgument("cron_file needs `user`, who runs its jobs", "cron_file")
        if os.path.normpath(os.path.join("/etc/cron.d", known.get("cron_file", ""))) == "/etc/crontab":
            raise BadArgument("/etc/crontab belongs to the system; name a file in /etc/cron.d", "cron_file")

    def run(self, view: View) -> Steps:
        result: Result = {}
        if self.state == "present" and not self.env and not self.disabled:
            for name in TIMES:
                check_time(name, self.values[name])
        if self.cron_file:
            path = result["cron_file"] = os.path.join("/etc/cron.d", self.cron_file)
            old = view.read(path)
            new = self._edit(old)
            if new != old and not (new or b"").strip():
                yield Absent(path)
            elif new != old:
                # cron ignores a file that others can write.
                yield Edit(path, self._edit, Attrs(Mode(0o644) if old is None else None))
            if new and not re.fullmatch(r"[\w-]+", os.path.basename(path)):
                yield Notice(f"cron may ignore {path}: its name should have only letters, digits, _ and -")
        else:
            is_own = self.user in (user_name(os.geteuid()), view.environment.get("USER"))
            old, new = yield from Crontab(self._edit, None if is_own else self.user)
            if self.state == "present" and (is_own or not self.user):
                yield Claimed(self._claim(Table(old), Table(new)))
        if self.backup and new != old:
            copy = Content.of(old or b"")
            result["backup_file"] = os.path.join(view.home, f"crontab.{copy.sha1[:12]}~")
            yield File(result["backup_file"], copy, _PRIVATE)
        return {**result, "jobs": Table(new).jobs(), "envs": Table(new).variables()}

    def _claim(self, old: Table, new: Table) -> Claim:
        kind, find = (claims.CRON_VARIABLE, Table.variable) if self.env else (claims.CRON_JOB, Table.job)
        line = find(new, self.name) or ""
        # A job takes over an identical line that had no name.
        is_new = find(old, self.name) is None and os.fsencode(line) not in (old.text() or b"").splitlines()
        return Claim(kind, os.uname().nodename, self.name, text_digest(line), is_new)

    def _edit(self, text: Optional[bytes]) -> Optional[bytes]:
        table, job = Table(text), None if self.state == "absent" else (self.job or "").strip("\r\n")
        if self.env:
            table.set_variable(self.name, job, self.insertafter, self.insertbefore)
        elif job is None:
            table.set_job(self.name, None)
        else:
            times = [f"@{self.special_time}"] if self.special_time else [self.values[name] for name in TIMES]
            user = [self.user] if self.cron_file and self.user else []
            table.set_job(self.name, "#" * self.disabled + " ".join([*times, *user, job]))
        return table.text()
