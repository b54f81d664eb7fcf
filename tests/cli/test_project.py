"""The commands around a run, and what a project can bring of its own."""

import re
import socket

import pytest

from tests.support import engine_scenarios
from tests.support.command import ROOT, provision

NATIVE = """
clusters:
  alpha: {login: [alpha1.example.org], vars: {area: alpha, ansible_password: hunter2}}
  lab: {hosts: [other.example.org, %s], vars: {area: lab}}
users:
  new_user: {accounts: {alpha: ual42, lab: nuser}}
  lead: {accounts: [alpha]}
"""


def test_init_then_run_outside_the_checkout(tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    provision("init", "team", cwd=tmp_path, HOME=home)
    edited = tmp_path / "team/inventory/sandbox.yml"
    edited.write_text(text := edited.read_text() + "# ours\n")
    provision("init", cwd=tmp_path / "team", HOME=home)
    assert edited.read_text() == text
    for code in (3, 0):
        provision(
            "run", "onboarding.yml", "-l", "new_user", "--fail-on-change", cwd=tmp_path / "team", expect=code, HOME=home
        )
    assert not list(home.iterdir())


def test_inventory_shows_where_variables_come_from_and_hides_passwords(project):
    project.write({"site.yml": NATIVE % "ml01", "group_vars/new_user.yml": "\narea: mine\n"})
    assert "ual42@alpha1.example.org" in project.provision("inventory", "-i", "site.yml").out
    out = project.provision("inventory", "-i", "site.yml", "-l", "new_user:&alpha", "-v").out
    assert re.search(r"area: mine +group_vars/new_user.yml:2", out)
    assert "hunter2" not in out


def test_me_on_a_login_node_picks_this_machine_s_target(project):
    here = socket.gethostname()
    project.write({"site.yml": NATIVE % here, "elsewhere.yml": NATIVE % "ml01"})
    project.play("- debug:")
    mine = ["--me", "-c", "local", "--json"]
    assert list(project.run("-i", "site.yml", *mine, PROVISION_USER="nuser").json["targets"]) == [f"new_user@{here}"]
    assert "Add -l" in project.run("-i", "elsewhere.yml", *mine, expect=1, PROVISION_USER="new_user").err
    assert len(project.run("-i", "elsewhere.yml", "--me", "--json", PROVISION_USER="new_user").json["targets"]) == 3


def test_the_reference_page_is_current(project):
    assert project.provision("doc", "--markdown").out == (ROOT / "docs/reference/modules.md").read_text(), (
        "run `make docs`"
    )
    assert "keep_shared" in project.provision("doc", "adopt").out
    assert "lineinfile" in project.provision("doc").out


def test_ansible_cfg_and_its_variables(project):
    project.write(
        {"ansible.cfg": "[defaults]\ninventory = conf/a.ini\nforks = 3\n", "conf/a.ini": "a\n", "b.ini": "b\n"}
    )
    project.play("- debug: {msg: '{{ inventory_hostname }} {{ ansible_forks }}'}")

    def said(*arguments, **environment):
        return project.run("--json", *arguments, **environment).only["tasks"][0]["result"]["msg"]

    assert said() == "a 3"
    assert said(ANSIBLE_INVENTORY="b.ini", ANSIBLE_FORKS=4) == "b 4"
    assert said("-i", "c,", "-f", "5", ANSIBLE_FORKS=4) == "c 5"
    (project.folder / "ansible.cfg").unlink()
    (project.home / ".ansible.cfg").write_text(f"[defaults]\ninventory = {project.folder}/b.ini\nforks = 6\n")
    assert said() == "one 6"


@pytest.mark.parametrize(
    ("flags", "stdin", "code"),
    [
        (["--vault-id", "old@wrong", "--vault-id", "new@script"], "", 0),
        (["--ask-vault-pass"], "open sesame\n", 0),
        (["--vault-password-file", "wrong"], "", 1),
    ],
)
def test_ways_to_give_a_vault_password(tmp_path, flags, stdin, code):
    arguments = engine_scenarios.unpack("project", tmp_path)
    (tmp_path / "ansible.cfg").write_text("[defaults]\nroles_path = shared/roles\n")
    (tmp_path / "wrong").write_text("open barley\n")
    (tmp_path / "script").write_text("#!/bin/sh\necho open sesame\n")
    (tmp_path / "script").chmod(0o755)
    outcome = provision("run", *arguments, *flags, cwd=tmp_path, expect=code, stdin=stdin, HOME=tmp_path / "home")
    assert ("does not decrypt this" in outcome.err) == bool(code)


def test_the_documented_team_module_gets_check_diff_and_undo_for_free(project):
    page = (ROOT / "docs/developers/extending.md").read_text()
    project.write({"modules/motto.py": re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]})
    project.play("- motto: {text: Measure twice}")
    motto = project.home / ".config/team/motto"
    assert "+Measure twice" in project.run("--check", "--diff").out
    assert not motto.exists()
    assert [project.run("--json").only["changed"] for _ in range(2)] == [1, 0]
    assert motto.read_text() == "Measure twice\n"
    project.provision("undo")
    assert not motto.parent.exists()
    assert "The team's motto" in project.provision("doc", "motto").out
    project.play("- motto: {txet: x}")
    assert "did you mean 'text'?" in project.run(expect=1).err
