import os
from typing import Any, Dict, Iterator

from provision.agent.content import Content
from provision.agent.fields import TEXT, ListOf, required
from provision.agent.filesystem import DIRECTORY, FILE, Entry, under
from provision.agent.module import Query
from provision.agent.protocol import Result
from provision.agent.view import View

_MAX_NAMES = 10_000
_MAX_FILES_READ = 100
_MAX_BYTES_READ = 1024 * 1024


class TreeDigests(Query):
    """Compute digests of files and folders, to compare them between machines that share no storage.

    The result's `trees` maps each path that exists to its `kind`, `digests` and `open_to`. `open_to` holds the read and
    execute bits for the group and for others. A folder has one digest for each of its first 10,000 names. Anything else
    has a single digest, under the name `.`. Links are not followed.

    A digest covers every name, size and link below its entry, and the bytes of the first 100 files of up to 1 MB. So
    different digests prove a difference, but equal digests don't prove that all bytes are equal.

    Example:
        - tree_digests: {paths: [~/.gitconfig, ~/tmp]}
          register: here
    """

    paths = required(ListOf(TEXT), "The paths; `~` and `$VAR` are expanded.")

    def read(self, view: View) -> Result:
        entries = {path: view.entry(view.expand(path), follow=False) for path in self.paths}
        return {"trees": {path: _tree(view, view.expand(path), entry) for path, entry in entries.items() if entry}}


def _tree(view: View, path: str, entry: Entry) -> Dict[str, Any]:
    names = view.names(path)[:_MAX_NAMES] if entry.kind == DIRECTORY else [""]
    digests = {name or ".": _digest(view, under(path, name)) for name in names}
    return {"kind": entry.kind, "open_to": f"{entry.mode & 0o055:03o}", "digests": digests}


def _digest(view: View, top: str) -> str:
    def outline() -> Iterator[bytes]:
        left = _MAX_FILES_READ
        for name, entry in view.walk(top):
            size = entry.size if entry.kind == FILE else 0
            yield os.fsencode(f"{name}\0{entry.kind}\0{entry.target}\0{size}\0")
            if left and 0 < size <= _MAX_BYTES_READ and view.may(under(top, name), os.R_OK):
                left -= 1
                yield from view.content(under(top, name)).chunks()

    return Content(0, outline).sha1
