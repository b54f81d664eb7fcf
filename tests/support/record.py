"""Installs Ansible, and records its answers again for every test that compares ours with them."""

import subprocess
import sys

from benchmarks.harness import peer

RECORDERS = (
    "tests.support.expressions",
    "tests.support.inventories",
    "tests.support.engine_scenarios",
    "tests.support.record_modules",
)

if __name__ == "__main__":
    ansible_playbook = peer("ansible-collections", "ansible==12.*", "jmespath", "passlib") / "ansible-playbook"
    for recorder in RECORDERS:
        subprocess.run([sys.executable, "-m", recorder, ansible_playbook], check=True)
