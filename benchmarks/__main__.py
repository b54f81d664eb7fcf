"""Runs the named suites, or all. Exits with 1 if a goal is missed."""

import importlib
import os
import pkgutil
import platform
import sys
import tempfile
from pathlib import Path

from benchmarks import suites
from benchmarks.harness import Bench
from tests.lab import Lab

known = [suite.name for suite in pkgutil.iter_modules(suites.__path__) if not suite.name.startswith("_")]
if unknown := set(sys.argv[1:]) - set(known):
    sys.exit(f"no suite {', '.join(unknown)}; there are {', '.join(known)}")
if os.geteuid() != 0:
    sys.exit("the benchmarks need root, to start a real sshd with throwaway accounts")
print(
    f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, {platform.machine()}, Python {platform.python_version()}"
)
missed = 0
for name in sys.argv[1:] or known:
    with Lab() as lab, tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_RUNTIME_DIR"] = scratch  # no suite finds a kept login, or a record of earlier logins
        print(f"\n{name}", flush=True)
        for figure in importlib.import_module(f"benchmarks.suites.{name}").measure(Bench(lab, Path(scratch))):
            print(f"  {figure}", flush=True)
            missed += not figure.is_met
sys.exit(1 if missed else 0)
