"""The modules that `provision publish` runs in a maintainer's account."""

import contextlib
import hashlib
import os
import pwd
import sys
from typing import Dict, List, Optional

from provision.agent import steps
from provision.agent.apply.actions import Action, StepContext
from provision.agent.content import Content
from provision.agent.failure import Failure
from provision.agent.fields import BOOL, BYTES, INT, MAPPING, PATH, TEXT, ListOf, optional, required
from provision.agent.filesystem import DIRECTORY
from provision.agent.modes import Mode
from provision.agent.module import Module
from provision.agent.protocol import Result
from provision.agent.schedules.status_dir import read_board
from provision.agent.steps import Attrs, StepGenerator, Steps
from provision.agent.system.typed_json import from_json, to_json
from provision.agent.team import interpreter, publishing, stored
from provision.agent.team.folder import JOIN, ReleaseFolder, open_folder
from provision.agent.team.manifest import Archive, Interpreter
from provision.agent.team.newest import newest_for, pins
from provision.agent.team.portable_python import make_python
from provision.agent.team.publisher_home import PublisherHome
from provision.agent.team.release import file_name
from provision.agent.team.report import REPORT_SUFFIX, report_of
from provision.agent.team.trust import Trust, judge, unchanged_key
from provision.agent.tools.conda.locations import find_tool
from provision.agent.upkeep.perms_job import RELEASES_MARKER
from provision.agent.view import View, user_name

_PRIVATE_FOLDER, _PRIVATE_FILE = Attrs(Mode(0o700)), Attrs(Mode(0o600))
_MARKER_TEXT = b"This folder holds a team's releases. provision's permission sync leaves it alone.\n"
_MAX_REPORTED_REVISION = 100000


def _absolute(view: View, path: str) -> str:
    """Links stay in it, since the path that people know may lead elsewhere on another node."""
    return os.path.normpath(os.path.join(view.home, path))


def _uids(logins: List[str]) -> Dict[str, int]:
    found = {}
    for login in logins:
        with contextlib.suppress(KeyError):
            found[login] = pwd.getpwnam(login).pw_uid
    return found


class InspectReleases(Module):
    """What the next release starts from."""

    folder = required(PATH, "The folder of releases.")
    is_named = required(BOOL, "Otherwise it is the usual one, and gives way to one that this team is known to use.")
    status_dir = optional(PATH, "The team's status folder.")
    logins = required(ListOf(TEXT), "The logins of the maintainers that the inventory names.")

    def run(self, view: View) -> Steps:
        yield from ()
        path, home, pinned = _absolute(view, self.folder), PublisherHome(view), pins(view)
        status_dir, uids = _absolute(view, self.status_dir) if self.status_dir else "", _uids(self.logins)
        if not self.is_named and set(pinned) - {path}:
            with contextlib.suppress(Failure):
                known = newest_for(view, path, status_dir)
                path = known.folder if known else path
        view.resolve(path, follow=False, to_write=True)
        if view.kind(os.path.dirname(path)) != DIRECTORY:
            raise Failure(f"there is no folder {os.path.dirname(path)}; have the storage mounted, or correct --to")
        trust = pinned.get(path)
        found: Result = {"folder": path, "status_dir": status_dir, "key": os.fsdecode(home.key() or b"")}
        found.update(uid=os.geteuid(), uids=uids, owner=os.geteuid(), closed=_closed_above(view, path))
        found.update(trust=trust and to_json(trust), revision=1 + (trust.revision if trust else _reported(status_dir)))
        if os.path.islink(path):
            raise Failure(f"{path} is a link, which a teammate could redirect; remove it, or give the real folder")
        if os.path.lexists(path):
            with open_folder(path) as folder:
                _require_owner(folder, [trust.owner, *trust.uids] if trust else [os.geteuid(), *uids.values()])
                found.update(_contents(folder, trust, found["revision"]))
        return found


