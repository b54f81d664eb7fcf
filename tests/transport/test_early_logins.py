"""A login may start before the playbook is checked only where the last one cost nothing."""

import json
import shutil

import pytest

from provision.transport.endpoint import Endpoint
from provision.transport.login_folder import login_folder
from provision.transport.login_record import recall_logins, was_free
from tests.lab.terminal import Terminal
from tests.support.command import PROVISION, SAMPLES
from tests.support.ssh_site import Site, write
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.usefixtures("own_login_folder"), pytest.mark.openssh("system")]
GOOD, TYPO = [{"ping": None}], [write("made", "x"), {"fiel": {"path": "x"}}]


@pytest.fixture
def site(tmp_path, lab):
    return Site(tmp_path, lab, lab.sshd("KbdInteractiveAuthentication yes"), password="secret")


def connections(site):
    return site.sshd.log().count("Connection from")


def test_only_after_a_free_login_and_never_with_a_task(site):
    site.run(TYPO, expect=1)
    assert connections(site) == 0
    site.run(GOOD)
    site.run(GOOD, "--check")
    assert connections(site) == 2  # the early login is the one that is used
    site.provision("run", site.playbook(TYPO, "other.yml"), expect=1)
    assert connections(site) == 3 and [path.name for path in site.home.iterdir()] == [".ssh"]
    wait_until(lambda: not site.processes())
    site.run(GOOD, "--syntax-check")
    site.describe(edited=True)
    site.run(TYPO, expect=1)
    assert connections(site) == 3


def test_a_refusal_is_reported_once_and_ends_early_logins(site):
    site.run(GOOD)
    shutil.rmtree(site.home / ".ssh")
    shown = site.run(GOOD, expect=4).out
    assert connections(site) == 2 and "refused the login" in shown and "--me" in shown
    site.run(TYPO, expect=1)
    assert connections(site) == 2


def test_an_early_login_asks_for_nothing(site):
    def at_a_terminal(tasks):
        with Terminal([*PROVISION, "run", site.playbook(tasks), *site.flags], cwd=site.folder) as terminal:
            return terminal.answer_each("Password: ", "secret\n"), terminal.wait()

    site.describe({"keep_login": 0})
    site.run(GOOD)
    shutil.rmtree(site.home / ".ssh")
    assert at_a_terminal(GOOD) == (1, 0)
    before = connections(site)
    assert at_a_terminal(TYPO) == (0, 1) and connections(site) == before


@pytest.mark.parametrize(
    "before",
    [
        {"command": "true", "delegate_to": "localhost", "changed_when": False},
        pytest.param({"pause": {"seconds": 1}}, marks=pytest.mark.thorough),
    ],
)
def test_a_login_that_an_earlier_task_may_prepare_is_not_made_early(site, before):
    site.run([before, *GOOD])
    site.run(TYPO, expect=1)
    assert connections(site) == 1


def test_an_early_refusal_does_not_count_against_a_later_repair(site):
    site.run(GOOD)
    (site.home / ".ssh").rename(site.home / "keys")
    site.run([{"command": f"mv {site.home}/keys {site.home}/.ssh", "delegate_to": "localhost"}, *GOOD])


def test_early_refusals_count_towards_the_limit(site):
    accounts = [site.user, *(site.lab.account() for _ in range(4))]
    inventory = json.loads((site.folder / "site.json").read_text())
    inventory["users"] = {account.name: {"accounts": ["alpha"]} for account in accounts}
    (site.folder / "site.json").write_text(json.dumps(inventory))
    site.run(GOOD, "-l", "all")
    for account in accounts:
        shutil.rmtree(account.home / ".ssh")
    site.run([{"command": "true", "delegate_to": "localhost"}, *GOOD], "-l", "all", expect=4)
    assert connections(site) == 5 + 2


def test_onboarding_logs_in_early(site):
    """Its first play runs on the controller alone."""
    site.provision("run", "onboarding.yml", "--check")
    site.run(TYPO, expect=1)
    assert connections(site) == 2


@pytest.mark.thorough
def test_not_after_an_edit_of_what_chooses_the_targets(site):
    inventory = json.loads((site.folder / "site.json").read_text())
    inventory["users"]["other"] = {"accounts": {"alpha": site.lab.account().name}}
    (site.folder / "site.json").write_text(json.dumps(inventory))
    site.run(GOOD)
    site.run(TYPO, expect=1)
    assert connections(site) == 2
    for chosen, tasks, code in (("other", GOOD, 0), ("new_user", TYPO, 1)):
        (site.folder / "chosen").write_text(chosen)
        site.run(tasks, "-l", "@chosen", expect=code)
    assert connections(site) == 3


@pytest.mark.parametrize("connection", ["ssh"])
@pytest.mark.parametrize("setting, is_free", [("", True), ("ControlPath /nonexistent/%C", False)])
def test_a_jump_host_with_a_master_may_hide_a_code(client, sshd, account, setting, is_free):
    client.configure(setting)
    endpoint = client.endpoint(sshd, account, jump=f"{account.name}@{sshd.alias}")
    assert client.outcome(endpoint) == account.name and was_free(endpoint) == is_free


def test_the_stored_record_opens(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, path = (SAMPLES / "logins-1.json").read_text(), f"{login_folder(make=True)}/command-sample"
    for written, count in ((text, 1), (text[:40], 0), ("[]", 0), (json.dumps({**json.loads(text), "version": 2}), 0)):
        with open(path, "w") as file:
            file.write(written)
        endpoints = [Endpoint.from_stored(fields) for fields in recall_logins("sample") or []]
        assert endpoints == [Endpoint("me@alpha", ("login.example.org",), "alpha", user="me")] * count
