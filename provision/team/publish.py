"""Publishes one draft through its maintainer's account."""

from __future__ import annotations

import hashlib
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from provision.agent.member.install import ENGINE_START, unpack
from provision.agent.protocol import STATUS_FOLDER, Operation
from provision.agent.system.typed_json import Malformed, from_json, to_json
from provision.agent.team.folder import JOIN
from provision.agent.team.manifest import Archive, Interpreter, Maintainer, Manifest
from provision.agent.team.release import MAX_BYTES, PROJECT, parse_release
from provision.agent.team.signature import fingerprint
from provision.agent.team.trust import Trust
from provision.engine.events import Activity
from provision.engine.pool import ConnectionPool
from provision.engine.variables import RunVariables
from provision.errors import AgentError, InputError, ProvisionError
from provision.schedules import settings
from provision.source.project import current_project
from provision.team.changes import ReleaseChange, changes_between
from provision.team.draft import Draft
from provision.team.engine_archive import engine_archive, oldest_minor
from provision.team.inventory_copy import encoded, encoded_layer
from provision.team.signing import SigningKey, join_script, release_archive

_REQUESTS = "provision.agent.modules._internal.releases"
_TO_BE_MADE = Interpreter("one that conda will make")


class PublishRequest(NamedTuple):
    is_playbook_named: bool
    message: str
    folder: str | None
    python: str | None
    new_key: bool
    check: bool


class FolderState(NamedTuple):
    """The answer of InspectReleases."""

    folder: str
    status_dir: str
    key: str
    uid: int
    uids: dict[str, int]
    owner: int
    closed: str  # a folder above it that only its owner can enter
    revision: int  # the next
    trust: Trust | None
    previous: Manifest | None = None
    intact: list[str] = []  # noqa: RUF012 - of the previous release's archives
    is_sound: bool = False
    join_owner: int | None = None


class Publication(NamedTuple):
    cluster: str
    folder: str
    revision: int
    is_new: bool  # false if the last release is the same, and stays
    is_first: bool
    changes: list[ReleaseChange]
    members: list[str]
    python: str
    size: int
    join: str
    warnings: list[str]
    join_sha256: str = ""  # if it was written
    new_fingerprint: str = ""  # if members must be told of a new key


