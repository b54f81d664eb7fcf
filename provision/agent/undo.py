"""History and undo: the journal read back, and reversed through the same loop that made the changes."""

import base64
import contextlib
import errno
import os
from typing import Any, Dict, Generator, List, Optional, Set, Tuple

from provision.agent import steps
from provision.agent.converge import Account, Outcome
from provision.agent.failure import NO_ROOM, Failure, explain
from provision.agent.filesystem import DIRECTORY, FILE, LINK, Entry, is_within, my_groups
from provision.agent.journal import Record, StoredRun, stored_runs
from provision.agent.modes import Mode
from provision.agent.protocol import Operation, Result
from provision.agent.steps import Attrs, Notice, Step, Steps, WriteOptions
from provision.agent.view import View

Reversal = Generator[Step[Any], Any, None]

_ATTRIBUTES = ("mode", "uid", "gid")
_MOVES = ("renamed", "adopted", "merged")
_PASSING = (*NO_ROOM, errno.EIO, errno.EROFS, errno.ESTALE)  # troubles of the storage, after which undo is run again
_LOCK = ".provision-lock"


def history(account: Account) -> List[Result]:
    """One summary per run, oldest first. Targets that share this home have their parts added up."""
    summaries: Dict[str, Result] = {}
    for part in stored_runs(account.state_dir):
        fresh = {"run": part.id, "playbook": part.header.get("playbook"), "time": part.header.get("time")}
        fresh.update(targets=[], changes=0, commands=0, outcome="ok", undone=True, became=[], tasks=[])
        summary = summaries.setdefault(part.id, fresh)
        summary["targets"].append(part.header.get("target"))
        summary["undone"] &= part.undone
        try:
            records = part.records()
        except Failure:
            summary["outcome"] = "unreadable"
            continue
        kinds = [record["type"] for record in records]
        summary["changes"] += sum(kind in ("change", "attributes", "lost", *_MOVES) for kind in kinds)
        summary["changes"] += kinds.count("crontab") + kinds.count("queue")
        for log in (record["log"] for record in records if record["type"] == "perms"):
            from provision.agent.upkeep.perms_log import count_logged

            summary["changes"] += count_logged(os.path.join(part.folder, log))
        summary["commands"] += kinds.count("command")
        summary["became"] += [record["user"] for record in records if record["type"] == "became"]
        summary["tasks"] = list(dict.fromkeys([*summary["tasks"], *filter(None, (r.get("task") for r in records))]))
        outcome = records[-1]["outcome"] if kinds[-1:] == ["end"] else "unfinished"
        summary["outcome"] = summary["outcome"] if outcome == "ok" else outcome
    return [summary for summary in summaries.values() if summary["tasks"] or summary["outcome"] == "unreadable"]


def undo(account: Account, run: str, check: bool, diff: bool) -> Outcome:
    def plan(view: View) -> Steps:
        parts = [part for part in stored_runs(account.state_dir) if part.id == run]
        if not parts:
            raise Failure(f"there is no run {run} in {account.state_dir}; `provision history` lists them")
        with contextlib.ExitStack() as held:
            # Targets that share this home undo the same run. On a full disk we go on without the lock.
            with contextlib.suppress(OSError):
                if not check:
                    held.enter_context(account.disk.locked(parts[0].folder))
            if all(part.wholly_undone for part in parts):
                yield Notice(f"run {run} is undone already")
                return {"run": run}
            reversal = _Undo(account, view, parts, check)
            yield from reversal.steps()
            if reversal.troubles:
                raise Failure(f"undo is not finished: {reversal.troubles[0]}")
            for part in [] if check else parts:
                with contextlib.suppress(OSError):
                    part.mark_undone(reversal.left_something)
        return {"run": run}

    outcome = account.converge(Operation("", {}, name=f"undo {run}", check=check, diff=diff), plan, journaled=False)
    if diff and not outcome.result["failed"]:
        parts = [part for part in stored_runs(account.state_dir) if part.id == run]
        hidden = {record.get("path") for part in parts for record in part.records() if record.get("hidden")}
        changes = outcome.report.changes
        changes[:] = [change._replace(diff="") if change.path in hidden else change for change in changes]
    return outcome


