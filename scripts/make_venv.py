"""Makes a virtual environment with pip in it, also where Python came without ensurepip, as Debian's does."""

import importlib.util
import subprocess
import sys
import tempfile
import venv
from pathlib import Path


def fetch_pip(folder: Path) -> Path:
    """The distribution's own wheel. With lists and a cache of our own, apt needs no root."""
    (folder / "partial").mkdir()
    apt = ["apt-get", "-qq", "-o", f"Dir::State::Lists={folder}", "-o", f"Dir::Cache={folder}"]
    for argv in ([*apt, "update"], [*apt, "download", "python3-pip-whl"]):
        subprocess.run(argv, cwd=folder, check=True, capture_output=True)
    subprocess.run(["dpkg-deb", "--extract", *folder.glob("*.deb"), folder / "unpacked"], check=True)
    return next(folder.rglob("pip-*.whl"))


def main(folder: str) -> None:
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("provision needs Python 3.10 or newer here (targets need only 3.6); try: make PYTHON=python3.12")
    has_pip = importlib.util.find_spec("ensurepip") is not None
    venv.create(folder, with_pip=has_pip, symlinks=True)
    if has_pip:
        return
    with tempfile.TemporaryDirectory() as scratch:
        try:
            wheel = fetch_pip(Path(scratch))
        except (OSError, subprocess.CalledProcessError):
            sys.exit("this Python has no ensurepip, and apt could not fetch pip; install python3-venv, or set PYTHON")
        install = ["install", "--quiet", "--no-index", "--no-cache-dir", wheel]
        subprocess.run([Path(folder, "bin/python"), wheel / "pip", *install], check=True)


main(sys.argv[1])
