"""The arguments and result fields that the file modules share."""

import shlex
from typing import Any, ClassVar, Mapping, Sequence

from provision.agent.failure import BadArgument
from provision.agent.fields import BOOL, GROUP, MODE, USER, Kind, default, optional
from provision.agent.filesystem import FILE, SPECIAL
from provision.agent.module import Module
from provision.agent.protocol import Result
from provision.agent.steps import Attrs, WriteOptions
from provision.agent.view import View, group_name, user_name


class _Validator(Kind[str]):
    name = "text"

    def parse(self, value: Any) -> str:
        command = str(value)
        if command and "%s" not in command:
            raise BadArgument(f"must contain %s, which stands for the new file: {command}")
        try:
            shlex.split(command)
        except ValueError as error:
            raise BadArgument(f"{error}: {command}") from None
        return command


class FileModule(Module):
    unsupported: ClassVar[Mapping[str, str]] = {
        **dict.fromkeys(("seuser", "serole", "setype", "selevel"), "a file keeps its label; run chcon to change it"),
        **dict.fromkeys(("attributes", "attr"), "run chattr in a command task"),
    }
    idle: ClassVar[Sequence[str]] = ("unsafe_writes",)  # a file is always replaced in one step

    mode = optional(MODE, 'Permissions: octal in quotes, such as "0644", or symbolic, such as u=rwX,g+r.')
    owner = optional(USER, "The owner, by name or number. Only root can give a file away.")
    group = optional(GROUP, "The group, by name or number.")

    @property
    def attrs(self) -> Attrs:
        return Attrs(self.mode, self.owner, self.group)


class WritingModule(FileModule):
    backup = default(BOOL, False, "Before changing the file, leave a dated copy beside it.")
    validate = optional(_Validator(), "A command that must accept the new file, named by %s. No shell reads it.")
    follow = default(BOOL, True, "If the file is a link, write through it and keep it. With false, replace the link.")

    @property
    def options(self) -> WriteOptions:
        return WriteOptions(self.follow, self.backup, self.validate)


def state_of(view: View, path: str, follow: bool = False) -> str:
    """What is at `path`, as the file module's `state` names it."""
    entry = view.entry(path, follow)
    if entry is None:
        return "absent"
    if entry.kind in (FILE, SPECIAL):
        return "hard" if entry.links > 1 else "file"
    return entry.kind


def describe(view: View, path: str, follow: bool = False) -> Result:
    entry = view.entry(path, follow)
    if entry is None:
        return {}
    owners = {"uid": entry.uid, "gid": entry.gid, "owner": user_name(entry.uid), "group": group_name(entry.gid)}
    return {**owners, "mode": f"0{entry.mode:03o}", "state": state_of(view, path, follow), "size": entry.size}
