from provision.agent.fields import PATH, default, optional, required
from provision.agent.module import Module
from provision.agent.shared_walk.findings import ReadFindings
from provision.agent.steps import Notice, Steps
from provision.agent.tools.walk.limits import WalkLimits
from provision.agent.upkeep.amounts import INODES, SIZE, AtLeast, over_limit_text
from provision.agent.upkeep.messages import find_root
from provision.agent.upkeep.usage import MeasureUsage, usage_below
from provision.agent.view import View


class DiskUsage(Module):
    """Measure bytes and inodes under a folder, by subfolder and by owner. Over a limit, the run exits with 3.

    Bytes are those on disk, as `du` counts them. A hard-linked file counts once, links are not followed, and other
    filesystems are left out. The result has `bytes`, `inodes`, `unreadable`, and the lists `folders` (with `path`) and
    `owners` (with `owner`), largest first.

    Example:
        - disk_usage: {path: $TEAM_WORK, depth: 2, max_bytes: 5T, max_inodes: 500K}
    """

    path = required(PATH, "The folder to measure.")
    depth = default(AtLeast(0), 1, "How many levels of subfolders to list.")
    max_bytes = optional(SIZE, "The limit on bytes. K, M, G, T and P are powers of 1024.")
    max_inodes = optional(INODES, "The limit on inodes. K and M are powers of 1000.")
    workers = optional(
        AtLeast(1),
        "How many processes to use on each node. The default is one per core, up to 4, or a Slurm job's `cpus`.",
    )
    max_rate = default(AtLeast(0), 0, "The maximum number of entries per second; 0 sets no limit.")
    status_dir = optional(
        PATH,
        "The team's status folder. If `perms` used a shared walk from it in this run, take the figures from that walk.",
    )

    def run(self, view: View) -> Steps:
        root = find_root(view, self.path, to_write=False)
        found = (yield from ReadFindings(root.path, self.status_dir)) if self.status_dir else None
        if found and not found.walks:
            return {"skipped": True, "msg": f"the team's walk of {self.path} is still going"}
        known = usage_below(found.walks[0].usage, found.path, self.depth) if found else None
        rest = found.uncounted_folders() if found and known else []
        result = yield from MeasureUsage(root, self.depth, WalkLimits(self.workers or 0, self.max_rate), known, rest)
        result.update(max_bytes=self.max_bytes, max_inodes=self.max_inodes)
        if found and known:
            result["walk"] = {"by": found.walks[0].walker, "time": found.walks[0].time}
        for unit, limit in (("bytes", self.max_bytes), ("inodes", self.max_inodes)):
            if limit is not None and result[unit] > limit:
                yield Notice(over_limit_text(self.path, unit, result[unit], limit), attention=True)
        return result
