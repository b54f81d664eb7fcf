"""A team's area with a known number of entries, and a known share of wrong ones."""

import os
import shlex

from benchmarks.harness import Bench, require, timed
from tests.lab import Account

FILES_PER_FOLDER = 99


class Tree:
    """Folders of 99 files, a hundred to a parent. The owners take the parents in turn. One entry in a hundred gets the
    wrong group and mode."""

    def __init__(self, bench: Bench, owners: list[Account], entries: int) -> None:
        self.bench, self.owners, self.user, self.team = bench, owners, owners[0], bench.lab.group("team")
        self.root = bench.lab.folder(group="team")
        os.chown(self.root, self.user.uid, -1)
        self.entries, self.wrong = 1, list[str]()
        self.grow(entries)

    def grow(self, entries: int) -> None:
        umask, group = os.umask(0o002), os.getegid()
        os.setegid(self.team)
        try:
            while self.entries < entries:
                number = len(self.wrong)
                os.seteuid(0)
                os.seteuid(self.owners[number // 100 % len(self.owners)].uid)
                folder = self.root / f"set{number // 100:03d}" / f"part{number % 100:02d}"
                self.entries += 1 + FILES_PER_FOLDER + (not folder.parent.exists())
                folder.mkdir(parents=True)
                descriptor = os.open(folder, os.O_RDONLY)
                for index in range(FILES_PER_FOLDER):
                    os.mknod(f"sample-{index:05d}.json", 0o664, dir_fd=descriptor)
                os.close(descriptor)
                self.wrong.append(f"{folder}/sample-{number % FILES_PER_FOLDER:05d}.json")
        finally:
            os.seteuid(0)
            os.setegid(group)
            os.umask(umask)

    def spoil(self) -> None:
        for path in self.wrong:
            os.chown(path, -1, self.user.gid)
            os.chmod(path, 0o644)
        os.sync()

    def require_fixed(self) -> None:
        fixed = map(os.stat, self.wrong)
        require(all((one.st_gid, one.st_mode) == (self.team, 0o100664) for one in fixed), "wrong entries were left")

    def over_ssh(self, command: str) -> tuple[float, str]:
        return timed(self.bench.ssh(self.user, f"cd {shlex.quote(str(self.root))} && {command}"))

    def find(self, expected: int) -> float:
        seconds, found = self.over_ssh("find . ! -perm -g+rw -o ! -group team")
        count = sum(".provision-status" not in line for line in found.splitlines())
        require(count == expected, f"find saw {count} wrong entries")
        return seconds
