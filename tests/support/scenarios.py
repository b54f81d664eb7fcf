"""What the differential suites share: projects written as one file, and a trace of the real ansible-playbook."""

import json
import re
import subprocess
import sys

from tests.support.files import write_files

_CALLBACK = """
import json, os
from ansible.plugins.callback import CallbackBase

class CallbackModule(CallbackBase):
    CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "stdout", "trace"
    tasks = {}

    def note(self, result, status):
        if result.task.action.split(".")[-1] not in ("meta", "include_tasks", "include_role") or status == "failed":
            task = {"name": result.task.get_name(), "status": status, "result": result.result}
            self.tasks.setdefault(result.host.name, []).append(task)

    def v2_runner_on_ok(self, result):
        self.note(result, "changed" if result.is_changed() else "ok")

    def v2_runner_on_failed(self, result, ignore_errors=False):
        self.note(result, "failed")

    def v2_runner_on_skipped(self, result):
        self.note(result, "skipped")

    def v2_playbook_on_stats(self, stats):
        targets = {name: stats.summarize(name) for name in stats.processed}
        for name, counts in targets.items():
            counts.update(failed=counts["failures"], tasks=self.tasks.get(name, []))
        with open(os.environ["TRACE"], "w") as file:
            json.dump(targets, file, default=str)
"""


def names_in(folder):
    return sorted(path.stem for path in folder.glob("*.txt"))


def parts_of(path):
    """Each `=== NAME` line starts a part."""
    _, *parts = re.split(r"(?m)^=== (.*)\n", path.read_text())
    return dict(zip(parts[::2], parts[1::2], strict=True))


def trace(argv, folder, environment):
    """Run ansible-playbook in a project. Gives its exit code, and its targets as our `--json` has them."""
    write_files(folder, {"callback_plugins/trace.py": _CALLBACK})
    settings = {"STDOUT_CALLBACK": "trace", "PIPELINING": "1", "ASYNC_DIR": f"{folder}/jobs"}
    settings.update(dict.fromkeys(("REMOTE_TMP", "LOCAL_TEMP"), f"{folder}/tmp"))
    variables = {**{f"ANSIBLE_{name}": value for name, value in settings.items()}, "TRACE": "trace.json", **environment}
    done = subprocess.run(argv, cwd=folder, env=variables, input="", capture_output=True, text=True, umask=0o022)
    if not (folder / "trace.json").exists():
        sys.exit(f"ansible-playbook exited with {done.returncode}: {done.stderr[-3000:]}")
    return done.returncode, json.loads((folder / "trace.json").read_text())