def _closed_above(view: View, path: str) -> str:
    """A folder on the way that only its owner can enter."""
    entries = ((place, view.entry(place)) for place in interpreter.with_parents([view.resolve(os.path.dirname(path))]))
    return next((place for place, entry in entries if entry and not entry.mode & 0o011), "")


def _require_owner(folder: ReleaseFolder, maintainers: List[int]) -> None:
    """What the folder itself says of its maintainers proves nothing: a teammate may have put it there."""
    if folder.status.st_uid not in maintainers:
        raise Failure(
            f"{folder.path} belongs to {user_name(folder.status.st_uid)}, who is not one of your `maintainers`. "
            "If they keep the team's releases, ask them to add you, and name them too; otherwise move it away"
        )


def _reported(status_dir: str) -> int:
    """If the folder is lost, members still refuse any number below the one that they have."""
    with contextlib.suppress(OSError):
        reports = read_board(status_dir, REPORT_SUFFIX, lambda record: report_of(record)._asdict())
        numbers = [one["summary"]["revision"] for one in reports if "summary" in one]
        return int(max([0, *(number for number in numbers if number <= _MAX_REPORTED_REVISION)]))
    return 0


def _contents(folder: ReleaseFolder, pinned: Optional[Trust], lowest: int) -> Result:
    owner = folder.status.st_uid
    names = [name for name in folder.names() if not name.startswith(".new-")]
    if names and RELEASES_MARKER not in names:
        raise Failure(f"{folder.path} holds other files, and releases need a folder of their own; correct --to")
    release, trust, problem = judge(folder, pinned or Trust.in_owner_of(folder), unchanged_key)
    if problem and "has format" in problem.message:
        raise problem
    numbers = [revision for revision, status in folder.releases() if status.st_uid in trust.uids]
    revision = max([lowest if pinned or not numbers else 1, *(number + 1 for number in numbers)])
    while folder.lstat(file_name(revision)):
        revision += 1
    found: Result = {"owner": owner, "revision": revision, "trust": to_json(trust) if release or pinned else None}
    if release:
        archives = filter(None, [release.manifest.engine, release.manifest.python.archive])
        found.update(previous=to_json(release.manifest), intact=[one.file for one in archives if folder.has(one)])
        join = folder.lstat(JOIN)
        found.update(is_sound=not problem and join is not None, join_owner=join and join.st_uid)
    return found


class FindPython(Module):
    """A Python for the engine that the team can run and no teammate can change."""

    folder = required(PATH, "The folder of releases.")
    wanted = optional(TEXT, "Its path, or `conda` to make one.")
    oldest_minor = required(INT, "10 for Python 3.10.")
    teammates = required(ListOf(TEXT), "The team's logins.")
    maintainers = required(ListOf(INT), "The maintainers' user ids.")
    is_sandbox = required(BOOL, "All accounts are one, so there is nothing to check.")
    may_make = required(BOOL, "Whether to make one with conda if none will do. Otherwise the answer is null.")

    def run(self, view: View) -> Steps:
        if self.is_sandbox and not self.wanted:
            return {"python": to_json(Interpreter(view.resolve(sys.executable)))}
        reasons, is_named = [], self.wanted not in (None, "conda")
        named = [view.which(view.expand(self.wanted or "")) or str(self.wanted)] if is_named else []
        for path in named if self.wanted else interpreter.candidates(view, self.oldest_minor):
            try:
                return {"python": to_json((yield from self._checked(view, view.resolve(path))))}
            except Failure as failure:
                reasons.append(f"{path}: {failure.message}")
        tool = find_tool(view)
        if is_named or tool is None:
            raise Failure(
                f"members need Python 3.{self.oldest_minor} or newer, which the team can run and no teammate can change"
                + "".join(f"\n  {reason}" for reason in reasons)
                + "\nName one with --python PATH, or put conda or micromamba on your PATH there, and one will be made."
            )
        if not self.may_make:
            return {"python": None}
        home = PublisherHome(view)
        yield from _make_home(view, home)
        program, content = yield from make_python(view, tool, home.python_prefix, self.oldest_minor)
        yield steps.File(home.python_archive, content, _PRIVATE_FILE)
        archive = Archive(f"python-{os.urandom(6).hex()}.zip", hashlib.sha256(content.read()).hexdigest())
        return {"python": to_json(Interpreter(program, archive))}

    def _checked(self, view: View, path: str) -> StepGenerator[Interpreter]:
        area = view.entry(os.path.dirname(self.folder))
        gid, team = area.gid if area else -1, set(_uids(self.teammates).values())

        def vetted(python: Interpreter) -> Interpreter:
            owners = {*interpreter.outside_owners(view, python, team, gid), *self.maintainers}
            python = python._replace(owners=sorted(owners))
            reason = interpreter.why_replaceable(view, python) or interpreter.why_closed(view, python, gid)
            if reason:
                raise Failure(reason)
            return python

        if not view.which(path):
            raise Failure("there is no such program")
        # Before it is run, or a teammate's Python would run in the maintainer's account.
        vetted(Interpreter(path, places=interpreter.with_parents([path]), prefix=os.path.dirname(path)))
        return vetted((yield from interpreter.examine(view, path, self.oldest_minor)))


