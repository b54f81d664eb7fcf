import os
from typing import List

from provision.agent.apply.actions import Read, ReadContext
from provision.agent.failure import Failure
from provision.agent.fields import PATH, ListOf, default, required
from provision.agent.filesystem import DIRECTORY
from provision.agent.module import Module
from provision.agent.protocol import Result
from provision.agent.steps import Notice, Steps
from provision.agent.tools.git.command import DirectGit
from provision.agent.tools.git.sandbox import ClonePaths, safe_git
from provision.agent.upkeep.amounts import AtLeast
from provision.agent.upkeep.git_clones import by_repository, find_checkouts
from provision.agent.view import View


class GitUnpushed(Module):
    """Warn of work that exists only in the account's own clones: unpushed commits, stashes and uncommitted edits.

    Linked worktrees and submodules count too, wherever they are.
    It changes nothing, contacts no remote, and runs no command from a clone. Findings make the run exit with 3.
    The result's `clones` has each one's `path`, `commits`, `branches`, `stashes` and `edited` (a count of files).

    Example:
        - git_unpushed: {path: ["~", $TEAM_WORK/code]}
    """

    path = required(ListOf(PATH), "A clone or a folder of clones, or a list of them. Links inside are not followed.")
    depth = default(AtLeast(0), 3, "How many levels below `path` to look for clones.")

    def run(self, view: View) -> Steps:
        for path in self.path:
            if view.kind(path) != DIRECTORY:
                yield Notice(f"there is no folder {path} to look for clones in")
        clones = yield from _FindUnpushed([view.resolve(path) for path in self.path], self.depth)
        for clone in clones:
            yield Notice(f"{clone['path']} has {_describe(clone)}", attention=True)
        return {"clones": clones}


class _FindUnpushed(Read[List[Result]]):
    def __init__(self, roots: List[str], depth: int) -> None:
        self.roots, self.depth = roots, depth

    def read(self, context: ReadContext) -> List[Result]:
        view, found = context.view, []
        checkouts = [one for root in self.roots for one in find_checkouts(view, root, self.depth, context.heartbeat)]
        for group in by_repository(view, checkouts):
            is_first = True
            for path, clone in group:
                entry = view.entry(path)
                if clone is None or entry is None or entry.uid != os.geteuid():
                    continue
                # Branches and stashes belong to the repository's owner. A worktree has only its HEAD and its edits.
                is_whole, is_first = is_first and clone.owner == os.geteuid(), False
                try:
                    with safe_git(clone, view.environment, context.heartbeat) as git:
                        work = _local_work(clone, git, is_whole, len(group) > 1)
                        if is_whole and len(group) > 1 and _lacks_tracking(git):
                            reason = "it keeps no record of the remote's branches"
                            context.report.attention.append(f"can't tell whether {path} is pushed: {reason}")
                except Failure as failure:
                    context.report.attention.append(f"can't tell whether {path} is pushed: {failure.message}")
                    continue
                found += [{"path": path, **work}] if any(work.values()) else []
        return sorted(found, key=lambda work: work["path"])


def _has_remote_refs(git: DirectGit) -> bool:
    return bool(git.output("for-each-ref", "--count=1", "refs/remotes"))


def _lacks_tracking(git: DirectGit) -> bool:
    """As `git clone --bare` leaves it."""
    remotes = {key.rpartition(".")[2] for key in git.clone_config if key.startswith("remote.")}
    return "url" in remotes and "fetch" not in remotes and not _has_remote_refs(git)


def _local_work(clone: ClonePaths, git: DirectGit, is_whole: bool, has_worktrees: bool) -> Result:
    def lines(*arguments: str) -> List[str]:
        return [os.fsdecode(line) for line in git.output(*arguments).splitlines()]

    def exists(name: str) -> bool:
        return not git.run("rev-parse", "--quiet", "--verify", name).rc

    if clone.work_tree is None and not has_worktrees and not _has_remote_refs(git):
        return {}  # it is what others push to
    log = ["log", "--source", "--pretty=oneline", "--no-decorate"]
    listed = lines(*log, "--branches", "--not", "--remotes", "--") if is_whole and not _lacks_tracking(git) else []
    if exists("HEAD"):  # a checkout of a release tag is on no branch, but is not unpushed work
        counted = ["--branches"] if clone.owner == os.geteuid() or _lacks_tracking(git) else []
        listed += lines(*log, "HEAD", "--not", "--remotes", *counted, "--tags", "--")
    has_stash = is_whole and exists("refs/stash")
    return {
        "commits": len(listed),
        "branches": sorted({line.split()[1].replace("refs/heads/", "", 1) for line in listed}),
        "stashes": len(lines("rev-list", "--walk-reflogs", "refs/stash", "--")) if has_stash else 0,
        "edited": len(lines("status", "--porcelain", "--untracked-files=no")) if clone.work_tree else 0,
    }


def _describe(clone: Result) -> str:
    kinds = (
        (clone["commits"], "unpushed commit", "s", f" (on {', '.join(clone['branches'])})"),
        (clone["stashes"], "stash", "es", ""),
        (clone["edited"], "file", "s", " with uncommitted edits"),
    )
    return ", ".join(f"{count} {noun}{end if count > 1 else ''}{more}" for count, noun, end, more in kinds if count)
