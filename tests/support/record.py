"""Records Ansible's answers again, for every test that compares ours with them."""

import subprocess
import sys

import pytest

from tests.support.needs import need_ansible

RECORDERS = (
    "tests.support.expressions",
    "tests.support.inventories",
    "tests.support.engine_scenarios",
    "tests.support.record_modules",
    "tests.support.whole_projects",
)

if __name__ == "__main__":
    try:
        ansible_playbook = f"{need_ansible()}/ansible-playbook"
    except pytest.skip.Exception as missing:
        sys.exit(f"recording {missing}")
    for recorder in RECORDERS:
        subprocess.run([sys.executable, "-m", recorder, ansible_playbook], check=True)
