"""mypy and ruff can't target Python 3.6, so every file of the agent is imported by a real one."""

import subprocess

from tests.support.command import ROOT
from tests.support.needs import need_python36

IMPORT_ALL = """
import importlib, pkgutil, provision.agent
for found in pkgutil.walk_packages(provision.agent.__path__, "provision.agent."):
    if not found.name.endswith(".job_file"):  # a program, which runs when imported
        importlib.import_module(found.name)
    print(found.name)
"""


def test_every_file_imports():
    done = subprocess.run(
        [need_python36(), "-B", "-S", "-E", "-c", IMPORT_ALL], cwd=ROOT, capture_output=True, text=True
    )
    assert done.stderr == ""
    files = [path for path in (ROOT / "provision/agent").rglob("*.py") if path != ROOT / "provision/agent/__init__.py"]
    assert len(done.stdout.split()) == len(files)
