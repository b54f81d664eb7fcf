"""ansible.cfg and the ANSIBLE_* variables. What the settings do to a play is in tests/engine/scenarios/settings_*."""

import fnmatch
import json
import os
import subprocess

import pytest

from provision.cli.ansible_config import READ
from provision.cli.ansible_settings import WITHOUT_EFFECT
from provision.source.vault import encrypt_vault
from tests.support.command import SAMPLES, in_process, provision
from tests.support.needs import need_ansible
from tests.support.project import Project

PLUGINS = {"CONNECTION": ("ssh", "local"), "SHELL": ("sh",), "BECOME": ("sudo",)}


def listed_by_ansible(home):
    """Each setting's keys and variables, written as our table has them."""
    argv = [f"{need_ansible()}/ansible-config", "list", "--type", "all", "--format", "json"]
    environment = {"HOME": str(home), "LC_ALL": "C.UTF-8"}
    settings = json.loads(subprocess.run(argv, env=environment, input="", capture_output=True, check=True).stdout)
    plugins = settings.pop("PLUGINS")
    for kind, names in PLUGINS.items():
        settings |= {f"{name}.{key}": about for name in names for key, about in plugins[kind][name].items()}
    return {
        name: {f"{one['section']}.{one['key']}".removeprefix("defaults.") for one in about.get("ini") or []}
        | {one["name"].removeprefix("ANSIBLE_") for one in about.get("env") or []}
        for name, about in settings.items()
    }


def test_every_setting_of_ansible_is_honoured_refused_or_without_effect(tmp_path):
    globs = " ".join(WITHOUT_EFFECT.values()).split()
    spellings = {name: {*setting.keys.split(), *setting.variables.split()} for name, setting in READ.items()}
    listed = listed_by_ansible(tmp_path)
    for name, theirs in listed.items():
        is_idle = any(fnmatch.fnmatchcase(name, glob) for glob in globs)
        if name in READ:
            assert theirs <= spellings[name] and not is_idle, name
        else:
            # A plug-in's setting may be a general one again, or only a variable of the inventory.
            assert is_idle or ("." in name and any(theirs <= ours for ours in spellings.values())), name
    assert READ.keys() <= listed.keys()
    assert [glob for glob in globs if not fnmatch.filter(listed, glob)] == []


@pytest.fixture
def here(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("HOME", str(project.home))
    return project


def results(*arguments, expect=0):
    return [task["result"] for task in in_process("run", "play.yml", "--json", *arguments, expect=expect).only["tasks"]]


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ("[defaults]\nvars_plugins_enabled = host_group_vars,lab.tools.ldap", "ansible.cfg:2: vars_plugins_enab"),
        ("[defaults]\nvars_plugins = plugins", "ansible.cfg:2: the vars plug-in own.py is not supported"),
        ("[defaults]\ntimeout = 1\n[ssh_connection]\ntimeout = soon", "ansible.cfg:4: timeout: expected a whole"),
        ("[inventory]\nignore_patterns = (", "ansible.cfg:2: '(' is not a regular expression"),
    ],
)
def test_a_setting_that_no_run_can_follow_is_refused(here, config, expected):
    here.write({"ansible.cfg": config, "plugins/own.py": ""})
    here.play("- debug:")
    assert expected in in_process("run", "play.yml", expect=1).err


def test_a_refused_setting_does_not_stop_undo_or_history(here):
    here.write({"ansible.cfg": "[defaults]\nprecedence = all_inventory\n"})
    assert "precedence" not in in_process("history", "-i", "one,", "-c", "local").err


@pytest.mark.filterwarnings("default::provision.source.yaml_reader.SourceWarning")
def test_vars_plug_ins_are_never_passed_over_in_silence(here):
    here.write({"ansible.cfg": "[defaults]\nvars_plugins_enabled = host_group_vars,community.sops.sops"})
    here.write({"vars_plugins/ldap.py": ""})
    here.play("- debug:")
    assert "vars_plugins/ldap.py: vars plug-ins are not run" in in_process("run", "play.yml").err
    here.write({"group_vars/all.sops.yml": "key: ENC[AES256_GCM]"})
    assert "all.sops.yml: files for the sops plug-in" in in_process("run", "play.yml", expect=1).err


