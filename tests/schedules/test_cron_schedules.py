"""Schedules that cron starts: installing them, and what the installed job does."""

import os
import shutil
import subprocess
import time

import pytest

from tests.lab import Sshd
from tests.lab.cron import Cron
from tests.support.needs import need_program, need_python36
from tests.support.schedule_site import TICK, Site, tree
from tests.support.waiting import wait_until

THEIRS = "MAILTO=me\n5 4 * * * date +\\%F\n"
GREET = """
from provision.agent.module import Module
from provision.agent.steps import Directory

class Greet(Module):
    def run(self, view):
        yield Directory("greeted")
"""


def test_adding_and_removing_keep_the_five_laws(site):
    site.crontab(THEIRS)
    site.configure(umask="0007")
    start = tree(site.me.home)
    preview = site.add("--check", "--diff", "--json").only
    assert (tree(site.me.home), site.crontab()) == (start, THEIRS)
    assert not (site.me.home / ".local").exists()

    assert site.add("--diff", "--json").only["tasks"] == preview["tasks"]
    assert "(not shown: binary)\n" in [diff["prepared"] for diff in preview["tasks"][0]["result"]["diff"]]
    table, added = site.crontab(), tree(site.me.home)
    assert table.startswith(THEIRS + "#provision: job\n0 3 * * * ")
    assert not [path for path in site.me.home.rglob("*") if path.stat().st_mode & 0o022]
    assert {path.stat().st_mode & 0o777 for path in site.state("schedules/job").iterdir()} == {0o600}

    assert site.add("--json", PYTHONHASHSEED=7).only["changed"] == 0
    assert (tree(site.me.home), site.crontab()) == (added, table)

    assert site.fire() == 0
    [summary] = (site.area / ".provision-status").iterdir()
    site.provision("schedule", "remove", "job")
    assert (site.crontab(), site.listed(), summary.exists()) == (THEIRS, [], False)
    runs = site.provision("history", "--json").only["runs"]
    assert [run["playbook"] for run in runs] == ["schedule add job", "schedule job", "schedule remove job"]

    site.provision("undo")
    assert site.crontab() == table
    assert site.fire() == 0
    site.provision("undo", runs[0]["run"])
    assert site.crontab() == THEIRS
    assert not site.state("schedules").exists()


def test_real_cron_runs_a_pinned_job_that_needs_nothing(lab, sshd, tmp_path):
    """With Python 3.6, a home whose name troubles cron and the shell, and the playbook gone."""
    site = Site(lab, sshd, tmp_path, login_env=True, umask="0007", python=need_python36())
    site.me = site.accounts["member"] = lab.account(groups=["team"], home=lab.root / "home/50% o'clock é")
    site.configure(vars={**site.cluster["vars"], "team_work": "$TEAM_WORK"})
    site.me.write("tools/tool", "#!/bin/sh\nenv > ~/seen\n", 0o755)
    site.me.write(".profile", f"export TEAM_WORK={site.area} NAMED=é TOKEN=secret PATH=~/tools:$PATH\n")
    large = site.write("files/large", "x" * 50_000).read_bytes()
    site.write("roles/note/tasks/main.yml", [{"copy": {"content": "{{ text }}", "dest": "{{ team_work }}/note"}}])
    tasks = [
        {"include_role": {"name": "note"}, "vars": {"text": "{{ ansible_user_id }} {{ extra }}"}},
        {"copy": {"src": "large", "dest": "$TEAM_WORK/{{ item }}"}, "loop": ["a", "é", "no"], "when": "item != 'no'"},
        {"shell": "tool $NAMED"},
        {"greet": {}},
    ]
    site.write("modules/greet.py", GREET)
    site.playbook(tasks, gather_facts=True)
    site.add("-e", "extra=given")
    assert not list(site.area.iterdir())
    for pinned in ("files", "roles", "modules"):
        shutil.rmtree(tmp_path / pinned)
    site.playbook([{"shell": "touch ~/swapped"}])
    site.me.write(".profile", "exit 1\n")

    with Cron(lab, "03:00"):
        assert wait_until(site.last)["exit"] == 0
    assert sorted(path.name for path in site.area.iterdir()) == [".provision-status", "a", "note", "é"]
    assert (site.area / "note").read_text() == f"{site.me.name} given"
    assert ((site.area / "é").read_bytes(), (site.area / "é").stat().st_mode & 0o777) == (large, 0o660)
    seen = dict(line.split("=", 1) for line in (site.me.home / "seen").read_text().splitlines())
    assert seen["NAMED"] == "é"
    assert not [name for name in seen if name == "TOKEN" or name.startswith("SSH_")]
    assert not [path for path in site.state().rglob("*") if path.is_file() and b"secret" in path.read_bytes()]
    assert ((site.me.home / "greeted").is_dir(), (site.me.home / "swapped").exists()) == (True, False)


