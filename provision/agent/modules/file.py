import os
import time
from typing import Any, ClassVar, Mapping, Optional, Sequence, Set

from provision.agent import steps
from provision.agent.failure import BadArgument, Failure
from provision.agent.fields import BOOL, PATH, TEXT, Choice, default, optional, required
from provision.agent.filesystem import DIRECTORY, LINK, is_within
from provision.agent.journal import claims
from provision.agent.journal.claims import Claimed, digest_of, text_digest
from provision.agent.module import UNKNOWN
from provision.agent.modules._shared.files import FileModule, describe, state_of
from provision.agent.protocol import Claim, Result
from provision.agent.steps import AS_IS, Attrs, StepGenerator, Steps
from provision.agent.view import View

_TIME_FORMAT = "%Y%m%d%H%M.%S"
_MAX_LINKS_REPORTED = 10


class File(FileModule):
    """Make, link or remove a file or folder, or set its attributes.

    Example:
        - file: {path: ~/bin, state: directory, mode: "0750"}
        - file: {path: ~/work, src: $TEAM_WORK, state: link}
    """

    may_be_empty: ClassVar[Sequence[str]] = (*FileModule.may_be_empty, "src")
    unused_if_absent: ClassVar[Sequence[str]] = (*FileModule.may_be_empty, "owner", "group")

    path = required(PATH, "The file, folder or link.", aliases=("dest", "name"))
    state = optional(
        Choice("absent", "directory", "file", "hard", "link", "touch"),
        "What `path` should be. By default it stays what it is. `file` never creates a file, and `absent` removes a "
        "folder with all its contents.",
    )
    src = optional(PATH, "What a link points to. For `link`, a relative path starts at the link's folder.")
    force = default(BOOL, False, "Link even if `src` is missing, or a file or empty folder is in the way.")
    follow = default(BOOL, True, "Set attributes on what a link points to, not on the link.")
    recurse = default(
        BOOL, False, "With `directory`, also set the attributes of its contents, and of its links' targets."
    )
    modification_time = optional(TEXT, "`now`, `preserve` or a time. The default is `now` for `touch`.")
    modification_time_format = default(TEXT, _TIME_FORMAT, "The strptime format of `modification_time`.")
    access_time = optional(TEXT, "`now`, `preserve` or a time. The default is `now` for `touch`.")
    access_time_format = default(TEXT, _TIME_FORMAT, "The strptime format of `access_time`.")

    @classmethod
    def check(cls, arguments: Mapping[str, Any]) -> None:
        state, path = arguments.get("state"), arguments["path"]
        if state == "absent" and getattr(path, "has_gap", False):
            raise BadArgument(
                f"refusing to remove '{path}': a part of the path came out empty; set its variable", "path"
            )
        if arguments["recurse"] is True and state not in (None, "directory", UNKNOWN):
            raise BadArgument("recurse option requires state to be 'directory'", "recurse")
        if arguments.get("src", UNKNOWN) is not UNKNOWN and state not in (None, "link", "hard", UNKNOWN):
            raise BadArgument("src option requires state to be 'link' or 'hard'", "src")
        for name in ("modification_time", "access_time"):
            if UNKNOWN not in (arguments.get(name), arguments[f"{name}_format"]):
                _nanoseconds(name, arguments.get(name), arguments[f"{name}_format"])

    @property
    def attrs(self) -> Attrs:
        usual = "now" if self.state == "touch" else None
        accessed = _nanoseconds("access_time", self.access_time or usual, self.access_time_format)
        modified = _nanoseconds("modification_time", self.modification_time or usual, self.modification_time_format)
        return super().attrs._replace(atime_ns=accessed, mtime_ns=modified)

    @property
    def is_for_tree(self) -> bool:
        return self.recurse

    def failure_fields(self, view: View) -> Result:
        is_followed = self.follow and self.state == "directory" and view.kind(self.path, follow=False) == LINK
        path = view.resolve(self.path) if is_followed else self.path
        return {"path": path, **describe(view, path)}

    def converge(self, view: View) -> Steps:
        found = state_of(view, self.path)
        state = self.state or ("directory" if self.recurse else "file" if found == "absent" else found)
        if self.src and state not in ("link", "hard"):
            raise Failure("src option requires state to be 'link' or 'hard'")
        if state == "absent":
            yield steps.Absent(self.path)
            return {"path": self.path, "state": "absent"}
        if state == "hard" and self.src:
            return (yield from self._hard_link(view, self.src))
        if state == "link":
            return (yield from self._link(view, found))
        if state == "directory":
            yield from self._directory(view, found)
        elif state == "touch":
            if view.entry(self.path, self.follow) is None:
                yield steps.Edit(self.path, lambda old: old or b"", self.attrs)
            else:
                yield steps.Attributes(self.path, self.attrs, self.follow)
            is_new = found == "absent"
            yield Claimed(Claim(claims.FILE, self.path, digest=digest_of(b"") if is_new else "", made=is_new))
        else:
            found = state_of(view, self.path, self.follow)
            if state == "hard" and found != "hard":
                raise Failure("src is required for creating new hardlinks")
            if found not in ("file", "hard"):
                raise Failure(f"file ({self.path}) is {found}, cannot continue", path=self.path, state=found)
            yield steps.Attributes(self.path, self.attrs)
        path = view.resolve(self.path) if self.follow and view.kind(self.path, follow=False) == LINK else self.path
        return {"dest" if state in ("touch", "hard") else "path": path, **describe(view, path)}

    def _directory(self, view: View, found: str) -> StepGenerator[None]:
        if found == "link" and not self.follow:
            raise Failure(f"{self.path} already exists as a link")
        attrs = self.attrs
        yield steps.Directory(self.path, attrs)
        yield Claimed(Claim(claims.FOLDER, self.path, made=found == "absent"))
        if self.recurse and attrs != AS_IS:
            yield from self._recurse(view, view.resolve(self.path), attrs)

    def _recurse(self, view: View, top: str, attrs: Attrs) -> StepGenerator[None]:
        pending, seen = [(top, "")], {top}  # each folder with the link by which we left `top`, if we did
        reported: Set[str] = set()
        while pending:
            folder, exit_link = pending.pop()
            for name in view.names(folder):
                named = os.path.join(folder, name)
                path = view.resolve(named, self.follow, to_write=True)
                kind = view.kind(path, follow=False)
                if not kind or path in seen:
                    continue
                seen.add(path)
                link = "" if is_within(path, top) else exit_link or named
                # Reported at once, since a later entry may fail the task.
                if (yield from steps.Attributes(path, attrs, follow=False)) and link and link not in reported:
                    reported.add(link)
                    if len(reported) <= _MAX_LINKS_REPORTED:
                        yield steps.Notice(
                            f"the link {link} leads out of {top}, so {view.resolve(link)} is changed too; "
                            "set `follow: false` to leave what links point to alone"
                        )
                pending += [(path, link)] if kind == DIRECTORY else []
        unreported = len(reported) - _MAX_LINKS_REPORTED
        if unreported > 0:
            yield steps.Notice(f"{unreported:,} more links lead to changed files outside {top}")

    def _link(self, view: View, found: str) -> Steps:
        entry = view.entry(self.path, follow=False)
        target = self.src or (entry.target if entry else "")
        if not target:
            raise Failure("src is required for creating new symlinks")
        place = view.resolve(self.path, follow=False)
        source = os.path.join(os.path.dirname(place), target)
        if self.src and not self.force and view.entry(source) is None:
            message = f"src file does not exist, use 'force=yes' if you really want to create the link: {source}"
            raise Failure(message, path=self.path, src=target)
        if found not in ("absent", "link") and not self.force:
            raise Failure(f"refusing to convert from {found} to symlink for {self.path}")
        if found not in ("absent", "link") and view.leads_through(source, place):
            raise Failure(f"{self.path} would be a link to itself")
        attrs = self.attrs
        yield steps.Symlink(self.path, target, AS_IS if self.follow else attrs)
        digest = text_digest(target) if self.src else ""
        yield Claimed(Claim(claims.LINK, self.path, digest=digest, made=found == "absent"))
        if self.follow and attrs != AS_IS:
            if view.entry(self.path):
                yield steps.Attributes(self.path, attrs)
            else:
                yield steps.Notice(f"{source} does not exist, so its attributes were not set")
        return {"dest": self.path, "src": target, **describe(view, self.path)}

    def _hard_link(self, view: View, source: str) -> Steps:
        path, original = self.path, view.entry(source)
        if original is None:
            raise Failure("src does not exist", dest=path, src=source)
        if view.kind(path) == DIRECTORY:
            path = os.path.join(path, os.path.basename(source))
        entry = view.entry(path, follow=False)
        if entry and entry.kind != LINK and not entry.same_inode(original) and not self.force:
            what = "different hard link" if state_of(view, path) == "hard" else entry.kind
            raise Failure(f"Cannot link, {what} exists at destination", dest=path, src=source)
        yield steps.HardLink(path, source)
        yield steps.Attributes(path, self.attrs)
        return {"dest": path, "src": source, **describe(view, path)}


def _nanoseconds(name: str, when: Optional[str], layout: str) -> Optional[int]:
    if when is None or when == "preserve":
        return None
    if when == "now":
        return int(time.time() * 1e9)
    try:
        return int(time.mktime(time.strptime(when, layout))) * 10**9
    except (ValueError, OverflowError):
        raise BadArgument(f"{name}: expected now, preserve or a time in quotes as {layout}, got {when}", name) from None
