import os
import re
from typing import Any, List, Mapping

from provision.agent.apply.actions import StopPreview
from provision.agent.failure import BadArgument
from provision.agent.fields import GROUP, MAPPING, TEXT, ListOf, default, optional
from provision.agent.module import UNKNOWN, Module
from provision.agent.steps import Notice, Steps
from provision.agent.tools.shells.baseline import Baseline
from provision.agent.tools.shells.findings import (
    NAMES,
    ExpectedSettings,
    Finding,
    differences,
    lost_definitions,
    missing_settings,
    overridden,
)
from provision.agent.tools.shells.trial import TryLogins
from provision.agent.view import View


class LoginCheck(Module):
    """Start new logins, and report settings that are missing or lost.

    It tries two kinds of login: one at a terminal, and one as `ssh HOST COMMAND` makes. A missing or lost setting makes
    the run exit with 3. If the person's own files override a variable, that is only a warning, which names the line.

    It runs the account's start-up files, and ends whatever they leave running. A preview skips the task. Returns
    `faults` and `notes`, as lists of text.

    Example:
        - login_check: {before: "{{ fresh_login.baseline }}", variables: {PROD: /team/work}, umask: "0007", group: team}
    """

    before = optional(
        TEXT, "The `fresh_login.baseline` of an earlier `login_facts`. Logins must still have what they had then."
    )
    variables = default(MAPPING, {}, "The variables that both kinds of login must export. A leading `~/` is the home.")
    umask = optional(TEXT, "The umask that both kinds of login must have, in quotes.")
    group = optional(GROUP, "The group that a login at a terminal must have.")
    aliases = default(
        MAPPING, {}, "The aliases that a login at a terminal must have, with their commands. Null accepts any command."
    )
    functions = default(ListOf(TEXT), [], "The shell functions that both kinds of login must have.")

    @classmethod
    def check(cls, arguments: Mapping[str, Any]) -> None:
        umask = arguments.get("umask", UNKNOWN)
        if umask is not UNKNOWN and not re.fullmatch("0?[0-7]{3}", umask):
            raise BadArgument(
                f'umask: expected three or four octal digits in quotes, such as "0007"; got {umask}', "umask"
            )

    def run(self, view: View) -> Steps:
        before = Baseline.unpacked(self.before) if self.before else None
        has_tools = bool(before and any(digest.digests["tool"] for digest in before.logins.values()))
        yield StopPreview(skip="a preview changes nothing that a login could show")
        logins = yield from TryLogins(tools=has_tools)
        wanted, files = self._wanted(view), logins.files(view)
        states = {kind: state for kind, state in logins.states.items() if not state.fault}
        findings: List[Finding] = [
            Finding(f"{NAMES[kind]} could not be checked: the shell {state.fault}", True)
            for kind, state in logins.states.items()
            if state.fault
        ]
        for kind, state in states.items():
            findings += missing_settings(kind, state, wanted, files)
            if before:
                again = (yield from TryLogins([kind], has_tools)) if differences(kind, state, before) else None
                findings += lost_definitions(kind, state, (again or logins).states[kind], before)
        findings += overridden(states, wanted, files)
        for finding in findings:
            yield Notice(finding.message, attention=finding.is_fault)
        return {
            "faults": [finding.message for finding in findings if finding.is_fault],
            "notes": [finding.message for finding in findings if not finding.is_fault],
        }

    def _wanted(self, view: View) -> ExpectedSettings:
        texts = {name: str(value) for name, value in self.variables.items()}
        variables = {
            name: view.home + text[1:] if f"{text}/".startswith("~/") else text for name, text in texts.items()
        }
        # Without sg, as on a Mac that runs the sandbox, no shell can switch.
        gid = self.group if os.path.exists("/usr/bin/sg") else None
        aliases = {name: None if command is None else str(command) for name, command in self.aliases.items()}
        return ExpectedSettings(variables, int(self.umask, 8) if self.umask else None, gid, aliases, self.functions)
