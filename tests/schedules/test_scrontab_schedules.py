"""Schedules through Slurm's real scrontab."""

import json
import shlex

import pytest

from provision.agent.schedules.schedule import NewerFormat, Schedule
from provision.agent.schedules.scrontab_entry import entry_lines
from provision.agent.schedules.summary import summary_of
from provision.agent.tools.cron.scron_table import ScronTable
from tests.lab.slurm import Slurm
from tests.support.command import SAMPLES
from tests.support.schedule_site import TICK
from tests.support.slurm_cluster import Cluster
from tests.support.waiting import wait_until

VIA = ("--via", "scrontab")
THEIRS = "DIR=/elsewhere\n#SCRON --job-name=theirs\n0 0 1 1 * true\n"
UNUSED = "#SCRON --comment=leaked\n#0 0 2 1 * true\n"
SAMPLE = (SAMPLES / "schedule-2.json").read_bytes()


@pytest.fixture(scope="module")
def slurm(lab):
    with Slurm(lab, config="PartitionName=short Nodes=ALL MaxTime=10 State=UP") as started:
        yield started


@pytest.fixture
def site(lab, slurm, tmp_path):
    site = Cluster(lab, slurm, tmp_path)
    site.install_scrontab()
    yield site
    slurm.run(site.scrontab_program, "-r", account=site.me)


def ours(site):
    return [job for job in site.jobs() if job.name.startswith("provision-")]


def comments(site):
    rows = site.slurm.run("squeue", "-h", "-o", "%j|%k", f"--user={site.me.uid}").splitlines()
    return {row.split("|")[0].split("-")[0]: row.split("|", 1)[1] for row in rows}


def with_args(*words):
    return "-e", json.dumps({"schedule_slurm": {"args": words}})


def state(site):
    [schedule] = site.listed()
    return schedule["state"], schedule["reason"]


def start_job(site):
    """Slurm works out a job's next start when its table is written. On a busy machine, that may come too late."""
    for seconds in (57, 50, 30):
        site.slurm.set_clock(f"02:59:{seconds}")
        site.scrontab(site.scrontab())
        [job] = ours(site)
        due = site.slurm.run("env", "SLURM_TIME_FORMAT=%s", "squeue", "-h", "-o", "%S", "-j", job.id)
        if int(due) < int(site.slurm.run("date", "+%s")) + 60:
            return job
    raise AssertionError("the job is not due")


def test_an_entry_comes_changes_and_goes_among_other_lines(site):
    site.scrontab(THEIRS + UNUSED)
    odd = with_args("--comment", '"it\'s"#100%\\$DIR')
    assert "+#SCRON --time=2:00:00 --comment" in site.add(*VIA, *odd, "--check", "--diff").out
    assert site.scrontab() == THEIRS + UNUSED

    site.add(*VIA, *odd)
    table, jobs = site.scrontab(), site.jobs()
    assert table.startswith(THEIRS + "#provision: job\n") and table.endswith(UNUSED)
    assert comments(site) == {"theirs": "(null)", "provision": '"it\'s"#100%\\$DIR'}
    assert site.add(*odd, "--json").only["changed"] == 0
    assert site.jobs() == jobs

    site.provision("schedule", "add", "job.yml", "--at", "04:30")
    assert "\n30 4 * * * " in site.scrontab()
    assert (len(ours(site)), comments(site)["provision"]) == (1, "(null)")
    site.provision("undo")
    assert site.scrontab() == table
    site.provision("schedule", "remove", "job")
    assert (site.scrontab(), ours(site)) == (THEIRS + UNUSED, [])


def test_a_cancelled_entry_shows_and_is_repaired(site, slurm):
    site.add(*VIA)
    table = site.scrontab()
    slurm.run("scancel", ours(site)[0].id)
    assert state(site) == ("stopped", "its Slurm job was cancelled, which disabled its entry in the scrontab")
    site.add()
    assert (site.scrontab(), state(site)) == (table, ("waiting", ""))


