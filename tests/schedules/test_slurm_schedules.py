"""Schedules where there is no cron: a chain of jobs on a real Slurm."""

import datetime
from pathlib import Path

import pytest

from provision.agent.schedules.summary import CHAIN_TASK
from tests.support.schedule_site import TICK, Site
from tests.support.waiting import wait_until


@pytest.fixture
def site(lab, slurm, tmp_path):
    site = Site(lab, slurm.sshd, tmp_path, slurm={"partition": "main", "gres": "gpu:8"})
    refusal = '#!/bin/sh\necho "You ($USER) are not allowed to use this program (crontab)" >&2\nexit 1\n'
    site.me.write("bin/crontab", refusal, 0o755)
    site.me.write(".bashrc", "export PATH=~/bin:$PATH HF_TOKEN=secret SLURM_JOB_ID=99 SBATCH_PARTITION=nowhere\n")
    return site


def waiting(slurm, site):
    return [job for job in slurm.jobs(site.me) if job.state == "PENDING"]


def run_next(slurm, site):
    [job] = waiting(slurm, site)
    slurm.start_now(job)
    wait_until(lambda: job.id not in [other.id for other in slurm.jobs(site.me)])


def test_the_chain_outlives_a_failure_and_a_cancelled_run(site, slurm):
    hang = {"name": "Hang", "shell": "if [ -e ~/hang ]; then touch ~/hanging; sleep 600; fi"}
    site.add("--check", tasks=[{"name": "Fail", "command": "false"}, *TICK, hang])
    assert slurm.jobs(site.me) == []
    assert site.add("--json").only["tasks"][0]["result"]["via"] == "sbatch"
    [first] = slurm.jobs(site.me)
    assert site.add("--json").only["changed"] == 0
    assert [job.id for job in slurm.jobs(site.me)] == [first.id]

    run_next(slurm, site)
    assert (site.last()["exit"], site.ticks()) == (2, 1)
    [second] = slurm.jobs(site.me)
    assert [first.start[-8:], second.start[-8:]] == ["03:00:00"] * 2
    assert datetime.datetime.fromisoformat(second.start) > datetime.datetime.now()
    stored = [path.read_bytes() for path in Path(slurm.folder / "state").glob(f"hash.*/job.{second.id}/environment")]
    assert [b"SLURM_CONF=" in variables for variables in stored] == [True]
    assert not [word for word in (b"secret", b"SLURM_JOB_ID", b"SBATCH_", b"SSH_") if word in stored[0]]

    site.me.write("hang", "")
    slurm.start_now(second)
    wait_until((site.me.home / "hanging").exists)
    slurm.run("scancel", second.id)
    assert wait_until(site.last)["exit"] in (2, 130)
    assert len(waiting(slurm, site)) == 1


def test_a_cancelled_chain_shows_and_is_repaired(site, slurm):
    site.add()
    slurm.run("scancel", waiting(slurm, site)[0].id)
    shown = site.provision("status", expect=3).out
    assert "stopped: no Slurm job is queued" in shown
    assert "provision schedule add job.yml --at 03:00 --me" in shown
    site.add()
    slurm.run("scontrol", "hold", waiting(slurm, site)[0].id)
    assert "JobHeld" in site.listed()[0]["reason"]
    site.add()
    assert (len(waiting(slurm, site)), site.listed()[0]["state"]) == (1, "waiting")


def test_replacing_removing_and_undoing_move_the_queued_job(site, slurm):
    site.add()
    site.provision("schedule", "add", "job.yml", "--at", "04:30")
    assert [job.start[-8:] for job in waiting(slurm, site)] == ["04:30:00"]
    site.provision("undo")
    assert [job.start[-8:] for job in waiting(slurm, site)] == ["03:00:00"]

    assert "invalid partition" in site.add("-e", "{schedule_slurm: {partition: no}}", expect=2).out.lower()
    assert site.listed()[0]["state"] == "waiting"
    site.provision("schedule", "remove", "job")
    assert waiting(slurm, site) == []


def test_a_job_that_was_replaced_behind_its_back_ends_its_chain(site, slurm):
    site.add()
    site.me.write("bin/scancel", "#!/bin/sh\necho 'scancel: error: Socket timed out' >&2\nexit 1\n", 0o755)
    assert "now does nothing" in site.provision("schedule", "add", "job.yml", "--at", "04:30").out
    old, new = waiting(slurm, site)
    slurm.start_now(old)
    wait_until(lambda: [job.id for job in slurm.jobs(site.me)] == [new.id])
    assert (site.ticks(), site.last()) == (0, None)


@pytest.mark.thorough
def test_a_chain_that_cannot_submit_from_a_compute_node_names_scrontab(site, slurm):
    refusal = "echo 'sbatch: error: Batch job submission failed: Access/permission denied' >&2; exit 1"
    script = f'#!/bin/sh\nif mountpoint -q {slurm.folder}/own-disk; then {refusal}; fi\nexec /usr/bin/sbatch "$@"\n'
    site.me.write("bin/sbatch", script, 0o755)
    site.add()
    run_next(slurm, site)
    [trouble] = site.last()["troubles"]
    assert (trouble["task"], site.last()["exit"], site.ticks()) == (CHAIN_TASK, 2, 1)
    assert trouble["message"].startswith("the next job could not be submitted (")
    assert "Access/permission denied" in trouble["message"]
    assert trouble["message"].endswith("run: provision schedule add job.yml --at 03:00 --via scrontab --me")

    site.provision("schedule", "run", "job")
    [listed] = site.listed()
    assert (listed["state"], listed["reason"]) == ("stopped", trouble["message"])
    site.accounts["lead"] = site.lab.account(groups=["team"])
    site.configure()
    for reader in ("member", "lead"):
        [team] = site.provision("status", "--json", "-l", reader, expect=3).json["teams"]
        [finding] = [finding for member in team["members"] for finding in member["findings"]]
        assert "the next job could not be submitted" in finding["text"] and "scrontab" not in finding["text"]
        assert finding["commands"][0] == "provision schedule add job.yml --at 03:00 --via scrontab --me"
    site.add("-l", "member")
    site.provision("status", "-l", "member")
