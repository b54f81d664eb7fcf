"""Records what Ansible makes of the scenarios: `python -m tests.support.record_modules ANSIBLE_PLAYBOOK [NAME...]`."""

import json
import os
import sys
import tempfile
from pathlib import Path

from tests.support import module_scenarios
from tests.support.scenarios import trace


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
    for chosen in sys.argv[2:] or module_scenarios.names():
        record(os.path.abspath(sys.argv[1]), chosen)
