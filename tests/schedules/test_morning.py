"""What the lead sees after a few nights: growth, limits, the page, and what those who have left still own."""

import os
import subprocess
import time

from provision.agent.shared_walk.history import DAY, history_bytes, read_history
from provision.agent.shared_walk.owner_lists import ENTRY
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


def test_those_who_have_left_are_a_list_for_the_administrators(lab, sshd, tmp_path):
    site = NightlySite(lab, sshd, tmp_path)
    lead, _, intern = site.accounts.values()
    odd = "theirs/it's\n# $(x) \udcff"
    wrong = [site.make("intern", name) for name in ("theirs/", "theirs/a b", odd, "closed/")]
    wrong[-1].chmod(0o700)
    deleted, others = site.make("member", "deleted"), site.make_right("member", "members")
    os.chown(deleted, 4_000_123, -1)
    site.write("inventory/group_vars/intern.yml", {"provision_left": True})
    site.add_jobs("lead")
    site.run_job("lead")

    def listed():
        shown = site.provision("status", "-l", "lead", "--left-entries", "left.txt", expect=None).out
        script = (
            "while read -r line; do case $line in /* | [\\$\\']*) eval \"printf '%s\\0' $line\";; esac; done < left.txt"
        )
        return shown, set(os.fsdecode(subprocess.check_output(["bash", "-c", script], cwd=tmp_path)).split("\0")[:-1])

    shown, paths = listed()
    assert paths == {*map(str, wrong), str(deleted)}
    assert f"{intern.name}, who has left, owns 4 wrong entries in {site.area}; for a list" in shown
    assert "the deleted account 4000123 owns 1 wrong" in shown and "provision schedule" not in shown

    # The list is a teammate's word, and the administrators will act on it.
    (site.area / "link").symlink_to(intern.write("private/notes", "").parent)
    site.forge("lead", [("intern", ENTRY, path) for path in ("link/notes", others.name, "gone", "theirs/a b")])
    assert listed()[1] == {str(wrong[1])}
    assert lead.name in (tmp_path / "left.txt").read_text()
