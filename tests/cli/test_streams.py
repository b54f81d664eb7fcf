"""Standard streams that are closed, full, slow or no longer read."""

import fcntl
import json
import os
import select
import subprocess

import pytest

from provision.cli.main import cli
from tests.support.command import PROVISION
from tests.support.waiting import wait_until

TASKS = "- copy: {dest: ~/first, content: a}\n- copy: {dest: ~/second, content: b}"
PRINTING = [
    *("--help", "--version", "run --help", "run play.yml", "run play.yml --json", "run play.yml --list-tasks"),
    *("undo --json", "history", "exec -l one -- echo hello", "env doctor --json -l one ~/none", "schedule list"),
    *("status --json", "inventory", "init new", "doc", "eject tmux", "completion bash"),
    *("publish --help", "update --help", "disconnect"),
]


def start(project, line, **streams):
    argv = ["sh", "-c", f'exec "$@" {line}', "sh", *PROVISION]
    environment = {**os.environ, "HOME": str(project.home)}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
    return subprocess.Popen(argv, cwd=project.folder, env=environment, text=True, start_new_session=True, **streams)


def ended(process):
    out, err = process.communicate(timeout=120)
    return process.returncode, out, err


@pytest.fixture
def project(project):
    project.play(TASKS)
    return project


def test_every_command_is_tried():
    assert set(cli.list_commands(None)) <= {line.split()[0] for line in PRINTING}


@pytest.mark.parametrize("line", PRINTING)
def test_a_full_stdout_is_reported(project, line):
    code, _, err = ended(start(project, f"{line} >/dev/full"))
    assert code == 2 and "Traceback" not in err
    assert "can't write to standard output: No space left on device" in err.splitlines()[-1]
    if line in ("run play.yml", "run play.yml --json"):
        assert (project.home / "second").exists() and "exit code would have been 0" in err


@pytest.mark.parametrize("line", ["run play.yml", "--version"])
def test_with_a_closed_stdout_nothing_is_done(project, line):
    code, _, err = ended(start(project, f"{line} >&-"))
    assert (code, err) == (1, "standard output is closed, so nothing was done; to discard it, use >/dev/null\n")
    assert os.listdir(project.home) == []


@pytest.mark.parametrize("redirection", ["<&- 2>&-", "2>/dev/full"])
def test_the_other_streams_are_not_needed(project, redirection):
    project.play(TASKS + "\n- fail:")
    code, out, _ = ended(start(project, f"run play.yml --json {redirection}"))
    assert (code, json.loads(out)["targets"]["one"]["changed"]) == (2, 2)


def test_a_reader_may_leave(project):
    reading, writing = os.pipe()
    os.close(reading)
    process = start(project, "run play.yml", stdout=writing)
    os.close(writing)
    assert ended(process) == (0, None, "")
    assert (project.home / "second").exists()


def test_a_pipe_that_does_not_block_gets_everything(project):
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 4096)
    process = start(project, "doc --schema playbook", stdout=writing)
    wait_until(lambda: not select.select([], [writing], [], 0)[1])
    os.close(writing)
    with open(reading) as pipe:
        assert "$schema" in json.load(pipe)
    assert ended(process) == (0, None, "")
