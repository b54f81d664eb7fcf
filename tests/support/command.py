"""Runs the real `provision` command, as a user would."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "tests/samples"  # of each stored format
PROVISION = [sys.executable, "-m", "provision"]


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def only(self):
        """What --json says of the run's single target."""
        [target] = self.json["targets"].values()
        return target


def provision(*arguments, cwd, expect=0, stdin="", **environment):
    """`environment` is laid over ours. With `expect=None`, any exit code will do."""
    done = subprocess.run(
        [*PROVISION, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, **{name: str(value) for name, value in environment.items()}},
        input=stdin,
        capture_output=True,
        text=True,
        errors="surrogateescape",
        start_new_session=True,
        timeout=300,
    )
    assert "Traceback (most recent" not in done.stderr, done.stderr
    assert expect in (None, done.returncode), f"exit {done.returncode}\n{done.stdout[-4000:]}{done.stderr[-4000:]}"
    return Outcome(done.returncode, done.stdout, done.stderr)
