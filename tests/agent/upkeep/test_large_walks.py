"""Walks that need workers, under a login node's limits."""

import os
import signal
import subprocess

import pytest

from tests.lab import Terminal
from tests.support.team import listing
from tests.support.waiting import wait_until


def test_preview_run_and_undo_agree_on_a_lopsided_tree(any_team):
    team = any_team
    count = team.fill("flat", 1, 12000) + team.fill("bushy", 300, 5)
    team.make("bushy/7/\udcff é")
    before, stamped = listing(team.area), listing(team.area, ctimes=True)

    preview = team.run("perms", "--check", workers=3, max_rate=30000)
    assert listing(team.area, ctimes=True) == stamped
    real = team.run("perms", workers=3)

    assert preview == real
    assert (real["scanned"], real["fixed"], len(real["sample"]["fixed"])) == (count + 2, count + 1, 20)
    assert team.wrong() == []
    assert f'"changes": {count + 1},' in team.provision("history", "--json").out
    [log] = team.lead.home.glob(".local/state/provision/runs/*/perms-*")
    assert log.stat().st_size < 12 * count
    team.provision("undo")
    assert listing(team.area) == before


@pytest.mark.parametrize("limits", ["-n 32", "-n 64 -u 5", "-u 40"])
def test_stays_within_limits(old_team, limits):
    team = old_team
    count = team.fill("wide", 100, 30) + 300
    folder = os.open(team.area, os.O_RDONLY)
    for _ in range(100):  # deeper than the descriptors allow, and longer than PATH_MAX
        for name in ("a", "z", "n" * 60):
            os.mkdir(name, dir_fd=folder)
            os.chown(name, team.lead.uid, team.lead.gid, dir_fd=folder)
        above, folder = folder, os.open("n" * 60, os.O_RDONLY, dir_fd=folder)
        os.close(above)
    os.close(folder)
    team.lead.write(".bashrc", f"ulimit {limits}\n")

    assert team.run("perms", workers=16)["fixed"] == count
    assert team.wrong() == []


def test_a_lost_worker_fails_the_task_and_undo_still_works(any_team):
    team = any_team
    team.fill("d", 100, 100)
    before = listing(team.area)
    with subprocess.Popen(team.command("perms", workers=2, max_rate=2000), stdout=subprocess.PIPE, text=True) as run:
        wait_until(lambda: run.poll() is not None or (len(team.wrong()) < 9500 and len(team.workers()) == 2))
        assert run.poll() is None, run.stdout.read()
        os.kill(team.workers()[0], signal.SIGKILL)
        out = run.communicate()[0]

    assert run.returncode == 2
    assert "a worker was killed by SIGKILL, so the walk is incomplete" in out
    assert team.workers() == []
    team.provision("undo")
    assert listing(team.area) == before


def test_shows_live_counts_and_ends_its_workers_when_interrupted(team):
    team.fill("d", 50, 100)
    with Terminal(["env", "TERM=xterm", *team.command("perms", max_rate=300)]) as terminal:
        terminal.expect(" for others to fix")
        wait_until(team.workers)
        terminal.type("\x03")
        wait_until(lambda: not team.workers())
    assert team.wrong()