def test_steps_go_on_after_a_failure_and_the_worst_code_wins(site):
    over_limit = {"name": "Measure", "disk_usage": {"path": str(site.area), "max_inodes": 0}}
    tasks = [
        {"name": "Fail", "shell": "echo private >&2; exit 7"},
        {"name": "Be killed", "shell": "kill -9 $PPID"},
        {"name": "Hide", "shell": "echo hunter2; false", "no_log": True},
        {"name": "Ignore", "command": "false", "ignore_errors": True},
        {"name": "Excuse", "command": "false", "failed_when": False, "changed_when": False},
        over_limit,
        *TICK,
    ]
    (site.area / "file").touch()
    hook = {"schedule_on_failure": "{ echo $PROVISION_SCHEDULE; cat; } >> ~/called"}
    site.playbook(tasks, vars=hook)
    site.add()
    assert (site.fire(), site.ticks()) == (2, 1)
    called = (site.me.home / "called").read_text().splitlines()
    assert [line.partition(":")[0] for line in called] == ["job", "Fail", "Be killed", "Hide"]
    log = site.state("logs/job/log").read_text()
    assert "stderr | private" in log
    assert "hunter2" not in log
    [published] = (site.area / ".provision-status").glob("*.json")
    assert "non-zero" not in published.read_text()

    report = site.provision("schedule", "run", "job", "--json", expect=2).only
    assert [task["status"] for task in report["tasks"]] == [*["failed"] * 4, "ok", "ok", "changed"]
    assert (report["failed"], report["ignored"], site.ticks()) == (3, 1, 2)

    (site.me.home / "called").unlink()
    site.playbook([over_limit, *TICK], vars=hook)
    site.add()
    assert site.fire() == 3
    assert not (site.me.home / "called").exists()


def test_runs_dont_overlap_and_a_killed_one_blocks_nothing(site):
    site.add(tasks=[*TICK, {"shell": "echo $$ > ~/waiting; until [ -e ~/go ]; do sleep 0.05; done"}])
    with subprocess.Popen(site.as_account(site.cron_command().replace("|| ", "|| exec "))) as first:
        wait_until((site.me.home / "waiting").exists)
        assert site.listed()[0]["state"] == "running"
        assert "still going" in site.provision("schedule", "run", "job", expect=3).out
        assert site.ticks() == 1
        first.kill()
    site.me.write("go", "")
    assert (site.fire(), site.ticks()) == (0, 2)


def test_a_stuck_step_costs_only_itself(site):
    site.add(tasks=[{"name": "Freeze", "shell": "kill -STOP $PPID"}, *TICK])
    hurried = f"|| {need_program('faketime')} -f '+0 x400' "
    assert (site.fire(site.cron_command().replace("|| ", hurried)), site.ticks()) == (2, 1)
    assert "stuck for 900 s" in site.last()["troubles"][0]["message"]


def test_a_full_home_doesnt_stop_the_job(site, lab):
    state = site.me.home / "small"
    seen = lab.tmpfs(state, "1m", owner=site.me, options="nr_inodes=30")
    site.configure(state_dir=str(state))
    site.add()
    with pytest.raises(OSError, match="No space"):
        for number in range(30):
            (seen / str(number)).touch()
    assert (site.fire(), site.ticks()) == (0, 1)


def test_a_job_loads_the_modules_that_its_login_could(site):
    need_program("/usr/share/lmod/lmod/libexec/lmod", "lmod")
    site.me.write("modules/demo/1.lua", 'setenv("DEMO", "loaded")\n')
    site.me.write(".profile", "export MODULEPATH=~/modules\n")
    site.configure(login_env=True)
    site.add(tasks=[{"shell": "printenv DEMO > ~/seen", "activate": {"modules": ["demo/1"]}}])
    assert site.fire() == 0
    assert (site.me.home / "seen").read_text() == "loaded\n"


def test_logs_rotate(site):
    site.add()
    for number in range(1, 5):
        site.me.write(site.state(f"logs/job/log.{number}"), str(number))
    site.me.write(site.state("logs/job/log"), "x" * 512 * 1024)
    site.fire()
    logs = {path.name: path.read_text() for path in site.state("logs/job").glob("log*")}
    assert "changed: Tick" in logs.pop("log")
    assert logs == {"log.1": "x" * 512 * 1024, "log.2": "1", "log.3": "2", "log.4": "3"}