def _make_home(view: View, home: PublisherHome) -> StepGenerator[None]:
    if view.entry(home.folder) is None:
        yield steps.Directory(home.folder, _PRIVATE_FOLDER)


class PublishRelease(Module):
    """Put a release in the folder, after what it needs."""

    trust = required(MAPPING, "What is pinned once this release is there.")
    key = required(BYTES, "The private key, to keep.")
    release = required(BYTES, "The release's file.")
    join = required(BYTES, "The script for new members.")
    engine_file = required(TEXT, "The name of the engine's archive.")
    engine = optional(BYTES, "That archive, unless it is there.")
    python_file = optional(TEXT, "The name for the Python that was just made.")

    def run(self, view: View) -> Steps:
        home, trust = PublisherHome(view), from_json(Trust, self.trust)
        yield from _make_home(view, home)
        yield steps.Exclusive(home.trust_file(trust.folder))
        if view.read(home.key_file) not in (None, self.key):
            raise Failure("another publish made your key just now; publish again")
        yield steps.File(home.key_file, Content.of(self.key), _PRIVATE_FILE)
        has_join = yield from _WriteRelease(self, trust, home)
        yield steps.File(home.trust_file(trust.folder), Content.of(stored.encode(trust)), _PRIVATE_FILE)
        yield steps.Absent(home.python_archive)
        return {"has_join": has_join}


class _WriteRelease(Action[bool]):
    """Returns whether `join` was written. Only its owner and the folder's can replace it."""

    def __init__(self, given: PublishRelease, trust: Trust, home: PublisherHome) -> None:
        self._given, self._trust, self._home = given, trust, home

    def apply(self, context: StepContext) -> bool:
        given, trust = self._given, self._trust
        publishing.make_folder(trust.folder)
        with open_folder(trust.folder) as folder:
            if folder.status.st_uid != trust.owner:
                raise Failure(f"{trust.folder} was replaced just now; publish again")
            names = [name for name in folder.names() if not name.startswith(".new-")]
            if names and RELEASES_MARKER not in names:  # a teammate may have renamed a private folder of ours
                raise Failure(f"{trust.folder} was replaced just now; publish again")
            publishing.secure_folder(folder, is_shared=set(trust.uids) != {trust.owner})
            if not names:
                publishing.write(folder, RELEASES_MARKER, [_MARKER_TEXT])
            if given.engine:
                publishing.write(folder, given.engine_file, [given.engine])
            if given.python_file:
                publishing.write(folder, given.python_file, context.files.content(self._home.python_archive).chunks())
            context.heartbeat.checkpoint(trust.folder)
            publishing.write(folder, file_name(trust.revision), [given.release])
            has_join = publishing.may_replace(folder, JOIN)
            if has_join:
                publishing.write(folder, JOIN, [given.join], 0o755, new=False)
            publishing.remove_old(folder, {*trust.uids, os.geteuid()}, context.heartbeat.tick)
        return has_join
