"""Moving a clone to a version without losing work: fast-forward, or stop and explain, or save it first."""

import os
import time
from typing import List, NamedTuple, Optional

from provision.agent.failure import Failure
from provision.agent.filesystem import DIRECTORY
from provision.agent.steps import Notice, StepGenerator
from provision.agent.tools.git.client import GitClient, GitRevision
from provision.agent.tools.git.submodules import update_submodules
from provision.agent.view import View

PLACED = "refs/provision/placed"  # the commit that we last took from the remote; shallow history can't tell
SAVED = "refs/provision/saved"

_IN_PROGRESS = {
    "rebase-merge": "rebase",
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
}
_OR_FORCE = "or set `force: true`, which saves it first"


class FetchOptions(NamedTuple):
    remote: str
    depth: Optional[int] = None
    refspec: Optional[str] = None
    single_branch: bool = False


class Checkout:
    def __init__(self, view: View, git: GitClient, git_dir: str, options: FetchOptions, force: bool) -> None:
        self._view, self._git, self._git_dir, self._options, self._force = view, git, git_dir, options, force
        self._stamp = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
        self.saved: List[str] = []

    def is_at(self, wanted: GitRevision) -> StepGenerator[bool]:
        """Local edits count only with `force`, which discards them."""
        head, commit = (yield from self._git.commit("HEAD")), (yield from self._git.commit(wanted.commit))
        branch = yield from self._git.text_or_none("symbolic-ref", "--quiet", "HEAD")
        if head is None or head != commit or (wanted.branch and branch != wanted.ref) or self._in_progress():
            return False
        return not (self._force and (yield from self._edits()))

    def require_clean(self) -> StepGenerator[None]:
        """Fails on local edits or an unfinished operation. Needs no fetch."""
        yield from self._git.require_filters("HEAD")
        operation, edits = self._in_progress(), (yield from self._edits())
        if operation and not self._force:
            raise Failure(f"{self._git.folder} is in the middle of a {operation}; finish or abort that, {_OR_FORCE}")
        if edits and not self._force:
            names = ", ".join(line[3:] for line in edits[:5]) + ", ..." * (len(edits) > 5)
            raise Failure(
                f"Local modifications exist in the destination: {self._git.folder} ({names}); "
                f"commit or stash that work, {_OR_FORCE}"
            )

    def fetch(self, wanted: GitRevision, is_bare: bool = False) -> StepGenerator[str]:
        """The whole commit id, which is in the clone afterwards."""
        git, (remote, depth, refspec, single_branch) = self._git, self._options
        commit = yield from git.commit(wanted.commit)
        tracking = wanted.ref if is_bare or wanted.tag else f"refs/remotes/{remote}/{wanted.branch}"
        if commit and not (is_bare and wanted.branch) and not (wanted.tag and not (yield from git.commit(tracking))):
            return commit
        forced = "+" * (self._force or not (is_bare or wanted.tag))
        specs = (
            [f"{forced}{wanted.ref}:{tracking}" if wanted.branch or wanted.tag else wanted.ref] if wanted.ref else []
        )
        is_whole_id = not wanted.ref and len(wanted.commit) >= 40
        if depth and is_whole_id and not refspec:
            specs = [wanted.commit]
        elif not specs or not (depth or single_branch):
            specs.append(f"{forced}refs/heads/*:" + ("refs/heads/*" if is_bare else f"refs/remotes/{remote}/*"))
        options = [f"--depth={depth}"] if depth and (wanted.ref or is_whole_id) else []
        yield from git.do("fetch", "--no-recurse-submodules", *options, "--", remote, *specs, *filter(None, [refspec]))
        if not (yield from git.commit(wanted.commit)) and not wanted.ref:
            is_shallow = self._view.entry(os.path.join(self._git_dir, "shallow")) and not options
            more = ["--", remote, wanted.commit] if is_whole_id else ["--tags", "--", remote]
            yield from git.do("fetch", "--no-recurse-submodules", *(["--unshallow"] if is_shallow else options), *more)
        commit = yield from git.commit(wanted.commit)
        if commit is None:
            raise Failure(f"the remote has no branch, tag or commit '{wanted.commit}'; does it need a `refspec`?")
        return commit

    def move(self, wanted: GitRevision, commit: str, is_new: bool = False) -> StepGenerator[None]:
        git, remote = self._git, self._options.remote
        yield from git.require_filters(commit)
        if not is_new:
            self._view.entry(os.path.join(self._git_dir, wanted.ref or "HEAD"))  # a cached miss would hide a commit
            for scope in [commit, None] if self._force else [commit]:
                yield from git.revalidate(self._view, scope)
            yield from self.require_clean()
        at_risk = [] if is_new else (yield from self._at_risk(wanted, commit))
        if self._force and not is_new:
            yield from self._save(at_risk, commit)
        is_known = wanted.branch and (yield from git.commit(wanted.ref))
        flags = ["--force"] if self._force or is_new else ["--no-overwrite-ignore"]
        where = ["-B", wanted.branch] if wanted.branch else ["--detach"]
        yield from git.do("checkout", "--quiet", *flags, *where, commit, "--")
        yield from git.warn_of_ignored_settings()
        if wanted.branch and not is_known:
            yield from git.configure(f"branch.{wanted.branch}.remote", remote)
            yield from git.configure(f"branch.{wanted.branch}.merge", wanted.ref)
        if wanted.branch:
            yield from git.do("update-ref", f"refs/remotes/{remote}/{wanted.branch}", commit)
        yield from self.record_commit(wanted, commit)

    def record_commit(self, wanted: GitRevision, commit: str) -> StepGenerator[None]:
        is_shallow = self._view.entry(os.path.join(self._git_dir, "shallow"))
        if is_shallow or not (wanted.branch or wanted.tag):
            yield from self._git.do("update-ref", PLACED, commit)

    def _at_risk(self, wanted: GitRevision, commit: str) -> StepGenerator[List[str]]:
        """The commits that the move would leave without a name. Fails if there are any, unless forced."""
        git, tips, placed = self._git, [], (yield from self._git.commit(PLACED))
        is_shallow = self._view.entry(os.path.join(self._git_dir, "shallow"))
        tip = (yield from git.commit(wanted.ref)) if wanted.branch else None
        if tip and not (is_shallow and tip == placed):
            counts = yield from git.text("rev-list", "--count", "--left-right", f"{tip}...{commit}")
            ours, theirs = map(int, counts.split())
            if ours and not self._force:
                how = f"has diverged from the remote ({ours} commit(s) here, {theirs} there)"
                how = how if theirs else f"is {ours} commit(s) ahead of the remote"
                raise Failure(f"{git.folder}: the branch {wanted.branch} {how}; push or rebase that work, {_OR_FORCE}")
            tips += [tip] if ours else []
        head = yield from git.commit("HEAD")
        if head and not (yield from git.text_or_none("symbolic-ref", "--quiet", "HEAD")):
            named = ["--branches", "--tags", "--remotes", commit, *filter(None, [placed])]
            if (yield from git.text("rev-list", "-1", head, "--not", *named)):
                if not self._force:
                    raise Failure(
                        f"{git.folder} has commits on no branch, at {head[:12]}; create a branch there, {_OR_FORCE}"
                    )
                tips.append(head)
        return tips

    def _save(self, tips: List[str], commit: str) -> StepGenerator[None]:
        git, head, operation = self._git, (yield from self._git.commit("HEAD")), self._in_progress()
        overwritten = (yield from self._would_overwrite(commit)) if head else []
        is_staged = any(line[0] != " " and line[1] == "M" for line in (yield from self._edits()))
        has_edits = head and (overwritten or (yield from self._edits()))
        stashed = [self._view.read(os.path.join(self._git_dir, name, "autostash")) for name in _IN_PROGRESS]
        tips = [head, *tips] if head and (has_edits or operation) else list(tips)
        tips += [commit.decode().strip() for commit in stashed if commit]
        for number, tip in enumerate(sorted(set(tips), key=tips.index)):
            self.saved.append(f"{SAVED}/{self._stamp}" + f"-{number}" * bool(number))
            yield from git.do("update-ref", self.saved[-1], tip)
        if is_staged:
            yield from self._save_patch("staged.patch", "--cached")
        for start in range(0, len(overwritten), 500):
            yield from git.do("--literal-pathspecs", "add", "--force", "--", *overwritten[start : start + 500])
        if has_edits:
            yield from self._save_patch("patch")
        if self.saved:
            yield Notice(f"{git.folder}: the work that `force` discards is saved in {' and '.join(self.saved)}")
        if operation == "bisect":
            yield from git.do("bisect", "reset", "HEAD")
        elif operation:
            yield from git.do("reset", "--hard", "--quiet")
        if operation in ("rebase", "am"):
            yield from git.do(operation or "", "--quit")

    def _save_patch(self, ending: str, *options: str) -> StepGenerator[None]:
        path = os.path.join(self._git_dir, f"provision-saved-{self._stamp}.{ending}")
        flags = ("--patch", "--binary", f"--output={path}")
        yield from self._git.do("diff-index", *flags, *options, "HEAD", "--")
        self.saved.append(path)

    def _would_overwrite(self, commit: str) -> StepGenerator[List[str]]:
        """What a forced checkout would overwrite, though git doesn't track it."""
        added = yield from self._git.text("diff-tree", "-r", "-z", "--name-only", "--diff-filter=AT", "HEAD", commit)
        found = set()
        for name in filter(None, added.split("\0")):
            parts = name.split("/")
            for leading in ("/".join(parts[:end]) for end in range(1, len(parts) + 1)):
                path = os.path.join(self._git.folder or "", leading)
                kind = self._view.kind(path, follow=False)
                # Adding a submodule would save none of its files, and would start a git that reads its config.
                if kind and (kind != DIRECTORY or (leading == name and not self._view.entry(f"{path}/.git"))):
                    found.add(leading)
                if kind != DIRECTORY:
                    break
        return sorted(found)

    def _edits(self) -> StepGenerator[List[str]]:
        status = yield from self._git.text("status", "--porcelain", "--untracked-files=no", "--ignore-submodules=all")
        return status.splitlines()

    def _in_progress(self) -> Optional[str]:
        return next((verb for name, verb in _IN_PROGRESS.items() if self._view.entry(f"{self._git_dir}/{name}")), None)

    def update_submodules(self, track: bool) -> StepGenerator[bool]:
        return (yield from update_submodules(self._view, self._git, self._git_dir, track, f"{SAVED}/{self._stamp}"))
