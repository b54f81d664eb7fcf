import os
from typing import Any, ClassVar, List, Mapping, Sequence, Tuple

from provision.agent.apply.actions import StopPreview
from provision.agent.apply.programs import missing
from provision.agent.failure import BadArgument, Failure
from provision.agent.fields import (
    BOOL,
    INT,
    PATH,
    TEXT,
    Controller,
    FileTransfer,
    ListOf,
    PathKind,
    default,
    optional,
    required,
)
from provision.agent.filesystem import DIRECTORY, FILE, SPECIAL
from provision.agent.journal import claims
from provision.agent.modules._shared.files import FileModule, describe
from provision.agent.modules._shared.patterns import OPTIONS
from provision.agent.protocol import Claim
from provision.agent.sources import FILES, Source
from provision.agent.steps import Notice, Steps
from provision.agent.system.redact import redact_url
from provision.agent.tools.archives.reading import Member
from provision.agent.tools.archives.selection import MemberSelection
from provision.agent.tools.archives.unpack import ReadArchive, Unpack
from provision.agent.tools.http.download import Download, NotDownloaded
from provision.agent.tools.http.request import RequestOptions
from provision.agent.view import View


class _Archive(PathKind[Source]):
    """A file on the controller, or with `remote_src` only a path or URL."""

    def prepare(self, value: Any, arguments: Mapping[str, Any], controller: Controller) -> Any:
        is_remote = arguments.get("remote_src") or arguments.get("copy") is False
        if not is_remote and "://" in value:
            raise BadArgument("src: a URL is downloaded by the target; add `remote_src: true`", "src")
        return value if is_remote else FILES.prepare(value, {"decrypt": arguments["decrypt"]}, controller)

    def load(self, value: Any, view: View, transfer: FileTransfer) -> Source:
        if isinstance(value, str):
            return Source(value if "://" in value else view.expand(value), [], transfer)
        return FILES.load(value, view, transfer)


class Unarchive(FileModule):
    """Unpack a zip or tar archive into a folder.

    Only files that differ are written. If any of them can't be unpacked, none is.

    Example:
        - unarchive: {src: tools.tar.gz, dest: ~/opt, extra_opts: [--strip-components=1]}
        - unarchive: {src: "https://example.org/data.zip", remote_src: true, dest: $TEAM_WORK/data, creates: data.csv}
    """

    exclusive: ClassVar[Sequence[Sequence[str]]] = [("include", "exclude"), ("copy", "remote_src")]

    src = required(_Archive(), "The archive, looked for in `files/`. With `remote_src`, a path on the target or a URL.")
    dest = required(PATH, "The folder, which must exist.")
    remote_src = default(BOOL, False, "`src` is on the target, or is downloaded there.")
    copy = optional(BOOL, "The opposite of `remote_src`.")
    creates = optional(PATH, "Do nothing if this exists. A relative path starts at `dest`.")
    include = optional(ListOf(TEXT, commas=True), "Unpack only these members, with all that is below them.")
    exclude = optional(ListOf(TEXT, commas=True), "Leave out the members that match these patterns.")
    extra_opts = default(OPTIONS, [], "The common options of tar, such as --strip-components=N, or unzip's -j.")
    keep_newer = default(BOOL, False, "Keep files that are no older than the archive's.")
    list_files = default(BOOL, False, "Give the members' names as `files`.")
    validate_certs = default(BOOL, True, "Check the server's certificate, if `src` is a URL.")
    decrypt = default(BOOL, True, "Decrypt an archive that is a vault.")
    io_buffer_size = optional(INT, "Has no effect.")

    @classmethod
    def check(cls, arguments: Mapping[str, Any]) -> None:
        options = arguments["extra_opts"]
        if isinstance(options, list) and not any("{{" in option for option in options):
            MemberSelection(options)

    @property
    def is_for_tree(self) -> bool:
        return True

    def converge(self, view: View) -> Steps:
        source, shown = self.src.path, redact_url(self.src.path)
        if self.creates and view.entry(os.path.join(self.dest, self.creates)):
            return {"skipped": True, "msg": f"skipped, since {self.creates} exists"}
        if view.kind(self.dest) != DIRECTORY:
            raise (yield from missing(f"dest '{self.dest}' must be an existing dir", "unpack", source))
        folder, path = view.resolve(self.dest), None
        if self.src.items:
            content = self.src.items[0].content
            if content is None:
                raise Failure(f"Source '{source}' is a folder, not an archive")
        elif "://" in source:
            content = (yield from Download(source, folder, RequestOptions(validate_certs=self.validate_certs))).content
        elif view.kind(source) == FILE:
            content, path = view.content(source), source
            yield claims.Claimed(Claim(claims.PATH, source))
        else:
            raise (yield from missing(f"Source '{source}' does not exist, or is not a file", "unpack", source))
        if content is None or isinstance(content, NotDownloaded):
            yield StopPreview("unpack", source, preview={"dest": self.dest, "src": shown})
        assert content
        try:
            handler, members = yield from ReadArchive(content, path, folder)
            selection = MemberSelection(self.extra_opts, self.include or (), self.exclude or ())
            chosen, names = self._select(selection, members, handler == "ZipArchive")
            for name, member in chosen:
                if member.kind == SPECIAL:
                    yield Notice(f"{name} in {shown} is a device or a pipe, and was left out")
            wanted = [(name, member) for name, member in chosen if member.kind != SPECIAL]
            if selection.skips_existing:
                wanted = [pair for pair in wanted if not view.entry(os.path.join(self.dest, pair[0]), follow=False)]
            yield Unpack(self.dest, wanted, self.attrs, self.keep_newer or selection.keeps_newer)
        except Failure as failure:
            raise Failure(f"can't unpack {shown}: {failure.message}", **failure.fields) from None
        files = {"files": names} if self.list_files else {}
        return {"dest": self.dest, "src": shown, "handler": handler, **files, **describe(view, self.dest, follow=True)}

    def _select(
        self, selection: MemberSelection, members: List[Member], is_zip: bool
    ) -> Tuple[List[Tuple[str, Member]], List[str]]:
        """The members to unpack by their paths below dest, and their names to list."""
        included = [member for member in members if selection.includes(member.name)]
        selection.require_all_seen()
        named = [(selection.renamed(member.name, is_zip), member) for member in included]
        chosen = [(name, member) for name, member in named if name]
        if not self.extra_opts:
            return chosen, [member.name for member in included]
        return chosen, [name + "/" * (member.kind == DIRECTORY) for name, member in chosen]
