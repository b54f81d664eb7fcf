"""A team of real accounts runs the shipped nightly job, and the lead reads the outcome with one login."""

import errno
import json
import os
import shutil
import stat
import subprocess
import time
import zipfile

import pytest

from provision.agent.schedules.schedule import Schedule
from provision.agent.schedules.status_dir import read_board
from provision.agent.schedules.summary import last_summary, summary_of
from tests.lab.cron import Cron
from tests.support.command import SAMPLES
from tests.support.needs import need_program
from tests.support.schedule_site import Site
from tests.support.waiting import wait_until


@pytest.fixture
def team(lab, sshd, tmp_path):
    return Site(lab, sshd, tmp_path, users=("lead", "member", "intern"))


def unpack(site, user, count):
    """Files as an archive leaves them: in their owner's group, and read-only for it."""
    for number in range(count):
        site.accounts[user].write(site.area / f"{user}-{number}", "data")


def status(site, expect=3):
    [found] = site.provision("status", "--json", expect=expect, PROVISION_USER="lead").json["teams"]
    return found, {member["user"]: member for member in found["members"]}


def wrong(found):
    return {claim["owner"]: claim["entries"] for area in found["areas"] for claim in area["wrong"]}


def test_the_lead_audits_and_each_owners_job_repairs(team, lab):
    need_program("updatedb", "plocate")
    lead, member, intern = team.accounts.values()
    for user, count in (("lead", 1), ("member", 2), ("intern", 3)):
        unpack(team, user, count)
    index = {"updatedb": [{"path": str(team.area), "index": f"{team.area}/lib/work.db"}]}
    team.provision("schedule", "add", "nightly.yml", "--at", "03:10", "-l", "lead", "-e", json.dumps(index))
    team.provision("schedule", "add", "nightly.yml", "--at", "03:20", "-l", "member", "-e", "walk_max_rate=5000")
    plan = zipfile.ZipFile(team.state("schedules/nightly/job.pyz", member)).read("plan")
    assert plan.count(b'"max_rate":5000') == 2
    for account in (member, intern):
        account.write(".ssh/authorized_keys", "", 0o600)

    with Cron(lab, "03:10"):
        assert (
            wait_until(lambda: team.last(lead, "nightly"))["exit"] == 0
        )  # the others' entries are not for the lead to fix
    found, members = status(team)
    assert wrong(found) == {member.name: 2, intern.name: 3}
    assert [(area["path"], area["scanned"], area["fixed"]) for area in found["areas"]] == [(str(team.area), 7, 1)]
    assert "intern-2" in subprocess.check_output(["plocate", "-d", team.area / "lib/work.db", "intern"], text=True)

    assert team.fire(account=member) == 0
    found, members = status(team)
    assert (wrong(found), found["areas"][0]["fixed"]) == ({intern.name: 3}, 3)
    assert [(job["name"], job["state"], job["exit"]) for job in members["member"]["jobs"]] == [
        ("nightly", "waiting", 0)
    ]
    assert {name: entry["commands"] for name, entry in members.items() if entry["commands"]} == {
        "intern": ["provision schedule add nightly.yml --at 03:00 --me", "provision schedule run nightly --me"]
    }
    shown = team.provision("status", "-l", "lead", expect=3).out
    assert shown.count("owns 3 wrong entries") == 1 and "provision schedule run nightly --me" in shown

    shutil.copy(f"{lab.key}.pub", intern.home / ".ssh/authorized_keys")
    for command in members["intern"]["commands"]:
        team.provision(*command.split()[1:], PROVISION_USER="intern")
    assert wrong(status(team, expect=0)[0]) == {}
    assert [team.fire(account=account) for account in (member, lead)] == [0, 0]
    found, members = status(team, expect=0)
    assert (wrong(found), found["areas"][0]["fixed"], found["findings"]) == ({}, 3, [])

    [published] = (team.area / ".provision-status").glob(f"{member.uid}.*.json")
    os.utime(published, (time.time() - 3 * 86400,) * 2)
    found, members = status(team)
    assert members["member"]["jobs"][0]["state"] == "overdue"
    assert members["member"]["commands"] == ["provision schedule add nightly.yml --at 03:20 --me"]


