"""`provision exec`, on targets and on the nodes of a job."""

import pytest

from tests.lab import Terminal
from tests.support.command import provision
from tests.support.schedule_site import Site
from tests.support.slurm_cluster import HANG
from tests.support.waiting import wait_until


def run(site, *flags, command, expect=0):
    words = [command] if isinstance(command, str) else command
    return provision("exec", *flags, "--ssh-config", site.lab.ssh_config, "--", *words, cwd=site.folder, expect=expect)


@pytest.fixture
def site(lab, sshd, tmp_path):
    return Site(lab, sshd, tmp_path, users=("s1", "s2", "s3"))


def test_identical_output_is_shown_once_and_a_failure_is_exit_2(site):
    site.accounts["s3"].write("odd", "")
    script = "echo same; if [ -e odd ]; then echo bad >&2; exit 7; fi"
    assert run(site, command=script, expect=2).out == "s[1-2]@alpha (2)\n  same\ns3@alpha  exit 7\n  same\n  bad\n"
    assert run(site, "-q", command=script, expect=2).out == "s3@alpha  exit 7\n  same\n  bad\n"
    assert run(site, "-l", "s3", "--json", command=script, expect=2).json == {
        "job": None,
        "targets": {"s3@alpha": {"rc": 7, "stdout": "same\n", "stderr": "bad\n", "error": None, "unreachable": False}},
    }
    assert not site.state().exists()


def test_words_stay_words_and_output_cannot_drive_the_terminal(site):
    shown = run(site, "-l", "s1", command=["printf", r"%s\n", "a b; $HOME", "{{ x }}", "-l", "\x1b[2J"]).out
    assert shown.startswith("s1@alpha\n  a b; $HOME\n  {{ x }}\n  -l\n")
    assert "\x1b" not in shown


def test_an_unreachable_target_is_exit_4_and_the_others_still_answer(site):
    (site.accounts["s2"].home / ".ssh/authorized_keys").unlink()
    outcome = run(site, "--output-dir", "kept", command="echo up", expect=4)
    assert outcome.out == "s[1,3]@alpha (2)\n  up\n"
    assert "s2@alpha: unreachable: " in outcome.err
    assert "s2 can run it themselves with --me" in outcome.err
    assert sorted(path.name for path in (site.folder / "kept").iterdir()) == ["s1@alpha.out", "s3@alpha.out"]


@pytest.mark.parametrize(
    ("flags", "command", "message"),
    [
        ([], [], "exec needs a command"),
        (["--job", "7; id"], "id", "--job: expected a job id"),
        (["--job", "7"], "id", "--job needs exactly one target"),
        (["--output-dir", "inventory/site.yml"], "id", "--output-dir: can't make the folder"),
    ],
)
def test_bad_flags_are_exit_1(site, flags, command, message):
    assert message in run(site, *flags, command=command, expect=1).err


def test_reaches_every_node_of_a_busy_job_in_one_step_and_leaves_it_running(cluster):
    job = cluster.submit(
        "--nodes=3", "--exclusive", "--gres=gpu:1", "--mem=0", script="srun --cpus-per-task=2 sleep 600"
    )
    wait_until(lambda: f"{job}.0" in cluster.slurm.run("squeue", "--steps", "-h", "-o", "%i"))
    cluster.me.write(".bashrc", '[ -z "$SLURM_JOB_ID" ] || exit 9\n')
    assert run(cluster, "--job", job, command="echo step $SLURM_STEP_ID").out == "n[1-3] (3)\n  step 1\n"

    script = r"printf 'a\0\377\n0: =rc 9'; [ $SLURMD_NODENAME != n2 ] || { seq 30000 >&2; exit 3; }"
    shown = run(cluster, "--job", job, "--output-dir", "kept", command=script, expect=2).out
    assert [line for line in shown.splitlines() if not line.startswith(" ")] == ["n[1,3] (2)", "n2  exit 3"]
    assert {path.name: path.read_bytes() for path in (cluster.folder / "kept").iterdir()} == {
        **dict.fromkeys(["n1.out", "n2.out", "n3.out"], b"a\0\377\n0: =rc 9"),
        "n2.err": b"".join(b"%d\n" % (number + 1) for number in range(30000)),
    }

    document = run(
        cluster, "--job", job, "--json", "--output-dir", "kept", command=["printenv", "SLURMD_NODENAME"]
    ).json
    nodes = {node: {"rc": 0, "stdout": f"{node}\n", "stderr": ""} for node in ("n1", "n2", "n3")}
    assert document == {"job": job, "targets": {"member@alpha": {"nodes": nodes, "error": None, "unreachable": False}}}
    assert not (cluster.folder / "kept/n2.err").exists()
    assert [found.state for found in cluster.jobs()] == ["RUNNING"]


def test_an_arrays_element_is_found_by_either_of_its_ids(cluster):
    array = cluster.submit("--array=1-2", "--cpus-per-task=2")
    rows = [row.split() for row in cluster.slurm.run("squeue", "-h", "-j", array, "-o", "%i %A %N").splitlines()]
    assert len({node for _, _, node in rows}) == 2
    for name, number, node in rows:
        for job in {name, number} - {array}:
            assert run(cluster, "--job", job, command="echo $SLURM_JOB_ID").out == f"{node}\n  {number}\n"
    assert f"name one, such as {array}_1" in run(cluster, "--job", array, command="id", expect=2).err


def test_says_why_a_job_cannot_be_entered(cluster):
    held = cluster.submit("--hold", state="PENDING")
    other = cluster.lab.account()
    cluster.me, me = other, cluster.me
    theirs = cluster.submit()
    cluster.me = me
    for job, reason in {
        "999999": "there is no job 999999 in the queue",
        held: f"job {held} is not running: it is pending (JobHeldUser)",
        theirs: f"job {theirs} belongs to {other.name}",
    }.items():
        assert reason in run(cluster, "--job", job, command="id", expect=2).err


def test_a_node_that_is_cut_short_is_told_apart(cluster):
    job = cluster.submit("--nodes=2")
    script = "echo begun; [ $SLURMD_NODENAME = n1 ] || kill -9 $PPID"
    outcome = run(cluster, "--job", job, command=script, expect=2)
    assert outcome.out.startswith("n1\n  begun\nn2  did not finish\n")


def test_ctrl_c_ends_the_command_and_not_the_job(cluster):
    job = cluster.submit("--nodes=2", script="sleep 700")
    with Terminal([*cluster.command("exec", "--job", job), "--", HANG]) as terminal:
        cluster.await_hanging()
        terminal.type("\x03")
        assert terminal.wait() == 130
    wait_until(lambda: not cluster.processes("600"))
    assert [found.state for found in cluster.jobs()] == ["RUNNING"]
