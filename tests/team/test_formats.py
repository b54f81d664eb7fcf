"""What version 1 of each format stored still opens, and a later or damaged one is refused."""

import json

import pytest

from provision.agent.failure import Failure
from provision.agent.schedules.schedule import NewerFormat
from provision.agent.team import stored
from provision.agent.team.membership import Applied, Membership
from provision.agent.team.release import parse_release
from provision.agent.team.report import MemberReport
from provision.agent.team.trust import Trust
from provision.team.inventory_copy import inventory_of
from tests.support.command import SAMPLES

KINDS = {"member-1.json": Membership, "applied-1.json": Applied, "report-1.json": MemberReport, "trust-1.json": Trust}


def test_a_release_of_format_1_opens():
    release = parse_release((SAMPLES / "release-1").read_bytes(), "the sample")
    trust = stored.load(Trust, str(SAMPLES / "trust-1.json"), "")
    assert (trust.keys, trust.digest) == ({"lead": release.key}, release.digest)
    inventory = inventory_of(release.manifest)
    assert list(inventory.targets) == ["lead@alpha", "postdoc@alpha", "student@alpha", "intern@alpha"]
    assert inventory.variables("intern@alpha")["home_links"] == {"team": "$TEAM_WORK", "old-data": "$TEAM_STORE"}


def test_no_byte_of_a_release_can_change_unseen():
    data = (SAMPLES / "release-1").read_bytes()
    for at in [*range(24), *range(24, len(data), 41)]:
        for changed in (data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]):
            with pytest.raises(Failure):
                parse_release(changed, "the sample")


@pytest.mark.parametrize("name", KINDS)
def test_a_small_file_of_format_1_opens(name, tmp_path):
    record, path = json.loads((SAMPLES / name).read_text()), tmp_path / name
    assert json.loads(stored.encode(stored.load(KINDS[name], str(SAMPLES / name), ""))) == record
    path.write_text(json.dumps({**record, "format": 2}))
    with pytest.raises(NewerFormat, match="upgrade provision"):
        stored.load(KINDS[name], str(path), "")
    for text in ("", "[]", '{"format": 1}'):
        path.write_text(text)
        with pytest.raises(Failure, match=r"it is damaged.*; the remedy"):
            stored.load(KINDS[name], str(path), "the remedy")
