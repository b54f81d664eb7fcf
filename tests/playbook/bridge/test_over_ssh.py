"""Bridged modules behind a real sshd and sudo."""

import glob
import signal
import subprocess

import pytest

from tests.support.bridge import LIBRARY, note, path_with_ansible
from tests.support.command import provision
from tests.support.files import write_files
from tests.support.needs import need_ansible, need_python36
from tests.support.ssh_site import Site
from tests.support.waiting import wait_until


@pytest.fixture(autouse=True)
def with_ansible(monkeypatch):
    monkeypatch.setenv("PATH", path_with_ansible())


@pytest.mark.one_in(4)
@pytest.mark.parametrize("series", ["", "2.14", "2.16", "2.21"])
def test_packages_accounts_and_services_under_sudo(tmp_path, system_lab, monkeypatch, series):
    monkeypatch.setenv("PATH", need_ansible(series), prepend=":")
    lab = system_lab
    site = Site(tmp_path, lab, lab.sshd())
    lab.sudoers(f"{site.user.name} ALL=(ALL) NOPASSWD: ALL")
    # apt starts itself again under the system's Python, which has its bindings.
    other_python = {"ansible_python_interpreter": "/opt/provision-py312/bin/python"}
    block = [
        {"apt": "name=lab-hello", "vars": other_python},
        {"package": None, "module_defaults": {"ansible.builtin.apt": {"name": ["labd"]}}},
        {"user": "name=deploy shell=/bin/sh"},
        {"service": "name=labd state=started"},
    ]
    tasks = [{"block": block, "become": True}, note("hers", become=True, become_user="deploy")]
    write_files(tmp_path, LIBRARY)
    assert [task["status"] for task in site.run(tasks, "--check", "--json").only["tasks"]] == ["changed"] * 4 + [
        "skipped"
    ]
    assert not lab.outside("/usr/bin/lab-hello").exists()
    assert site.run(tasks, "--json").only["changed"] == 5
    assert lab.outside("/usr/bin/lab-hello").exists() and lab.outside("/home/deploy/note").read_text() == "hers"
    assert "start" in lab.outside("/var/lib/labd/events").read_text()
    refused = {"dnf": "name=git", "ignore_errors": True}
    *again, dnf = site.run([*tasks, refused], "--json").only["tasks"]
    assert [task["status"] for task in again] == ["ok"] * 5
    assert "this machine's package manager is apt" in dnf["result"]["msg"]
    assert not list(lab.outside("/tmp").glob(".provision-*"))


def test_becoming_an_account_that_has_no_home(site, lab, tmp_path):
    site, folder = site(), lab.folder(mode=0o777)
    lab.sudoers(f"{site.user.name} ALL=(nobody) NOPASSWD: ALL")
    write_files(tmp_path, {"library/calm": "#!/bin/sh\necho {}\n"})
    tasks = [
        {"command": "pwd"},
        {"command": "false creates=etc"},
        {"calm": None},
        {"copy": f"dest={folder}/f content=x"},
    ]
    done = site.run([{"block": tasks, "become": True, "become_user": "nobody"}], "--json").only["tasks"]
    assert [task["status"] for task in done] == ["changed", "ok", "ok", "changed"]
    assert done[0]["result"]["stdout"] == "/" and (folder / "f").read_text() == "x"
    assert done[3]["result"]["warnings"] == ["this cannot be undone: the account can't keep a journal in /nonexistent"]


def test_shared_files_travel_once_over_the_one_login(site, tmp_path):
    site = site()
    write_files(tmp_path, LIBRARY)
    # The program that reaches sshd keeps a copy of what is sent to it.
    (tmp_path / "ssh").write_text(f'#!/bin/bash\nexec /usr/bin/ssh "$@" < <(tee -a {tmp_path}/sent)\n')
    (tmp_path / "ssh").chmod(0o755)
    sizes = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(tmp_path), prepend=":")
        for count in (1, 4):
            site.run([note(str(number)) for number in range(count)])
            sizes.append((tmp_path / "sent").stat().st_size)
            (tmp_path / "sent").unlink()
    assert sizes[0] > 300_000 and sizes[1] - sizes[0] < 20_000
    assert site.sshd.log().count(f"Accepted publickey for {site.user.name} ") == 2


def test_a_target_whose_python3_is_36_uses_a_newer_one_beside_it(site, tmp_path):
    site = site()
    site.user.write(".bashrc", f"PATH={need_python36().rpartition('/')[0]}:$PATH\n")
    write_files(tmp_path, LIBRARY)
    facts, done = site.run([{"setup": "gather_subset=python"}, note("x")], "--json").only["tasks"]
    assert facts["result"]["ansible_facts"]["ansible_python"]["version"]["minor"] == 6
    assert done["result"]["python"] >= [3, 8]


def test_a_killed_agent_leaves_no_files(site, tmp_path):
    site = site()
    write_files(tmp_path, {"library/slow": '#!/bin/sh\necho "$PPID $0" > ~/new; mv ~/new ~/started; sleep 600\n'})
    with site.start("run", site.playbook([{"slow": None}])) as run:
        wait_until((site.home / "started").exists)
        agent, script = (site.home / "started").read_text().split()
        subprocess.run(["kill", f"-{signal.SIGKILL}", agent], check=True)
        run.communicate()
    wait_until(lambda: not glob.glob(script.partition("/modules/")[0]) and not site.processes())


def test_wait_for_connection_logs_in_again(site, tmp_path):
    site = site()
    # As a reboot would, this ends the login some time after the task.
    drop = {"shell": "(sleep 0.5; kill -9 $PPID) > /dev/null 2>&1 &"}
    done = site.run([drop, {"wait_for_connection": {"delay": 1, "sleep": 0}}, {"ping": None}], "--json").only
    assert [task["status"] for task in done["tasks"]] == ["changed", "ok", "ok"]
    assert site.sshd.log().count(f"Accepted publickey for {site.user.name} ") == 2


def test_wait_for_connection_gives_up_and_never_repeats_a_refused_login(site, tmp_path):
    site = site(authorized=False)
    [task] = site.run([{"wait_for_connection": {"sleep": 0}}], "--json", expect=2).only["tasks"]
    assert task["status"] == "failed" and "timed out" not in task["result"]["msg"]
    (tmp_path / "closed").write_text("Host *\n  ProxyCommand false\n")
    play = site.playbook([{"wait_for_connection": {"timeout": 0.5, "sleep": 0.1}}])
    closed = provision("run", play, "-i", "site.json", "--ssh-config", "closed", cwd=tmp_path, expect=2)
    assert "timed out waiting for a connection" in closed.out
