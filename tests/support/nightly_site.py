"""A team whose members have the shipped nightly job, with a clock that a test can move."""

import json
import os
import subprocess
import time
from unittest import mock

from provision.agent.shared_walk import walk_file
from provision.agent.shared_walk.owner_lists import ListWriter
from tests.support.needs import need_program
from tests.support.schedule_site import Site


class NightlySite(Site):
    def __init__(self, lab, sshd, folder, users=("lead", "member", "intern"), **cluster):
        need_program("crontab", "cron")
        super().__init__(lab, sshd, folder, users, **cluster)
        self.status_dir, self.gid, self.day = self.area / ".provision-status", lab.group("team"), 0
        self.speed = 1

    def add_jobs(self, *users, **variables):
        limit = ["-l", ",".join(users)] if users else []
        self.provision("schedule", "add", "nightly.yml", "--at", "03:00", *limit, "-e", json.dumps(variables))

    def make(self, user, name, mode=None, size=0, gid=None):
        """A file, or with a final slash a folder. By default it is as an archive would leave it."""
        account, path = self.accounts[user], self.area / name
        path.mkdir() if name.endswith("/") else path.write_bytes(b"x" * size)
        os.chown(path, account.uid, account.gid if gid is None else gid)
        path.chmod((0o755 if name.endswith("/") else 0o644) if mode is None else mode)
        return path

    def make_right(self, user, name, size=0):
        return self.make(user, name, 0o2775 if name.endswith("/") else 0o664, size, self.gid)

    def start_job(self, user):
        job = self.state("schedules/nightly/job.pyz", self.accounts[user])
        clock = f"NO_FAKE_STAT=1 {need_program('faketime')} -f '+{self.day}d x{self.speed}'"
        clock *= bool(self.day or self.speed > 1)
        python = self.stored(self.accounts[user], "nightly")["python"]
        argv = self.as_account(
            f"exec env {clock} {python} -I -S {job} --now run-{os.urandom(4).hex()}", self.accounts[user]
        )
        return subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, start_new_session=True)

    def finish_job(self, process, expect=0):
        """The replies of its three steps: sync, gc and usage. Each has its result's fields too."""
        out = process.communicate(timeout=200)[0]
        replies = [json.loads(line)["reply"] for line in out.splitlines() if line.startswith(b'{"')]
        assert process.returncode == expect, replies
        return [{**reply, **reply["result"]} for reply in replies]

    def run_job(self, user, expect=0):
        return self.finish_job(self.start_job(user), expect)

    def walks(self, user, expect=0):
        """Runs the job, and tells whether it walked the area itself."""
        return not self.run_job(user, expect)[0]["walk"]["from_list"]

    def published(self, user, suffix=".walk"):
        [path] = self.status_dir.glob(f"{self.accounts[user].uid}.*{suffix}")
        return path

    def read_walk(self, user):
        """Its header, its usage, and each owner's list."""
        with self.published(user).open("rb") as file:
            walk = walk_file.WalkFile(file)
            return walk.header, walk.usage(), {name: walk.list_of(name) for name in walk.header.lists}

    def forge(self, user, lines):
        """Rewrites that member's last walk as one of just now, with these (owner, kind, path) in its lists."""
        header, usage, _ = self.read_walk(user)
        lists, now = ListWriter(), time.time() + self.day * 86400
        for owner, kind, path in lines:
            lists.add(self.accounts[owner].uid, kind, path)
        with mock.patch.object(walk_file, "user_name", {one.uid: one.name for one in self.accounts.values()}.get):
            chunks = walk_file.file_chunks(header._replace(started=now, ended=now, foreign={}, wrong=[]), lists, usage)
            self.published(user).write_bytes(b"".join(chunks))

    def status(self, expect=3):
        [team] = self.provision("status", "--json", "-l", "lead", expect=expect).json["teams"]
        return team
