"""`provision status` for a team of thirty, from reports as members' accounts write them."""

import json

import pytest

from provision.agent.team import stored
from provision.agent.team.report import DRIFTED, FAILED, OK, MemberReport
from tests.support.release_site import ReleaseSite


def report(team, author, target, revision, outcome=OK, tasks=(), mode=0o644, **record):
    about = MemberReport(f"{target}@alpha", str(team.releases), revision, 1.7e9, False, outcome, list(tasks), "")
    text = json.dumps({**json.loads(stored.encode(about)), **record})
    team.accounts[author].write(team.area / f".provision-status/{author}.{target}.member", text, mode)


@pytest.mark.thorough
def test_thirty_people_fit_one_screen_and_a_report_speaks_only_for_its_owner(lab, sshd, tmp_path):
    team = ReleaseSite(lab, sshd, tmp_path, users=("lead",))
    team.accounts |= {f"member{number:02}": lab.account(groups=["team"], authorized=False) for number in range(1, 30)}
    team.publish()
    team.publish(motto="two")
    for name in list(team.accounts)[:20]:
        report(team, name, name, 2)
    for name in list(team.accounts)[20:25]:
        report(team, name, name, 1)
    shown = team.provision("status", "-l", "lead", expect=3).out.splitlines()
    assert len(shown) == 32 and max(map(len, shown[2:])) < 100
    assert shown[1].endswith("20 current, 5 behind, 5 never")

    report(team, "member01", "member01", 2, DRIFTED, ["Links \x1b[2J", "Aliases"])
    report(team, "member02", "member02", 1, FAILED, ["Links"])
    report(team, "member03", "member25", 2)
    report(team, "member26", "member26", 2, mode=0o664)
    report(team, "member27", "member27", 2, format=2)
    team.accounts["latecomer"] = lab.account(groups=["team"])
    team.configure()
    members = team.members()
    states = {name: members[f"member{name}"]["rollout"] for name in ("01", "02", "03", "25", "26", "27")}
    assert states == {"01": "drifted", "02": "failed", "03": "current", "25": "never", "26": "never", "27": "never"}
    assert (members["member25"]["commands"], members["latecomer"]["commands"]) == ([str(team.join)], [])
    shown = team.provision("status", "-l", "lead", expect=3).out
    for text in ("others can write it", "newer format", "'Links \\x1b[2J' and 1 more", "doesn't have latecomer"):
        assert shown.count(text) == 1
