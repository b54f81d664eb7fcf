"""Clones of a restored env: fetched, never linked, so that they share nothing with the originals."""

import os
from typing import Dict, List

from provision.agent.apply.actions import StepContext
from provision.agent.content import Content
from provision.agent.envs.findings import first_few
from provision.agent.envs.model import CapturedClone, SnapshotArchive
from provision.agent.envs.packed_names import commits_name, shallow_name
from provision.agent.envs.restore.installers import installer_environment
from provision.agent.envs.restore.servers import ANSWER_SECONDS, Servers
from provision.agent.steps import Ran
from provision.agent.system.process import run_process
from provision.agent.system.program_errors import error_line
from provision.agent.system.redact import without_marks
from provision.agent.tools.git.command import DirectGit
from provision.agent.tools.git.lfs_filter import POINTER_START
from provision.agent.tools.git.sandbox import NO_HOOKS, first_line

_VARIABLES = {"GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh", "GIT_NO_LAZY_FETCH": "1"}


class CloneRestorer:
    def __init__(self, folder: str, context: StepContext, servers: Servers) -> None:
        self.folder, self._context, self._servers = folder, context, servers
        self._runner = DirectGit(
            "git", folder, {**installer_environment(context.view), **_VARIABLES}, context.heartbeat
        )

    def _git(self, *arguments: str) -> Ran:
        return self._runner.run("-c", "gc.auto=0", *NO_HOOKS, *arguments)

    def _has(self, commits: List[str]) -> bool:
        return not any(self._git("cat-file", "-e", f"{commit}^{{commit}}").rc for commit in commits)

    def fetch(self, clone: CapturedClone, archive: SnapshotArchive) -> str:
        """Check out the clone's commit here. Returns why that is impossible, if it is."""
        os.makedirs(self.folder)
        if not clone.commit:
            return ""
        if self._context.view.which("git") is None:
            return "git is not on the PATH"
        self._runner.output("init", "--quiet")
        remote = without_marks(clone.remote)
        if remote:
            self._git("remote", "add", "origin", remote)
        bundle = archive.contents.get(clone.bundle)
        problem = self._unpack_commits(clone, archive.packages) or self._fetch_bases(clone, remote)
        if problem:
            return problem
        if bundle:
            path = os.path.join(self.folder, ".git", "unpushed.bundle")
            with open(path, "wb") as file:
                file.write(bundle)
            self._git("bundle", "unbundle", path)
            os.unlink(path)
        # Tells a later snapshot what is pushed, also when the remote has since dropped it.
        for number, base in enumerate(clone.bases if bundle or not clone.unpushed else []):
            if not self._git("branch", "--remotes", "--contains", base).stdout:
                self._git("update-ref", f"refs/remotes/origin/snapshot-{number}", base)
        ran = self._git("checkout", "--quiet", *(["-B", clone.branch] if clone.branch else ["--detach"]), clone.commit)
        if ran.rc:
            return error_line(ran)
        pointers = self._pointers()
        if pointers:
            self._context.report.warnings.append(
                f"the clone {clone.name} has only git-lfs's pointers for {first_few(pointers)}; "
                "to get the files, run `git lfs install` and `git lfs pull` in it"
            )
        return ""

    def _pointers(self) -> List[str]:
        named = os.fsdecode(self._git("ls-files", "-z", "--", ":(attr:filter=lfs)").stdout).split("\0")
        paths = ((name, os.path.join(self.folder, name)) for name in named if name)
        return [name for name, path in paths if first_line(path) == POINTER_START.decode().strip()]

    def _unpack_commits(self, clone: CapturedClone, packed: Dict[str, Content]) -> str:
        if commits_name(clone) not in packed:
            return ""
        if shallow_name(clone) in packed:
            with open(os.path.join(self.folder, ".git", "shallow"), "wb") as file:
                file.writelines(packed[shallow_name(clone)].chunks())
        git, chunks = self._runner, packed[commits_name(clone)].chunks()
        ran = run_process(
            git.argv("index-pack", "--stdin"), self.folder, git.variables, chunks, self._context.heartbeat
        )
        return error_line(ran) if ran.rc else ""

    def _fetch_bases(self, clone: CapturedClone, remote: str) -> str:
        if self._has(clone.bases):
            return ""
        tries = [["origin"], ["origin", *clone.bases]] if remote else []
        local = [["--", clone.path, *clone.bases]] if os.path.isdir(clone.path) else []
        tries += local
        if self._servers.problem(remote):  # git may still know a way, such as a proxy of its own
            tries = [*local, tries[0]]
            self._runner.variables.update(GIT_HTTP_LOW_SPEED_LIMIT="1", GIT_HTTP_LOW_SPEED_TIME=str(ANSWER_SECONDS))
        printed = ""
        for source in tries:
            if not self._has(clone.bases):
                ran = self._git("fetch", "--quiet", "--update-shallow", "--no-recurse-submodules", *source)
                printed = printed or (f" ({error_line(ran)})" if ran.rc else "")
        if self._has(clone.bases):
            return ""
        places = " or ".join(filter(None, [clone.remote, clone.path]))
        return f"the commit {clone.bases[0][:10]} is not in {places}{printed}"
