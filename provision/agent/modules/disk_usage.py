from provision.agent.fields import PATH, default, optional, required
from provision.agent.module import Module
from provision.agent.steps import Notice, Steps
from provision.agent.tools.walk.limits import WalkLimits
from provision.agent.upkeep.amounts import Amount, AtLeast, size_text
from provision.agent.upkeep.messages import find_root
from provision.agent.upkeep.usage import MeasureUsage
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
    max_bytes = optional(Amount("size", 1024, "500G"), "The limit on bytes. K, M, G, T and P are powers of 1024.")
    max_inodes = optional(Amount("count", 1000, "500K"), "The limit on inodes. K and M are powers of 1000.")
    workers = optional(AtLeast(1), "Processes on each node. By default one per core: at most 4, or a job's `cpus`.")
    max_rate = default(AtLeast(0), 0, "The maximum number of entries per second; 0 sets no limit.")

    def run(self, view: View) -> Steps:
        root = find_root(view, self.path, to_write=False)
        result = yield from MeasureUsage(root, self.depth, WalkLimits(self.workers or 0, self.max_rate))
        if self.max_bytes is not None and result["bytes"] > self.max_bytes:
            used, limit = size_text(result["bytes"]), size_text(self.max_bytes)
            yield Notice(f"{self.path} holds {used}, over its limit of {limit}", attention=True)
        if self.max_inodes is not None and result["inodes"] > self.max_inodes:
            yield Notice(
                f"{self.path} holds {result['inodes']:,} inodes, over its limit of {self.max_inodes:,}", attention=True
            )
        return result
