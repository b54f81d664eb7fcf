"""What the lead sees after a few nights: growth, limits, the page, and what those who have left still own."""

import os
import subprocess
import time

import pytest

from provision.agent.schedules.summary import Area
from provision.agent.shared_walk.history import DAY, history_bytes, read_history
from provision.agent.shared_walk.owner_lists import ENTRY, TREE
from provision.schedules.area_status import area_status
from tests.support.nightly_site import NightlySite

MIB = 1 << 20


def set_back(path, days):
    """As if the walks of that history had been earlier."""
    with path.open("rb") as file:
        history = read_history(file)
    earlier = [one._replace(time=one.time - days * DAY) for one in history.measurements]
    path.write_bytes(history_bytes(history._replace(measurements=earlier)))


def test_status_says_what_grew_and_when_the_limit_is_reached(lab, sshd, tmp_path):
    limits = [{"path": "{{ team_work }}", "max_bytes": "20M"}, {"path": "{{ team_work }}/runs", "max_inodes": 3}]
    site = NightlySite(lab, sshd, tmp_path, vars={"disk_limits": limits})
    lead, member, _ = site.accounts.values()
    site.make_right("lead", "runs/"), site.make_right("lead", "data/"), site.make_right("lead", "data/set", 3 * MIB)
    site.add_jobs("lead", "member")
    site.run_job("member")
    set_back(site.published("member", ".usage"), 7)
    site.make_right("member", "runs/<b>/"), site.make_right("member", "runs/<b>/first", 5 * MIB)
    site.published("member").unlink()
    site.run_job("lead")
    set_back(site.published("lead", ".usage"), 1)
    site.make_right("member", "runs/<b>/second", 2 * MIB)
    site.run_job("lead", expect=3), site.run_job("member", expect=3)

    team = site.status()
    [area] = team["usage"]
    grown = [
        [(one["name"], one["bytes"] // MIB, one["is_new"]) for one in area[since]["folders"][:1]]
        for since in ("since_yesterday", "since_last_week")
    ]
    assert grown == [[("runs/<b>", 2, False)], [("runs/<b>", 7, True)]]
    assert (area["since_yesterday"]["owners"][0]["name"], len(area["history"])) == (member.name, 3)
    assert 9.5 < (area["forecasts"][0]["reached"] - time.time()) / DAY < 10.1
    assert team["findings"] == [f"{site.area}/runs holds 4 inodes, over its limit of 3"]  # once, not for each job

    shown = site.provision("status", "-l", "lead", "--html", "page.html", expect=3).out
    assert "Since yesterday" in shown and "+2.0 MiB  runs/<b>" in shown and "grows by 1.0 MiB a day" in shown
    assert f"5.0 MiB  runs/<b>/first  {member.name}" in shown
    page = (tmp_path / "page.html").read_text()
    assert "runs/&lt;b&gt;/first" in page and "<b>/" not in page and lead.name in page
    refused = site.provision("status", "--html", "inventory/site.yml", expect=1)
    assert "exists and is not a page" in refused.err


def test_a_limit_that_only_the_owner_can_see_exceeded_and_one_that_makes_no_sense(lab, sshd, tmp_path):
    site = NightlySite(lab, sshd, tmp_path)
    closed, member = site.make("member", "closed/", 0o700), site.accounts["member"]
    site.make("member", "closed/large", size=2 * MIB)
    limits = [{"path": str(path), "max_bytes": "1M"} for path in (site.area, closed)]
    site.add_jobs("member", perms_exclude=["closed"], disk_limits=limits)
    site.run_job("member", expect=3)
    site.write("inventory/group_vars/lead.yml", {"disk_limits": [{"path": "/x", "max_bytes": "lots"}]})

    team = site.status()
    assert [one["path"] for one in team["usage"][0]["forecasts"] if not one["is_filesystem"]] == [""]
    ignored, *over = team["findings"]
    assert ignored.startswith("the inventory's limits are ignored: disk_limits:") and "lots" in ignored
    said = f" is over its limit, according to the job of {member.name}, which also counts their closed folders"
    assert over == [f"{path}{said}" for path in (site.area, closed)]
    assert not any(".provision-status" in row["path"] for row in team["usage"][0]["folders"])


@pytest.mark.parametrize(("hour", "walk_time", "stands"), [(1, 0, False), (3, 0, False), (30, 0, True), (3, 1, True)])
def test_an_older_jobs_count_gives_way_to_the_owners_night(hour, walk_time, stands):
    scans = [("member", Area("/a", 2 * 3600, 9, 1, {}, "lead", 1))]
    scans += [("intern", Area("/a", hour * 3600, 9, 0, {"member": 1}, "", walk_time))]
    assert bool(area_status("/a", scans, {"lead"}).wrong) == stands


def test_those_who_have_left_are_a_list_for_the_administrators(lab, sshd, tmp_path):
    site = NightlySite(lab, sshd, tmp_path)
    lead, _, intern = site.accounts.values()
    odd = "theirs/it's\n# $(x) \udcff"
    wrong = [site.make("intern", name) for name in ("theirs/", "theirs/a b", odd, "closed/")]
    wrong[-1].chmod(0o700)
    deleted, others = site.make("member", "deleted"), site.make_right("member", "members")
    right = site.make_right("intern", "right/")
    os.chown(deleted, 4_000_123, -1)
    site.write("inventory/group_vars/intern.yml", {"provision_left": True})
    site.add_jobs("lead")
    assert "left.txt was not written" in site.provision("status", "--left-entries", "left.txt", expect=3).out
    assert "both name x" in site.provision("status", "--left-entries", "./x", "--html", "x", expect=1).err
    site.run_job("lead")

    def listed():
        shown = site.provision("status", "-l", "lead", "--left-entries", "left.txt", expect=None).out
        script = (
            "while read -r line; do case $line in /* | [\\$\\']*) eval \"printf '%s\\0' $line\";; esac; done < left.txt"
        )
        return shown, set(os.fsdecode(subprocess.check_output(["bash", "-c", script], cwd=tmp_path)).split("\0")[:-1])

    shown, paths = listed()
    assert paths == {*map(str, wrong), str(deleted), str(right)}
    assert f"{intern.name}, who has left, owns 4 wrong entries in {site.area}; for a list" in shown
    assert "the deleted account 4000123 owns 1 wrong" in shown and "provision schedule" not in shown

    # The list is a teammate's word, and the administrators will act on it.
    (site.area / "link").symlink_to(intern.write("private/notes", "").parent)
    paths = ("link/notes", others.name, "gone", "theirs/a b", site.make_right("member", "folder/").name)
    site.forge("lead", [("intern", kind, path) for path in paths for kind in (ENTRY, TREE)])
    assert listed()[1] == {*map(str, (wrong[0], wrong[1], wrong[3], right))}
    assert lead.name in (tmp_path / "left.txt").read_text()
