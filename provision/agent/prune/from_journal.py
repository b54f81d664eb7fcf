"""What the journal adds to the prune record: which runs were undone, and what runs made without recording it."""

import base64
import contextlib
import os
from typing import Dict, Iterator, List, NamedTuple, Optional, Tuple

from provision.agent.failure import Failure
from provision.agent.journal import claims
from provision.agent.journal.records import Record
from provision.agent.journal.store import StoredRun, newest_first, stored_runs
from provision.agent.protocol import Claim
from provision.agent.system.lines import Lines
from provision.agent.view import View

_Key = Tuple[str, str, str]
_KINDS = {"file": claims.FILE, "link": claims.LINK, "directory": claims.FOLDER}


class RunStates:
    """Reads only as far back as it has to."""

    def __init__(self, view: View) -> None:
        self._unread: Iterator[StoredRun] = newest_first(view.resolve(view.state_dir))
        self._parts: Dict[str, StoredRun] = {}

    def is_kept(self, run: str) -> bool:
        while run not in self._parts:
            part = next(self._unread, None)
            if part is None:
                return False
            self._parts.setdefault(part.id, part)
        return True

    def is_undone(self, run: str) -> bool:
        return self.is_kept(run) and self._parts[run].undone


class Origin(NamedTuple):
    run: str
    digest: str  # of a file


class UnrecordedWork:
    """What a playbook made in runs that were interrupted, or older than the record. It knows no settings or lines."""

    def __init__(self, view: View, playbook: str, this_run: str) -> None:
        self._view, self._stem, self._this_run = view, _stem(playbook), this_run
        self._made: Optional[Dict[_Key, Origin]] = None
        self._rewrites: Dict[str, List[Tuple[StoredRun, Optional[Record]]]] = {}  # by path, with what was there before

    def origin(self, claim: Claim) -> Optional[Origin]:
        if claim.kind in claims.BY_VALUE:
            return None
        made = self._made = self._read() if self._made is None else self._made
        if not (made or self._rewrites) or claim.kind in claims.CRON_ENTRIES:
            return made.get((claim.kind, claim.path, claim.name))
        kind = {claims.EDITED_FILE: claims.FILE, claims.SCHEDULE: claims.FOLDER}.get(claim.kind, claim.kind)
        with contextlib.suppress(Failure, OSError):
            path = self._view.resolve(claim.path, follow=claim.kind in (claims.BLOCK, claims.EDITED_FILE))
            return self._block_origin(path, claim) if kind == claims.BLOCK else made.get((kind, path, claim.name))
        return None

    def _block_origin(self, path: str, claim: Claim) -> Optional[Origin]:
        """The last run that wrote the file while it lacked the block. Older journals don't name blocks."""
        marker = os.fsencode(claim.name.partition("\n")[0])
        for part, before in reversed(self._rewrites.get(path, [])):
            if before is None:
                return Origin(part.id, "")
            blob = self._view.read(os.path.join(part.folder, before["blob"])) if "blob" in before else None
            text = base64.b64decode(before["data"]) if "data" in before else blob
            if text is not None and marker not in Lines(text).texts:
                return Origin(part.id, "")
        return None

    def _read(self) -> Dict[_Key, Origin]:
        made: Dict[_Key, Origin] = {}
        for part in stored_runs(self._view.resolve(self._view.state_dir)):
            is_same_playbook = self._stem in map(_stem, part.header.get("playbook", "").split())
            if is_same_playbook and part.id != self._this_run and not part.undone:
                with contextlib.suppress(Failure, OSError):  # what a damaged run made counts as not ours
                    for record in part.records():
                        _follow(made, record, part.id)
                        if record["type"] == "change" and "sha1" in (record["after"] or {}):
                            self._rewrites.setdefault(record["path"], []).append((part, record["before"]))
        return made


def _stem(playbook: str) -> str:
    return os.path.splitext(os.path.basename(playbook))[0]


def _follow(made: Dict[_Key, Origin], record: Record, run: str) -> None:
    def note(key: _Key, is_new: bool, digest: str) -> None:
        if is_new or key in made:
            made[key] = Origin(run if is_new else made[key].run, digest)

    if record["type"] == "change" and record["after"] is None:
        made.pop((_KINDS.get(record["before"] and record["before"]["kind"], ""), record["path"], ""), None)
    elif record["type"] == "change" and record["after"]["kind"] in _KINDS:
        after = record["after"]
        note((_KINDS[after["kind"]], record["path"], ""), record["before"] is None, after.get("sha1", ""))
    elif record["type"] == "crontab" and not record["user"]:
        from provision.agent.tools.cron.table import Table

        old, new = (Table(os.fsencode(record[name] or "")) for name in ("old", "new"))
        for name in set(new.jobs()) - set(old.jobs()):
            is_new = new.job(name) not in (record["old"] or "").splitlines()  # or it only got a name
            note((claims.CRON_JOB, record["node"], name), is_new, "")
        for name in set(new.variables()) - set(old.variables()):
            note((claims.CRON_VARIABLE, record["node"], name), True, "")
