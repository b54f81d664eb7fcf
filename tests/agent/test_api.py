"""The API for people's own modules only grows. api-1.txt lists it as it was released; `=` marks what has a default."""

import importlib
import inspect
import re

from tests.support.command import ROOT, SAMPLES, provision
from tests.support.files import write_files

RELEASED = (SAMPLES / "api-1.txt").read_text().splitlines()
FILES = sorted(path.stem for path in (ROOT / "provision/agent").glob("[!_]*.py"))


def find(name):
    file, *inner = name.split(".")
    found = importlib.import_module(f"provision.agent.{file}")
    for part in inner:
        found = getattr(found, part)
    return found


def run_own_module(home, code, task, expect=0):
    write_files(home, {"modules/own.py": code, "play.yml": f"- {{hosts: all, gather_facts: false, tasks: [{task}]}}"})
    return provision("run", "play.yml", "-i", "one,", "-c", "local", cwd=home, expect=expect, HOME=home)


def test_the_top_of_the_agent_holds_only_the_api():
    assert sorted({line.partition(".")[0] for line in RELEASED}) == FILES


def test_every_released_name_takes_the_arguments_that_it_took():
    broken = []
    for line in RELEASED:
        name, has_arguments, listed = line.rstrip(")").partition("(")
        found = find(name)
        if has_arguments:
            named = [
                one for one in inspect.signature(found).parameters.values() if one.kind == one.POSITIONAL_OR_KEYWORD
            ]
            now = [one.name + "=" * (one.default is not one.empty) for one in named if one.name != "self"]
            old = listed.split(", ") if listed else []
            if now[: len(old)] != old or not all(added.endswith("=") for added in now[len(old) :]):
                broken.append((line, now))
    assert broken == []


def test_the_reference_page_names_only_what_exists():
    sections = re.findall(r"(?ms)^## `(\w+)`\n(.*?)(?=^## |\Z)", (ROOT / "docs/developers/module-api.md").read_text())
    assert sorted(file for file, _ in sections) == FILES
    for file, text in sections:
        for cell in re.findall(r"(?m)^\| (`.*?) \|", text):
            for name in re.findall(r"`([\w.]+)", cell):
                find(f"{file}.{name}")


def test_the_example_module_of_the_first_release_runs(tmp_path):
    run_own_module(tmp_path, (SAMPLES / "motto-1.py.txt").read_text(), "own: {text: Measure twice}")
    assert (tmp_path / ".config/team/motto").read_text() == "Measure twice\n"


def test_a_module_cannot_swallow_a_timeout(tmp_path):
    code = """
from provision.agent.module import Module
from provision.agent.steps import Sleep

class Own(Module):
    def run(self, view):
        try:
            yield Sleep(60, "waiting")
        except Exception:
            return {}
"""
    assert "the task timed out after 1 s" in run_own_module(tmp_path, code, "{own: {}, timeout: 1}", expect=2).out
