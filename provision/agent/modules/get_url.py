import os
from typing import Optional, TypeVar

from provision.agent import steps
from provision.agent.apply.actions import StopPreview
from provision.agent.apply.programs import missing
from provision.agent.failure import Failure
from provision.agent.fields import BOOL, INT, PATH, TEXT, default, optional, required
from provision.agent.filesystem import DIRECTORY, FILE
from provision.agent.journal import claims
from provision.agent.journal.claims import Claimed
from provision.agent.modules._shared.copying import md5_of
from provision.agent.modules._shared.files import describe
from provision.agent.modules._shared.http_arguments import WebModule
from provision.agent.protocol import Claim, Result
from provision.agent.steps import StepGenerator, Steps, WriteOptions
from provision.agent.system.heartbeat import TimedOut
from provision.agent.system.redact import redact_url
from provision.agent.tools.http.checksum_lists import resolve_checksum
from provision.agent.tools.http.checksums import CHECKSUM, Checksum
from provision.agent.tools.http.download import Download, Downloaded, NotDownloaded
from provision.agent.view import View

T = TypeVar("T")


class GetUrl(WebModule):
    """Download a file on the target.

    A failed download is tried again. The file appears only when it is complete and verified.

    Example:
        - get_url:
            url: https://example.org/tokenizer.json
            dest: $TEAM_WORK/models/tokenizer.json
            checksum: sha256:https://example.org/SHA256SUMS
    """

    url = required(TEXT, "An http, https, ftp or file URL.")
    dest = required(
        PATH, "The file to write. If this is a folder, the file goes inside, with the name that the server gives."
    )
    checksum = optional(
        CHECKSUM,
        "ALGORITHM:DIGEST, or ALGORITHM:URL of a list of checksums. A file that doesn't match is fetched again.",
    )
    force = default(BOOL, False, "Download even if the file exists, and replace it if it differs.")
    backup = default(BOOL, False, "Before replacing the file, leave a dated copy beside it.")
    timeout = default(INT, 10, "Seconds to wait for data from the server, on each attempt.")
    tmp_dest = optional(PATH, "The folder for a large download until it is complete. The default is dest's folder.")

    def failure_fields(self, view: View) -> Result:
        return {**self._result, "src": redact_url(self.url), **describe(view, self.dest)}

    @property
    def _result(self) -> Result:
        return {
            "url": redact_url(self.url),
            "dest": self.dest,
            "elapsed": 0,
            "checksum_dest": None,
            "checksum_src": None,
        }

    def converge(self, view: View) -> Steps:
        dest, is_folder = self.dest, view.kind(self.dest) == DIRECTORY
        folder = view.resolve(dest) if is_folder or dest.endswith("/") else os.path.dirname(view.resolve(dest))
        for needed in filter(None, (folder, self.tmp_dest)):
            if view.kind(needed) != DIRECTORY:
                raise (yield from missing(f"the folder {needed} does not exist; make it first", "download", self.url))
        checksum = yield from _requesting(resolve_checksum(self.checksum, self.url, self.options), dest)
        result = self._result
        if not is_folder and not self.force and self._is_up_to_date(view, checksum):
            yield steps.Attributes(dest, self.attrs)
            yield Claimed(Claim(claims.FILE, dest))
            return {**result, "msg": "file already exists", **describe(view, dest, follow=True)}
        download = Download(self.url, view.resolve(self.tmp_dest or folder), self.options)
        got = yield from _requesting(iter(download), dest)
        dest = os.path.join(dest, got.name) if is_folder else dest
        result.update(dest=dest, src=result["url"], elapsed=got.seconds, status_code=got.status)
        result["msg"] = f"OK ({'unknown' if got.size is None else got.size} bytes)"
        is_new = view.entry(dest, follow=False) is None
        if got.content is None:
            yield Claimed(Claim(claims.FILE, dest))
            return (yield from self._predict(view, dest, got, checksum, result))
        result.update(
            checksum_src=got.content.sha1, checksum_dest=view.content(dest).sha1 if view.entry(dest) else None
        )
        if checksum:
            checksum.require(got.content, self.url, **result)
        written = yield from self.write(
            view, steps.File(dest, got.content, self.attrs, WriteOptions(backup=self.backup))
        )
        yield Claimed(Claim(claims.FILE, dest, digest=got.content.sha1, made=is_new))
        backup = {"backup_file": written.backup_file} if written.backup_file else {}
        return {**result, **backup, "md5sum": md5_of(view, dest), **describe(view, dest, follow=True)}

    def _is_up_to_date(self, view: View, checksum: Optional[Checksum]) -> bool:
        if view.kind(self.dest) != FILE:
            return False
        content = view.content(self.dest)
        return checksum is None or isinstance(content, NotDownloaded) or checksum.of(content) == checksum.digest

    def _predict(self, view: View, dest: str, got: Downloaded, checksum: Optional[Checksum], result: Result) -> Steps:
        """The rest of the task when the file was too large for a preview to download."""
        old = view.content(dest) if view.kind(dest) == FILE else None
        if old and checksum and not isinstance(old, NotDownloaded) and checksum.of(old) == checksum.digest:
            yield steps.Attributes(dest, self.attrs)
        elif old and not checksum and got.size in (None, old.size):
            yield StopPreview("download", self.url, preview=result)
        else:
            yield steps.File(dest, NotDownloaded(got.size), self.attrs, WriteOptions(backup=self.backup))
        return {**result, **describe(view, dest, follow=True)}


def _requesting(request: StepGenerator[T], dest: str) -> StepGenerator[T]:
    try:
        return (yield from request)
    except (Failure, TimedOut) as failure:
        if "status_code" in failure.fields:
            failure.message = f"Request failed: {failure.message}"
        failure.fields["dest"] = dest
        raise
