"""Reasons that pass, and sites' wrappers around Slurm's programs."""

import contextlib

import pytest

from provision.agent.runtime.slurm_answers import JobState
from provision.agent.tools.slurm.reasons import judge_reason
from provision.transport.srun import PendingTimer
from tests.support.slurm_cluster import WHERE
from tests.support.waiting import wait_until

LOOKS = 7  # by which a limit's reason would have been taken as final


@contextlib.contextmanager
def drained(slurm, node):
    slurm.run("scontrol", "update", f"NodeName={node}", "State=DRAIN", "Reason=repair")
    try:
        yield
    finally:
        slurm.run("scontrol", "update", f"NodeName={node}", "State=RESUME")


def await_looks(cluster, run):
    looks = cluster.me.home / "looks"
    wait_until(lambda: run.poll() is not None or (looks.exists() and looks.read_text().count("\n") >= LOOKS))
    assert run.poll() is None, cluster.shown


def test_a_job_outlasts_a_reason_that_passes(cluster):
    cluster.misreport("BeginTime", "InvalidAccount")
    with cluster.running([{"shell": "true", "slurm": {"args": ["--begin=now+1hour"]}}]) as run:
        await_looks(cluster, run)
        cluster.slurm.start_now(*cluster.jobs())
        assert run.wait() == 0, cluster.shown
    assert "waits in main: InvalidAccount" in cluster.shown


@pytest.mark.thorough
def test_a_job_waits_for_drained_nodes(cluster):
    cluster.misreport("PENDING|main|3", "PENDING|main|3|PartitionNodeLimit")
    with contextlib.ExitStack() as stack:
        with drained(cluster.slurm, "n2"):
            run = stack.enter_context(cluster.running([{"shell": "true", "slurm": {"nodes": 3}}]))
            await_looks(cluster, run)
        assert run.wait() == 0, cluster.shown
    assert "waits in main: too few of its nodes are up" in cluster.shown


@pytest.mark.parametrize(
    ("partitions", "reasons", "final_at"),
    [
        ("main", {0: "InvalidAccount", 119: "InvalidAccount", 121: "InvalidAccount"}, [121]),
        ("main", {0: "InvalidAccount", 30: "Priority", 121: "InvalidAccount", 200: "InvalidAccount"}, []),
        ("main", {0: "Resources", 9000: "Resources", 9001: "PartitionTimeLimit", 9006: "PartitionConfig"}, [9006]),
        ("short,main", {0: "PartitionTimeLimit", 60: "PartitionTimeLimit", 121: "PartitionTimeLimit"}, [121]),
    ],
)
def test_a_reason_is_final_once_it_has_lasted(partitions, reasons, final_at):
    pending = PendingTimer()
    looks = {now: judge_reason(reason, partitions, "1", None) for now, reason in reasons.items()}
    assert [
        now for now, seen in looks.items() if pending.is_final(JobState("1", "PENDING", partitions, *seen), now)
    ] == final_at


def test_wrappers_that_print_first(cluster):
    other = cluster.submit("--partition=short", "--time=5")
    for program in ("srun", "squeue", "scontrol"):
        cluster.wrap(program, f'echo \'Notice: {other} nodes | go | down | on | 1.2\'; exec "$real" "$@"')
    with cluster.running([{"shell": f"{WHERE} > ~/where", "slurm": {"args": ["--begin=now+1hour"]}}]) as run:
        wait_until(lambda: "waits in main: BeginTime" in cluster.shown or run.poll() is not None)
        [job] = [job for job in cluster.jobs() if job.id != other]
        cluster.slurm.start_now(job)
        assert run.wait() == 0, cluster.shown
    assert (cluster.me.home / "where").read_text().split()[0] == job.id
    assert [(job.id, job.state) for job in cluster.jobs()] == [(other, "RUNNING")]
    shown = cluster.provision("exec", "--job", other, "echo on $SLURMD_NODENAME").out
    assert "on n3" in shown and "Notice" not in shown


def test_a_wrapper_that_refuses_is_quoted(cluster):
    cluster.wrap("srun", "echo Please name an account; exit 1")
    [result] = cluster.results([{"shell": "true", "slurm": True}], expect=2)
    assert result["msg"] == "slurm: srun could not start a job: Please name an account"


def test_a_schedule_keeps_its_job_through_a_reason_that_passes(cluster):
    cluster.misreport("BeginTime", "InvalidAccount")
    cluster.add("--via", "sbatch")
    [job] = cluster.jobs()
    assert cluster.add("--via", "sbatch", "--json").only["changed"] == 0
    assert (cluster.jobs(), cluster.listed()[0]["state"]) == ([job], "waiting")
    cluster.misreport("[0-9]*|main|1|BeginTime", "1700000000|main|1|InvalidAccount")
    assert cluster.listed()[0]["reason"] == "its Slurm job can't start (InvalidAccount)"
