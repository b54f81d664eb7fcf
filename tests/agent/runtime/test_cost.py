"""What the benchmark's workload costs an agent, in things that can be counted."""

import collections
import json
import os
import re
import sys

import pytest

from provision.agent.runtime.frames import Decoder
from provision.transport import bundle
from provision.transport.bootstrap import Bootstrap
from provision.transport.pipe import ProcessPipe
from tests.support.command import ROOT
from tests.support.engine_harness import run
from tests.support.files import write_files
from tests.support.needs import need_program

WORKLOAD = ROOT / "benchmarks/home-setup/play.yml"
LOADED = """
import sys
from provision.agent.module import Query

class Loaded(Query):
    'Names the modules that the agent has imported.'

    def read(self, view):
        return {"names": [name.replace("provision.agent", "") for name in sys.modules]}
"""
NOT_FOR_A_RERUN = {
    *("subprocess", "socket", "tempfile", "shutil", "difflib", "traceback"),
    *(".guard.guard", ".system.overlay", ".system.trees", ".system.redact", ".apply.batch_write", ".tools.cron.table"),
}


def test_a_rerun_takes_three_waits_with_its_record_and_imports_only_what_it_needs(tmp_path):
    plays = [{"import_playbook": str(WORKLOAD)}, {"hosts": "all", "gather_facts": False, "tasks": [{"loaded": {}}]}]
    write_files(tmp_path, {"play.yml": json.dumps(plays), "modules/loaded.py": LOADED})
    for changed in (16, 0):
        tallies, pool = run(tmp_path, WORKLOAD, prune_key="play")
        assert (tallies["one"].changed, pool.waits("one")) == (changed, 3)
    assert ".team_env" in (tmp_path / "homes/one/.local/state/provision/prune.json").read_text()
    names = set(run(tmp_path)[0]["one"].tasks[-1]["result"]["names"])
    assert ".modules.copy" in names and not names & NOT_FOR_A_RERUN


def test_a_first_run_repeats_no_call_that_goes_to_a_file_server(tmp_path):
    strace, trace, python = need_program("strace", "strace"), tmp_path / "trace", tmp_path / "python"
    calls = "fchmod,ftruncate,unlink,unlinkat,fsync"
    python.write_text(f'#!/bin/sh\numask 022\nexec {strace} -y -e {calls} -o {trace} {sys.executable} "$@"\n')
    python.chmod(0o755)
    (tmp_path / "homes/one").mkdir(0o755, parents=True)
    write_files(tmp_path, {"hosts.ini": f"one ansible_python_interpreter={python}\n"})
    assert run(tmp_path, WORKLOAD, "hosts.ini", prune_key="play")[0]["one"].changed == 16
    made = collections.Counter(re.findall(r"(?m)^\w+", trace.read_text()))
    # Of 21 writes, 8 are further edits of a file: those keep its mode, and their records are synced too.
    assert (made["fchmod"], made["ftruncate"], made["fsync"]) == (25 + 8, 0, 21 + 8)
    assert "ENOENT" not in "".join(line for line in trace.read_text().splitlines() if "provision-new" in line)


@pytest.fixture
def first_stage(tmp_path):
    bootstrap = Bootstrap()
    pipe = ProcessPipe([sys.executable, "-I", "-S", "-c", bootstrap.argv[-1]], {"HOME": str(tmp_path)}, str(tmp_path))
    yield bootstrap, pipe
    pipe.close()


def test_an_agent_that_gets_no_message_touches_nothing_and_ends_quietly(first_stage, tmp_path):
    (bootstrap, pipe), decoder = first_stage, Decoder()
    bootstrap.start(pipe)
    decoder.feed(pipe.receive(30))
    assert decoder.next() == {"type": "ready"}
    assert pipe.receive(0.1) is None
    pipe.hang_up()
    assert (pipe.receive(30), pipe.process.wait(30), pipe.stderr(), os.listdir(tmp_path)) == (b"", 0, "", [])


def test_a_link_that_ends_within_the_code_starts_no_other_python(first_stage, monkeypatch):
    bootstrap, pipe = first_stage
    whole = bundle.program()
    monkeypatch.setattr(bundle, "program", lambda compiled: whole[:-1000])
    bootstrap.start(pipe)
    pipe.hang_up()
    assert (pipe.process.wait(30), pipe.stderr()) == (200, "")
