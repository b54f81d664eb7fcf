"""The upkeep playbooks on the sandbox, as a new user meets them. These need no root."""

import shutil
import subprocess

import pytest

from provision.agent.system.storage_identity import storage_id
from tests.support.command import ROOT, provision
from tests.support.needs import need_program


@pytest.fixture
def project(tmp_path):
    need_program("git")
    (tmp_path / "inventory").mkdir()
    shutil.copy(ROOT / "inventory/sandbox.yml", tmp_path / "inventory")
    return tmp_path


def walks(document, field):
    """Per target, the results that have this field."""
    return {
        name: [
            item
            for task in target["tasks"]
            for item in task["result"].get("results", [task["result"]])
            if field in item
        ]
        for name, target in document["targets"].items()
    }


def counts(document, field):
    return {name: len(found) for name, found in walks(document, field).items()}


ONCE = {"new_user@alpha": 4, "new_user@ml01": 1, "new_user@ml02": 0}


def test_each_playbook_has_work_and_walks_a_shared_area_once(project):
    def run(playbook, *more, expect=0):
        return provision("run", playbook, "-l", "new_user", "--json", *more, cwd=project, expect=expect).json

    synced = run("perm-sync.yml")
    assert counts(synced, "scanned") == ONCE
    assert walks(synced, "scanned")["new_user@alpha"][0]["fixed"] > 0
    assert walks(run("git-gc.yml"), "collected")["new_user@alpha"][0]["collected"]
    limit = '{"disk_limits": [{"path": "{{ team_work }}", "max_inodes": 5}]}'
    report = provision("run", "disk-report.yml", "-l", "lead@alpha", "-e", limit, "--json", cwd=project, expect=3)
    assert (counts(report.json, "owners"), len(report.only["attention"])) == ({"lead@alpha": 4}, 1)
    nightly = run("nightly.yml")
    assert counts(nightly, "scanned") == counts(nightly, "owners") == ONCE
    assert [target["changed"] for target in nightly["targets"].values()] == [0, 0, 0]


def test_one_folder_can_be_synced_and_no_folder_is_an_error(project):
    run = ("run", "perm-sync.yml", "-l", "lead@alpha", "--json")
    [synced] = walks(provision(*run, "-e", "folder=$TEAM_WORK/lib", cwd=project).json, "scanned")["lead@alpha"]
    assert synced["scanned"] == 1 + len(list((project / ".sandbox/alpha/work/team/lib").rglob("*")))
    assert "No team area is set" in provision(*run, "-e", '{"team_areas": []}', cwd=project, expect=2).out


@pytest.mark.thorough
def test_onboarding_opts_in_and_the_jobs_share_the_work(project):
    def real_crontab():
        return subprocess.run("crontab -l", shell=True, capture_output=True).stdout

    before = real_crontab()
    onboard = ("run", "onboarding.yml", "-l", "new_user", "-e", "nightly_at=03:00", "--json")
    provision(*onboard, cwd=project)
    assert [target["changed"] for target in provision(*onboard, cwd=project).json["targets"].values()] == [0, 0, 0]
    table = subprocess.check_output([project / ".sandbox/login/new_user@ml01", "-c", "crontab -l"], text=True)
    assert "schedules/nightly/job.pyz" in table
    assert real_crontab() == before
    again = provision("schedule", "add", "nightly.yml", "--at", "03:00", "-l", "new_user", "--json", cwd=project)
    assert [target["changed"] for target in again.json["targets"].values()] == [0, 0, 0]

    ran = counts(provision("schedule", "run", "nightly", "-l", "new_user", "--json", cwd=project).json, "scanned")
    assert (ran["new_user@alpha"], ran["new_user@ml01"] + ran["new_user@ml02"]) == (4, 1)
    alpha, lab = provision("status", "-l", "lead", "--json", cwd=project).json["teams"]
    assert (len(alpha["areas"]), len(lab["areas"])) == (4, 1)
    assert {member["user"]: len(member["jobs"]) for member in lab["members"]} == {"intern": 0, "lead": 0, "new_user": 2}


def test_a_playbook_that_needs_a_controller_is_bad_input(project):
    tasks = "[{command: hostname, register: host}, {name: Greet, command: 'echo {{ host.stdout }}'}]"
    (project / "job.yml").write_text(f"- hosts: all\n  tasks: {tasks}\n")
    refused = provision("schedule", "add", "job.yml", "--at", "03:00", "-l", "lead@alpha", cwd=project, expect=1)
    assert "can't schedule the task 'Greet'" in refused.out
    assert not (project / ".sandbox/alpha/home/ual01/.local").exists()


def test_a_network_folder_has_one_id_and_a_local_one_is_its_machines(tmp_path, mocker):
    def id_on(machine, kind, source, point="/mnt/my\\040team", path="/mnt/my team/area"):
        mocker.patch("os.uname").return_value.nodename = machine
        rows = f"1 0 8:1 / / rw - ext4 /dev/sda1 rw\n2 1 0:50 / {point} rw shared:1 - {kind} {source} rw\n"
        (tmp_path / "mounts").write_text(rows)
        return storage_id(path, 12, str(tmp_path / "mounts"))

    assert id_on("ml01", "nfs4", "filer:/team") == id_on("ml02", "nfs4", "filer:/team", "/net", "/net/area")
    assert id_on("ml01", "nfs4", "filer:/team") != id_on("ml02", "nfs4", "other:/team")
    assert id_on("ml01", "ext4", "/dev/sdb1") != id_on("ml02", "ext4", "/dev/sdb1")
