"""Help outside the command itself: Tab in a shell, and JSON Schemas in an editor."""

import json
import os
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

from tests.support.command import ROOT, provision
from tests.support.needs import need_program

PATH = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
IN_BASH = """
eval "$(provision completion bash)"
compopt() { echo files; }
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_provision_completion provision
printf '%s\\n' "${COMPREPLY[@]}"
"""


def offered(folder, *words):
    argv = ["bash", "-c", IN_BASH, "bash", "provision", *words]
    done = subprocess.run(argv, cwd=folder, env={"PATH": PATH}, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    return done.stdout.split()


@pytest.mark.parametrize(
    ("words", "names"),
    [
        (["un"], ["undo"]),
        (["run", "o"], ["offboarding.yml", "onboarding.yml", "own.yaml"]),
        (["run", "some/"], ["files"]),
        (["schedule", "add", "ni"], ["nightly.yml"]),
        (["run", "x.yml", "-l", "l"], ["lab", "lead"]),
        (["env", "doctor", "-l", "lead,new_user@m"], ["lead,new_user@ml01", "lead,new_user@ml02"]),
        (["history", "-i", "inventory/examples/nothing.yml", "-l", ""], []),
        (["doc", "ad"], ["add_host", "adopt"]),
    ],
)
def test_tab_in_bash(tmp_path, words, names):
    provision("init", cwd=tmp_path)
    (tmp_path / "own.yaml").touch()
    assert offered(tmp_path, *words) == names


def test_tab_in_fish(tmp_path):
    provision("init", cwd=tmp_path)
    argv = [need_program("fish"), "-c", "provision completion fish | source; complete -C 'provision undo -l al'"]
    done = subprocess.run(argv, cwd=tmp_path, env={"PATH": PATH, "HOME": tmp_path}, capture_output=True, text=True)
    assert done.stdout.split() == ["all", "alpha"], done.stderr


def test_tab_runs_no_inventory_script(tmp_path):
    (tmp_path / "inventory").mkdir()
    (tmp_path / "inventory/cloud").write_text("#!/bin/sh\ntouch ran; echo {}\n")
    (tmp_path / "inventory/cloud").chmod(0o755)
    assert offered(tmp_path, "history", "-l", "") == []
    assert not list(tmp_path.rglob("ran"))


def validator(kind):
    return jsonschema.Draft7Validator(json.loads((ROOT / f"docs/{kind}.schema.json").read_text()))


@pytest.mark.parametrize(
    ("kind", "patterns"),
    [
        ("playbook", ["playbooks/*.yml", "playbooks/roles/*/tasks/*.yml", "benchmarks/*/play.yml"]),
        ("inventory", ["inventory/**/*.yml"]),
    ],
)
def test_a_schema_is_current_and_takes_all_that_we_ship(tmp_path, kind, patterns):
    checker = validator(kind)
    assert provision("doc", "--schema", kind, cwd=tmp_path).json == checker.schema, "run `make docs`"
    checker.check_schema(checker.schema)
    paths = [path for pattern in patterns for path in ROOT.glob(pattern)]
    assert len(paths) > 5
    for path in paths:
        checker.validate(yaml.safe_load(path.read_text()))


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("playbook", "[{hosts: all, task: []}]"),
        ("playbook", "[{hosts: all, tasks: [{block: [{file: {pth: x}}]}]}]"),
        ("playbook", "[{ansible.builtin.file: {path: x, state: folder}}]"),
        ("playbook", "[{ping: , become: perhaps}]"),
        ("playbook", "[{ping: , slurm: {cpu: 2}}]"),
        ("inventory", "{clusters: {alpha: {logins: x}}}"),
        ("inventory", "{users: {lead: {groups: [staff]}}}"),
    ],
)
def test_a_schema_marks_mistakes(kind, text):
    assert not validator(kind).is_valid(yaml.safe_load(text))
