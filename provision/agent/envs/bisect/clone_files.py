"""A clone's commits as changes, and the scratch env's copy of it in any mixture."""

import os
import tempfile
from typing import Dict, Iterator, List, Optional

from provision.agent.envs import model
from provision.agent.envs.bisect.changes import BAD, COMMIT, GOOD, Change
from provision.agent.envs.clones import CLONES_FOLDER
from provision.agent.envs.model import CapturedClone, FileState
from provision.agent.envs.restore.installers import installer_environment
from provision.agent.envs.restore.root import RestoreRoot
from provision.agent.steps import Ran
from provision.agent.system.program_errors import require_success
from provision.agent.tools.git.command import DirectGit
from provision.agent.tools.git.sandbox import NO_HOOKS


class ScratchClone:
    def __init__(self, clones: Dict[str, CapturedClone], roots: Dict[str, RestoreRoot]) -> None:
        self._clones, self._roots, self._name = clones, roots, clones[GOOD].name
        self._inner, context = f"{CLONES_FOLDER}/{self._name}", roots[GOOD].context
        self._folder = os.path.join(roots[GOOD].prefix, self._inner)
        self._runner = DirectGit("git", self._folder, installer_environment(context.view), context.heartbeat)
        self._files = {side: {file.path: file for file in clone.files} for side, clone in clones.items()}

    def _git(self, *arguments: str) -> Ran:
        return self._runner.run("-c", "gc.auto=0", *NO_HOOKS, *arguments)

    def _output(self, *arguments: str) -> str:
        return os.fsdecode(require_success(f"git {arguments[0]} in {self._name}", self._git(*arguments)).stdout)

    def commits(self, bad_store: str) -> Iterator[Change]:
        """Oldest first. It first fetches them from BAD's restored clone."""
        good, bad = self._clones[GOOD], self._clones[BAD]
        if good.commit == bad.commit or not (good.commit and bad.commit):
            return
        source = os.path.join(bad_store, self._inner)
        self._output("fetch", "--quiet", "--update-shallow", "--no-recurse-submodules", "--", source, "HEAD")
        listed = ["--first-parent", "--reverse", "--format=%H%x00%P%x00%an%x00%s", f"{good.commit}..{bad.commit}"]
        lines, old = list(filter(None, self._output("log", *listed, "--").split("\n"))), good.commit
        dropped = [line[2:] for line in self._output("cherry", bad.commit, good.commit).split("\n") if line[:1] == "+"]
        base = lines[0].split("\0")[1].partition(" ")[0] if lines else bad.commit
        if (dropped and base) or not lines:
            detail = f"which lacks {len(dropped):,} of GOOD's commits"
            moved = bad.moved_by, bad.moved_at
            yield Change(COMMIT, self._name, old, base, *moved, detail, self._name, dropped=dropped)
            old = base
        for commit, parents, author, subject in (line.split("\0", 3) for line in lines):
            detail = f'"{subject}"' + f" by {author}" * bool(author)
            shape = parents.split()[:1] == [old], " " in parents
            yield Change(COMMIT, self._name, old, commit, bad.moved_by, bad.moved_at, detail, self._name, [], *shape)
            old = commit

    def untracked(self) -> List[str]:
        is_clone = self._clones[GOOD].commit
        return list(filter(None, self._output("ls-files", "-z", "--others").split("\0"))) if is_clone else []

    def arrange(self, changes: List[Change], mixture: int, restored: List[str]) -> bool:
        """False if it lacks a commit that can't be reverted. `restored` is what was untracked before any trial."""
        own = [(number, change) for number, change in enumerate(changes) if change.clone == self._name]
        for path in set(self.untracked()).difference(restored):  # a check's build must not serve the next trial
            self._roots[GOOD].remove(f"{self._inner}/{path.rstrip('/')}")
        for path in {*self._files[GOOD], *self._files[BAD]}:
            self._roots[GOOD].remove(f"{self._inner}/{path}")
        commits = [(bool(mixture >> number & 1), change) for number, change in own if change.kind == COMMIT]
        while commits and not commits[-1][0]:
            commits.pop()
        tip = commits[-1][1].new if commits else self._clones[GOOD].commit
        if tip and not self._check_out(tip, [change for is_made, change in reversed(commits) if not is_made]):
            return False
        sides = dict.fromkeys({*self._files[GOOD], *self._files[BAD]}, BAD if tip == self._clones[BAD].commit else GOOD)
        sides.update({path: BAD if mixture >> number & 1 else GOOD for number, change in own for path in change.paths})
        for path, side in sorted(sides.items()):
            if path in self._files[side]:
                self._write(self._files[side][path], side)
        return True

    def _check_out(self, tip: str, reverted: List[Change]) -> bool:
        self._output("checkout", "--quiet", "--force", "--detach", tip)
        for change in reverted:
            parent = ["--mainline", "1"] * change.is_merge
            verb = ["cherry-pick", *change.dropped] if change.dropped else ["revert", *parent, change.new]
            if not (change.is_revertible or change.dropped) or self._git(verb[0], "--no-commit", *verb[1:]).rc:
                self._git("cherry-pick", "--quit")
                self._output("reset", "--quiet", "--hard")
                return False
        return True

    def _write(self, file: FileState, side: str) -> None:
        root = self._roots[side]
        merged = self._merged(file, side) if file.state == model.EDITED and file.kept else None
        if merged is None:
            root.restore_file(file, self._inner)
            if file.state == model.BUILT and file.kept:  # older than its sources, so that a check's `make` builds it
                os.utime(root.locate(f"{self._inner}/{file.path}"), (file.mtime, file.mtime))
        else:
            root.write(f"{self._inner}/{file.path}", merged, file.mode)

    def _merged(self, file: FileState, side: str) -> Optional[bytes]:
        """The same edit on top of other commits. The whole file would hide, or bring along, what those did to it."""
        base = self._git("cat-file", "blob", f"{self._clones[side].commit}:{file.path}")
        present = self._git("cat-file", "blob", f":0:{file.path}")
        if base.rc or present.rc or base.stdout == present.stdout:
            return None
        with tempfile.TemporaryDirectory() as folder:
            names = [os.path.join(folder, name) for name in ("present", "base", "edited")]
            for name, content in zip(names, (present.stdout, base.stdout, self._roots[side].content(file))):
                with open(name, "wb") as copy:
                    copy.write(content)
            merged = self._git("merge-file", "--stdout", *names)
        return None if merged.rc else merged.stdout
