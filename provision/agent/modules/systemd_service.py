import os
import re
from typing import Any, ClassVar, List, Mapping, Optional, Sequence, Tuple

from provision.agent.failure import BadArgument, Failure
from provision.agent.fields import BOOL, TEXT, Choice, default, optional
from provision.agent.module import Module
from provision.agent.protocol import Result
from provision.agent.steps import Ran, Run, StepGenerator, Steps
from provision.agent.view import View

# `is-enabled` succeeds for these, yet `enable` has work to do.
_PARTLY_ENABLED = ("enabled-runtime", "indirect", "alias")


class SystemdService(Module):
    """Start, stop, enable or mask a systemd unit. Without root, use `scope: user`. Undo can't revert it.

    Example:
        - systemd_service: {name: backup.timer, scope: user, state: started, enabled: true, daemon_reload: true}
    """

    one_of: ClassVar[Sequence[Sequence[str]]] = [("name", "daemon_reload", "daemon_reexec")]

    name = optional(TEXT, "One unit. Without an extension, a service.", aliases=("service", "unit"))
    scope = default(
        Choice("global", "system", "user"),
        "system",
        "Which units to manage: those of all users (`global`), the system's, or your own (`user`).",
    )
    state = optional(Choice("reloaded", "restarted", "started", "stopped"), "What to do with the unit now.")
    enabled = optional(BOOL, "Whether the unit starts automatically when systemd starts.")
    masked = optional(BOOL, "Whether the unit is prevented from starting.")
    daemon_reload = optional(BOOL, "First make systemd read its unit files again.", aliases=("daemon-reload",))
    daemon_reexec = optional(BOOL, "First make systemd restart itself.", aliases=("daemon-reexec",))
    force = default(BOOL, False, "Replace links that are in the way.")
    no_block = default(BOOL, False, "Don't wait for the unit to start or stop.")

    @classmethod
    def check(cls, arguments: Mapping[str, Any]) -> None:
        for name in ("state", "enabled", "masked"):
            if name in arguments and "name" not in arguments:
                raise BadArgument(f"'{name}' needs the unit's name", name)
        if isinstance(arguments.get("name"), str) and not re.fullmatch(r"[^-*?[\0][^*?[\0]*", arguments["name"]):
            raise BadArgument("name: expected one unit, not a pattern; use a loop for several", "name")
        if arguments["scope"] == "global" and "state" in arguments:
            raise BadArgument("scope=global has no manager to start or stop a unit; use scope=user", "scope")

    def run(self, view: View) -> Steps:
        if not view.which("systemctl"):
            raise Failure("systemctl is not on the target's PATH; without systemd, use cron or `provision schedule`")
        self._environment = {"XDG_RUNTIME_DIR": view.environment.get("XDG_RUNTIME_DIR") or f"/run/user/{os.geteuid()}"}
        refreshes = [f"daemon-{verb}" for verb in ("reload", "reexec") if self.values.get(f"daemon_{verb}")]
        result, verbs = yield from self._plan(view, is_fresh=not refreshes)
        for verb in refreshes:
            yield from self._do([verb], result)
        if refreshes:
            result, verbs = yield from self._plan(view)
        if verbs and verbs[0].endswith("mask"):
            yield from self._do([verbs[0], self.name or ""], result)
            _, verbs = yield from self._plan(view)
        for verb in verbs:
            yield from self._do([verb, self.name or ""], result)
        return result

    def _plan(self, view: View, is_fresh: bool = True) -> StepGenerator[Tuple[Result, List[str]]]:
        """The task's result, and the systemctl commands that are needed."""
        result: Result = {"name": self.name, "status": {}, "changed": False}
        if self.name is None:
            return result, []
        if self.scope != "global":
            shown = self._accepted("show", (yield from self._systemctl(["show", self.name])))
            result["status"] = dict(re.findall(r"^(\w+)=(.*)", os.fsdecode(shown.stdout), re.MULTILINE))
        asked = yield from self._systemctl(["is-enabled", self.name])
        enablement, verbs = os.fsdecode(asked.stdout).strip(), []
        is_known = result["status"].get("LoadState", "not-found") != "not-found" or enablement not in ("", "not-found")
        if is_fresh and (self.state or self.enabled is not None) and not (is_known or self._has_file(view)):
            raise Failure(
                f"Could not find the requested service {self.name}: systemctl knows no such {self.scope} unit"
            )
        if self.masked not in (None, enablement.startswith("masked")):
            verbs.append("mask" if self.masked else "unmask")
        if self.enabled is not None:
            result["enabled"] = self.enabled
            if self.enabled != (asked.rc == 0 and enablement not in _PARTLY_ENABLED):
                verbs.append("enable" if self.enabled else "disable")
        if self.state:
            result["state"] = "stopped" if self.state == "stopped" else "started"
            verbs += filter(None, [self._verb(result["status"].get("ActiveState"))])
        return {**result, "changed": bool(verbs)}, verbs

    def _verb(self, activity: Optional[str]) -> Optional[str]:
        is_running = activity in ("active", "activating", "reloading")
        if self.state == "stopped":
            return "stop" if is_running or activity == "deactivating" else None
        return {"restarted": "restart", "reloaded": "reload"}.get(self.state or "") if is_running else "start"

    def _has_file(self, view: View) -> bool:
        """In a preview, an earlier task may have written one that the manager can't see."""
        config = view.environment.get("XDG_CONFIG_HOME") or f"{view.home}/.config"
        folder = f"{config}/systemd/user" if self.scope == "user" else "/etc/systemd/system"
        names = (self.name, re.sub(r"@[^.]*", "@", self.name or ""))
        return any(view.entry(f"{folder}/{name}{end}") for name in names for end in ("", ".service"))

    def _systemctl(self, words: List[str], preview: Optional[Result] = None) -> Run:
        options = [] if self.scope == "system" else [f"--{self.scope}"]
        options += ["--no-block"] * self.no_block + ["--force"] * self.force
        return Run(["systemctl", *options, *words], "/", None, self._environment, preview is None, preview)

    def _do(self, words: List[str], preview: Result) -> StepGenerator[None]:
        self._accepted(" ".join(words), (yield from self._systemctl(words, preview)))

    def _accepted(self, what: str, ran: Ran) -> Ran:
        if not ran.rc:
            return ran
        output = os.fsdecode(ran.stderr.strip() or ran.stdout.strip())
        hint = ""
        if self.scope == "user" and re.search(r"\bbus\b", output, re.IGNORECASE):
            hint = "; this account has no systemd manager running here; try `loginctl enable-linger`"
        elif self.scope == "system" and os.geteuid():
            hint = "; for your own units, add scope: user"
        raise Failure(f"systemctl {what} failed: {output}{hint}", changed=False)
