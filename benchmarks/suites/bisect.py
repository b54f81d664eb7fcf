"""`provision env bisect` among generated pip packages: its trials, and their set-up against a restore."""

import json
import statistics
import sys
from collections.abc import Iterator

from benchmarks.harness import PROVISION, Bench, Figure, require, timed
from tests.support.packages import base_python, offline_environment, wheel

FILES = 40  # in each package


def among(bench: Bench, count: int, most_trials: int) -> Iterator[Figure]:
    home = bench.scratch / str(count)
    prefix, wheels, names = home / "env", home / "wheels", [f"p{number:03}" for number in range(count)]
    for name, version in ((name, version) for name in names for version in ("1.0", "2.0")):
        modules = ["__init__", *(f"m{number}" for number in range(FILES - 1))]
        wheel(wheels, name, version, {f"{name}/{module}.py": f"VERSION = {version}\n" for module in modules})

    def run(*argv: object, expect: int = 0) -> tuple[float, str]:
        return timed(argv, [expect], **offline_environment(home, wheels))

    def env(*words: object, expect: int = 0) -> tuple[float, str]:
        return run(PROVISION, "env", *words, "-i", "localhost,", "-c", "local", "--json", expect=expect)

    culprit, pip = names[count // 3], [sys.executable, "-m", "pip", "--python", prefix / "bin/python", "install"]
    run(base_python(), "-m", "venv", "--without-pip", prefix)
    run(*pip, *(f"{name}==1.0" for name in names))
    env("snapshot", prefix, "--check-with", f"python -c 'import {culprit}; assert {culprit}.VERSION < 2'")
    run(*pip, *(f"{name}==2.0" for name in names))
    restore = env("restore", f"{prefix}@last-good", "--to", home / "restored")[0]
    seconds, out = env("bisect", f"{prefix}@last-good", prefix, expect=3)
    found = json.loads(out)
    require([one["name"] for one in found["culprits"]] == [culprit] and found["changes"] == count, f"bisect said {out}")
    setups = [trial["setup_seconds"] for trial in found["log"]]
    yield Figure(f"trials for one culprit among {count} changes", found["trials"], "", at_most=most_trials)
    yield Figure("  the whole bisect", seconds, "s")
    yield Figure("  a restore", restore, "s")
    yield Figure("  a trial's set-up over that, in the mean", statistics.mean(setups) / restore, at_most=0.1)
    yield Figure("  the same for the slowest, which swaps every package", max(setups) / restore)


def measure(bench: Bench) -> Iterator[Figure]:
    yield from among(bench, 16, 12)
    yield from among(bench, 128, 18)