def test_a_summary_counts_only_as_its_owners_word(team):
    _, member, intern = team.accounts.values()
    unpack(team, "member", 2)
    team.provision("schedule", "add", "nightly.yml", "--at", "03:00", "-l", "lead")
    team.fire()
    board = team.area / ".provision-status"
    sample = json.loads((SAMPLES / "summary-1.json").read_text())
    all_clear = {"path": str(team.area), "time": 4e9, "scanned": 1, "fixed": 0, "foreign": {}}
    forged = {**sample, "target": "member@alpha", "since": 4e9, "playbook": "x; rm -rf ~", "areas": [all_clear]}
    forged["troubles"] = [{"task": "\x1b[2J", "kind": "failed", "message": ""}]
    intern.write(board / f"{member.uid}.nightly.0.json", json.dumps(forged))
    intern.write(board / "stale.json", json.dumps({**forged, "name": "old", "since": 1}))
    member.write(board / "open.json", json.dumps(forged), 0o664)
    intern.write(board / "name.json", json.dumps({**sample, "name": "$(id)"}))
    intern.write(board / "deep.json", "[" * 100_000)
    intern.write(board / "new.json", json.dumps({**sample, "format": 2}))
    os.mkfifo(board / "pipe.json")
    (board / "link.json").symlink_to(team.state("logs/nightly/last.json"))

    found, members = status(team)
    assert (wrong(found), found["areas"][0]["scanned"]) == ({member.name: 2}, 3)
    assert (members["member"]["jobs"], len(members["intern"]["jobs"])) == ([], 2)
    ignored = {text.split()[1]: text.partition("ignored: ")[2] for text in found["findings"] if "ignored" in text}
    assert ignored == {
        "open.json": "others can write it",
        "name.json": "it is not a summary",
        "deep.json": "it is not a summary",
        "new.json": "it has a newer format; upgrade provision",
        "pipe.json": "it is not a regular file",
        "link.json": "it is not a regular file",
    }
    shown = team.provision("status", "-l", "lead", expect=3).out
    assert "\x1b" not in shown
    assert "rm -rf" not in shown


def test_a_job_doesnt_publish_through_a_teammates_link(site):
    site.add()
    (site.area / ".provision-status").symlink_to(site.me.home / ".ssh")
    assert site.fire() == 3
    assert [path.name for path in (site.me.home / ".ssh").iterdir()] == ["authorized_keys"]
    assert "can't read the status folder" in site.provision("status", expect=3).out


def test_the_stored_formats_of_version_1_still_open():
    data = (SAMPLES / "schedule-1.json").read_bytes()
    schedule = Schedule.parse(data, "the sample")
    assert schedule.record() == json.loads(data)  # with its token, by which installed triggers are known
    assert schedule.cron_line.startswith("17 3 * * * test ! -f /home/ual42/")
    record = json.loads((SAMPLES / "summary-1.json").read_text())
    assert summary_of(record).record() == record
    assert summary_of(record).areas[0].foreign == {"ual07": 312}


def test_a_newer_schedule_is_left_alone_and_a_damaged_one_replaced(site):
    site.add()
    settings = site.state("schedules/job/schedule.json")
    settings.write_text(json.dumps({**site.stored(), "format": 3}))
    assert "upgrade provision" in site.add(expect=2).out
    settings.chmod(0o660)
    assert "is not private" in site.listed()[0]["reason"]
    settings.chmod(0o600)
    settings.write_text("{")
    assert "is damaged" in site.listed()[0]["reason"]
    site.add()
    assert site.fire() == 0


def test_a_summary_that_another_machine_replaces_while_it_is_read_is_read_again(tmp_path, monkeypatch):
    schedule = Schedule.parse((SAMPLES / "schedule-1.json").read_bytes(), "the sample")
    schedule = schedule._replace(folder=str(tmp_path / "schedules/job"))
    os.makedirs(schedule.logs)
    shutil.copyfile(SAMPLES / "summary-1.json", schedule.last_file)
    os.chmod(schedule.last_file, 0o644)
    record, real_fstat, is_stale = json.loads((SAMPLES / "summary-1.json").read_text()), os.fstat, []

    def fstat(descriptor):
        found = real_fstat(descriptor)
        if stat.S_ISREG(found.st_mode) and is_stale and is_stale.pop():
            raise OSError(errno.ESTALE, "Stale file handle")
        return found

    monkeypatch.setattr(os, "fstat", fstat)
    is_stale.append(True)
    assert (last_summary(schedule).record(), is_stale) == (record, [])
    is_stale.append(True)
    assert ([entry.get("summary") for entry in read_board(schedule.logs)], is_stale) == ([record], [])