def test_slurm_runs_the_job_which_outlives_being_added_again(site):
    hang = {"shell": "touch ~/hanging; while [ -e ~/hanging ]; do sleep 0.05; done"}
    site.configure(state_dir="~/it's 100% #1")
    site.add(*VIA, tasks=[hang, *TICK])
    running = start_job(site)
    site.await_hanging()
    assert state(site) == ("running", "")
    assert site.add("--json").only["changed"] == 0

    site.provision("schedule", "add", "job.yml", "--at", "04:30")
    assert [(job.id == running.id, job.state) for job in ours(site)] == [(True, "RUNNING"), (False, "PENDING")]
    site.wrap("scrontab", "echo 'scrontab: fatal: Access/permission denied' >&2; exit 1")
    assert "needs no change" in site.provision("schedule", "add", "job.yml", "--at", "04:30").out

    (site.me.home / "hanging").unlink()
    wait_until(lambda: [job.state for job in ours(site)] == ["PENDING"])
    assert ours(site)[0].id != running.id
    [published] = (site.area / ".provision-status").glob("*.job.*.json")
    summary = summary_of(json.loads(published.read_text()))
    assert (site.ticks(), summary.exit, summary.via) == (1, 0, "sbatch")


@pytest.mark.thorough
def test_a_failed_run_comes_back_and_a_cancelled_one_is_repaired(site, slurm):
    site.add(*VIA, tasks=[{"shell": "if [ -e ~/hang ]; then touch ~/hanging; sleep 600; fi; false"}])
    job = start_job(site)
    assert wait_until(site.last)["exit"] == 2
    wait_until(lambda: [(one.id, one.state) for one in ours(site)] == [(job.id, "PENDING")])
    assert state(site) == ("waiting", "")

    site.me.write("hang", "")
    job = start_job(site)
    site.await_hanging()
    slurm.run("scancel", job.id)
    wait_until(lambda: {one.state for one in ours(site)} <= {"PENDING"})
    assert state(site)[0] == "stopped"
    site.add()
    assert (state(site), len(ours(site))) == (("waiting", ""), 1)


@pytest.mark.thorough
def test_every_switch_leaves_one_trigger_and_can_be_undone(site):
    def triggers():
        tables = {"cron": site.crontab(), "scrontab": site.scrontab()}
        return [via for via, table in tables.items() if "job.pyz" in (table or "")], len(ours(site))

    expected = {"cron": (["cron"], 0), "sbatch": ([], 1), "scrontab": (["scrontab"], 1)}
    for via in ("cron", "scrontab", "sbatch", "cron", "sbatch", "scrontab", "cron"):
        site.add("--via", via)
        assert (triggers(), site.stored()["format"]) == (expected[via], 2 if via == "scrontab" else 1)
    for via in ("scrontab", "sbatch"):
        site.provision("undo")
        assert (triggers(), site.stored()["via"]) == (expected[via], via)


@pytest.mark.thorough
def test_a_removed_line_and_jobs_that_cannot_start_show_and_are_repaired(site):
    site.add(*VIA)
    table = site.scrontab()
    site.scrontab("".join(table.splitlines(keepends=True)[:2]) + "0 0 1 1 * true\n")
    assert state(site) == ("stopped", "its entry in the scrontab was removed or changed")
    site.add()
    assert (site.scrontab(), len(ours(site))) == (table + "0 0 1 1 * true\n", 1)

    [held] = ours(site)
    site.wrap("squeue", f'"$real" "$@" | sed "/^job={held.id}|/s/[^|]*$/user env retrieval failed requeued held/"')
    assert "requeued held" in state(site)[1]
    assert site.add("--check", "--json").only["changed"] == 1
    site.add("--diff")
    assert ours(site)[0].id != held.id and state(site) == ("waiting", "")

    site.add("-e", "{schedule_slurm: {partition: short}}")
    start_job(site)
    wait_until(lambda: state(site) == ("stopped", "its Slurm job can't start (PartitionTimeLimit)"))
    site.add()
    assert state(site) == ("waiting", "")


@pytest.mark.thorough
def test_a_pruned_or_damaged_schedule_loses_its_entry(site):
    site.write("tick.yml", [{"hosts": "all", "gather_facts": False, "tasks": TICK}])
    site.play([{"schedule": {"playbook": "tick.yml", "at": "03:00", "via": "scrontab"}}])
    table = site.scrontab()
    site.play([], "--prune")
    assert (site.scrontab(), site.jobs()) == (None, [])
    site.provision("undo")
    assert site.scrontab() == table
    site.state("schedules/tick/schedule.json").write_text("{")
    site.provision("schedule", "remove", "tick")
    assert (site.scrontab(), site.jobs()) == (None, [])


