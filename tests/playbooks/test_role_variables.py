"""The shipped roles declare their variables, and a project is checked against them before any login."""

import json
import re
import shutil
from pathlib import Path

import pytest

from provision.agent.modules.schedule import ScheduleModule
from provision.playbook.roles import read_meta, role_names, role_variables, shipped_roles
from provision.source.vault import encrypt_vault
from tests.support.command import ROOT, in_process

SITE = """\
clusters:
  alpha:
    login: alpha.invalid
    vars:
      {}
users:
  lead: {{accounts: [alpha]}}
  new_user: {{accounts: [alpha], vars: {{{}}}}}
"""


def site(for_all="", for_new_user=""):
    return {"inventory/site.yml": SITE.format(for_all.replace("\n", "\n      "), for_new_user)}


def check(playbook="onboarding.yml", *flags, expect=1):
    return in_process("run", playbook, "--syntax-check", *flags, expect=expect)


def test_every_role_declares_and_describes_every_default():
    for name in role_names([shipped_roles()]):
        entries = read_meta(shipped_roles() / name).entry_points.values()
        options = {option.name: option for entry in entries for option in entry.options.values()}
        assert entries and all(entry.is_native and entry.short_description for entry in entries), name
        assert role_variables(shipped_roles() / name, "defaults").keys() - {"shell_usual_folders"} <= options.keys()
        assert all(option.description for option in options.values()), name


def test_nightly_via_offers_what_the_module_takes():
    choices = read_meta(shipped_roles() / "nightly").entry_points["main"].options["nightly_via"].choices
    assert tuple(choices) == ScheduleModule.field_named("via").kind.choices


def test_the_documented_mistakes_fail_the_check_and_stop_a_run_before_a_login(team):
    team(site('\n\n\n\nteam_links: ture\nnightly_at: "25:99"\nshell_alias: {ll: ls -l}'))
    documented = re.search(r"```text\n(.*?)```", (ROOT / "docs/reference/roles.md").read_text(), re.DOTALL)[1]
    assert check().err.removeprefix("error: ") == documented
    said = in_process("run", "onboarding.yml", expect=1).err
    assert [line for line in documented.splitlines() if line not in said] == []


@pytest.mark.parametrize(
    ("playbook", "wrong"),
    [
        (
            "onboarding.yml",
            {
                "shell_umask: 0007": 'such as "0007", got 0007',
                "team_store: store": "team_store: expected a full path",
                "team_work: $TEAM_WORK": "set `login_env: true`",
                "team_group: -x": "team_group: expected a group's name",
                "shell_exports: {A;B: 1}": "a variable's name, of letters, digits and _, got 'A;B'",
                "extra_shell_aliases: {a b: c}": "extra_shell_aliases: expected an alias name",
                "shell_aliases: {a: [b, c]}": "shell_aliases.a: expected one value",
                "home_links: [a]": "home_links: expected a mapping",
                "git_settings: {user: {name: x}}": "git_settings.user: expected one value",
                "tmux: ture": "tmux: expected true or false",
                "conda_envs: [{name: ../x, pakages: []}]": "unknown key 'pakages' (did you mean 'packages'?)",
                "team_subfolders: data": "team_subfolders: expected a list",
                "backups: ~/Backups\nmove_conda: true": "move_conda: it can't be used together with backups",
                "backups_on_conflict: keep_sharde": "(did you mean 'keep_shared'?)",
                'laptop_ssh_alias: lab\nlaptop_forwards: ["1\\nX"]': "laptop_forwards[0]: expected a port",
            },
        ),
        (
            "onboarding.yml",
            {
                "team_subfolders: [data]": "it needs team_work",
                "conda_envs: [{name: a}]": "it needs conda_prefix",
                "move_conda: true": "set personal_work, or conda_home",
                "tmux: true\ntmux_options: {a; b: 1}": "tmux_options: expected an option's name",
                "node_key: true\nnode_key_port: ssh": "node_key_port: expected a port's number",
            },
        ),
        (
            "job-scripts.yml",
            {
                "job_profile: efaa": "one of plain, efa, uenv, course, got 'efaa' (did you mean 'efa'?)",
                'job_account: "a\\nb"': "job_account: expected one line",
                "job_setup:": "job_setup: expected a full path",
                "job_name: a/b": "job_name: expected a name",
                "job_workers: $(x)": "a whole number, 1 or more",
                'job_options: {--nodes: 1, comment: "a\\nb"}': "job_options.comment: expected one line",
                "job_exports: {A B: 1}": "got 'A B'",
                "job_folder: $WORK/x": "login_env",
                "job_venv: ~/venv\njob_conda_env: env": "can't be used together with job_conda_env",
            },
        ),
        (
            "prod-env.yml",
            {
                "prod_env: {clones: [{name: a, patch: p}]}": "prod_env.clones[0]: unknown key 'patch'",
            },
        ),
        ("personal-env.yml", {"personal_env: {clones: [{name: ../a}]}": "personal_env.clones[0].name: expected a"}),
        (
            "nightly.yml",
            {
                "disk_limits: [{path: /a, max_byte: 1}]": "(did you mean 'max_bytes'?)",
                "perms_dir_mode: g+rwz": "perms_dir_mode: expected a mode",
            },
        ),
    ],
)
def test_wrong_values_are_all_named_at_once(team, playbook, wrong):
    team(site("\n".join(wrong)))
    said = check(playbook).err
    assert [message for message in wrong.values() if message not in said] == []


