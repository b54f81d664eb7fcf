import os

import pytest

from provision.agent.system.heartbeat import Heartbeat
from provision.agent.system.process import MAX_OUTPUT_BYTES, run_process
from provision.agent.system.program_errors import error_line, failure_of


def sh(script, **options):
    return run_process(["/bin/sh", "-c", script], "/", dict(os.environ), None, Heartbeat(), **options)


def test_a_sink_gets_all_of_a_large_output():
    size, chunks = MAX_OUTPUT_BYTES + 1_000_000, []
    ran = sh(f"head -c {size} /dev/zero; echo done >&2", sink=chunks.append)
    assert (sum(map(len, chunks)), ran.stdout, ran.stderr) == (size, b"", b"done\n")


@pytest.mark.parametrize(
    ("script", "line"),
    [
        ("exit 3", "exit 3"),
        ("echo one; echo; echo two; false", "one two"),
        ("echo out; printf 'hint\\nfatal: cause\\nadvice\\n' >&2; false", "fatal: cause"),
        ("printf '\\033[31mhttps://me:secret@example.org/x\\033[0m' >&2; false", "https://REDACTED@example.org/x"),
    ],
)
def test_a_failure_in_one_line(script, line):
    assert error_line(sh(script)) == line


def test_a_failure_ends_with_the_last_lines():
    lines = failure_of("seq", sh("seq 100; exit 2")).message.splitlines()
    assert lines == ["seq failed with exit status 2:", *map(str, range(86, 101))]
