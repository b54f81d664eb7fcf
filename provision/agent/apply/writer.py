"""The one writer: compares a wanted state with the real one, journals the old, applies the change, reports it.

It works in the same way on the disk and on the overlay, which is why a preview matches the run.
"""

import contextlib
import errno
import os
import time
from typing import Any, Callable, Dict, Iterator, Optional, Tuple, Union

from provision.agent import steps
from provision.agent.apply import checks
from provision.agent.content import Content
from provision.agent.failure import Failure
from provision.agent.filesystem import DIRECTORY, FILE, LINK, SPECIAL, Entry, FileSystem, Metadata, beside, os_error
from provision.agent.journal.recorder import Recorder, state_record
from provision.agent.journal.report import Report
from provision.agent.steps import Attrs, Written
from provision.agent.system.login_files import runs_at_login
from provision.agent.system.removal import has_placeholder
from provision.agent.view import View, group_name, user_name

Validator = Callable[[str, str], None]
_FileStep = Union[steps.File, steps.Edit]


class Writer:
    def __init__(
        self,
        files: FileSystem,
        view: View,
        recorder: Recorder,
        report: Report,
        validate: Validator,
        before_change: Callable[[str], None],
    ) -> None:
        self.files, self.view, self.recorder, self.report = files, view, recorder, report
        self.validate, self.before_change = validate, before_change

    def locate(self, path: str, follow: bool) -> str:
        resolved = self.view.resolve(path, follow, to_write=True)
        self.files.tidy(resolved)
        return resolved

    def file(self, step: _FileStep) -> Written:
        path = self.locate(step.path, step.options.follow)
        if self._new_content(path, step) is not None:
            self.prepare_change(path)
            with self.files.locked(path):
                has_moved = self.view.resolve(step.path, step.options.follow) != path  # adopted while we waited
                before = self.files.entry(path)
                content = None if has_moved else self._new_content(path, step)
                if content is not None:
                    return Written(True, True, self._write(path, before, content, step))
            if has_moved:
                return self.file(step)
        return Written(self.files.entry(path) is not None and self._set_attributes(path, step.attrs), False)

    def _new_content(self, path: str, step: _FileStep) -> Optional[Content]:
        """The bytes to write, or None if the file has them already."""
        entry = self.files.entry(path)
        if entry and entry.kind in (DIRECTORY, SPECIAL):
            raise Failure(f"{step.path} is a {'folder' if entry.kind == DIRECTORY else 'special file'}, not a file")
        is_file = entry is not None and entry.kind == FILE
        if isinstance(step, steps.File):
            return None if is_file and self.files.content(path).same_as(step.content) else step.content
        old = self.view.read(path)
        new = step.edit(old)
        return None if new is None or new == old else Content.of(new)

    def _write(self, path: str, before: Optional[Entry], content: Content, step: _FileStep) -> Optional[str]:
        old = before if before and before.kind == FILE else None
        attrs = step.attrs
        metadata = self._kept_metadata(path, old, attrs) if old else self._new_metadata(path, step.path, attrs, False)
        mode = self.files.birth_mode(path, False, self.view.umask) if metadata.mode is None else metadata.mode
        private = not mode & 0o044 or (old is not None and not old.mode & 0o044)
        diff = self.report.diff(self.files.content(path) if old else None, content, private, path)
        command = step.options.validate
        with contextlib.ExitStack() as pending:
            backup = pending.enter_context(self._backed_up(path, old)) if old and step.options.backup else None
            block = step.block() if isinstance(step, steps.Edit) else None
            after = state_record(FILE, metadata, sha1=content.sha1)
            pending.enter_context(self.recorder.writing(path, before, after, block))
            vet = (lambda staged: self.validate(command, staged)) if command else None
            self.files.write_file(path, content, metadata, vet, new=before is None)
        if old and old.links > 1:
            self.report.warnings.append(f"{path} had {old.links - 1} more hard link(s), which keep the old content")
        detail = _describe(old, _differing(old, metadata)) if old else ""
        self.report.add("update" if old else "replace" if before else "create", path, detail, diff)
        return backup

    @contextlib.contextmanager
    def _backed_up(self, path: str, old: Entry) -> Iterator[str]:
        """Makes a dated copy, and removes it again if the write fails."""
        stem = f"{path}.{os.getpid()}.{time.strftime('%Y-%m-%d@%H:%M:%S')}~"
        backup = stem
        while self.files.entry(backup):
            backup += "~"
        content = self.files.content(path)
        metadata = self._kept_metadata(path, old, Attrs(atime_ns=old.atime_ns, mtime_ns=old.mtime_ns))
        with self.recorder.replacing(backup, None, state_record(FILE, metadata, sha1=content.sha1)):
            staged = beside(path, "new")  # a fixed name, so that a rerun can clean it up
            try:
                self.files.write_file(staged, content, metadata)
                self.files.rename(staged, backup)
                yield backup
            except BaseException:
                self.files.remove(staged)
                self.files.remove(backup)
                raise

    def _kept_metadata(self, path: str, old: Entry, attrs: Attrs) -> Metadata:
        """For a file that takes the place of `old`: what the task doesn't set stays as it was."""
        uid = attrs.uid
        if uid is None and os.geteuid() in (0, old.uid):
            uid = old.uid
        elif uid is None:
            self.report.warnings.append(f"{path} was {user_name(old.uid)}'s; replacing it makes it yours")
        mode = attrs.mode.apply(old.mode, False, self.view.umask) if attrs.mode else old.mode
        gid = old.gid if attrs.gid is None else attrs.gid
        xattrs = self.files.xattrs(path) if attrs.xattrs is None else attrs.xattrs
        return checks.permitted(self.files, path, Metadata(mode, uid, gid, attrs.atime_ns, attrs.mtime_ns, xattrs))

    def _new_metadata(self, path: str, as_written: str, attrs: Attrs, is_directory: bool) -> Metadata:
        mode, is_for_login = None, not attrs.mode and runs_at_login(self.view, as_written)
        if attrs.mode or is_for_login:
            default = self.files.birth_mode(path, is_directory, self.view.umask)
            mode = new_mode(attrs, default, is_directory, self.view.umask, is_for_login)
        return checks.permitted(self.files, path, Metadata(mode, *attrs[1:]))

    def prepare_change(self, path: str) -> None:
        """Call this before creating, replacing or removing `path`."""
        checks.require_writable_folder(self.files, path)
        self.before_change(path)

    def attributes(self, step: steps.Attributes) -> bool:
        return self._set_attributes(self.locate(step.path, step.follow), step.attrs)

    def _set_attributes(self, path: str, attrs: Attrs) -> bool:
        entry = self.files.entry(path)
        if entry is None:
            raise os_error(errno.ENOENT, path)
        mode = None
        if attrs.mode and entry.kind != LINK:
            mode = attrs.mode.apply(entry.mode, entry.kind == DIRECTORY, self.view.umask)
        differing = _differing(entry, Metadata(mode, attrs.uid, attrs.gid, attrs.atime_ns, attrs.mtime_ns))
        if differing == Metadata():
            self.recorder.seen(path, entry)
            return False
        if os.geteuid() not in (0, entry.uid):
            raise Failure(f"{path} belongs to {user_name(entry.uid)}, and only they can change its attributes")
        wanted = checks.permitted(self.files, path, differing, existing=True)
        if entry.kind == FILE and entry.mode & 0o6000 and (wanted.uid, wanted.gid) != (None, None):
            # chown clears these bits, and setting them again would let others run it as the new owner.
            cleared = entry.mode & ~(0o6000 if entry.mode & 0o010 else 0o4000)
            wanted = wanted._replace(mode=cleared if mode is None else mode)
        self.before_change(path)
        times = {"mtime_ns": wanted.mtime_ns} if wanted.mtime_ns is not None else {}
        with self.recorder.replacing(path, entry, state_record(entry.kind, wanted, **times), content=False):
            self.files.set_metadata(path, wanted)
        self.report.add("set", path, _describe(entry, differing))
        self.report.compare(path, _attributes(entry, differing), _attributes(differing, differing))
        if entry.kind == FILE and self._was_replaced(path, entry):
            self._set_attributes(path, attrs)
        return True

    def _was_replaced(self, path: str, entry: Entry) -> bool:
        """Attributes are set without the lock, so a run that holds it may replace the file with the old ones."""
        with contextlib.suppress(OSError):
            if self.files.entry(beside(path, "lock")):
                with self.files.locked(path):
                    pass
            now = self.files.entry(path)
            return now is not None and not now.same_inode(entry)
        return False

    def directory(self, step: steps.Directory) -> bool:
        path = self.locate(step.path, follow=True)
        entry = self.files.entry(path)
        if entry is None:
            checks.refuse_dangling_link(self.view, step.path)
            self._make_directory(path, step.path, step.attrs)
            return True
        if entry.kind != DIRECTORY:
            raise Failure(f"{step.path} already exists as a {entry.kind}")
        return self._set_attributes(path, step.attrs)

    def _make_directory(self, path: str, as_written: str, attrs: Attrs) -> None:
        parent = os.path.dirname(path)
        if self.files.entry(parent) is None:
            self._make_directory(parent, os.path.dirname(as_written.rstrip("/")), attrs)
        self.prepare_change(path)
        metadata = self._new_metadata(path, as_written, attrs, True)
        try:
            with self.recorder.replacing(path, None, state_record(DIRECTORY, metadata)):
                self.files.make_directory(path, metadata)
        except FileExistsError:
            # Another machine was quicker, or the journal created it.
            if self.view.kind(path, follow=False) != DIRECTORY:
                raise
            self._set_attributes(path, attrs)
        self.report.add("create", path + "/")
        self.report.compare(path, {"state": "absent"}, {"state": "directory"})

    def symlink(self, step: steps.Symlink) -> bool:
        path = self.locate(step.path, follow=False)

        def is_right() -> bool:
            entry = self.files.entry(path)
            return entry is not None and entry.kind == LINK and entry.target == step.target

        if not is_right():
            self.prepare_change(path)
            with self.files.locked(path):
                if not is_right():
                    metadata = checks.permitted(self.files, path, Metadata(None, *step.attrs[1:5]))
                    after = state_record(LINK, metadata, target=step.target)
                    before = self._entry_to_replace(path)
                    with self.recorder.replacing(path, before, after):
                        self.files.make_link(path, step.target, metadata, new=before is None)
                    self.report.add("link", path, f"-> {step.target}")
                    if before and before.kind == LINK:
                        self.report.compare(path, {"src": before.target}, {"src": step.target})
                    else:
                        self.report.compare(path, {"state": before.kind if before else "absent"}, {"state": "link"})
                    return True
        return self._set_attributes(path, step.attrs)

    def hard_link(self, step: steps.HardLink) -> bool:
        path, source = self.locate(step.path, follow=False), self.view.resolve(step.source, to_write=True)
        entry, content = self.files.entry(path), self.view.content(source)
        original = self.files.entry(source)
        if entry and original and entry.same_inode(original):
            return False
        self.prepare_change(path)
        with self.files.locked(path):
            after = state_record(FILE, Metadata(), sha1=content.sha1, hard_link=source)
            before = self._entry_to_replace(path)
            if before and original and before.same_inode(original):  # another machine was quicker
                return False
            with self.recorder.replacing(path, before, after):
                self.files.make_hard_link(path, source, new=before is None)
        self.report.add("link", path, f"=> {source}")
        return True

    def _entry_to_replace(self, path: str) -> Optional[Entry]:
        """What a link is about to replace. A rename can't replace a folder, so an empty one is removed first."""
        entry = self.files.entry(path)
        if entry and entry.kind == SPECIAL:
            raise Failure(f"{path} is a special file; remove it first")
        if entry is None or entry.kind != DIRECTORY:
            return entry
        if self.files.names(path):
            raise Failure(f"{path} is not empty: refusing to convert it to a link; use adopt to move it first")
        self.absent(steps.Absent(path, only_empty=True))
        return None

    def absent(self, step: steps.Absent) -> bool:
        path = self.locate(step.path, follow=False)
        top = self.files.entry(path)
        if top is None:
            return False
        checks.refuse_home(self.files, self.view, path, "remove")
        self.prepare_change(path)
        entries = checks.removable_entries(self.files, self.view, path, top)
        if step.only_empty and (entries is None or len(entries) > 1):
            raise os_error(errno.ENOTEMPTY, path)
        self.recorder.removing(path, entries)
        seen = {name: _version(entry) for name, entry in entries or []}

        def is_new(name: str, entry: Entry) -> bool:
            return seen.get(name) != _version(entry) and not has_placeholder(name[len(path) :])

        try:
            # Remove only what was journaled.
            self.files.remove_tree(path, is_new if entries else None)
        except BaseException:
            if top.kind == DIRECTORY:
                self.report.add("remove", path + "/", "in part")
            raise
        self.report.add("remove", path + "/" * (top.kind == DIRECTORY))
        self.report.compare(path, {"state": top.kind}, {"state": "absent"})
        return True

    def renamed(self, step: steps.Renamed) -> bool:
        source, path = self.locate(step.source, follow=False), self.locate(step.path, follow=False)
        if self.files.entry(source) is None:
            raise os_error(errno.ENOENT, source)
        if self.files.entry(path):
            raise os_error(errno.EEXIST, path)
        checks.refuse_home(self.files, self.view, source, "move")
        self.prepare_change(source)
        self.prepare_change(path)
        self.recorder.moving("renamed", source, path)
        self.files.rename(source, path)
        self.report.add("move", source, f"-> {path}")
        return True


