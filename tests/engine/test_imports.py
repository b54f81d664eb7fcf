"""Imports are most of a short run's time, so a run must not load what it doesn't use."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
RUN = "import sys; from provision.cli.main import invoke; print(invoke(sys.argv[1:]), *sys.modules)"
NEVER = {"chardet", "cryptography", "fabric", "http.client", "paramiko", "rich", "ssl"}
NEVER |= {f"provision.{name}" for name in ("envs", "playbook.bridge", "sandbox", "team", "templating.bridge")}


def imported(program, *arguments, home):
    environment = {**os.environ, "HOME": str(home), "PYTHONPATH": str(ROOT)}
    printed = subprocess.check_output([sys.executable, "-c", program, *arguments], cwd=home, env=environment, text=True)
    code, *names = printed.splitlines()[-1].split()
    assert code == "0" and "provision.errors" in names
    return set(names)


@pytest.mark.parametrize(
    ("arguments", "unused"),
    [
        ([ROOT / "benchmarks/home-setup/play.yml"], {"provision.agent.prune.record", "provision.schedules"}),
        (["onboarding.yml", "--list-tasks"], set()),
    ],
)
def test_a_run(tmp_path, arguments, unused):
    assert not imported(RUN, "run", *arguments, "-i", "one,", "-c", "local", home=tmp_path) & (NEVER | unused)


def test_the_engine_loads_none_of_the_agent_s_work(tmp_path):
    program = "import sys, provision.cli.commands.run, provision.agent.modules.stat; print(0, *sys.modules)"
    unused = {f"provision.agent.{name}" for name in ("apply.writer", "journal.store", "system.disk")}
    assert not imported(program, home=tmp_path) & unused


def test_a_login_can_start_before_the_rest_is_loaded(tmp_path):
    program = "import sys, provision.transport.connector as c, provision.transport.bundle as b; b.program(True); "
    unused = {"click", "jinja2", "yaml", "provision.engine", "provision.agent.runtime.server"}
    assert not imported(program + "print(0, *sys.modules)", home=tmp_path) & unused
