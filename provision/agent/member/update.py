"""Verifies the newest release, previews it, asks, and has its own engine apply it."""

import contextlib
import os
import shlex
import subprocess
import sys
import time
from typing import Dict, List, NamedTuple, Optional, Tuple

from provision.agent.failure import Failure, explain
from provision.agent.member.identity import own_member
from provision.agent.member.install import Copy, link_command, make_member_folder, require_private
from provision.agent.system.disk import Disk
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.system.login import login_environment
from provision.agent.system.printable import printable
from provision.agent.system.stray_processes import StrayProcesses
from provision.agent.team import stored
from provision.agent.team.folder import open_folder
from provision.agent.team.interpreter import why_replaceable
from provision.agent.team.membership import COMMAND, MemberHome, Membership
from provision.agent.team.release import Release
from provision.agent.team.report import DRIFTED, FAILED, OK
from provision.agent.team.signature import fingerprint
from provision.agent.team.trust import Trust, newest_release
from provision.agent.view import View

DONE, BAD_INPUT, REFUSED, ATTENTION, INTERRUPTED = 0, 1, 2, 3, 130


class Request(NamedTuple):
    yes: bool = False
    check: bool = False
    follow: Optional[bool] = None
    unattended: bool = False  # from a scheduled job
    target: Optional[str] = None
    trusted_key: Optional[str] = None  # a fingerprint
    diff: bool = False
    json: bool = False
    verbose: int = 0
    quiet: bool = False


class RunOutcome(NamedTuple):
    """What the engine leaves for us, as names of tasks."""

    changed: List[str]
    failed: List[str]


class _Unanswered(Failure):
    pass


def update(request: Request, offered: Optional[Trust] = None) -> int:
    """`offered` is what `join` pins. It counts only for an account that has not pinned that folder already."""
    updater = _Updater(request)
    try:
        return updater.run(offered)
    except (Failure, OSError) as error:
        message = error.message if isinstance(error, Failure) else explain(error)
        updater.say(message, is_error=True)
        if request.unattended and updater.membership:
            with contextlib.suppress(Failure, OSError):
                updater.home.announce(updater.membership, message)
        return BAD_INPUT if isinstance(error, _Unanswered) else REFUSED
    except KeyboardInterrupt:
        return INTERRUPTED


