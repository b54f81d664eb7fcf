"""Records what Ansible makes of the scenarios: `python -m tests.modules.record ANSIBLE_PLAYBOOK [NAME...]`."""

import json
import os
import sys
import tempfile
from pathlib import Path

from tests.engine.harness import write_files
from tests.engine.scenario import _CALLBACK
from tests.modules import scenario


def record(ansible_playbook, name):
    with tempfile.TemporaryDirectory() as scratch, scenario.staged(name, Path(scratch)) as stage:
        write_files(stage.folder, {"callback_plugins/trace.py": _CALLBACK})
        settings = {
            "STDOUT_CALLBACK": "trace",
            "PYTHON_INTERPRETER": str(Path(ansible_playbook).with_name("python")),
            "PIPELINING": "1",
        }
        settings.update(dict.fromkeys(("REMOTE_TMP", "LOCAL_TEMP", "HOME"), f"{stage.folder}/tmp"))
        variables = {f"ANSIBLE_{key}": value for key, value in settings.items()}
        done = stage.run([ansible_playbook, *stage.arguments], TRACE="trace.json", **variables)
        if done.returncode:
            sys.exit(f"{name}: {done.stderr[-3000:]}")
        outcome = stage.outcome(json.loads((stage.folder / "trace.json").read_text())["one"]["tasks"])
    # One task or file to a line.
    sections = (
        f' "{section}": {{\n' + ",\n".join(f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in entries.items()) + "\n }"
        for section, entries in outcome.items()
    )
    (scenario.FOLDER / f"{name}.json").write_text("{\n" + ",\n".join(sections) + "\n}\n")


if __name__ == "__main__":
    for chosen in sys.argv[2:] or scenario.names():
        record(os.path.abspath(sys.argv[1]), chosen)
