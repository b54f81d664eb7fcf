"""`provision env snapshot` of a real env from conda-forge, against sha256sum and `conda env export`.

All three run on this machine with the files in the page cache, and each is timed as a whole command. So is
`provision env doctor` with a check, in a home that has no hashes yet.
"""

import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import PROVISION, ROOT, Bench, Figure, median, timed

_ROUNDS = 5
_CHECK = 'python -c "import numpy"'


def _conda_env(name: str, *packages: str) -> Path:
    prefix = ROOT / ".bench" / name
    if not prefix.with_suffix(".installed").exists():
        micromamba = shutil.which("micromamba")
        if micromamba is None:
            raise SystemExit("the snapshot suite needs micromamba on PATH")
        shutil.rmtree(prefix, ignore_errors=True)
        own = {"HOME": str(prefix.with_name("mamba")), "MAMBA_ROOT_PREFIX": str(prefix.with_name("mamba"))}
        argv = [micromamba, "create", "-qy", "-p", prefix, "--override-channels", "-c", "conda-forge", *packages]
        subprocess.run(argv, check=True, env={**os.environ, **own})
        prefix.with_suffix(".installed").touch()
    return prefix


def measure(bench: Bench) -> Iterator[Figure]:
    prefix, conda = _conda_env("numpy-env", "python=3.11", "numpy", "pip"), _conda_env("conda", "conda") / "bin/conda"
    home, listing = bench.scratch / "home", bench.scratch / "files"
    # A snapshot doesn't hash bytecode, so neither does sha256sum.
    files = [path for path in prefix.rglob("*") if path.is_file() and not path.is_symlink()]
    files = [path for path in files if not {"__pycache__", "conda-meta"} & set(path.parts)]
    listing.write_bytes(b"\0".join(map(os.fsencode, files)))
    snapshot: list[object] = [
        PROVISION,
        "env",
        "snapshot",
        prefix,
        "-o",
        bench.scratch / "it.snapshot",
        "-i",
        "localhost,",
    ]

    def seconds(*argv: object) -> float:
        return timed(argv, HOME=str(home))[0]

    def afresh(command: list[object] = snapshot) -> float:
        shutil.rmtree(home, ignore_errors=True)
        home.mkdir()
        return seconds(*command, "-c", "local")

    afresh()
    yield Figure(f"the env, in {len(files):,} files", sum(path.stat().st_size for path in files) / 1e6, "MB")
    hashing = median(_ROUNDS, lambda: seconds("xargs", "-0", "-a", listing, "sha256sum"))
    first = median(_ROUNDS, afresh)
    repeat = median(_ROUNDS, lambda: seconds(*snapshot, "-c", "local"))
    export = median(_ROUNDS, lambda: seconds(conda, "env", "export", "-p", prefix))
    check = median(_ROUNDS, lambda: seconds("env", f"PATH={prefix}/bin", "/bin/sh", "-c", _CHECK))
    doctor = [PROVISION, "env", "doctor", prefix, "--check-with", _CHECK, "-i", "localhost,"]
    examined = median(_ROUNDS, lambda: afresh(doctor))
    yield Figure("sha256sum", hashing, "s")
    yield Figure("first snapshot", first, "s")
    yield Figure("repeat snapshot", repeat, "s")
    yield Figure("conda env export", export, "s")
    yield Figure("the check", check, "s")
    yield Figure("doctor with the check", examined, "s")
    yield Figure("doctor, times the check plus a first snapshot", examined / (check + first), at_most=1)
    yield Figure("first snapshot, times sha256sum", first / hashing, at_most=1.5)
    yield Figure("repeat snapshot, times conda env export", repeat / export, at_most=1)