@pytest.mark.thorough
def test_undo_leaves_an_entry_that_was_edited(site):
    site.add(*VIA)
    edited = site.scrontab(site.scrontab().replace("2:00:00", "3:00:00"))
    assert "were changed after the run" in site.provision("undo", expect=3).out
    assert site.scrontab() == edited


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (with_args("--comment=a b"), "with a space or line break, as in '--comment=a b'"),
        (with_args("--comment=a\n* * * * * true"), "with a space or line break"),
        (with_args("--no-such-flag"), "--no-such-flag"),
        (("-e", "{schedule_slurm: {partition: nowhere}}"), "Invalid partition"),
    ],
)
def test_a_refused_entry_leaves_the_old_one(site, flags, message):
    site.add(*VIA)
    table, jobs = site.scrontab(), site.jobs()
    assert message in site.add(*flags, expect=2).out
    assert (site.scrontab(), site.jobs(), state(site)) == (table, jobs, ("waiting", ""))


def test_a_table_that_cannot_be_used_is_an_error(site, slurm):
    site.scrontab(THEIRS)
    real = site.scrontab_program
    site.wrap("scrontab", f'[ "$1" != -l ] || {{ echo "scrontab: fatal: Socket timed out" >&2; exit 1; }}; {real} "$@"')
    assert "can't read the scrontab, so it was left as it is: Socket timed out" in site.add(*VIA, expect=2).out

    site.me.write("slurm.conf", slurm.conf.read_text().replace("ScronParameters=enable", ""))
    site.wrap("scrontab", f'SLURM_CONF=~/slurm.conf exec {real} "$@"')
    shown = site.add(*VIA, expect=2).out
    assert "scrontab is disabled on this cluster" in shown and "use --via sbatch" in shown
    assert (site.scrontab(), site.state("schedules/job").exists()) == (THEIRS, False)


@pytest.mark.thorough
def test_a_scrontab_that_is_too_old_or_missing_is_an_error(site):
    site.wrap("squeue", "echo slurm 20.11.9")
    assert "before Slurm 21.08" in site.add(*VIA, expect=2).out
    (site.me.home / "bin/scrontab").unlink()
    assert "there is no scrontab command on localhost; use --via sbatch" in site.add(*VIA, expect=2).out


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "mark|#SCRON new|1 1 * * * new"),
        ("# note|A=1", "# note|A=1|mark|#SCRON new|1 1 * * * new"),
        ("@daily x| #SCRON x|A=1", "@daily x|mark|#SCRON new|1 1 * * * new| #SCRON x|A=1"),
        ("#SCRON x|mark|#SCRON old|@daily old", "mark|#SCRON new|1 1 * * * new|#SCRON x"),
        ("mark|#SCRON old|#SCRON added|@daily old|@daily x", "mark|#SCRON new|1 1 * * * new|@daily x"),
        ("mark|#SCRON old|#SCRON x|@daily x", "mark|#SCRON new|1 1 * * * new|#SCRON x|@daily x"),
        ("mark|#SCRON x|@daily x|@daily old", "mark|#SCRON new|1 1 * * * new|#SCRON x|@daily x"),
        ("#DISABLED: mark|#DISABLED: #SCRON old|#DISABLED: @daily old", "mark|#SCRON new|1 1 * * * new"),
    ],
)
def test_options_stay_with_their_own_job(before, after):
    marker, text = "#provision: job", before.replace("mark", "#provision: job").replace("|", "\n").encode()
    changed = ScronTable(text, marker, "old|new").with_entry([marker, "#SCRON new", "1 1 * * * new"])
    assert changed.decode() == after.replace("mark", marker).replace("|", "\n") + "\n"


def test_no_variable_of_the_table_is_found_in_a_path():
    job = entry_lines(Schedule.parse(SAMPLE, "the sample")._replace(python="/opt/$DIR/python"))[-1]
    assert "$DIR" not in job and "/opt/$DIR/python" in shlex.split(job)


def test_the_stored_format_of_version_2_still_opens():
    schedule = Schedule.parse(SAMPLE, "the sample")
    assert schedule.record() == json.loads(SAMPLE)
    marker, options, job = entry_lines(schedule)
    assert (marker, job[:21]) == ("#provision: nightly", "17 3 * * * test ! -f ")
    assert options.endswith(f" --job-name=provision-nightly-{schedule.token}")
    with pytest.raises(NewerFormat, match="has format 3, and this version reads 2"):
        Schedule.of({**schedule.record(), "format": 3}, "the sample")
