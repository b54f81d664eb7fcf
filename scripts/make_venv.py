"""Makes a virtual environment with pip in it, also where Python came without ensurepip, as Debian's does."""

import configparser
import hashlib
import importlib.util
import os
import re
import subprocess
import sys
import tempfile
import urllib.parse
import urllib.request
import venv
from pathlib import Path


def index_url() -> str:
    """The package index that pip would use."""
    settings = configparser.RawConfigParser()
    settings.read(["/etc/pip.conf", Path.home() / ".pip/pip.conf", Path.home() / ".config/pip/pip.conf"])
    configured = settings.get("global", "index-url", fallback=None)
    return os.environ.get("PIP_INDEX_URL") or configured or ""


def download_pip(folder: Path) -> Path:
    with urllib.request.urlopen(index_url().rstrip("/") + "/pip/", timeout=60) as page:
        links = re.findall(r'href="([^"#]*/(pip-25\.[\d.]+-py3-none-any\.whl))#sha256=(\w+)"', page.read().decode())
        link, name, digest = links[-1]
        with urllib.request.urlopen(urllib.parse.urljoin(page.url, link), timeout=60) as wheel:
            data = wheel.read()
    if hashlib.sha256(data).hexdigest() != digest:
        raise OSError(f"{name} arrived damaged")
    (folder / name).write_bytes(data)
    return folder / name


def main(folder: str) -> None:
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("provision needs Python 3.10 or newer here (targets need only 3.6); try: make PYTHON=python3.12")
    has_pip = importlib.util.find_spec("ensurepip") is not None
    venv.create(folder, with_pip=has_pip, symlinks=True)
    if has_pip:
        return
    with tempfile.TemporaryDirectory() as scratch:
        try:
            wheel = download_pip(Path(scratch))
        except (OSError, IndexError) as error:
            sys.exit(f"this Python has no pip, and fetching it failed ({error}); set PIP_INDEX_URL, or install pip")
        install = ["install", "--quiet", "--no-index", "--no-cache-dir", wheel]
        subprocess.run([Path(folder, "bin/python"), wheel / "pip", *install], check=True)


main(sys.argv[1])
