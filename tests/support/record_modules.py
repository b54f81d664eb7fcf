"""Records what Ansible makes of the scenarios: `python -m tests.support.record_modules ANSIBLE_PLAYBOOK [NAME...]`.

The name `options` stands for the list of each module's options, from ansible-doc.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import module_scenarios
from tests.support.command import ROOT
from tests.support.scenarios import trace

OPTIONS_FILE = module_scenarios.FOLDER.with_name("ansible_options.json")

_COLLECTIONS = {
    **dict.fromkeys(("ini_file", "git_config"), "community.general"),
    **dict.fromkeys(("authorized_key", "synchronize"), "ansible.posix"),
}


def record_options(ansible_playbook):
    """ansible-doc passes over the modules that only we have."""
    agent_modules = (path.stem for path in (ROOT / "provision/agent/modules").glob("[!_]*.py"))
    names = [f"{_COLLECTIONS.get(name, 'ansible.builtin')}.{name}" for name in agent_modules]
    with tempfile.TemporaryDirectory() as home:
        argv = [Path(ansible_playbook).with_name("ansible-doc"), "--json", *names]
        environment = {"HOME": home, "LC_ALL": "C.UTF-8"}
        done = subprocess.run(argv, env=environment, input="", capture_output=True, text=True, check=True)
    lines = []
    for name, page in sorted(json.loads(done.stdout).items()):
        options = {
            option: {"aliases": about.get("aliases", []), "choices": list(about.get("choices", []))}
            for option, about in page["doc"].get("options", {}).items()
            if option != "free_form" and not option.startswith("_")  # neither is written in a task
        }
        lines.append(f" {json.dumps(name.rpartition('.')[2])}: {json.dumps(options)}")
    OPTIONS_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def record(ansible_playbook, name):
    with tempfile.TemporaryDirectory() as scratch, module_scenarios.staged(name, Path(scratch)) as stage:
        python = Path(ansible_playbook).with_name("python")
        settings = {"ANSIBLE_PYTHON_INTERPRETER": str(python), "ANSIBLE_HOME": f"{stage.folder}/tmp"}
        argv = stage.command([ansible_playbook, *stage.arguments])
        code, targets = trace(argv, stage.folder, {**stage.environment, **settings})
        if code:
            sys.exit(f"{name}: ansible-playbook exited with {code}")
        outcome = stage.outcome(targets["one"]["tasks"])
    # One task or file to a line.
    sections = (
        f' "{section}": {{\n' + ",\n".join(f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in entries.items()) + "\n }"
        for section, entries in outcome.items()
    )
    (module_scenarios.FOLDER / f"{name}.json").write_text("{\n" + ",\n".join(sections) + "\n}\n")


if __name__ == "__main__":
    for chosen in sys.argv[2:] or ["options", *module_scenarios.names()]:
        if chosen == "options":
            record_options(os.path.abspath(sys.argv[1]))
        else:
            record(os.path.abspath(sys.argv[1]), chosen)
