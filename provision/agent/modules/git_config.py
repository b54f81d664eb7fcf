import os
from typing import Any, ClassVar, List, Mapping, Union

from provision.agent import steps
from provision.agent.content import Content
from provision.agent.failure import BadArgument, Failure
from provision.agent.fields import PATH, TEXT, Choice, Kind, default, optional, required
from provision.agent.filesystem import DIRECTORY
from provision.agent.journal import claims
from provision.agent.journal.claims import Claimed, value_claims
from provision.agent.module import Module
from provision.agent.modules._shared.git_settings import changes_keeping_others
from provision.agent.protocol import Claim
from provision.agent.steps import StepGenerator, Steps
from provision.agent.system.program_errors import error_line
from provision.agent.tools.git.client import GitClient
from provision.agent.tools.git.config import canonical_name, changed_config, config_values
from provision.agent.tools.git.sandbox import find_clone
from provision.agent.tools.git.trust import require_no_redirect
from provision.agent.view import View


class _Values(Kind[Union[str, List[str]]]):
    name = "text, or a list"

    def parse(self, value: Any) -> Union[str, List[str]]:
        return [TEXT.parse(item) for item in value] if isinstance(value, list) else TEXT.parse(value)


class GitConfig(Module):
    """Set or unset one git setting.

    Example:
        - git_config: {name: pull.rebase, value: "true", scope: global}
        - git_config: {name: core.sharedRepository, value: group, scope: local, repo: ~/code/tool}
        - git_config: {name: safe.directory, value: [/work/tool, /work/model], add_mode: auto, scope: global}
    """

    unsupported: ClassVar[Mapping[str, str]] = {"list_all": "run `git config --list` in a command task"}

    name = required(TEXT, "The setting, such as user.email.")
    value = optional(_Values(), "Its value, or a list for a setting that has several.")
    state = default(Choice("absent", "present"), "present", "With `absent`, all of its values are removed.")
    scope = default(
        Choice("file", "global", "local", "system"), "system", "Which config file to change. Your own is `global`."
    )
    repo = optional(PATH, "The clone, for the `local` scope.")
    file = optional(PATH, "The file, for the `file` scope.")
    add_mode = default(
        Choice("add", "auto", "replace-all"),
        "replace-all",
        "With `add`, the setting's other values stay. `auto` adds to a setting that has several values, "
        "such as safe.directory, and replaces any other.",
    )

    @classmethod
    def check(cls, arguments: Mapping[str, Any]) -> None:
        for scope, name in (("local", "repo"), ("file", "file")):
            if arguments["scope"] == scope and name not in arguments:
                raise BadArgument(f"scope={scope} needs '{name}'", "scope")
        if arguments["state"] == "present" and "value" not in arguments:
            raise BadArgument("value is required with state=present")
        if any("\0" in str(text) for text in (arguments["name"], *_listed(arguments.get("value")))):
            raise BadArgument("a setting can't hold a NUL character")

    def run(self, view: View) -> Steps:
        if not view.which("git"):
            raise Failure("git is not on the target's PATH; install it, or load its module")
        path = yield from self._path(view)
        values = yield from config_values(view.read(path), self.name, path)
        if self._changes(values):
            yield steps.Exclusive(path, follow=True)
            values = yield from config_values(view.read(path), self.name, path)
        changes, is_new_file = self._changes(values), view.entry(path) is None
        if changes:
            config = view.read(path) or b""
            for change in changes:
                config = yield from changed_config(config, change, path)
            yield steps.File(path, Content.of(config))
        if self.state == "present":
            wanted, before = ([os.fsencode(value) for value in some] for some in (_listed(self.value), values))
            replaces = any(change[0] == "--replace-all" for change in changes)
            settings = value_claims(claims.GIT_SETTING, path, canonical_name(self.name), wanted, before, replaces)
            yield Claimed(Claim(claims.EDITED_FILE, path, made=is_new_file and bool(changes)), *settings)
        return {"msg": "setting changed" if changes else "no setting to unset" if self.state == "absent" else ""}

    def _changes(self, values: List[str]) -> List[List[str]]:
        """The arguments of each `git config` that is needed to update a setting that has these values."""
        wanted = [] if self.state == "absent" else _listed(self.value)
        if not wanted and (self.state == "absent" or self.add_mode == "replace-all"):
            return [["--unset-all", "--", self.name]] if values else []
        if self.add_mode == "auto":
            return changes_keeping_others(self.name, values, wanted, isinstance(self.value, list))
        if self.add_mode == "add":
            return [["--add", "--", self.name, value] for value in dict.fromkeys(wanted) if value not in values]
        flags = ["--replace-all", *["--add"] * (len(wanted) - 1)]
        return [] if values == wanted else [[flag, "--", self.name, value] for flag, value in zip(flags, wanted)]

    def _path(self, view: View) -> StepGenerator[str]:
        variables = view.environment
        if self.scope == "file":
            return self.file or ""
        if self.scope == "system":
            path = variables.get("GIT_CONFIG_SYSTEM") or "/etc/gitconfig"
            if not view.may(os.path.dirname(path), os.W_OK):
                raise Failure(f"this account can't change {path}; for your own settings, add scope: global")
            return path
        if self.scope == "global":
            usual = os.path.join(view.home, ".gitconfig")
            xdg = os.path.join(view.home, variables.get("XDG_CONFIG_HOME") or ".config", "git/config")
            return variables.get("GIT_CONFIG_GLOBAL") or (xdg if view.entry(xdg) and not view.entry(usual) else usual)
        repo, folder = self.repo or "", ".git"
        if view.kind(os.path.join(repo, folder)) != DIRECTORY:
            ran = yield from GitClient("git", repo, {}).ask("rev-parse", "--git-common-dir")
            if ran.rc:
                raise Failure(f"{repo}: {error_line(ran)}", rc=ran.rc)
            folder = os.fsdecode(ran.stdout[:-1])
            top = view.resolve(repo)
            while top != "/" and not find_clone(top):
                top = os.path.dirname(top)
            clone = find_clone(top)
            if clone:
                require_no_redirect(view, clone, top)
        return os.path.join(repo, folder, "config")


def _listed(value: Any) -> List[str]:
    return value if isinstance(value, list) else [value]
