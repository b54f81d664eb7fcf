"""What some tests need from the machine. Each skips with the remedy, and CI turns skips into failures."""

import functools
import os
import shutil
import subprocess

import pytest

SYSTEM_PATH = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin", "/sbin"])


def need_root():
    if os.geteuid() != 0:
        pytest.skip("needs root, to make throwaway accounts and mounts")


def need_program(name, package=None):
    found = shutil.which(name, path=SYSTEM_PATH)
    if not found:
        pytest.skip(f"needs {name} (Debian package {package or name})")
    return found


def need_conda_forge(program):
    """From the prefix that .ci/run makes for it."""
    found = shutil.which(program, path=f"/opt/provision-{program}/bin{os.pathsep}{SYSTEM_PATH}")
    return found or pytest.skip(f"needs {program} (from conda-forge) on PATH")


def need_ansible(series=""):
    """The bin/ folder of the `ansible` package that .ci/run installs, or of an older ansible-core such as "2.16"."""
    programs = f"/opt/provision-ansible{series and '-' + series}/bin"
    if not os.path.exists(f"{programs}/ansible-playbook"):
        pytest.skip(f"needs Ansible: run scripts/install_ansible.sh {series}")
    return programs


@functools.cache
def find_python36():
    for candidate in (os.environ.get("PROVISION_TEST_PYTHON36"), shutil.which("python3.6")):
        if candidate and subprocess.run([candidate, "-V"], capture_output=True).stdout.startswith(b"Python 3.6"):
            return candidate
    return None


def need_python36():
    return find_python36() or pytest.skip(
        "needs Python 3.6: set PROVISION_TEST_PYTHON36 to one that all accounts can run"
    )


def need_current_openssh():
    """The folder with its programs."""
    programs = os.path.join(os.environ.get("PROVISION_TEST_OPENSSH", "/nonexistent"), "bin")
    if not os.path.exists(f"{programs}/sshd") or not os.path.isdir("/var/empty"):
        pytest.skip("needs a current OpenSSH: set PROVISION_TEST_OPENSSH to conda-forge's prefix, and make /var/empty")
    return programs
