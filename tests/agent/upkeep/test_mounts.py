"""Folders that have a second name through a bind mount, and roots that go away."""

import os
import shutil
import subprocess

import pytest

from provision.agent.failure import Failure
from provision.agent.system.disk import Disk
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.tools.walk.coordinator import Walk
from provision.agent.tools.walk.folders import Root
from provision.agent.tools.walk.limits import WalkLimits
from provision.agent.tools.walk.overlay_walk import walk_roots
from provision.agent.upkeep.usage_job import UsageJob, UsagePlan
from provision.agent.view import View
from tests.support.team import access, listing


def bind(team, source, place=None):
    place = place or team.lab.folder()
    subprocess.run(team.lab.inside("mount", "--bind", source, place), check=True)
    return place


def test_homes_and_keys_are_refused_under_any_name(team):
    team.lead.write(".ssh/old/key", "x", 0o600)
    homes = [bind(team, home) for home in (team.lead.home, team.lead.home.parent, team.member.home)]
    keys = bind(team, team.lead.home / ".ssh")
    tasks = [{**team.task("perms", path=str(path)), "ignore_errors": True} for path in (*homes, keys, keys / "old")]
    said = [task["result"].get("msg", "") for task in team.play(tasks, "--json", "--check").only["tasks"]]
    assert ["is a home" in text for text in said[:3]] + ["holds keys" in text for text in said[3:]] == [True] * 5


def test_keys_that_were_moved_into_the_root_stay_private(team):
    keys = team.make("keys/", 0o700)
    team.make("keys/secring", 0o600)
    (team.lead.home / ".gnupg").symlink_to(keys)
    before = listing(keys)
    assert team.run("perms")["skipped"] == {"private": 1}
    assert listing(keys) == before


def test_a_bind_mount_leads_neither_out_of_a_root_nor_round_again(any_team):
    team = any_team
    secret = team.lead.write("private/notes", "x", 0o600)
    data = team.make("data/")
    os.link(secret, data / "linked")
    bind(team, secret.parent, team.make("out side/"))
    again = bind(team, data, team.make("again/"))
    paths = [team.area, again, bind(team, team.area)]

    tasks = [team.task("disk_usage"), team.task("perms", path=list(map(str, paths)))]
    usage, synced = (task["result"] for task in team.play(tasks, "--json").only["tasks"])

    assert (usage["inodes"], usage["skipped"]) == (3, {"mount": 2})
    assert (synced["scanned"], synced["fixed"], synced["skipped"]) == (4, 1, {"hardlink": 1, "mount": 1})
    assert (access(secret)[0], access(secret.parent)[0]) == (0o600, 0o755)


@pytest.mark.parametrize("moment", ["before", "during"])
def test_a_root_that_goes_away_fails_the_walk(tmp_path, moment):
    root = tmp_path / "root"
    (root / "d").mkdir(parents=True)
    with Walk(
        UsageJob, UsagePlan([("", 1)], 1), [Root(str(root), root.stat().st_ino)], WalkLimits(), Heartbeat()
    ) as walk:
        walk.on_findings = lambda findings: shutil.rmtree(root, ignore_errors=True) or []
        if moment == "before":
            shutil.rmtree(root)
        with pytest.raises(Failure, match=f"{root} went away during the walk"):
            walk_roots(walk, View(Disk(Heartbeat()), str(tmp_path), {}, 0))
