"""The cron module on a real crontab."""

import subprocess

import pytest

from provision.agent.failure import Failure
from provision.agent.modules._shared.cron_times import TIMES, check_time
from provision.agent.tools.cron.table import reverted
from tests.support.needs import need_program

THEIRS = "MAILTO=me\n# caf\udce9\n5 4 * * * date +\\%F\n"
JOB = {"cron": {"name": "tidy", "job": "~/tidy é", "minute": 30, "hour": 2}}
ENTRY = "#Ansible: tidy\n30 2 * * * ~/tidy é\n"


def test_a_real_crontab_keeps_the_five_laws(site):
    site.crontab(THEIRS)
    variable = {"cron": {"name": "A", "env": True, "value": "1"}}
    placed = {"cron": {"name": "B", "env": True, "value": "2", "insertafter": "A"}}
    site.playbook([JOB, variable, placed, JOB])

    preview = site.provision("run", "job.yml", "--check", "--diff", "--json").only
    assert site.crontab() == THEIRS
    assert not site.state().exists()
    real = site.provision("run", "job.yml", "--diff", "--json").only
    assert preview["tasks"] == real["tasks"]
    assert [task["status"] for task in real["tasks"]] == ["changed", "changed", "changed", "ok"]
    assert real["tasks"][-1]["result"]["envs"] == ["A", "B", "MAILTO"]
    assert site.crontab() == f'A="1"\nB="2"\n{THEIRS}{ENTRY}'
    assert site.provision("run", "job.yml", "--json").only["changed"] == 0

    site.crontab(site.crontab() + "@daily added since\n")
    site.provision("undo")
    assert site.crontab() == THEIRS + "@daily added since\n"


def test_undo_leaves_a_line_that_was_edited_since(site):
    site.playbook([JOB])
    site.provision("run", "job.yml")
    site.crontab(ENTRY.replace("30 2", "45 2"))
    assert "changed after the run" in site.provision("undo", expect=3).out
    assert site.crontab() == ENTRY.replace("30 2", "45 2")


def test_a_table_that_crontab_refuses_changes_nothing(site):
    site.crontab(THEIRS)
    site.playbook([{"cron": {"name": "bad", "job": "x" * 2000}}])
    assert "crontab refused the new table" in site.provision("run", "job.yml", expect=2).out
    assert site.crontab() == THEIRS
    assert site.provision("history", "--json").only["runs"] == []


@pytest.mark.parametrize("name", TIMES)
def test_times_are_accepted_if_cron_accepts_them(tmp_path, name):
    ends = ["0", "1", "007", "8", "12", "13", "23", "24", "31", "32", "59", "60", "61", "Jan", "dec", "SUN", "tues"]
    shapes = ["*", "*/2", "*/0", "*/99", "5/2", "1-5/2", "5-1", "1-60", "1,3-5,*/7", "1,", "1,,2", "1-", "5x", "L"]
    table = tmp_path / "table"
    for text in [*ends, *shapes, "mon-fri", "jan-mar/2", "january", "*/mon"]:
        table.write_text(" ".join(text if field == name else "*" for field in TIMES) + " true\n")
        if subprocess.run([need_program("crontab", "cron"), "-n", table], capture_output=True).returncode:
            with pytest.raises(Failure, match=f"bad {name}"):
                check_time(name, text)
        else:
            check_time(name, text)


def test_a_table_that_cant_be_read_is_not_taken_for_empty(site):
    site.crontab(THEIRS)
    broken = (
        '#!/bin/sh\n[ "$1" = -l ] && { echo "crontab: Input/output error" >&2; exit 1; }\nexec /usr/bin/crontab "$@"\n'
    )
    site.me.write("bin/crontab", broken, 0o755)
    site.me.write(".bashrc", "PATH=~/bin:$PATH\n")
    site.playbook([JOB])
    assert "Input/output error" in site.provision("run", "job.yml", expect=2).out
    assert "Input/output error" in site.add(expect=2).out
    assert site.crontab() == THEIRS


@pytest.mark.parametrize(
    ("old", "new", "now", "back"),
    [
        ("a\n", "a\nb\n", "x\na\nb\ny\n", "x\na\ny\n"),
        ("a\nb\nc\n", "a\nB\nc\n", "a\nB\nc\nd\n", "a\nb\nc\nd\n"),
        ("a\n", "a\nb\n", "a\nc\n", "a\nc\n"),
        ("a\nb\n", "a\nB\n", "a\nother\n", None),
        ("#Ansible: j\n@daily j\n", "", "A=1\n", "A=1\n#Ansible: j\n@daily j\n"),
        ("#Ansible: j\n@daily j\n", "", "#Ansible: j\n@hourly j\n", None),
        ("A=1\n@daily j\n", "@daily j\n", "@daily j\n@daily k\n", "A=1\n@daily j\n@daily k\n"),
    ],
)
def test_one_change_is_taken_out_of_a_table_that_has_moved_on(old, new, now, back):
    assert reverted(now.encode(), old.encode(), new.encode()) == (back and back.encode())
