import os
import re
from typing import TYPE_CHECKING, ClassVar, Dict, List, Sequence, Set

from provision.agent import steps
from provision.agent.content import Content
from provision.agent.failure import Failure
from provision.agent.fields import BOOL, BYTES, default, optional
from provision.agent.filesystem import DIRECTORY, FILE, LINK, SPECIAL, under
from provision.agent.journal import claims
from provision.agent.journal.claims import Claimed, text_digest
from provision.agent.modes import Mode
from provision.agent.modules._shared.copying import CopyingModule
from provision.agent.modules._shared.files import describe
from provision.agent.protocol import Claim
from provision.agent.sources import FILES, Item, Source
from provision.agent.steps import Attrs, Steps
from provision.agent.view import View

if TYPE_CHECKING:
    from provision.agent.apply.batch_copy import NewEntry


class Copy(CopyingModule):
    """Put a file, a folder or some text on the target.

    Example:
        - copy: {src: condarc, dest: ~/.condarc, mode: "0640"}
        - copy: {content: "ssh\\n", dest: ~/.pdshrc}
    """

    exclusive: ClassVar[Sequence[Sequence[str]]] = [("src", "content")]
    one_of: ClassVar[Sequence[Sequence[str]]] = [("src", "content")]

    src = optional(
        FILES, "A file or folder, looked for in `files/`. With a final slash, only the folder's contents are copied."
    )
    content = optional(BYTES, "The file's text, in place of `src`. A list or mapping is written as JSON.")
    decrypt = default(BOOL, True, "Decrypt a source that ansible-vault encrypted.")
    remote_src = default(BOOL, False, "`src` is on the target, not on the controller.")
    local_follow = optional(BOOL, "Copy what links in a folder point to. The default is true, unless `remote_src`.")

    @property
    def is_for_tree(self) -> bool:
        return bool(self.src and self.src.items and self.src.items[0].kind == DIRECTORY)

    @property
    def can_be_pruned(self) -> bool:
        """A copy of the target's own file may be the last one."""
        return not self.remote_src

    def converge(self, view: View) -> Steps:
        source = self.src
        if source and self.remote_src:
            yield Claimed(Claim(claims.TREE, source.path))
        if source and not source.items:
            raise Failure(f"Source {source.path} not found")
        special = next((item for item in source.items if item.kind == SPECIAL), None) if source else None
        if source and special:
            raise Failure(f"{under(source.path, special.name)} is a socket, pipe or device, which can't be copied")
        if source and self.is_for_tree:
            return (yield from self._folder(view, source))
        item = source.items[0] if source else Item("", FILE, 0o600, Content.of(self.content or b""))
        return (yield from self.put(view, item, source.path if source else None))

    def _folder(self, view: View, source: Source) -> Steps:
        from provision.agent.apply.batch_copy import BatchCopy

        name = os.path.basename(source.path)
        top = self.dest if name in ("", ".", "..") else os.path.join(self.dest, name)
        if self.remote_src and view.contains(view.resolve(source.path), os.path.dirname(view.resolve(top))):
            raise Failure(f"can't copy {source.path} into itself, to {top}")
        if top != self.dest and view.kind(self.dest) not in (None, DIRECTORY):
            raise Failure(f"{self.dest} already exists as a {view.kind(self.dest)}")
        is_dest, top, rest = top == self.dest, re.sub(r"(/\.?)+(?=/|$)", "", top) or "/", source.items
        for _ in range(2):  # the journal or another run may create one of the folders during the first try
            missing = self._missing(view, top, rest, is_dest)
            created = yield from BatchCopy(missing, source.supply, self.options.validate)
            rest = [item for item in rest if under(top, item.name) not in created]
            if len(created) == len(missing):
                break
        made = {item.name for item in source.items} - {item.name for item in rest}
        stale = {item.name for item in rest if self._is_stale(view, under(top, item.name), item)}
        # Knowing which files are needed lets them be fetched together.
        source.supply.expect([item.content for item in rest if item.content and item.name in stale])
        for item in rest:
            path = under(top, item.name)
            exists = view.entry(path, self.follow and item.kind != LINK) is not None
            attrs = self._attrs_in_folder(item, exists)
            if item.kind == DIRECTORY:
                if item.name or not exists or not is_dest or view.kind(path) != DIRECTORY:
                    yield steps.Directory(path, attrs)
            elif exists and not self.force:
                continue
            elif item.content is None:
                yield steps.Symlink(path, item.target, attrs)
            elif item.name in stale:
                yield from self.write(view, steps.File(path, item.content, attrs, self.options))
            elif attrs != steps.AS_IS:
                yield steps.Attributes(path, attrs)
        yield Claimed(*self._claims(top, source.items, made))
        if self.remote_src:
            return {"dest": top, "src": source.path, "checksum": None, "md5sum": None, **describe(view, top)}
        return {"dest": os.path.join(self.dest, ""), "src": source.path}

    def _claims(self, top: str, items: List[Item], made: Set[str]) -> List[Claim]:
        if len(items) > claims.MAX_PER_CALL or not self.can_be_pruned:
            return [Claim(claims.TREE, top)]
        found = []
        for item in items:
            kind = {DIRECTORY: claims.FOLDER, LINK: claims.LINK}.get(item.kind, claims.FILE)
            digest = ""
            if item.kind != DIRECTORY and (self.force or item.name in made):
                digest = item.content.sha1 if item.content else text_digest(item.target)
            found.append(Claim(kind, under(top, item.name), digest=digest, made=item.name in made))
        return found

    def _missing(self, view: View, top: str, items: List[Item], is_dest: bool) -> List["NewEntry"]:
        from provision.agent.apply.batch_copy import NewEntry

        missing: Dict[str, NewEntry] = {}  # by name; nothing below a missing folder needs looking for
        for item in items:
            path = under(top, item.name)
            if (item.name and os.path.dirname(item.name) in missing) or view.entry(path, follow=False) is None:
                missing[item.name] = NewEntry(path, item, self._attrs_in_folder(item, exists=False))
        entries = list(missing.values())
        while "" in missing and top == os.path.normpath(top) and not view.entry(os.path.dirname(top), follow=False):
            attrs = missing[""].attrs if is_dest else Attrs(self.folder_mode, self.owner, self.group)
            top = os.path.dirname(top)
            entries.insert(0, NewEntry(top, items[0], attrs))
        return entries

    def _attrs_in_folder(self, item: Item, exists: bool) -> Attrs:
        if item.kind == LINK:
            return Attrs(None, self.owner, self.group)
        # A copy within the target keeps its modes, as `cp -r` would keep private things private.
        is_kept = self.remote_src and not exists
        if item.kind == DIRECTORY:
            mode = None if exists else self.folder_mode or (Mode(item.mode | 0o700) if is_kept else None)
            return Attrs(mode, self.owner, self.group)
        attrs = self.attrs_of(item)
        return attrs._replace(mode=Mode(item.mode)) if is_kept and not attrs.mode else attrs

    def _is_stale(self, view: View, path: str, item: Item) -> bool:
        kind = view.kind(path, self.follow) if item.content else None
        if item.content is None or (kind and not self.force):
            return False
        return kind != FILE or not view.content(path).same_as(item.content)
