import os
from typing import Any, ClassVar, List, Mapping, Optional, Sequence, Set

from provision.agent import steps
from provision.agent.failure import BadArgument, Failure
from provision.agent.fields import BOOL, INT, PATH, TEXT, Choice, default, optional, required
from provision.agent.filesystem import DIRECTORY, FILE, LINK, SPECIAL, Entry, my_groups, under
from provision.agent.modes import Mode
from provision.agent.module import UNKNOWN, Module
from provision.agent.modules._shared.patterns import OPTIONS
from provision.agent.modules._shared.rsync_rules import RsyncOptions, Rule
from provision.agent.modules._shared.sync_source import TREE, Plan, Source
from provision.agent.steps import Attrs, StepGenerator, Steps
from provision.agent.system.removal import is_placeholder
from provision.agent.view import View

_NO_EFFECT = "Has no effect, since files travel over the connection that is already open."
_SECOND = 10**9
_Steps = StepGenerator[None]


class Synchronize(Module):
    """Make a folder on the target match one on the controller, by rsync's rules, with preview and undo.

    Neither side needs rsync. With `delegate_to: "{{ inventory_hostname }}"`, `src` is on the target too.

    Example:
        - synchronize: {src: code/, dest: ~/code, delete: true, rsync_opts: [--exclude=.git]}
    """

    unsupported: ClassVar[Mapping[str, str]] = {"link_dest": "run rsync in a command task"}

    src = required(
        TREE, "A file or folder, looked for in `files/`. With a final slash, only the folder's contents are copied."
    )
    dest = required(PATH, "Where it goes.")
    mode = default(Choice("pull", "push"), "push", "The direction. `pull` works only within the target.")
    archive = default(BOOL, True, "The default of `recursive`, `links`, `perms`, `times`, `owner` and `group`.")
    recursive = optional(BOOL, "Go into folders.")
    links = optional(BOOL, "Copy links as links. Otherwise they are left out.")
    perms = optional(BOOL, "Copy permissions.")
    times = optional(BOOL, "Copy the modification times of files.")
    owner = optional(BOOL, "Copy owners, if the account is root.")
    group = optional(BOOL, "Copy groups of which the account is a member.")
    delete = default(BOOL, False, "Remove from `dest` whatever is not in `src`, unless it is excluded.")
    checksum = default(BOOL, False, "Also compare files whose size and time agree.")
    copy_links = default(BOOL, False, "Copy what links point to.")
    dirs = default(BOOL, False, "Without `recursive`, make folders but don't fill them.")
    existing_only = default(BOOL, False, "Update what exists, and make nothing new.")
    rsync_opts = default(OPTIONS, [], "rsync's --exclude, --include, --filter, --chmod and plain switches.")
    compress = optional(BOOL, _NO_EFFECT)
    delay_updates = optional(BOOL, _NO_EFFECT)
    partial = optional(BOOL, _NO_EFFECT)
    dest_port = optional(INT, _NO_EFFECT)
    private_key = optional(TEXT, _NO_EFFECT)
    rsync_path = optional(TEXT, "Has no effect. For `sudo rsync`, use `become`.")
    rsync_timeout = optional(INT, _NO_EFFECT)
    set_remote_user = optional(BOOL, _NO_EFFECT)
    ssh_connection_multiplexing = optional(BOOL, _NO_EFFECT)
    use_ssh_args = optional(BOOL, _NO_EFFECT)
    verify_host = optional(BOOL, _NO_EFFECT)

    @classmethod
    def check(cls, arguments: Mapping[str, Any]) -> None:
        if arguments["rsync_opts"] is not UNKNOWN:
            try:
                RsyncOptions(arguments["rsync_opts"])
            except BadArgument as error:
                raise BadArgument(f"rsync_opts: {error.message}", "rsync_opts") from None
        if arguments.get("rsync_path", UNKNOWN) is not UNKNOWN and " " in arguments["rsync_path"].strip():
            raise BadArgument(
                "rsync_path: this command would be ignored, since rsync is not used; for sudo, use become", "rsync_path"
            )
        if arguments["dest"] is not UNKNOWN:
            TREE.parse(arguments["dest"])

    def run(self, view: View) -> Steps:
        self._plan = Plan(self.values)
        self._lines: List[str] = []
        sources, dest = self.src.sources, self.dest
        if not sources:
            yield steps.Notice("nothing was copied: `src` is excluded, or needs `recursive` or `links`")
        elif sources[0].kind != DIRECTORY and not dest.endswith("/") and view.kind(dest) != DIRECTORY:
            yield from self._put(view, sources[0], view.resolve(dest, sources[0].kind == FILE, to_write=True))
        else:
            yield from self._mirror(view, sources, view.resolve(dest, to_write=True))
        return {"rc": 0, "msg": "".join(line + "\n" for line in self._lines), "stdout_lines": self._lines}

    def _mirror(self, view: View, sources: List[Source], dest: str) -> _Steps:
        plan, first = self._plan, sources[0]
        deletes = first.kind == DIRECTORY and (plan.wants("delete") or plan.wants("delete-excluded"))
        top = under(dest, first.name)
        if deletes and view.holds_home(top):
            raise Failure(f"refusing to delete in {top}, which is or holds the home; is a variable in the path empty?")
        inner = self.src.path_on_target and view.resolve(self.src.path_on_target)
        is_nested = inner and (view.contains(inner, top) or (deletes and view.contains(top, inner)))
        if inner and is_nested and not view.is_same(inner, top):
            raise Failure(f"{inner} and {top} overlap; choose another dest")
        if view.kind(dest) != DIRECTORY:
            yield steps.Directory(self.dest)
            self._lines.append(f"created directory {self.dest.rstrip('/')}")
        stale = [o.content for o in sources if o.content and self._is_stale(o, view.entry(under(dest, o.name), False))]
        self.src.transfer.expect(stale)
        folders = {""}
        for source in sources:
            if os.path.dirname(source.name) in folders:
                yield from self._put(view, source, under(dest, source.name))
                if source.kind == DIRECTORY and view.kind(under(dest, source.name), follow=False) == DIRECTORY:
                    folders.add(source.name)
        if deletes and first.name in folders and (plan.wants("recursive") or not first.name):
            yield from self._prune(view, dest, first.name, {source.name for source in sources}, [])
        for source in reversed(sources):
            mode, path = plan.chmod(source.mode, True), under(dest, source.name)
            if source.kind == DIRECTORY and source.name in folders and ~mode & 0o700 and plan.wants("perms"):
                yield steps.Attributes(path, Attrs(None if path == view.resolve(view.home) else Mode(mode)))

    def _is_stale(self, source: Source, old: Optional[Entry]) -> bool:
        if old is None or old.kind != FILE or source.content is None:
            return True
        return (old.size, old.mtime_ns // _SECOND) != (source.content.size, source.mtime_ns // _SECOND)

    def _put(self, view: View, source: Source, path: str) -> _Steps:
        plan, old, kind = self._plan, view.entry(path, follow=False), source.kind
        if kind == SPECIAL:
            yield steps.Notice(f"{source.name} is a socket, pipe or device, and was left out")
            return
        if plan.wants("existing") if old is None else plan.wants("ignore-existing") and kind != DIRECTORY:
            return
        if old and kind == FILE == old.kind and plan.wants("update") and old.mtime_ns > source.mtime_ns:
            return
        if old and old.kind != kind:
            if old.kind == DIRECTORY and view.names(path) and not plan.wants("delete"):
                raise Failure(f"{path} is a folder with contents, but a {kind} in the source; remove it, or set delete")
            if kind == DIRECTORY or old.kind in (DIRECTORY, SPECIAL):
                yield steps.Absent(path)
            old = None
        attrs, rewritten = self._attrs(view, source, old), False
        if kind == LINK:
            yield steps.Symlink(path, source.target, attrs)
            rewritten = old is not None and old.target != source.target
        elif source.content and (plan.wants("checksum") or self._is_stale(source, old)):
            written = yield from steps.File(path, source.content, attrs, steps.WriteOptions(follow=False))
            rewritten = written.content_changed
        elif source.content:
            yield steps.Attributes(path, attrs)
        elif path != view.resolve(view.home):  # sshd refuses a home that took a checkout's group-writable mode
            yield steps.Directory(path, attrs)
        self._itemize(source, old, view.entry(path, follow=False), rewritten)

    def _attrs(self, view: View, source: Source, old: Optional[Entry]) -> Attrs:
        plan, is_folder, is_root = self._plan, source.kind == DIRECTORY, os.geteuid() == 0
        mode: Optional[int] = plan.chmod(source.mode, is_folder)
        if mode is not None and not plan.wants("perms"):
            mode = None if old else mode & 0o777 & ~view.umask
        if mode is not None and is_folder and mode & 0o700 != 0o700:
            mode = None if old else mode | 0o700  # until it is filled
        has_time = old is not None and old.mtime_ns // _SECOND == source.mtime_ns // _SECOND
        return Attrs(
            None if mode is None or source.kind == LINK else Mode(mode),
            source.uid if plan.wants("owner") and is_root else None,
            source.gid if plan.wants("group") and (is_root or source.gid in my_groups()) else None,
            mtime_ns=(old.mtime_ns if old and has_time else source.mtime_ns)
            if plan.wants("times") and source.kind == FILE
            else None,
        )

    def _prune(self, view: View, dest: str, folder: str, kept: Set[str], outer: Sequence[Rule]) -> _Steps:
        rules = self._plan.rules_in(view, under(dest, folder), folder, outer)
        for name in (os.path.join(folder, child) for child in reversed(view.names(under(dest, folder)))):
            path = under(dest, name)
            entry = view.entry(path, follow=False)
            if entry is None or is_placeholder(os.path.basename(name)):
                continue
            if self._plan.excludes(rules, name, entry) and not self._plan.wants("delete-excluded"):
                continue
            if entry.kind == DIRECTORY and (name not in kept or self._plan.wants("recursive")):
                yield from self._prune(view, dest, name, kept, rules)
            if name not in kept and (entry.kind != DIRECTORY or all(map(is_placeholder, view.names(path)))):
                yield steps.Absent(path, only_empty=True)
                self._lines.append(f"*deleting   {name}{'/' * (entry.kind == DIRECTORY)}")

    def _itemize(self, source: Source, old: Optional[Entry], new: Optional[Entry], rewritten: bool) -> None:
        """A line as `rsync --itemize-changes` prints it."""
        kind, marks = source.kind, "+" * 9
        if old and new:
            differs = [rewritten and kind == LINK, kind == FILE and old.size != new.size]
            differs += [kind == FILE and self._plan.wants("times") and old.mtime_ns != new.mtime_ns]
            differs += [old.mode != new.mode, old.uid != new.uid, old.gid != new.gid]
            if not rewritten and not any(differs):
                return
            marks = "".join(mark if shown else "." for mark, shown in zip("cstpog", differs)) + "..."
        how = "." if old and not rewritten else "c" if kind != FILE else ">" if self.src.path_on_target else "<"
        letter, end = {FILE: ("f", ""), DIRECTORY: ("d", "/"), LINK: ("L", f" -> {source.target}")}[kind]
        self._lines.append(f"{how}{letter}{marks} {source.name or '.'}{end}")
