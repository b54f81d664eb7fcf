"""What a member's job does first: follow the team's releases, and find out whether its own settings are out of date."""

import contextlib
import os
from typing import List, NamedTuple, Optional

from provision.agent.failure import Failure, explain
from provision.agent.job.storage_timeout import with_timeout
from provision.agent.runtime.frames import Message
from provision.agent.schedules.schedule import Schedule, add_command
from provision.agent.system.disk import Disk
from provision.agent.system.heartbeat import Heartbeat, TimedOut
from provision.agent.system.process import run_process
from provision.agent.system.typed_json import from_json
from provision.agent.system.wire_text import from_wire
from provision.agent.team.folder import open_folder
from provision.agent.team.interpreter import why_replaceable
from provision.agent.team.manifest import JobInputs
from provision.agent.team.membership import MemberHome, Membership, read_manifest
from provision.agent.team.report import UNSAFE_PYTHON
from provision.agent.team.trust import any_key, newest_release
from provision.agent.view import View

_UPDATE_SECONDS = 3600


class TeamCheck(NamedTuple):
    output: List[str]  # for the log
    has_updated: bool = False
    failure: str = ""  # of the update
    held_back: str = ""  # why the job may not change anything


def check_team(schedule: Schedule, plan: Message, heartbeat: Heartbeat) -> Optional[TeamCheck]:
    """None unless this account has joined a team."""
    home = MemberHome(schedule.environment["HOME"])
    try:
        membership = home.membership()
        if membership is None:
            return None
        before = home.applied()
        check = _update(home, membership, schedule, heartbeat)._replace(has_updated=home.applied() != before)
        held_back = (
            "" if check.has_updated or "team" not in plan else _why_behind(home, schedule, from_wire(plan["team"]))
        )
    except (Failure, OSError) as error:
        reason = error.message if isinstance(error, Failure) else explain(error)
        return TeamCheck(
            [], failure=reason, held_back=f"it can't tell whether it is up to date: {reason}" * ("team" in plan)
        )
    if held_back and not check.failure:
        _announce(home, f"your job {schedule.name} holds back its changes, as {held_back}")
    return check._replace(held_back=held_back)


def _announce(home: MemberHome, problem: str) -> None:
    with contextlib.suppress(Failure, OSError):
        membership = home.membership()
        if membership:
            with_timeout(lambda: home.announce(membership, problem))


def _update(home: MemberHome, membership: Membership, schedule: Schedule, heartbeat: Heartbeat) -> TeamCheck:
    view = View(Disk(heartbeat), home.home, schedule.environment, 0)
    reason = None
    with contextlib.suppress(Failure):  # the update replaces a damaged copy
        reason = why_replaceable(view, read_manifest(home.release).python)
    if reason:
        problem = f"{UNSAFE_PYTHON}: {reason}"
        _announce(home, problem)
        return TeamCheck([], failure=problem)
    # A dead mount must cost seconds, and not the hour that an update may take.
    with contextlib.suppress(FileNotFoundError, PermissionError):
        with_timeout(lambda: os.stat(membership.trust.folder).st_ino)
    heartbeat.allow(_UPDATE_SECONDS)
    try:
        ran = run_process([home.launcher, "update", "--unattended"], "/", schedule.environment, None, heartbeat)
    except TimedOut:
        return TeamCheck([], failure=f"the update took over {_UPDATE_SECONDS // 60} minutes")
    finally:
        heartbeat.allow(0)
    errors = " ".join(os.fsdecode(ran.stderr).split())[-500:] or "a task failed; run: provision update"
    if ran.rc not in (0, 3) and ran.stderr:
        _announce(home, errors)
    return TeamCheck(os.fsdecode(ran.stdout + ran.stderr).splitlines(), failure="" if ran.rc in (0, 3) else errors)


def _why_behind(home: MemberHome, schedule: Schedule, rendered_from: Message) -> str:
    """This only reads the release, so a key that is not pinned may stop the job, but can't make it act."""
    membership = home.membership()
    assert membership

    def compare() -> str:
        try:
            with open_folder(membership.trust.folder) as folder:
                manifest = newest_release(folder, membership.trust, any_key)[0].manifest
        except Failure as failure:
            return f"it can't tell whether it is up to date: {failure.message}"
        if manifest.digest_of(schedule.target, from_json(JobInputs, rendered_from)) == rendered_from["digest"]:
            return ""
        is_applied = home.applied().revision == manifest.revision
        remedy = add_command(schedule.playbook, schedule.at, schedule.name) if is_applied else "provision update"
        return f"release {manifest.revision} changes its settings; run: {remedy}"

    return str(with_timeout(compare))
