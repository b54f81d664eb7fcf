"""Waiting for a job, and every way in which one ends."""

import contextlib
import os
import signal

import pytest

from tests.lab import Terminal
from tests.support.slurm_cluster import HANG, WHERE, Cluster
from tests.support.waiting import wait_until


def partitions(cluster, *requests):
    results = cluster.results([{"shell": WHERE, "slurm": request} for request in requests])
    # $SLURM_JOB_PARTITION lists all that were asked for.
    return [{"n1": "first", "n2": "second", "n3": "short"}[result["stdout"].split()[1]] for result in results]


def test_the_first_partition_that_can_start_the_job_gets_it(cluster):
    assert partitions(
        cluster,
        {"partition": ["first", "second"]},
        {"partition": ["second", "first"]},
        {"partition": ["absent", "short", "second"], "time": 30},
    ) == ["first", "second", "second"]
    cluster.submit("--partition=first", "--exclusive")
    assert partitions(cluster, {"partition": "first,second"}) == ["second"]


def test_a_waiting_job_shows_its_id_and_reason_and_takes_whichever_partition_frees_up(cluster):
    _, second = (cluster.submit(f"--partition={name}", "--exclusive") for name in ("first", "second"))
    with cluster.running([{"shell": f"{WHERE} > ~/where", "slurm": {"partition": ["first", "second"]}}]) as run:
        wait_until(lambda: "Resources" in cluster.shown or run.poll() is not None)
        [job] = [job for job in cluster.jobs() if job.state == "PENDING"]
        assert f"job {job.id} waits in first,second: Resources" in cluster.shown
        cluster.slurm.run("scancel", second)
        assert run.wait() == 0, cluster.shown
    assert (cluster.me.home / "where").read_text().startswith(f"{job.id} n2 ")


@pytest.mark.thorough
def test_an_impossible_request_fails_instead_of_waiting(cluster):
    refusals = {
        "--cpus-per-task=99 --nodes=1 can never start in main (Partition": {"cpus": 99},
        "--nodes=9 can never start in main": {"nodes": 9},
        "can never start in short (Partition": {"partition": "short", "time": 30},
        "invalid partition specified: absent": {"partition": "absent"},
        "Memory specification can not be satisfied": {"mem": "9T"},
        "no partition can run this job (absent: ": {"partition": ["absent", "first"], "cpus": 99},
        "unrecognized option '--nonsense'": {"args": "--nonsense"},
    }
    tasks = [{"shell": "touch ~/ran", "slurm": request, "ignore_errors": True} for request in refusals.values()]
    messages = [result["msg"] for result in cluster.results(tasks)]
    assert [message for message, part in zip(messages, refusals, strict=True) if part not in message] == []
    assert not any("\n" in message for message in messages)
    assert cluster.jobs() == []
    assert not (cluster.me.home / "ran").exists()


@pytest.mark.parametrize("is_queued", [False, True], ids=["running", "queued"])
def test_ctrl_c_ends_the_job(cluster, is_queued):
    request = {"args": ["--begin=now+1hour"] if is_queued else []}
    cluster.playbook([{"slurm": request, "block": [{"copy": {"dest": "~/made", "content": ""}}, {"shell": HANG}]}])
    with Terminal(["env", "TERM=xterm", *cluster.command("run", cluster.folder / "job.yml")]) as terminal:
        terminal.expect("waits in main: BeginTime") if is_queued else cluster.await_hanging()
        terminal.type("\x03")
        assert terminal.wait() == 130
    assert [job for job in cluster.jobs() if job.state != "COMPLETING"] == []
    wait_until(lambda: not cluster.processes())
    if not is_queued:
        assert "provision undo" in terminal.screen
        cluster.provision("undo", expect=None)
    assert not (cluster.me.home / "made").exists()


@pytest.mark.parametrize("is_queued", [False, True], ids=["running", "queued"])
def test_a_killed_controller_ends_the_job(cluster, is_queued):
    with cluster.running([{"shell": HANG, "slurm": {"args": ["--begin=now+1hour"] if is_queued else []}}]) as run:
        wait_until(cluster.jobs) if is_queued else cluster.await_hanging()
        os.killpg(run.pid, signal.SIGKILL)
    wait_until(lambda: not cluster.jobs() and not cluster.processes())


def test_a_link_that_goes_silent_ends_the_job_and_one_that_is_merely_quiet_does_not(cluster, tmp_path):
    impatient = {"vars": {"provision_silence_timeout": 4}}
    silent, quiet = (Cluster(cluster.lab, cluster.slurm, tmp_path / name, **impatient) for name in ("silent", "quiet"))
    patient_task = {"shell": "touch ~/hanging; until [ -e ~/go ]; do sleep 0.1; done", "slurm": True}
    with quiet.running([patient_task]) as going:
        quiet.await_hanging()
        with silent.running([{"shell": HANG, "slurm": True}]) as stopped:
            silent.await_hanging()
            os.killpg(stopped.pid, signal.SIGSTOP)
            wait_until(lambda: not silent.jobs())
        quiet.me.write("go", "")
        assert going.wait() == 0, quiet.shown


def test_the_job_ends_when_the_login_node_kills_the_agent_and_srun(cluster):
    with cluster.running([{"shell": HANG, "slurm": True}]) as run:
        cluster.await_hanging()
        for process, variables in cluster.processes("@@RDY").items():
            if "SLURM_JOB_ID" not in variables:
                with contextlib.suppress(ProcessLookupError):  # the agent's watchdog ends with it
                    os.kill(process, signal.SIGKILL)
        assert run.wait() in (2, 4), cluster.shown
    wait_until(lambda: not cluster.jobs() and not cluster.processes())


def test_a_cancelled_job_fails_its_task_and_a_rescue_gets_a_new_one(cluster):
    block = [{"copy": {"dest": "~/made", "content": ""}}, {"shell": HANG}, {"shell": "touch ~/after"}]
    with cluster.running([{"slurm": True, "block": block, "rescue": [{"shell": f"{WHERE} > ~/rescued"}]}]) as run:
        cluster.await_hanging()
        [job] = cluster.jobs()
        cluster.slurm.run("scancel", job.id)
        assert run.wait() == 0, cluster.shown
    assert f"slurm: job {job.id} was cancelled; run again" in cluster.shown
    assert int((cluster.me.home / "rescued").read_text().split()[0]) > int(job.id)
    assert not (cluster.me.home / "after").exists()
    cluster.provision("undo", expect=None)
    assert not (cluster.me.home / "made").exists()
