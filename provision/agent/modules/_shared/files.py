"""The arguments and result fields that the file modules share."""

import re
import shlex
from typing import Any, ClassVar, Mapping, Optional, Sequence, Type, TypeVar, Union

from provision.agent import steps
from provision.agent.failure import BadArgument, Failure
from provision.agent.fields import BOOL, GROUP, MODE, TEXT, USER, FileTransfer, Kind, default, optional
from provision.agent.filesystem import FILE, SPECIAL
from provision.agent.modules._shared.failure_fields import adding_to_failures
from provision.agent.modules._shared.unused_arguments import LenientModule
from provision.agent.protocol import Result
from provision.agent.steps import Attrs, StepGenerator, Steps, WriteOptions, Written
from provision.agent.view import View, group_name, user_name

F = TypeVar("F", bound="FileModule")

_LABELS = ("seuser", "serole", "setype", "selevel")
_LABEL_HELP = "Has no effect where SELinux is off. Where it is on, the task fails."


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


class _Flags(Kind[str]):
    name = "text"

    def parse(self, value: Any) -> str:
        if not re.fullmatch("[-+=]?[A-Za-z]*", str(value)) or isinstance(value, bool):
            raise BadArgument(f"expected chattr's letters, such as +i or -a, got {value!r}")
        return str(value) if str(value)[:1] in "-+=" else f"={value}"


class FileModule(LenientModule):
    """A subclass implements `converge`."""

    may_be_empty: ClassVar[Sequence[str]] = ("mode", "attributes", "attr", *_LABELS)

    mode = optional(MODE, 'Permissions: octal in quotes, such as "0644", or symbolic, such as u=rwX,g+r.')
    owner = optional(USER, "The owner, by name or number. Only root can change a file's owner.")
    group = optional(GROUP, "The group, by name or number.")
    attributes = optional(_Flags(), "Flags for chattr, such as +i, on one file or folder. Undo leaves them.", ["attr"])
    unsafe_writes = default(BOOL, False, "Overwrite a file that can't be replaced in one step. Undo can't revert that.")
    seuser = optional(TEXT, _LABEL_HELP)
    serole = optional(TEXT, _LABEL_HELP)
    setype = optional(TEXT, _LABEL_HELP)
    selevel = optional(TEXT, _LABEL_HELP)

    _accounts: Mapping[str, str] = {}

    @classmethod
    def load(cls: Type[F], sent: Mapping[str, Any], view: View, supply: FileTransfer) -> F:
        """Accounts are looked up later: in a preview, an earlier task may not have made them."""
        accounts = {name: sent[name] for name in ("owner", "group") if name in sent}
        module = super().load({name: value for name, value in sent.items() if name not in accounts}, view, supply)
        module._accounts = accounts
        return module

    @property
    def attrs(self) -> Attrs:
        return Attrs(self.mode, self.owner, self.group)

    @property
    def subject(self) -> Optional[str]:
        """The path that the task is about."""
        return self.values.get("path") or self.values.get("dest")

    @property
    def is_for_tree(self) -> bool:
        return False

    def converge(self, view: View) -> Steps:
        raise NotImplementedError

    def failure_fields(self, view: View) -> Result:
        return {"path": self.subject, **describe(view, self.subject)} if self.subject else {}

    def run(self, view: View) -> Steps:
        with adding_to_failures(lambda: self.failure_fields(view)):
            yield from self._prepare(view)
            result = yield from self.converge(view)
            path = result.get("dest") or (self.subject and result.get("path", self.subject))
            if self.attributes and path and view.entry(path) and not result.get("skipped"):
                from provision.agent.modules._shared.file_flags import set_flags

                yield from set_flags(view, path, self.attributes, result)
        return result

    def write(self, view: View, step: Union[steps.File, steps.Edit]) -> StepGenerator[Written]:
        if not self.unsafe_writes:
            return (yield from step)
        from provision.agent.modules._shared.unsafe_writes import replace_or_overwrite

        return (yield from replace_or_overwrite(view, step))

    def _prepare(self, view: View) -> StepGenerator[None]:
        label = next((name for name in _LABELS if self.values.get(name)), None)
        if label and view.entry("/sys/fs/selinux/enforce"):
            raise Failure(f"{label}: SELinux is on here, and labels can't be set; run chcon in a command task")
        if self.attributes and self.is_for_tree:
            raise Failure("attributes: these are for one file or folder; for a tree, run chattr -R in a command task")
        for name, account in self._accounts.items():
            kind, tool = (USER, "chown") if name == "owner" else (GROUP, "chgrp")
            try:
                self.values[name] = kind.look_up(account)
            except Failure as failure:
                from provision.agent.apply.programs import missing

                message = f"{tool} failed: failed to look up {kind.name} {account}: {failure.message}"
                raise (yield from missing(message, tool, account, self.subject or "")) from None


class WritingModule(FileModule):
    backup = default(BOOL, False, "Before changing the file, leave a dated copy beside it.")
    validate = optional(
        _Validator(), "A command that must accept the new file, with %s for its path. It runs without a shell."
    )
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
