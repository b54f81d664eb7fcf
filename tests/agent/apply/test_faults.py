"""The agent, the link and the controller really killed, at a few telling steps of the real command."""

import os
import signal

import pytest

from tests.support.faults import Injector
from tests.support.login_client import sshd_above
from tests.support.project import picture
from tests.support.waiting import wait_until


@pytest.fixture
def injector():
    made = Injector()
    yield made
    made.close()


@pytest.mark.one_in(4)
@pytest.mark.parametrize(
    ("victim", "step"),
    [
        ("agent", "rename .bashrc"),
        ("agent", "rename ..conda.provision-spent"),
        ("agent", "symlink .conda"),
        ("agent", "unlink ..vimrc.provision-old"),
        ("link", "write .envs.txt.provision-new"),
        ("controller", "rename ..conda.provision-old"),
    ],
)
def test_onboarding_is_finished_by_a_rerun_and_can_be_undone(site, lab, injector, victim, step):
    def new_account():
        made = site()
        for name in (".bashrc", ".profile", ".vimrc", ".conda/envs.txt"):
            made.user.write(name, f"# {name}\n")
        shared = lab.tmpfs(lab.root / f"backups-{made.user.name}", owner=made.user)
        made.describe({"python": str(injector.python)}, backups=str(lab.root / shared.name))
        return made, shared

    def names(account, shared):
        return sorted(picture(account.home)), sorted(picture(shared))

    undisturbed = new_account()
    injector.plan("kill", 0)
    undisturbed[0].provision("run", "onboarding.yml")
    number = len(injector.trace) - injector.trace[::-1].index(step)
    if "envs" not in step:
        number = injector.trace.index(step) + 1

    account, shared = new_account()
    start = picture(account.home)
    injector.plan("pause", number)
    controller = account.start("run", "onboarding.yml", "-q")
    wait_until(injector.paused.is_symlink)
    agent = int(os.readlink(injector.paused))
    os.kill({"agent": agent, "link": sshd_above(agent), "controller": controller.pid}[victim], signal.SIGKILL)
    controller.communicate()
    assert controller.returncode == (-signal.SIGKILL if victim == "controller" else 4)
    wait_until(lambda: not account.processes())

    assert account.sshd.run(account.user, "cat .vimrc").stdout == "# .vimrc\n"
    account.provision("run", "onboarding.yml")
    assert names(account, shared) == names(*undisturbed)
    assert (shared / ".conda/envs.txt").read_text() == "# .conda/envs.txt\n"
    for _ in range(2):
        account.provision("undo")
    assert picture(account.home) == start


def test_a_killed_agent_s_command_ends_with_it(site):
    site = site()
    command = "trap '' TERM; sleep 600 & sleep 0.2; echo $PPID > agent.new; mv agent.new agent; wait"
    controller = site.start("run", site.playbook([{"shell": command}]))
    wait_until((site.home / "agent").exists)
    os.kill(int((site.home / "agent").read_text()), signal.SIGKILL)
    controller.communicate()
    assert controller.returncode == 4
    wait_until(lambda: not site.processes(), 30)


def test_a_daemon_that_a_command_left_on_purpose_lives_on(site):
    site = site()
    site.run([{"shell": "sleep 600 >/dev/null 2>&1 & echo $! > pid"}])
    daemon = int((site.home / "pid").read_text())
    wait_until(lambda: site.processes() == [daemon])
    os.kill(daemon, signal.SIGKILL)


def test_a_source_that_changes_while_it_is_moved_is_kept(site, lab, injector):
    site = site()
    far = lab.root / f"far-{site.user.name}"
    lab.tmpfs(far)
    site.describe({"python": str(injector.python)})
    site.user.write("rehearsal", "1")
    source = site.user.write("log", "1")
    site.run([{"copy": {"dest": "~/journal started", "content": ""}}])
    injector.plan("kill", 0)
    site.run([{"adopt": {"path": "~/rehearsal", "to": f"{far}/rehearsal"}}])
    injector.plan("pause", injector.trace.index("rename rehearsal") + 1)
    controller = site.start("run", site.playbook([{"adopt": {"path": "~/log", "to": f"{far}/log"}}]))
    wait_until(injector.paused.is_symlink)
    with source.open("a") as file:
        file.write("2")
    injector.paused.unlink()
    assert "changed while it was moved" in controller.communicate()[0]
    assert (source.is_symlink(), source.read_text()) == (False, "12")
    assert not list(site.home.glob(".*.provision-*"))