def test_values_that_always_worked_still_pass(team):
    values = """\
team_group: 1234
team_links: "yes"
extra_shell_exports: {A: 4, B: true, C: null, D: 1.5, E: ""}
team_folders: {A: null, B: false}
gsutil:
conda_checksum: []
locate_indexes: {}
pdshrc: true
pdshrc_module_scripts: not/used
prod_env: {conda: [], pip_args: []}
gcloud_sdk: not/used
nightly_at: 3:30
shell_umask: "027"
shell_exports: {N: 1, GONE: null}
git_settings: {pull.rebase: false, safe.directory: [/a, /b], core.editor: ""}
authorized_keys: ssh-ed25519 AAAA
laptop_ssh_alias: "{{ provision_user }}"
laptop_forwards: [[6006], "1:gpu01:2"]
team_areas: /work
perms_file_mode: 0660
updatedb: [{path: /a, index: /b, note: mine}]
job_partition: [a, b]
job_options: {exclusive: true, time: false, nodes: 2}
team_store: "{{ ansible_env.STORE }}"
"""
    team(site(values))
    playbooks = ("onboarding.yml", "nightly.yml", "job-scripts.yml", "prod-env.yml")
    assert in_process("run", *playbooks, "--syntax-check").err == ""


def test_the_shipped_inventories_pass(team):
    shutil.copytree(ROOT / "inventory", "inventory")
    sources = ["sandbox.yml", *(f"examples/{path.name}" for path in Path("inventory/examples").iterdir())]
    playbooks = [path.name for path in (ROOT / "playbooks").glob("*.yml")]
    for source in sources:
        outcome = in_process("run", *playbooks, "--syntax-check", "-i", f"inventory/{source}")
        assert "warning" not in outcome.out + outcome.err, source


def test_one_user_s_mistake_is_said_once_and_stops_only_runs_for_them(team):
    team(site("team_links: '{{ wanted }}'\nwanted: true", "wanted: maybe"))
    assert check().err.count("got 'maybe' [role links for new_user@alpha]") == 1
    check("onboarding.yml", "-l", "lead", expect=0)
    check("onboarding.yml", "-t", "git", expect=0)


def test_a_name_that_the_project_uses_is_no_misspelling(team):
    team(site("shell_alias: ll\nhome_link: x\nteam_workdir: x"))
    team({"templates/motd.j2": "{{ shell_alias }}", "notes.yml": "# home_link\n"})
    assert re.findall("variable '(.*?)'", check().err) == ["home_link"]
    assert "did you mean 'home_links'" in in_process("run", "onboarding.yml", "--list-hosts").err


def test_the_check_needs_neither_an_inventory_nor_a_vault_password(team):
    assert "team_links" in check("onboarding.yml", "-e", "team_links=ture").err
    team({**site(), "inventory/group_vars/all.yml": encrypt_vault(b"team_links: ture", b"secret", None, "")})
    assert "were not checked" in check(expect=0).err
    team({"password": "secret"})
    assert "team_links" in check("onboarding.yml", "--vault-password-file", "password").err


def test_what_only_the_run_knows_is_checked_when_the_role_starts(team):
    tasks = [{"set_fact": {"git_settings": "{{ 'text' }}"}}, {"include_role": {"name": "git"}}]
    team({"play.yml": json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}])})
    check("play.yml", expect=0)
    failed = in_process("run", "play.yml", "--json", expect=2).only["tasks"][-1]
    assert failed["name"] == "git : Check the variables"
    assert "git_settings: expected a mapping" in failed["result"]["msg"]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("{main: {options: [a]}}", "argument_specs.yml:1:34: options must be a mapping"),
        ("{main: {options: {a: {provision: {formt: x}}}}}", "unknown key 'formt' (did you mean 'format'?)"),
        ("{main: {options: {a: {provision: {pattern: '('}}}}}", "not a valid regular expression"),
        ("{main: {options: {a: {type: lst}}}}", "unknown type 'lst' (did you mean 'list'?)"),
        ("{main: {options: {b: {required: true}}}}", "b: it is required, and is not set [role mine for"),
        ("{main: {options: {a: {type: int, no_log: true}}}}", "a: expected a whole number; the value is hidden"),
    ],
)
def test_a_team_s_own_spec_is_checked_before_a_login(team, spec, message):
    team({**site("a: secret"), "roles/mine/meta/argument_specs.yml": f"argument_specs: {spec}"})
    team({"play.yml": "- {hosts: all, roles: [mine]}"})
    assert message in in_process("run", "play.yml", expect=1).err


def test_a_problem_in_a_role_that_may_not_run_is_a_warning(team):
    team({**site(), "roles/mine/meta/argument_specs.yml": "argument_specs: {main: {options: {b: {required: true}}}}"})
    team({"play.yml": "- {hosts: all, roles: [{role: mine, when: ansible_system == 'Darwin'}]}"})
    [doubt] = check("play.yml", "--json", expect=0).json["unsupported"]
    assert "b: it is required" in doubt
