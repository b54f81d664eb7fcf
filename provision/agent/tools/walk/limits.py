"""How much of this machine a walk may use."""

import os
import resource
from typing import Iterator, NamedTuple

from provision.agent.system.storage_identity import kernel_text

NICENESS = 5
_DEFAULT_WORKERS = 4
_THREADS = 32


class WalkLimits(NamedTuple):
    workers: int = 0  # 0 means automatic
    max_rate: int = 0  # entries per second, for all workers together; 0 means no limit


def cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min([allowed, *_quotas()]))


def _quotas() -> Iterator[int]:
    """The CPU quotas, in whole cores, of our control group and of those above it."""
    for line in kernel_text("/proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        names = group.rstrip("/").split("/")
        for depth in range(len(names)):
            folder = os.path.join("/sys/fs/cgroup", controllers, *names[: depth + 1])
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            words = " ".join(kernel_text(os.path.join(folder, name)) for name in files).split()
            if len(words) == 2 and words[0].isdigit():
                yield -(-int(words[0]) // int(words[1]))


def _soft_limit(which: int) -> int:
    limit = resource.getrlimit(which)[0]
    return 1 << 20 if limit == resource.RLIM_INFINITY else limit


def worker_count(limits: WalkLimits) -> int:
    by_rate = 1 + limits.max_rate // 50000 if limits.max_rate else _DEFAULT_WORKERS
    wanted = limits.workers or min(cores(), _DEFAULT_WORKERS, by_rate)
    return max(1, min(wanted, folder_budget(), _soft_limit(resource.RLIMIT_NPROC) // 8))


def folder_budget() -> int:
    """How many folders one process may keep open for later. Each can cost two descriptors."""
    return max(1, min(256, (_soft_limit(resource.RLIMIT_NOFILE) - 24) // 5))


def thread_limit(workers: int) -> int:
    """Threads count as processes, and the account's other logins need some of those too."""
    return max(1, min(_THREADS, folder_budget() // 2, _soft_limit(resource.RLIMIT_NPROC) // (4 * workers)))
