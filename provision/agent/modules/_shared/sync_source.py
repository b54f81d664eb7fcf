"""The source of a synchronize task: a tree as rsync would list it, on the controller or on the target."""

import contextlib
import os
import re
from typing import Any, Iterator, List, Mapping, NamedTuple, Optional, Sequence, Tuple

from provision.agent.content import Content
from provision.agent.failure import BadArgument, Failure
from provision.agent.fields import GROUP, PATH, USER, Controller, FileTransfer, Kind
from provision.agent.filesystem import DIRECTORY, FILE, LINK, Entry
from provision.agent.modules._shared.rsync_rules import RsyncOptions, Rule, is_excluded, rule_of
from provision.agent.system.disk import Disk
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.view import View, group_name, user_name

_ARCHIVED = ("recursive", "links", "perms", "times", "owner", "group")


class Plan(RsyncOptions):
    """A task's arguments and its rsync_opts, which take precedence."""

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        super().__init__(arguments.get("rsync_opts", []))
        named = {name.replace("_only", "").replace("_", "-"): value for name, value in arguments.items()}
        self._asked = {**named, **self.switches}

    def wants(self, switch: str) -> bool:
        return bool(self._asked.get(switch, switch in _ARCHIVED and self._asked["archive"]))

    def rules_in(self, view: View, path: str, name: str, outer: Sequence[Rule]) -> List[Rule]:
        """The rules of a folder's .rsync-filter, before those of the folders above it."""
        text = os.fsdecode(view.read(os.path.join(path, ".rsync-filter")) or b"")
        return [*(rule_of(line, name) for line in text.splitlines() if line.strip()[:1] not in "#;"), *outer]

    def excludes(self, local: Sequence[Rule], name: str, entry: Entry) -> bool:
        return is_excluded([*local, *self.rules], name, entry.kind == DIRECTORY)


class Source(NamedTuple):
    name: str  # from the top of the transfer, which is ""
    kind: str
    mode: int
    mtime_ns: int
    target: str
    uid: int
    gid: int
    content: Optional[Content]


class Tree(NamedTuple):
    sources: List[Source]  # each folder before its contents
    transfer: FileTransfer
    path_on_target: Optional[str] = None


def _walk(view: View, top: str, as_written: str, plan: Plan) -> Iterator[Tuple[str, str, Entry]]:
    base = os.path.basename(as_written)
    first = "" if base in ("", ".", "..") else base
    pending: List[Tuple[str, str, List[Rule], Tuple[str, ...]]] = [(first, top, [], ())]
    while pending:
        name, path, rules, above = pending.pop()
        entry = view.entry(path, follow=plan.wants("copy-links") or not name)
        if entry is None:
            raise Failure(f"{path} does not exist, or is a broken link")
        if name and plan.excludes(rules, name, entry):
            continue
        if entry.kind == LINK and not plan.wants("links"):
            continue
        if entry.kind == DIRECTORY and not (plan.wants("recursive") or plan.wants("dirs")):
            continue
        yield name, path, entry
        if entry.kind == DIRECTORY and (plan.wants("recursive") or not name):
            real = view.resolve(path)
            if real in above:
                raise Failure(f"{path} is a link to a folder above it; exclude it, or don't set copy_links")
            rules = plan.rules_in(view, real, name, rules)
            # As rsync lists them: files, then folders.
            children = sorted(view.names(real), key=lambda child: view.kind(f"{real}/{child}", False) == DIRECTORY)
            pending += [(os.path.join(name, c), os.path.join(real, c), rules, (*above, real)) for c in children[::-1]]


class _Tree(Kind[Tree]):
    name = "path"

    def parse(self, value: Any) -> str:
        if re.match(r"rsync://|[^/]+@[^/]+:", str(value)):
            raise BadArgument("remote paths are not supported; run rsync in a command task")
        return PATH.parse(value)

    def prepare(self, value: Any, arguments: Mapping[str, Any], controller: Controller) -> Any:
        delegate = controller.delegate()
        if delegate == controller.target():
            return {"path": value, "arguments": dict(arguments)}
        if delegate:
            remedy = "remove it to send from the controller, or name the target itself to copy within it"
            raise BadArgument(f"delegate_to: {delegate} is not supported here; {remedy}")
        if arguments["mode"] == "pull":
            raise BadArgument("mode=pull is not supported: use find, and fetch in a loop over its files", "mode")
        view = View(Disk(Heartbeat()), os.getcwd(), {}, 0)
        sent: List[List[Any]] = []
        try:
            for name, path, entry in _walk(view, controller.find(value, "files"), value, Plan(arguments)):
                offered = [controller.offer(path), entry.size, view.content(path).sha1] if entry.kind == FILE else None
                facts = [name, entry.kind, entry.mode, entry.mtime_ns, entry.target]
                sent.append([facts, [entry.uid, entry.gid], offered])
        except OSError as error:
            raise BadArgument(f"can't read {error.filename}: {error.strerror}", "src") from None
        except Failure as failure:
            raise BadArgument(failure.message, "src") from None
        users = [[uid, user_name(uid)] for uid in {ids[0] for _, ids, _ in sent}]
        groups = [[gid, group_name(gid)] for gid in {ids[1] for _, ids, _ in sent}]
        return {"entries": sent, "users": users, "groups": groups}

    def load(self, value: Any, view: View, transfer: FileTransfer) -> Tree:
        sources = []
        if "path" in value:
            top = view.expand(value["path"])
            for name, path, entry in _walk(view, top, top, Plan(value["arguments"])):
                content = view.content(path) if entry.kind == FILE else None
                sources.append(
                    Source(name, entry.kind, entry.mode, entry.mtime_ns, entry.target, entry.uid, entry.gid, content)
                )
            return Tree(sources, transfer, top)
        uids = {uid: _local_id(USER, name, uid, view, transfer) for uid, name in value["users"]}
        gids = {gid: _local_id(GROUP, name, gid, view, transfer) for gid, name in value["groups"]}
        for (name, kind, mode, mtime_ns, target), (uid, gid), offered in value["entries"]:
            content = transfer.content(*offered) if offered else None
            sources.append(Source(name, kind, mode, mtime_ns, target, uids[uid], gids[gid], content))
        return Tree(sources, transfer)


def _local_id(kind: Kind[int], name: str, number: int, view: View, transfer: FileTransfer) -> int:
    """By name where the target knows it, and otherwise by number, as rsync does."""
    with contextlib.suppress(Failure):
        return kind.load(name, view, transfer)
    return number


TREE = _Tree()