def new_mode(attrs: Attrs, default: int, is_directory: bool, umask: int, is_for_login: bool) -> int:
    """The mode of a new entry. `default` is what `touch` or `mkdir` would give it."""
    if attrs.mode:
        return attrs.mode.apply(default, is_directory, umask)
    return default & ~0o022 if is_for_login else default


def _version(entry: Entry) -> Tuple[int, ...]:
    """Changes whenever the entry is replaced or written."""
    return (entry.format,) if entry.kind == DIRECTORY else (entry.format, entry.inode, entry.size, entry.mtime_ns)


def _differing(entry: Entry, wanted: Metadata) -> Metadata:
    pairs = ((name, getattr(wanted, name)) for name in ("mode", "uid", "gid", "atime_ns", "mtime_ns"))
    return Metadata(**{name: value for name, value in pairs if value != getattr(entry, name)})


def _attributes(values: Union[Entry, Metadata], differing: Metadata) -> Dict[str, Any]:
    """Those that differ, under Ansible's names."""
    found: Dict[str, Any] = {} if differing.mode is None else {"mode": f"{values.mode:04o}"}
    found.update({} if differing.uid is None else {"owner": values.uid})
    return found if differing.gid is None else {**found, "group": values.gid}


def _describe(entry: Entry, differing: Metadata) -> str:
    parts = []
    if differing.mode is not None:
        parts.append(f"mode {entry.mode:04o} -> {differing.mode:04o}")
    if differing.uid is not None:
        parts.append(f"owner {user_name(entry.uid)} -> {user_name(differing.uid)}")
    if differing.gid is not None:
        parts.append(f"group {group_name(entry.gid)} -> {group_name(differing.gid)}")
    if (differing.atime_ns, differing.mtime_ns) != (None, None):
        parts.append("times")
    return ", ".join(parts)