class Publisher:
    def __init__(self, pool: ConnectionPool, draft: Draft, request: PublishRequest) -> None:
        self._pool, self._draft, self._request, self._name = pool, draft, request, draft.publisher.target
        known = RunVariables(pool)
        self._destination, self._scope = known.destination(self._name), known.of_target(self._name, None, {})

    def _ask(self, request: str, doing: str, **arguments: Any) -> Any:
        given = {key: value for key, value in arguments.items() if value is not None}
        operation = Operation(f"{_REQUESTS}:{request}", given, name=doing)
        result = self._destination.run_one(
            operation, lambda text: self._pool.emit(Activity(self._name, doing, text))
        ).result
        if result.get("failed"):
            raise ProvisionError(str(result.get("msg")))
        return result

    def publish(self) -> Publication:
        draft, request, state = self._draft, self._request, self._inspect()
        previous, key = state.previous, SigningKey(state.key.encode())
        if previous and previous.playbook != draft.project.playbook and not request.is_playbook_named:
            command = shlex.join(["provision", "publish", previous.playbook])
            raise ProvisionError(f"release {previous.revision} has another playbook; name the one you mean: {command}")
        me = Maintainer(draft.publisher.user, draft.publisher.login, state.uid)
        maintainers, pinned = self._maintainers(state, me), state.trust and state.trust.keys.get(me.login)
        is_key_changed = pinned not in (None, key.public)
        if is_key_changed and not request.new_key:
            raise ProvisionError(
                f"{self._name} lacks the key that signed your last release, and members refuse any other. Publish from "
                "the home that has it, or add --new-key and send members the line that is then printed"
            )
        engine = engine_archive()
        digest = hashlib.sha256(engine).hexdigest()
        is_engine_there = (
            previous is not None and previous.engine.sha256 == digest and previous.engine.file in state.intact
        )
        archive = (
            previous.engine if previous and is_engine_there else Archive(f"engine-{os.urandom(6).hex()}.zip", digest)
        )
        manifest = self._manifest(state, me, maintainers, archive, self._python(state, maintainers))
        changes, packed = changes_between(previous, manifest), release_archive(manifest, draft.project.files)
        _require_small(len(packed) + len(engine), draft)
        is_whole = state.is_sound and all(one.file in state.intact for one in (archive, manifest.python.archive) if one)
        owners = [one.uid for one in maintainers]
        is_join_replaced = state.join_owner not in owners and state.uid == state.owner
        is_new = bool(changes) or not is_whole or is_key_changed or is_join_replaced
        users = list(dict.fromkeys(member.user for member in draft.members if not member.left))
        python = "packed with the release" if manifest.python.archive else manifest.python.path
        revision = manifest.revision if is_new or previous is None else previous.revision
        about = (changes, users, python, len(packed) + len(engine), os.path.join(state.folder, JOIN))
        warnings = [] if draft.is_sandbox else list(_warnings(state, owners))
        publication = Publication(draft.cluster, state.folder, revision, is_new, previous is None, *about, warnings)
        if is_new:
            _try_out(engine, packed, self._name)
        if request.check or not is_new:
            return publication
        release = key.signed(packed)
        start = state.trust or Trust(state.folder, state.owner, [], {}, 0, "")
        trust = start.after(parse_release(release, state.folder), state.owner)
        join, made = join_script(trust), manifest.python.archive
        answer = self._ask(
            "PublishRelease",
            "publishing",
            trust=to_json(trust),
            key=key.pem,
            release=release,
            join=join,
            engine_file=archive.file,
            engine=None if is_engine_there else engine,
            python_file=made.file if made and made.file not in state.intact else None,
        )
        return publication._replace(
            join_sha256=hashlib.sha256(join).hexdigest() if answer["has_join"] else "",
            new_fingerprint=fingerprint(key.public) if is_key_changed else "",
        )

    def _inspect(self) -> FolderState:
        folder = self._request.folder or settings.release_folder(self._scope)
        if folder is None:
            raise ProvisionError(f"{self._draft.cluster} has no team area; set team_work, or name a folder with --to")
        status_dir = settings.status_dir(self._scope)
        if status_dir is None and "schedule_status_dir" not in self._scope:
            status_dir = os.path.join(os.path.dirname(folder.rstrip("/")), STATUS_FOLDER)
        logins = [member.login for member in self._draft.maintainers]
        where = {"folder": folder, "is_named": bool(self._request.folder), "status_dir": status_dir}
        answer = self._ask("InspectReleases", "reading releases", **where, logins=logins)
        try:
            return from_json(FolderState, answer)
        except Malformed as error:
            raise AgentError(f"the list of releases is invalid ({error})") from None

    def _maintainers(self, state: FolderState, me: Maintainer) -> list[Maintainer]:
        draft, accepted = self._draft, state.trust.maintainers if state.trust else []
        if accepted and me.login not in [one.login for one in accepted]:
            who = " or ".join(one.user for one in accepted)
            raise ProvisionError(f"members accept only releases by {who}, who can add you to `maintainers` and publish")
        for member in draft.maintainers:
            if not draft.is_sandbox and member.login not in state.uids:
                raise ProvisionError(
                    f"the maintainer {member.user} has no account {member.login} here; correct the login"
                )
        uids = {} if draft.is_sandbox else state.uids
        named = [Maintainer(member.user, member.login, uids.get(member.login, me.uid)) for member in draft.maintainers]
        return named or accepted or [me]

    def _python(self, state: FolderState, maintainers: list[Maintainer]) -> Interpreter:
        before, wanted = state.previous and state.previous.python, self._request.python
        if before and before.archive and before.archive.file in state.intact and not wanted:
            return before
        # The one that was named or found before stays, for as long as it will do.
        for choice in [before.path] if before and not before.archive and not wanted else []:
            try:
                return self._find_python(state, maintainers, None if self._draft.is_sandbox else choice)
            except (AgentError, InputError):
                raise
            except ProvisionError:
                pass
        return self._find_python(state, maintainers, wanted)

    def _find_python(self, state: FolderState, maintainers: list[Maintainer], wanted: str | None) -> Interpreter:
        found = self._ask(
            "FindPython",
            "finding a Python for the team",
            folder=state.folder,
            wanted=wanted,
            oldest_minor=oldest_minor(),
            teammates=[member.login for member in self._draft.members],
            maintainers=[one.uid for one in maintainers],
            is_sandbox=self._draft.is_sandbox,
            may_make=not self._request.check,
        )["python"]
        return from_json(Interpreter, found) if found else _TO_BE_MADE

    def _manifest(
        self, state: FolderState, me: Maintainer, maintainers: list[Maintainer], engine: Archive, python: Interpreter
    ) -> Manifest:
        draft, project = self._draft, current_project()
        return Manifest(
            revision=state.revision,
            time=time.time(),
            publisher=me,
            message=self._request.message,
            folder=state.folder,
            cluster=draft.cluster,
            is_sandbox=draft.is_sandbox,
            status_dir=state.status_dir,
            maintainers=maintainers,
            engine=engine,
            python=python,
            playbook=draft.project.playbook,
            files={name: file.digest for name, file in draft.project.files.items()},
            members=draft.members,
            layers=[encoded_layer(layer) for layer in draft.layers],
            extra_vars=encoded(self._pool.options.extra_vars, "--extra-vars"),
            gathers_facts=project.gathers_facts,
            ansible_managed=project.ansible_managed,
        )


def _warnings(state: FolderState, maintainers: list[int]) -> Iterator[str]:
    if state.closed:
        yield f"members can't reach the release, since only its owner can enter {state.closed}; choose another --to"
    keeps_join = state.uid != state.owner and state.join_owner not in (None, *maintainers)
    if state.owner not in maintainers or keeps_join:
        yield (
            f"somebody who is no longer a maintainer can change what newcomers run as `join` in {state.folder}; "
            "rename that folder, and publish again"
        )


def _require_small(size: int, draft: Draft) -> None:
    if size > MAX_BYTES - 10_000:
        name, file = max(
            draft.project.files.items(), key=lambda item: len(item[1].data), default=("the inventory", None)
        )
        largest = f"{name} ({len(file.data) / 1e6:.1f} MB)" if file else name
        raise ProvisionError(
            f"the release would take {size / 1e6:.1f} MB, and the limit is {MAX_BYTES // 1_000_000} MB. Its largest "
            f"part is {largest}; put that on the team's storage and use remote_src, or list it in publish_exclude"
        )


def _try_out(engine: bytes, release: bytes, target: str) -> None:
    """Has the packed engine check the packed project, with nothing else to import or to read."""
    with tempfile.TemporaryDirectory() as scratch:
        unpack(engine, f"{scratch}/engine")
        Path(scratch, "release", PROJECT).mkdir(parents=True)
        unpack(release, f"{scratch}/release")
        start = [sys.executable, "-I", "-S", "-B", f"{scratch}/engine/{ENGINE_START}", f"{scratch}/release"]
        argv, environment = [*start, "apply-release", target, "--syntax-check"], {**os.environ, "HOME": scratch}
        done = subprocess.run(argv, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        errors = os.fsdecode(done.stderr).strip()
        raise ProvisionError(f"the release would not work for members, who have only this project's files:\n{errors}")
