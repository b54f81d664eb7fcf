"""Runs the real `provision` command, as a user would."""

import contextlib
import contextvars
import io
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from provision.cli.main import invoke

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


def in_process(*arguments, expect=0):
    """The same without starting a Python, in the current folder and environment."""
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as err:
        code = contextvars.Context().run(invoke, list(map(str, arguments)))
    assert code == expect, f"exit {code}\n{out.getvalue()[-4000:]}{err.getvalue()[-4000:]}"
    return Outcome(code, out.getvalue(), err.getvalue())
