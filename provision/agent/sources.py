"""Field kinds for files that live on the controller: sent as they are, or rendered first."""

import os
import stat
from typing import Any, Dict, Iterator, List, Mapping, NamedTuple, Optional, Tuple

from provision.agent.content import CHUNK_BYTES, Content
from provision.agent.failure import BadArgument
from provision.agent.fields import Controller, FileTransfer, PathKind
from provision.agent.filesystem import DIRECTORY, FILE, LINK
from provision.agent.view import View

# A single file up to this size rides with its task, which is cheaper than a round trip to ask for it.
INLINE_BYTES = 16 * 1024

_TEMPLATE_OPTIONS = (
    *("dest", "trim_blocks", "lstrip_blocks", "newline_sequence", "block_start_string", "block_end_string"),
    *("variable_start_string", "variable_end_string", "comment_start_string", "comment_end_string"),
)


class Item(NamedTuple):
    name: str  # relative to the source; "" is the source itself
    kind: str
    mode: int
    content: Optional[Content] = None
    target: str = ""


class Source(NamedTuple):
    path: str  # as the task spells it, so a final slash shows
    items: List[Item]  # the source first, and each folder before its contents
    supply: FileTransfer


class _Files(PathKind[Source]):
    """A file or folder. The task's `remote_src` and `local_follow` apply, if its module has them."""

    def prepare(self, value: Any, arguments: Mapping[str, Any], controller: Controller) -> Any:
        follow = arguments.get("local_follow") is not False
        if arguments.get("remote_src"):
            return {"path": value, "remote": True, "follow": arguments.get("local_follow") is True}
        top, decrypt = controller.find(value, "files"), bool(arguments.get("decrypt"))
        try:
            return {"path": value, "items": list(_list(top, "", (), _Reading(controller, follow, decrypt)))}
        except OSError as error:
            raise BadArgument(f"can't read {error.filename}: {error.strerror}", "src") from None

    def load(self, value: Any, view: View, supply: FileTransfer) -> Source:
        if value.get("remote"):
            path = view.expand(value["path"])
            return Source(path, list(_list_remote(view, path, value["follow"])), supply)
        items = []
        for sent in value["items"]:
            content = Content.of(sent["data"]) if "data" in sent else None
            content = supply.content(*sent["offered"]) if "offered" in sent else content
            items.append(Item(sent["name"], sent["kind"], sent["mode"], content, sent.get("target", "")))
        return Source(value["path"], items, supply)


class _Reading(NamedTuple):
    controller: Controller
    follow: bool
    decrypt: bool


def _list(path: str, name: str, above: Tuple[str, ...], reading: _Reading) -> Iterator[Dict[str, Any]]:
    real = os.path.realpath(path)
    if name and os.path.islink(path) and (not reading.follow or real in above or not os.path.exists(path)):
        yield {"name": name, "kind": LINK, "mode": 0o777, "target": os.readlink(path)}
        return
    found = os.stat(path)
    item: Dict[str, Any] = {"name": name, "kind": FILE, "mode": stat.S_IMODE(found.st_mode)}
    if stat.S_ISDIR(found.st_mode):
        yield {**item, "kind": DIRECTORY}
        for child in sorted(os.listdir(path)):
            yield from _list(os.path.join(path, child), os.path.join(name, child), (*above, real), reading)
        return
    if not stat.S_ISREG(found.st_mode):
        raise BadArgument(f"{path} is a socket, pipe or device, which can't be copied", "src")
    with open(path, "rb") as file:
        plain = reading.controller.decrypted(path) if reading.decrypt else None
        if plain is not None:
            item["data"] = plain
        elif not name and found.st_size <= INLINE_BYTES:
            item["data"] = file.read()
        else:
            sha1 = Content(found.st_size, lambda: iter(lambda: file.read(CHUNK_BYTES), b"")).sha1
            item["offered"] = [reading.controller.offer(path), found.st_size, sha1]
    yield item


def _list_remote(view: View, path: str, follow: bool) -> Iterator[Item]:
    """Nothing if the source doesn't exist."""
    top = view.resolve(path)
    for name, entry in view.walk(top):
        full = os.path.join(top, name) if name else top
        if follow and view.kind(full) == FILE:
            entry = view.entry(full) or entry
        yield Item(name, entry.kind, entry.mode, view.content(full) if entry.kind == FILE else None, entry.target)


class _Template(_Files):
    """A Jinja file. The task's `trim_blocks`, `output_encoding` and the like apply."""

    def prepare(self, value: Any, arguments: Mapping[str, Any], controller: Controller) -> Any:
        path = controller.find(value, "templates")
        options = {name: arguments[name] for name in _TEMPLATE_OPTIONS if name in arguments}
        text = controller.render_file(path, {**options, "src": value})
        try:
            data = text.encode(arguments.get("output_encoding", "utf-8"), "surrogateescape")
        except (LookupError, UnicodeError) as error:
            raise BadArgument(f"output_encoding: {error}", "output_encoding") from None
        item = {"name": "", "kind": FILE, "mode": stat.S_IMODE(os.stat(path).st_mode), "data": data}
        return {"path": value, "items": [item]}


FILES, TEMPLATE = _Files(), _Template()
