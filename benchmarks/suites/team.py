"""What a release costs a member, and how `status` grows with the team."""

import json
import shlex
import statistics
import sys
import time
from collections.abc import Iterator

from benchmarks.harness import PROVISION, ROOT, Bench, Figure, median, timed
from provision.agent.team import stored
from provision.agent.team.report import OK, MemberReport
from tests.lab import Account
from tests.support.command import SAMPLES


def project(bench: Bench, accounts: list[Account]) -> tuple[list[str], str]:
    """The flags of the first account, who leads, and the team's area."""
    area = bench.lab.folder(group="team", mode=0o2770)
    variables = {"team_group": "team", "team_work": str(area), "team_links": True, "nightly_at": "03:00"}
    inventory = area / "site.json"
    users = {account.name: {"accounts": ["alpha"]} for account in accounts}
    inventory.write_text(
        json.dumps({"clusters": {"alpha": {"login": bench.sshd.alias, "vars": variables}}, "users": users})
    )
    flags = ["-i", str(inventory), "-l", accounts[0].name, "--ssh-config", str(bench.lab.ssh_config)]
    timed(["env", "-C", bench.scratch, PROVISION, "publish", *flags])
    return flags, str(area)


def update(bench: Bench) -> Iterator[Figure]:
    lead, member = (bench.lab.account(groups=["team"]) for _ in range(2))
    _, area = project(bench, [lead, member])
    timed(bench.ssh(member, f"{area}/.provision/join --yes"))
    # With the Python that the release uses, and where the member can run it.
    venv = bench.lab.folder(mode=0o755)
    timed(["/usr/bin/python3", "-m", "venv", "--without-pip", venv])
    timed([sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "-q", ROOT])
    ordinary = f"{venv}/bin/provision run onboarding.yml --check -c local -i {area}/site.json -l {member.name}"
    commands = [ordinary, "~/.local/bin/provision update --check"]
    logins = [bench.ssh(member, f"bash -lc {shlex.quote(command)}") for command in ("true", *commands)]
    rounds = [[timed(login)[0] for login in logins] for _ in range(9)]
    floor, theirs, ours = (statistics.median(times) for times in zip(*rounds, strict=True))
    yield Figure("a preview of onboarding.yml from an ordinary install", theirs - floor, "s")
    yield Figure("a member's update --check over that", (ours - floor) / (theirs - floor), at_most=1.5)


def status(bench: Bench) -> Iterator[Figure]:
    def seconds(count: int) -> float:
        accounts = [bench.lab.account(groups=["team"], authorized=not number) for number in range(count)]
        flags, area = project(bench, accounts)
        summary = json.loads((SAMPLES / "summary-1.json").read_text())
        for account in accounts:
            target, now = f"{account.name}@alpha", time.time()
            report = MemberReport(target, f"{area}/.provision", 1, now, True, OK, [], "")
            account.write(f"{area}/.provision-status/{account.uid}.0.member", stored.encode(report))
            scan = {"path": area, "time": now, "scanned": 1000, "fixed": 0, "foreign": {accounts[-1].name: 3}}
            own = {**summary, "target": target, "since": now, "started": now, "ended": now, "areas": [scan]}
            account.write(f"{area}/.provision-status/{account.uid}.nightly.0.json", json.dumps(own))
        if timed([PROVISION, "status", *flags], (0, 3))[1].count(" current  1 ") != count:
            raise SystemExit("status did not show every member as current")
        return median(5, lambda: timed([PROVISION, "status", *flags], (0, 3))[0])

    few, many = seconds(50), seconds(500)
    yield Figure("status for 500 members", many, "s")
    yield Figure("status for 500 members over 50", many / few, at_most=12)


def measure(bench: Bench) -> Iterator[Figure]:
    yield from update(bench)
    yield from status(bench)
