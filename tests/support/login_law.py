"""The law: whatever a login had before onboarding, it has after it, and it also gets the team's settings."""

from tests.support.lived_in_home import GROUP

FOLDERS = {
    "PROD": "",
    "CONDA_ENVS_PATH": "/conda",
    "TRANSFORMERS_CACHE": "/models",
    "HF_HUB_CACHE": "/models",
    "HF_DATASETS_CACHE": "/datasets",
    "HF_MODULES_CACHE": "/modules",
    "HF_METRICS_CACHE": "/metrics",
    "DATASETS_CUSTOM": "/datasets-custom",
}
# Any two logins differ in these.
NEW_EACH_TIME = {"SSH_CLIENT", "SSH_CONNECTION", "SSH_TTY", "SSH_AUTH_SOCK", "SSH_AGENT_PID", "TMUX", "_"}


def assert_nothing_lost(before, after):
    assert before.variables.keys() <= after.variables.keys()
    # The runbook's newgrp made a second shell, which is no longer needed. tcsh names its group in $GROUP.
    ignored = NEW_EACH_TIME | {"GROUP"} | ({"SHLVL"} if before.group == GROUP else set())
    for kind in ("variables", "functions", "aliases", "shell"):
        had = {name: value for name, value in getattr(before, kind).items() if name not in ignored}
        assert {name: getattr(after, kind).get(name) for name in had} == had, after.printed


def assert_has_settings(shell, work, but=()):
    wanted = {name: f"{work}{folder}" for name, folder in FOLDERS.items() if name not in but}
    assert {name: shell.variables.get(name) for name in wanted} == wanted, shell.printed
    assert shell.umask == "0007"
    if shell.shell["name"] in ("bash", "zsh"):
        assert "makehostfile" in shell.functions


def assert_terminal_has_settings(shell, work, but=()):
    assert_has_settings(shell, work, but)
    assert shell.group == GROUP
    if shell.shell["name"] in ("bash", "zsh"):
        assert {"start-prod", "myjobs", "hello"} <= {*shell.aliases, *shell.functions}
    assert {name for name in shell.variables if "PROVISION" in name} <= {"PROVISION_SETTINGS", "PROVISION_NEWGRP"}
