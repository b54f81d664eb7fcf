import hashlib
import os
from typing import Any, Iterator, Mapping, NamedTuple, Optional

from provision.agent.apply.actions import Action, PreviewContext, StepContext
from provision.agent.content import Content
from provision.agent.failure import BadArgument, Failure
from provision.agent.fields import BOOL, PATH, Controller, FileTransfer, PathKind, default, required
from provision.agent.filesystem import DIRECTORY
from provision.agent.module import Module
from provision.agent.modules._shared.copying import md5_of
from provision.agent.steps import Steps
from provision.agent.view import View


class _ControllerFile(NamedTuple):
    path: str
    token: int
    transfer: FileTransfer


class _Destination(PathKind[_ControllerFile]):
    """Computed on the controller from the task as written, so the target can't influence it."""

    def prepare(self, value: Any, arguments: Mapping[str, Any], controller: Controller) -> Any:
        path, source, target = controller.project_path(value), arguments["src"], controller.target()
        # At the root, `..` has no effect.
        inner = os.path.normpath("/" + (source[2:] if source.startswith("~/") else source.lstrip("~"))).lstrip("/")
        if not arguments["flat"]:
            if target in (".", "..") or "/" in target:
                raise BadArgument(f"'{target}' can't name a folder; set flat, and give the whole path", "dest")
            path = os.path.join(path, target, inner)
        elif value.endswith("/"):
            path = os.path.join(path, os.path.basename(inner))
        elif os.path.isdir(path):
            raise BadArgument(f"dest: {path} is a folder; end it with a slash to fetch into it", "dest")
        if not inner:
            raise BadArgument(f"src: expected a file, got {source}", "src")
        return [os.path.normpath(path), controller.accept(os.path.normpath(path))]

    def load(self, value: Any, view: View, transfer: FileTransfer) -> _ControllerFile:
        return _ControllerFile(value[0], value[1], transfer)


class _Send(Action[Optional[str]]):
    """Returns the SHA-1 of what was sent, or None if the controller has it already."""

    def __init__(self, content: Content, dest: _ControllerFile, validate: bool) -> None:
        self._content, self._dest, self._validate = content, dest, validate
        self._sent = hashlib.sha1()

    def preview(self, context: PreviewContext) -> Optional[str]:
        if not self._dest.transfer.differs(self._dest.token, self._content):
            return None
        context.report.add("fetch", self._dest.path, "on the controller")
        return self._content.sha1

    def apply(self, context: StepContext) -> Optional[str]:
        path, token, transfer = self._dest
        if not transfer.differs(token, self._content):
            return None
        transfer.deliver(token, self._chunks())
        context.report.add("fetch", path, "on the controller")
        return self._sent.hexdigest()

    def _chunks(self) -> Iterator[bytes]:
        for chunk in self._content.chunks():
            self._sent.update(chunk)
            yield chunk
        if self._validate and self._sent.hexdigest() != self._content.sha1:
            raise Failure(
                "the file changed while it was being fetched; to take it anyway, set validate_checksum: false"
            )


class Fetch(Module):
    """Copy a file from the target to the controller. Undo does not revert files on the controller.

    Example:
        - fetch: {src: ~/logs/train.log, dest: logs}
        - fetch: {src: ~/.ssh/id_ed25519.pub, dest: "keys/{{ inventory_hostname }}.pub", flat: true}
    """

    delivers = True

    src = required(PATH, "The file on the target.")
    dest = required(
        _Destination(),
        "A folder, relative to the playbook. The copy is saved as DEST/TARGET/SRC, where SRC has no `~/`.",
    )
    flat = default(
        BOOL, False, "Save the copy as `dest` itself. If `dest` ends in a slash, save it directly in that folder."
    )
    fail_on_missing = default(BOOL, True, "Fail if `src` can't be read.")
    validate_checksum = default(BOOL, True, "Fail, and keep the old copy, if `src` changes meanwhile.")

    def run(self, view: View) -> Steps:
        reason = self._why_unreadable(view)
        if reason and self.fail_on_missing:
            raise Failure(f"{reason}: {self.src}")
        if reason:
            return {"file": self.src, "msg": f"{reason}, not transferring, ignored"}
        content = view.content(self.src)
        sent = yield from _Send(content, self.dest, self.validate_checksum)
        result = {"dest": self.dest.path, "checksum": sent or content.sha1, "md5sum": md5_of(view, self.src)}
        return (
            {**result, "remote_checksum": content.sha1, "remote_md5sum": None} if sent else {**result, "file": self.src}
        )

    def _why_unreadable(self, view: View) -> str:
        try:
            kind = view.kind(self.src)
        except PermissionError:
            return "the remote file is not readable"
        if kind is None:
            return "the remote file does not exist"
        if kind == DIRECTORY:
            return "remote file is a directory, fetch cannot work on directories"
        return "" if view.may(self.src, os.R_OK) else "the remote file is not readable"