def test_personal_settings_do_not_break_onboarding_on_a_cluster(tmp_path):
    project = Project(tmp_path)
    settings = "inject_facts_as_vars = false\nprivate_role_vars = true\ninterpreter_python = /opt/homebrew/bin/python3"
    (project.home / ".ansible.cfg").write_text(f"[defaults]\n{settings}\n[ssh_connection]\nssh_args = -F /nowhere\n")
    assert project.provision("init").returncode == 0
    assert project.onboard("-l", "new_user@ml01", "--check")["new_user@ml01"]["changed"]


def test_the_flag_for_sshs_config_outranks_ssh_args(sshd, lab, account, tmp_path):
    (tmp_path / "ansible.cfg").write_text("[ssh_connection]\nssh_args = -C -F /nowhere -F/nor/here\n")
    flags = ["-i", f"{sshd.alias},", "-u", account.name, "--ssh-config", lab.ssh_config]
    assert "hello" in provision("exec", *flags, "--", "echo hello", cwd=tmp_path).out


def test_become_exe_names_the_program_that_is_run(here):
    here.write({"ansible.cfg": "[privilege_escalation]\nbecome_exe = /nowhere/pbrun\nbecome_user = nobody\n"})
    here.play("- {ping: , become: true}")
    assert "/nowhere/pbrun" in results(expect=2)[0]["msg"]


def test_another_way_to_become_stops_only_the_tasks_that_would_use_it(here):
    line = "become_method = su"
    here.write({"ansible.cfg": f"[privilege_escalation]\n{line}\n"})
    here.play("- ping:\n- {ping: , become: true}")
    plain, becoming = results(expect=2)
    assert plain["ping"] == "pong"
    assert f"ansible.cfg:2: {line} is not supported" in becoming["msg"]


@pytest.mark.thorough
def test_a_variable_outranks_the_file_and_a_play_outranks_both(here, monkeypatch):
    here.write({"ansible.cfg": "[defaults]\nno_log = false\ntask_timeout = 600\n"})
    monkeypatch.setenv("ANSIBLE_NO_LOG", "yes")
    here.play("- debug: {msg: seen}")
    assert "censored" in results()[0]
    monkeypatch.setenv("ANSIBLE_TASK_TIMEOUT", "1")
    here.play("- command: sleep 600", head="  no_log: false\n")
    assert results(expect=2)[0]["timedout"] == {"period": 1}


def test_vault_identities_whose_files_are_missing_are_passed_over(here):
    here.write(
        {
            "ansible.cfg": "[defaults]\nvault_identity_list = prod@missing, dev@keys-client.sh\n",
            "keys-client.sh": '#!/bin/sh\necho "for $2"\n',
            "group_vars/all.yml": encrypt_vault(b"word: opened", b"for dev", None, "dev"),
        }
    )
    (here.folder / "keys-client.sh").chmod(0o700)
    here.play("- debug: {msg: '{{ word }}'}")
    assert results()[0]["msg"] == "opened"


def test_cached_facts_last_until_they_are_old_flushed_cleared_or_open_to_others(here):
    here.write({"ansible.cfg": "[defaults]\nfact_caching = jsonfile\nfact_caching_connection = cache\n"})
    folder = here.folder / f"cache/.provision-{os.geteuid()}"

    def known_after(change, *flags):
        here.play("- set_fact: {kept: 1, cacheable: true}\n- set_fact: {dropped: 2}")
        results()
        change()
        here.play("- debug: {msg: '{{ [kept | default(0), dropped | default(0)] }}'}")
        return results(*flags)[0]["msg"]

    assert known_after(lambda: None) == [1, 0]
    assert known_after(lambda: None, "--flush-cache") == [0, 0]
    assert known_after(lambda: (here.play("- meta: clear_facts\n- debug:"), results())) == [0, 0]
    assert known_after(lambda: os.utime(folder / "one.json", (0, 0))) == [0, 0]
    assert known_after(lambda: (folder / "one.json").write_text("[")) == [0, 0]
    sample = (SAMPLES / "facts-1.json").read_text()
    assert known_after(lambda: (folder / "one.json").write_text(sample)) == [7, 0]
    assert known_after(lambda: (folder / "one.json").write_text(sample.replace(": 1,", ": 2,"))) == [0, 0]
    assert known_after(lambda: folder.chmod(0o777)) == [0, 0]