class _Updater:
    def __init__(self, request: Request) -> None:
        self._request, self._heartbeat = request, Heartbeat()
        self._disk, self._environment = Disk(self._heartbeat), dict(os.environ)
        self._umask = os.umask(0o077)
        os.umask(self._umask)
        self.home = MemberHome(os.path.expanduser("~"))
        self._view = View(self._disk, self.home.home, self._environment, self._umask)
        self.membership: Optional[Membership] = None

    def say(self, text: str, is_error: bool = False) -> None:
        if is_error or not self._request.quiet:
            stream = sys.stderr if is_error or self._request.json else sys.stdout
            stream.buffer.write(os.fsencode(printable(text) + "\n"))
            stream.flush()

    def _agrees(self, question: str) -> bool:
        sys.stderr.write(f"{question} [y/N] ")
        sys.stderr.flush()
        answer = sys.stdin.readline() if sys.stdin else ""
        if not answer:
            sys.stderr.write("\n")
            raise _Unanswered("there was no answer, so nothing was changed; to go ahead without one, add --yes")
        return answer.strip().lower() in ("y", "yes")

    def _check_key(self, release: Release, is_changed: bool) -> None:
        request, manifest, mark = self._request, release.manifest, fingerprint(release.key)
        who = f"release {manifest.revision} is signed by {manifest.publisher.user}"
        if request.trusted_key == mark:
            return
        if is_changed:
            # Without the fingerprint, so that nobody pastes a forger's.
            raise Failure(f"{who}, but not with the key that you pinned; ask them for the `--trust` line that it needs")
        if request.unattended:
            raise Failure(f"{who}, whose key you have not pinned yet; run: provision update")
        self.say(f"The {who}, a maintainer whose key you have not seen before: {mark}")
        if not request.yes and not self._agrees("Trust that key?"):
            raise Failure("nothing was changed")

    def run(self, offered: Optional[Trust]) -> int:
        request, home = self._request, self.home
        if request.json and not (request.yes or request.check):
            raise _Unanswered("--json can't ask; add --yes or --check")
        require_private(self._view, [home.folder, os.path.dirname(os.path.join(home.home, COMMAND))])
        old = self.membership = home.membership()
        if old and offered and old.trust.folder != offered.folder:
            self.say(f"This takes the place of the team in {old.trust.folder}, which you joined earlier.")
            old = None
        pinned = old.trust if old else offered
        if pinned is None:
            raise _Unanswered("this account has not joined a team; run the `join` line that your lead sent round")
        with open_folder(pinned.folder) as folder:
            release, trust = newest_release(folder, pinned, self._check_key)
            manifest = release.manifest
            if old and not request.check and trust != old.trust:  # whatever follows, it is never rolled back
                old = self.membership = old._replace(trust=trust)
                home.save(old)
            member = own_member(manifest, self._environment, request.target or (old.target if old else None))
            reason = why_replaceable(self._view, manifest.python)
            if reason:
                raise Failure(f"a teammate could change the team's Python: {reason}; ask a maintainer to publish again")
            follow = (old is not None and old.follow) if request.follow is None else request.follow
            umask = old.umask if old and request.unattended else self._umask
            new = Membership(member.target, trust, manifest.status_dir, follow, umask)
            with contextlib.closing(Copy(self._view, home, folder, release)) as copy:
                if old and request.unattended:
                    return self._at_night(copy, release, new._replace(outcome=old.outcome, tasks=old.tasks))
                return self._by_hand(copy, release, new, is_joining=old is None or not home.applied().revision)

    def _by_hand(self, copy: Copy, release: Release, membership: Membership, is_joining: bool) -> int:
        request, manifest, applied = self._request, release.manifest, self.home.applied()
        publisher, day = manifest.publisher, time.strftime("%Y-%m-%d %H:%M", time.localtime(manifest.time))
        who = publisher.user + f" ({publisher.login})" * (publisher.login != publisher.user)
        self.say(
            f"Release {manifest.revision}, published by {who} on {day}"
            + f": {manifest.message}" * bool(manifest.message)
        )
        if is_joining:
            names = ", ".join(one.user for one in manifest.maintainers)
            self.say(f"You join as {membership.target}. Releases by {names} will be able to change your account.")
        elif applied.revision and applied.digest != release.digest:
            self.say(f"You have release {applied.revision}.")
        if request.check or not request.yes:
            code, outcome = self._engine(copy, membership, ["--check"])
            if request.check or outcome is None or code == INTERRUPTED:
                return code
            if not (outcome.changed or outcome.failed or is_joining):
                self._install(copy, membership)
                self.say(f"Your account is up to date.{self._about_following(membership)}")
                return self._announce(membership)
            if not self._agrees("The preview failed. Try anyway?" if outcome.failed else "Apply these changes?"):
                self.say("Nothing was changed.", is_error=True)
                return ATTENTION
        code = self._apply(copy, membership)
        command = f"~/{COMMAND}" if self._has_command else shlex.quote(self.home.launcher)
        if code not in (DONE, ATTENTION):
            self.say(f"When that is put right, run: {command} update", is_error=True)
            return code
        self.say(f"Your account has release {manifest.revision}.{self._about_following(membership)}")
        if is_joining and self._has_command:
            self.say(f"From your next login, `provision` works in any folder. Until then it is {command}.")
        elif is_joining:
            self.say(f"Your own ~/{COMMAND} stays. If it has no `update` command, use {command}.")
        return code

    @property
    def _has_command(self) -> bool:
        return os.path.realpath(os.path.join(self.home.home, COMMAND)) == os.path.realpath(self.home.launcher)

    def _about_following(self, membership: Membership) -> str:
        if membership.follow:
            return " Your nightly job will apply new releases."
        return " Logins will tell you of new releases; `provision update --follow` applies them at night."

    def _at_night(self, copy: Copy, release: Release, membership: Membership) -> int:
        revision, is_applied = release.manifest.revision, self.home.applied().digest == release.digest
        if not is_applied and not membership.follow:
            self.say(f"release {revision} is not applied here yet; run: provision update")
            return self._announce(membership)
        os.umask(membership.umask)
        strays = StrayProcesses()
        try:
            # The same variables as in the terminal in which the member joined, and not cron's few.
            self._environment = login_environment(self._environment, sys.executable, self._heartbeat, strays)
            if not is_applied:
                return self._apply(copy, membership)
            code, outcome = self._engine(copy, membership, ["--check", "--quiet"])
        finally:
            strays.end()
        if outcome is None:
            raise Failure(f"the check for drift ended with {code}; to see why, run: provision update --check")
        tasks = outcome.failed or outcome.changed
        self.say(f"this account has drifted: {'; '.join(tasks)}" if tasks else f"release {revision} is in place")
        membership = membership._replace(outcome=DRIFTED if tasks else OK, tasks=tasks)
        self.home.save(membership)
        return self._announce(membership)

    def _install(self, copy: Copy, membership: Membership) -> None:
        make_member_folder(self.home)
        with self._disk.locked(self.home.settings):
            copy.install()
            self.home.save(membership)
            link_command(self.home)
        self.membership = membership

    def _apply(self, copy: Copy, membership: Membership) -> int:
        make_member_folder(self.home)
        with self._disk.locked(self.home.settings):
            self._install(copy, membership._replace(outcome=FAILED))  # which stands if we are killed
            code, outcome = self._engine(copy, membership, [])
            if code not in (DONE, ATTENTION):
                membership = membership._replace(outcome=FAILED, tasks=outcome.failed if outcome else [])
            self.home.save(membership)
        announced = self._announce(membership)
        return code or announced

    def _announce(self, membership: Membership) -> int:
        try:
            self.home.announce(membership)
        except OSError as error:
            self.say(f"the team can't see how your account stands: {explain(error)}", is_error=True)
            return ATTENTION
        return DONE

    def _engine(self, copy: Copy, membership: Membership, flags: List[str]) -> Tuple[int, Optional[RunOutcome]]:
        """Later engines must go on taking this command line, since earlier ones start them."""
        request, outcome_file = self._request, os.path.join(copy.scratch, f"outcome{len(flags)}.json")
        switches = {
            "--diff": request.diff,
            "--json": request.json,
            "--quiet": request.quiet,
            "--follow": membership.follow,
        }
        flags = [*flags, *(flag for flag, is_on in switches.items() if is_on), *["-v"] * request.verbose]
        argv = [*copy.argv(), "apply-release", membership.target, "--outcome", outcome_file, *flags]
        code = self._wait_for(argv, self._environment)
        return code, stored.load(RunOutcome, outcome_file, "try again")

    def _wait_for(self, argv: List[str], environment: Dict[str, str]) -> int:
        with subprocess.Popen(argv, stdin=subprocess.DEVNULL, env=environment, cwd="/") as process:
            while True:
                # Ctrl-C reaches it too, and it ends once it has stopped its agent.
                with contextlib.suppress(KeyboardInterrupt, subprocess.TimeoutExpired):
                    code = process.wait(5)
                    return code if code >= 0 else REFUSED
                for refresh_lock in self._heartbeat.on_beat:
                    refresh_lock()
