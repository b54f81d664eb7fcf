"""The settings of ansible.cfg for logging in and for sudo, against the real sshd."""

import pytest

from tests.support.command import provision
from tests.support.files import write_files
from tests.support.needs import need_program

PLAY = """
- hosts: all
  gather_facts: false
  tasks:
    - {shell: 'echo $LC_FROM_ARGS $FROM_PYTHON'}
    - {command: id -un, become: true}
"""


@pytest.mark.thorough
def test_login_and_sudo_settings(lab, account, tmp_path):
    need_program("sudo")
    sshd, admin = lab.sshd("AcceptEnv LC_*"), lab.account(password="open sesame")
    lab.sudoers(f"{admin.name} ALL=(ALL) ALL")
    python = lab.folder(mode=0o755) / "python"
    python.write_text('#!/bin/sh\nFROM_PYTHON=wrapped exec /usr/bin/python3 "$@"\n')
    python.chmod(0o755)
    config = f"""
[defaults]
remote_user = {admin.name}
interpreter_python = {python}
become_password_file = password
[sudo_become_plugin]
user = {account.name}
[ssh_connection]
ssh_args = -F {lab.ssh_config} -o ControlMaster=auto -o ControlPath=/missing/%%h
ssh_common_args = -o SetEnv="LC_FROM_ARGS=sent"
"""
    write_files(tmp_path, {"ansible.cfg": config, "password": "open sesame\n", "play.yml": PLAY})
    tasks = provision("run", "play.yml", "-i", f"{sshd.alias},", "--json", cwd=tmp_path, HOME=tmp_path).only["tasks"]
    assert [task["result"]["stdout"] for task in tasks] == ["sent wrapped", account.name]