class OtherNode:
    """A second login node: the same homes, with another name and crontabs of its own."""

    def __init__(self, lab):
        self.root, self.ssh_config, self._lab = lab.folder(mode=0o755), lab.ssh_config, lab
        self.sshd = Sshd(self, f"node-{self.root.name}", "", [lab.host_key])
        with lab.ssh_config.open("a") as file:
            file.write(self.sshd.host_block)
        with lab.known_hosts.open("a") as file:
            file.write(f"[127.0.0.1]:{self.sshd.port} {lab.host_key.with_suffix('.pub').read_text()}")

    def inside(self, *argv):
        start = 'hostname other; mount -t tmpfs -o mode=1733 other /var/spool/cron/crontabs; exec "$@"'
        return self._lab.inside("unshare", "--uts", "--mount", "sh", "-ec", start, "node", *argv)


def test_each_login_node_has_its_own_crontab(site, lab, request):
    other = OtherNode(lab)
    request.addfinalizer(other.sshd.stop)
    site.add()
    first_node = site.cron_command()
    site.configure(login=other.sshd.alias)
    assert site.add("--json").only["changed"] == 0
    assert other.sshd.run(site.me, "crontab -l").stdout == ""
    assert (site.fire(first_node), site.ticks()) == (0, 1)

    long_ago = time.time() - 2 * 86400
    site.state("logs/job/last.json").unlink()
    os.utime(site.state("schedules/job/schedule.json"), (long_ago, long_ago))
    assert "is overdue" in site.provision("status", expect=3).out
    assert "now does nothing" in site.add().out
    assert site.stored()["node"] == "other"
    assert (site.fire(first_node), site.ticks()) == (0, 1)

    second_node = other.sshd.run(site.me, "crontab -l").stdout.splitlines()[1].split(" ", 5)[5]
    assert (site.fire(second_node), site.ticks()) == (0, 2)
    site.configure(login=site.sshd.alias)
    site.provision("schedule", "remove", "job")
    assert (site.fire(second_node), site.ticks()) == (0, 2)


def test_each_account_has_a_steady_offset(lab, sshd, tmp_path):
    site = Site(lab, sshd, tmp_path, users=("a", "b", "c", "d", "e", "f"))
    del site.cluster["vars"]["schedule_spread"]
    site.configure()
    site.playbook(TICK)
    add = ("schedule", "add", "job.yml", "--at", "23:50", "--json")
    times = {target["tasks"][0]["result"]["time"] for target in site.provision(*add).json["targets"].values()}
    assert len(times) > 1
    assert all(when >= "23:50" or when < "00:20" for when in times)
    hour, minute = map(int, site.stored()["time"].split(":"))
    assert f"\n{minute} {hour} * * * " in site.crontab()
    assert [target["changed"] for target in site.provision(*add).json["targets"].values()] == [0] * 6


def test_a_job_is_not_put_where_a_teammate_could_swap_it(site):
    site.configure(state_dir=str(site.area / "state"))
    assert f"others can write {site.area}" in site.add(expect=2).out
    assert (site.crontab(), list(site.area.iterdir())) == (None, [])
    theirs = site.lab.account().home
    site.me.write(theirs / "state/file", "")
    site.configure(state_dir=str(theirs / "state"))
    assert f"others can write {theirs}" in site.add(expect=2).out


def test_a_line_deleted_from_the_crontab_shows_and_is_repaired(site):
    site.add()
    site.crontab("")
    [team] = site.provision("status", "--json", expect=3).json["teams"]
    assert team["members"][0]["jobs"][0]["state"] == "stopped"
    assert team["members"][0]["commands"] == ["provision schedule add job.yml --at 03:00 --me"]
    site.add()
    site.provision("status")


def test_trouble_never_exits_with_0(site, lab):
    site.playbook(TICK)
    commands = [("status",), ("schedule", "list"), ("schedule", "run", "job"), ("schedule", "remove", "job")]
    for command in [*commands, ("schedule", "add", "job.yml", "--at", "3:00")]:
        assert "membr" in site.provision(*command, "-l", "member,membr", expect=1).err
    assert "time of day" in site.provision("schedule", "add", "job.yml", "--at", "3pm", expect=1).err
    assert "no schedule 'job'" in site.provision("schedule", "-l", "member", "run", "job", expect=2).out
    site.me.write(".ssh/authorized_keys", "", 0o600)
    for command in commands[:3]:
        site.provision(*command, expect=4)
    site.write("inventory/site.yml", "clusters: [")
    site.provision("status", expect=1)
