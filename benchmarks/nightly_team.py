"""A team whose members all have the shipped nightly job."""

import json
from pathlib import Path

from benchmarks.harness import PROVISION, Bench, peak_megabytes, require, timed
from benchmarks.tree import Tree
from tests.lab import Account

# Every call that reads or changes metadata, or opens something, in any of the job's processes.
_METADATA_CALLS = "%file,%stat,%fstat,%lstat,%statfs,%fstatfs,getdents64,fchdir,fchmod,fchown,fgetxattr,flistxattr"
_JOB = "/usr/bin/python3 -I -S .local/state/provision/schedules/nightly/job.pyz --now"


class NightlyTeam:
    def __init__(self, bench: Bench, members: int, entries: int) -> None:
        self.bench, self.members = bench, [bench.lab.account(groups=["team"]) for _ in range(members)]
        self.tree = Tree(bench, self.members, entries)
        cluster = {"login": bench.sshd.alias, "vars": {"team_group": "team", "team_work": str(self.tree.root)}}
        inventory = bench.scratch / "team.json"
        users = {member.name: {"accounts": ["alpha"]} for member in self.members}
        inventory.write_text(json.dumps({"clusters": {"alpha": cluster}, "users": users}))
        self._flags = ["-i", inventory, "--ssh-config", bench.lab.ssh_config]
        self.add_jobs(self.members)

    def provision(self, *words: object, by: list[Account]) -> str:
        return timed([PROVISION, *words, *self._flags, "-l", ",".join(one.name for one in by)], (0, 3))[1]

    def add_jobs(self, members: list[Account], *words: str) -> None:
        self.provision("schedule", "add", "nightly.yml", "--at", "03:00", *words, by=members)

    def run_job(self, member: Account, wrapper: str = "") -> float:
        return timed(self.bench.ssh(member, f"{wrapper} {_JOB}"))[0]

    def metadata_calls(self, member: Account) -> int:
        self.run_job(member, f"strace -f --seccomp-bpf -c -U calls,name -o calls -e trace={_METADATA_CALLS}")
        return int((member.home / "calls").read_text().splitlines()[-1].split()[0])

    def walker_megabytes(self) -> float:
        """The first member walks each time, as nobody else has since."""
        megabytes = peak_megabytes(lambda: self.run_job(self.members[0]), self.members[0].uid)
        self.require_walked()
        return megabytes

    def require_walked(self) -> None:
        last = json.loads((self.members[0].home / ".local/state/provision/logs/nightly/last.json").read_text())
        [area] = last["areas"]
        require(area["scanned"] == self.tree.entries and "walked_by" not in area, f"the walker reported {area}")

    def walk_file(self) -> Path:
        [path] = (self.tree.root / ".provision-status").glob(f"{self.members[0].uid}.*.walk")
        return path
