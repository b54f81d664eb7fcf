from provision.agent.fields import BOOL, PATH, default, optional, required
from provision.agent.module import Module
from provision.agent.shared_walk.findings import ReadFindings
from provision.agent.steps import Steps
from provision.agent.tools.walk.limits import WalkLimits
from provision.agent.upkeep.amounts import AtLeast
from provision.agent.upkeep.git_clones import CloneHints
from provision.agent.upkeep.git_gc import PackClones
from provision.agent.upkeep.messages import find_root
from provision.agent.view import View


class GitGc(Module):
    """Pack a git clone, or every clone in a folder, to free inodes and disk space.

    A clone is left as it is if packing would save nothing, or if it belongs to a teammate. No hook or other command
    from a clone's config is run. The result has `collected` (paths), `skipped` (each with `path` and `reason`),
    `bytes_before`, `bytes_after`, `inodes_before` and `inodes_after`.

    Example:
        - git_gc: {path: $TEAM_WORK/code}
        - git_gc: {path: ~/src/experiments, prune: true}
    """

    path = required(PATH, "A clone, or a folder of clones.")
    depth = default(AtLeast(0), 3, "How many levels below `path` to look for clones.")
    prune = default(
        BOOL, False, "Also drop old unreachable objects, reflog entries and lost worktrees, as plain `git gc` does."
    )
    workers = optional(AtLeast(1), "How many clones to pack at once. By default one per core, and at most 4.")
    status_dir = optional(
        PATH,
        "The team's status folder. If `perms` used a shared walk from it in this run, take the clones from that walk.",
    )

    def run(self, view: View) -> Steps:
        root = find_root(view, self.path, to_write=True)
        found = (yield from ReadFindings(root.path, self.status_dir)) if self.status_dir else None
        hints = CloneHints(found.clone_places(), found.unseen_folders()) if found else None
        return (yield from PackClones(root.path, self.depth, self.prune, WalkLimits(self.workers or 0), hints))