class _Undo:
    def __init__(self, account: Account, view: View, parts: List[StoredRun], is_preview: bool) -> None:
        self._disk, self._view, self._is_preview = account.disk, view, is_preview
        self.troubles: List[str] = []
        self.left_something = False
        self._logs = [(part, part.records()) for part in parts]
        self._earlier: Dict[str, List[Record]] = {}  # by path, the records that are not yet reversed
        for record in (record for _, records in self._logs for record in records if "before" in record):
            self._earlier.setdefault(record["path"], []).append(record)
        self._left: Set[str] = set()
        self._kept = [view.resolve(account.state_dir)]  # stay on purpose, and so do the folders above them
        self._published: List[str] = []  # shared copies that stay, in the place of whatever the run had there before
        self._restored_inodes: Dict[Tuple[int, ...], str] = {}
        self._spares: List[str] = []  # shared copies whose content is back where it came from
        self._shells: List[str] = []  # folders that the run made, and that stay for what they hold
        self._copies: Dict[Tuple[int, ...], str] = {}  # adopted files that had further names, by their old inodes
        afters = (record.get("after") or {} for records in self._earlier.values() for record in records)
        names = [*self._earlier, *(after["hard_link"] for after in afters if "hard_link" in after)]
        self._surviving_inodes = {self._inode(name): name for name in names}

    def steps(self) -> Reversal:
        while any(records for _, records in self._logs):
            part, records = self._next_log()
            record = records.pop()
            try:
                yield from self._watched(self._reverse(part, record))
            except (Failure, OSError) as error:
                if isinstance(error, OSError) and error.errno in _PASSING:
                    self.troubles.append(explain(error))
                yield from self._leave(record, error.message if isinstance(error, Failure) else explain(error))
            if "before" in record:
                self._earlier[record["path"]].remove(record)

    def _watched(self, reversal: Reversal) -> Reversal:
        """Passes its steps on, and notes whether one asks for attention."""
        with contextlib.closing(reversal), contextlib.suppress(StopIteration):
            step = next(reversal)
            while True:
                self.left_something |= isinstance(step, Notice) and step.attention
                try:
                    outcome = yield step
                except (Failure, OSError) as error:
                    step = reversal.throw(error)
                else:
                    step = reversal.send(outcome)

    def _next_log(self) -> Tuple[StoredRun, List[Record]]:
        """Logs of targets that share a home have no common order, so take the latest whose last change is on top."""
        waiting = [(part, records) for part, records in self._logs if records]
        if len(waiting) == 1:
            return waiting[0]
        return min(reversed(waiting), key=lambda log: self._depth(log[1][-1]))

    def _depth(self, record: Record) -> int:
        """0 if the record can be reversed now; more, the likelier it is that another log's records come first."""
        if record["type"] not in ("change", "attributes"):
            return 0
        with contextlib.suppress(Failure, OSError):
            path, after = record["path"], record["after"]
            if record["type"] == "attributes":
                return 0 if self._changed_back(record) != Attrs() else 1
            if self._holds(path, after):
                return 3 if after and after["kind"] == DIRECTORY and self._view.names(path) else 0
        return 2

    def _reverse(self, part: StoredRun, record: Record) -> Reversal:
        kind = record["type"]
        if kind == "command":
            command = f": {record['command']}" if record["command"] else ""
            yield Notice(f"not reverted: the command of '{record['task']}'{command}", attention=True)
        elif kind == "perms":
            from provision.agent.upkeep.perms_undo import revert_perms

            yield from revert_perms(part.folder, record)
        elif kind == "crontab":
            from provision.agent.scheduled.crontab import revert_crontab

            yield from revert_crontab(record)
        elif kind == "queue":
            from provision.agent.scheduled.chain import revert_queue

            yield from revert_queue(record)
        elif kind == "lost":
            yield Notice(f"not restored: {record['path']}, as {record['reason']}", attention=True)
        elif kind not in ("change", "attributes", "became", "end", *_MOVES):
            yield Notice(f"not reverted: '{record.get('task')}', whose record needs a newer provision", attention=True)
        elif "before" in record and not (kind in ("change", "attributes") and self._is_published(record["path"])):
            yield steps.Tidy(record["path"])
            if kind == "change":
                yield from self._change(part, record)
            elif kind == "attributes":
                yield from self._attributes(record)
            elif kind == "renamed":
                yield from self._renamed(record)
            else:
                yield from self._adopted(record)

    def _is_published(self, path: str) -> bool:
        """Only for a folder that gave way: changes to a shared copy that held data are reversed, or named."""
        return path in self._published and self._view.kind(path) == DIRECTORY and self._was_empty(path)

    def _was_empty(self, path: str) -> bool:
        return not any(records and other != path and is_within(other, path) for other, records in self._earlier.items())

    def _leave(self, record: Record, reason: str) -> Reversal:
        path, self.left_something = record.get("path") or f"what '{record.get('task')}' changed", True
        if path not in self._left:
            self._left.add(path)
            yield Notice(f"left as it is: {path}: {reason}", attention=True)

    def _holds(self, path: str, state: Optional[Record]) -> bool:
        entry = self._view.entry(path, follow=False)
        if entry is None or state is None:
            return entry is None and state is None
        if entry.kind != state["kind"] or entry.target != state.get("target", ""):
            return False
        return "sha1" not in state or self._view.content(path).sha1 == state["sha1"]

    def _is_back_already(self, path: str) -> bool:
        """Whether the change never landed, or an earlier undo got this far."""
        records = (record for record in self._earlier[path] if record["type"] != "attributes")
        return any(self._holds(path, record["before"]) for record in records)

    def _change(self, part: StoredRun, record: Record) -> Reversal:
        path, before, after = record["path"], record["before"], record["after"]
        with contextlib.ExitStack() as held:
            # So that no run edits the file between our look and our write. A full disk has no room for the lock.
            with contextlib.suppress(OSError):
                if not self._is_preview and after and after["kind"] == FILE and self._is_direct(path):
                    held.enter_context(self._disk.locked(path))
            if not self._holds(path, after):
                if not self._is_back_already(path):
                    yield from self._leave(record, "it was changed after the run")
            elif before is None:
                yield from self._remove(record)
            else:
                yield from self._restore(part, record)

    def _is_direct(self, path: str) -> bool:
        return self._view.resolve(path, follow=False) == path

    def _remove(self, record: Record) -> Reversal:
        path = record["path"]
        is_folder = record["after"]["kind"] == DIRECTORY
        for name in self._view.names(path) if is_folder else []:
            if name.startswith(".") and name.endswith(_LOCK):  # of a run that was killed before it wrote its record
                yield steps.Tidy(os.path.join(path, name[1 : -len(_LOCK)]))
        names = self._view.names(path) if is_folder else []
        spared = [*self._kept, *self._left]
        if not names:
            yield steps.Absent(path)
        elif all(any(is_within(kept, os.path.join(path, name)) for kept in spared) for name in names):
            self._kept.append(path)
            self._shells.append(path)
        else:
            yield from self._leave(record, "it holds files that the run did not make")

    def _restore(self, part: StoredRun, record: Record) -> Reversal:
        path, before, after = record["path"], record["before"], record["after"] or {}
        entry = self._view.entry(path, follow=False)
        values = {name: before[name] for name in _ATTRIBUTES}
        if entry and entry.kind == before["kind"]:
            # An attribute that someone set after the run stays theirs.
            values.update({n: getattr(entry, n) for n in _ATTRIBUTES if n in after and after[n] != getattr(entry, n)})
        xattrs = {name: base64.b64decode(value) for name, value in before.get("xattrs", {}).items()}
        uid = values["uid"] if os.geteuid() == 0 else None
        attrs = Attrs(Mode(values["mode"]), uid, values["gid"], before["atime_ns"], before["mtime_ns"], xattrs)
        if before["kind"] == DIRECTORY:
            yield steps.Directory(path, attrs)
        elif before["kind"] == LINK:
            yield steps.Symlink(path, before["target"], attrs._replace(gid=attrs.gid if uid is not None else None))
        else:
            yield from self._restore_file(part, record, attrs)

    def _restore_file(self, part: StoredRun, record: Record, attrs: Attrs) -> Reversal:
        path, before = record["path"], record["before"]
        content = part.content(before, self._disk)
        if content.sha1 != before["sha1"]:
            raise Failure("its copy in the journal is damaged")
        twin = self._twin(tuple(before["inode"]), path) if "inode" in before else path
        if twin != path and self._holds(twin, before):
            yield steps.HardLink(path, twin)
            return
        if (record["after"] or {}).get("hard_link"):
            yield steps.Absent(path)  # or equal bytes would pass for the old file
        yield steps.File(path, content, attrs, WriteOptions(follow=False))

    def _twin(self, inode: Tuple[int, ...], path: str) -> str:
        """Another name of the file that `path` was, if the run touched one; otherwise `path`."""
        name = self._surviving_inodes.get(inode, path)
        return self._restored_inodes.setdefault(inode, name if self._inode(name) == inode else path)

    def _inode(self, path: str) -> Optional[Tuple[int, ...]]:
        with contextlib.suppress(OSError):
            entry = self._view.entry(path, follow=False)
            return entry and (entry.device, entry.inode)
        return None

    def _changed_back(self, record: Record) -> Attrs:
        """The old values of those attributes that still are as the run set them."""
        before, after = record["before"], record["after"]
        entry = self._view.entry(record["path"], follow=False)
        if entry is None or entry.kind != before["kind"]:
            return Attrs()
        old = {n: before[n] for n in (*_ATTRIBUTES, "mtime_ns") if n in after and after[n] == getattr(entry, n)}
        mode = Mode(old["mode"]) if "mode" in old else None
        return Attrs(
            mode, old.get("uid"), old.get("gid"), before["atime_ns"] if "mtime_ns" in old else None, old.get("mtime_ns")
        )

    def _attributes(self, record: Record) -> Reversal:
        path, attrs = record["path"], self._changed_back(record)
        entry = self._view.entry(path, follow=False)
        copy = self._copies.get(tuple(record["before"].get("inode", ())), str(path))
        if copy != path and self._changed_back({**record, "path": copy}) != Attrs():
            yield steps.Attributes(copy, self._changed_back({**record, "path": copy}), follow=False)
        if attrs != Attrs():
            yield steps.Attributes(path, attrs, follow=False)
        elif not self._is_back_already(path) and not (entry and self._has_old_attributes(entry, record)):
            yield from self._leave(record, "it was changed after the run")

    def _has_old_attributes(self, entry: Entry, record: Record) -> bool:
        names = [name for name in _ATTRIBUTES if name in record["after"]]
        olds = [earlier["before"] for earlier in self._earlier[record["path"]] if earlier["before"]]
        return any(all(old[name] == getattr(entry, name) for name in names) for old in olds)

    def _renamed(self, record: Record) -> Reversal:
        path, to = record["path"], record["to"]
        here, there = self._view.entry(path, follow=False), self._view.entry(to, follow=False)
        if there and here is None:
            yield steps.Renamed(to, path)
        elif there and here and here.same_inode(there):
            yield steps.Absent(to)
        elif there or here is None:
            reason = f"its name is taken, so its old content stays in {to}" if there else f"{to} is gone"
            yield from self._leave(record, reason)

    def _adopted(self, record: Record) -> Reversal:
        path, to = record["path"], record["to"]
        entry, shared = self._view.entry(path, follow=False), self._view.entry(to)
        if entry and entry.kind == LINK and self._view.resolve(path) != record.get("link", to):
            yield from self._leave(record, f"it was changed after the run; its old content is in {to}")
            return
        # Only a place in this very home, on its filesystem, is sure to have no links from other machines.
        folder = self._view.entry(os.path.dirname(path))
        is_ours = bool(shared and folder and shared.device == folder.device and is_within(to, self._view.resolve("")))
        # Nothing links to a copy that was set aside, and one that displaced another must make way for it again.
        is_ours = is_ours or "link" in record or bool(record.get("displaced") and self._view.entry(record["displaced"]))
        leave = record["type"] == "merged" or not is_ours
        # If an empty folder went there, what the shared copy now holds came from other places.
        is_hollow = leave and record.get("empty") and (entry is None or entry.kind == LINK)
        if is_hollow and self._was_made(record):
            yield steps.Absent(path)
        elif is_hollow and to in self._spares:
            yield steps.Absent(path)
            yield steps.Directory(path, Attrs(Mode(record["before"]["mode"]), gid=record["before"]["gid"]))
        elif (yield from steps.Reclaimed(path, to, leave)):
            yield from self._drop_spares(path, to)
            for name, mode, gid in record.get("own", []):
                attrs = Attrs(Mode(mode), gid=gid if gid in my_groups() or os.geteuid() == 0 else None)
                yield steps.Attributes(os.path.join(path, name), attrs, follow=False)
            self._spares += [to] if leave and record["type"] == "adopted" else []
        if "inode" in record["before"]:
            self._copies[tuple(record["before"]["inode"])] = path
        if leave and record["type"] == "adopted" and shared:
            yield Notice(f"{to} stays, as other machines may link to it")
        if leave:
            self._kept.append(to)
            self._published += [to] if record["type"] == "adopted" else []

    def _drop_spares(self, path: str, to: str) -> Reversal:
        """What the run moved into `to` afterwards stays there, but has no place in what came back to `path`."""
        for inner in sorted({*self._spares, *self._shells}, reverse=True):
            if inner != to and is_within(inner, to):
                copy = path + inner[len(to) :]
                is_empty = self._view.kind(copy, follow=False) == DIRECTORY and not self._view.names(copy)
                if self._is_direct(copy) and (inner in self._spares or is_empty):
                    yield steps.Absent(copy)

    def _was_made(self, record: Record) -> bool:
        """Whether the run itself made the folder that it then adopted, and did nothing else in it."""
        earlier = [other for other in self._earlier[record["path"]] if other is not record]
        made = [other for other in earlier if other["type"] == "change" and other["before"] is None]
        return bool(earlier) and earlier == made and self._was_empty(record["path"])
