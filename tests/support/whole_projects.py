"""Whole projects, as people write them, each in one file of tests/projects. Each `=== NAME` line starts a part:

  runs          the arguments of one run on each line; they are made in order, on the same system
  needs         programs that it runs. With `ansible`, provision finds Ansible on PATH, and otherwise none
  before.sh     prepares the system, as root, in the folder of the homes
  watch         patterns for the system's paths to compare, with all that is below them
  varies        patterns for the files whose contents are random
  probe.sh      prints, as root, what a tree doesn't show, such as accounts, ACLs and services
  anything else a file of the project

Each project gets an `OwnSystemLab` with the server `box` and the accounts `dev`, who may use sudo, and `ops`, who may
with the password `let-me-in`. After each run we compare the exit code, the counts, each task's status, the messages of
tasks named `say...`, what changed in the homes and the watched paths, and what the probe prints.

`python -m tests.support.whole_projects ANSIBLE_PLAYBOOK [NAME...]` records what Ansible makes of them.
"""

import contextlib
import json
import os
import shlex
import stat
import subprocess
import sys
from fnmatch import fnmatch
from pathlib import Path

import yaml

from tests.lab import OwnSystemLab
from tests.lab.fixtures import start_lab
from tests.support.command import ROOT, provision
from tests.support.engine_scenarios import essence
from tests.support.files import write_files
from tests.support.needs import need_ansible, need_program
from tests.support.scenarios import names_in, parts_of, trace

FOLDER = ROOT / "tests/projects"

_PARTS = ("runs", "needs", "before.sh", "watch", "varies", "probe.sh")
_PACKAGES = {"setfacl": "acl", "crontab": "cron"}
_LEFT_OUT = ("*/.ansible", "*/.ansible_async", "*/.local/state/provision", "*/.git")
_ABOVE_OUR_STATE = ("*/.local", "*/.local/state")


def names():
    return names_in(FOLDER)


def recorded(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


class StagedProject:
    def __init__(self, name, lab):
        files = parts_of(FOLDER / f"{name}.txt")
        self.parts = {part: files.pop(part, "") for part in _PARTS}
        self.lab, self.folder, self.runs = lab, lab.root / "project", self.parts["runs"].splitlines()
        self.environment = {"PATH": "/usr/bin:/bin", "HOME": str(lab.root / "controller"), "LC_ALL": "C.UTF-8"}
        for program in self.parts["needs"].split():
            if program == "ansible":
                self.environment["PATH"] += f":{need_ansible()}"
            else:
                need_program(program, _PACKAGES.get(program))
        write_files(self.folder, files)
        documents = [yaml.load(text, yaml.BaseLoader) for path, text in files.items() if path.endswith(".yml")]
        self._includes = set(_names_of_includes(documents))
        os.mkdir(self.environment["HOME"])
        lab.sshd(alias="box")
        lab.account("dev")
        lab.account("ops", password="let-me-in")
        lab.sudoers("dev ALL=(ALL:ALL) NOPASSWD: ALL\nops ALL=(ALL:ALL) ALL")
        self._as_root("before.sh")
        self._last_tree = self._tree()

    def run_provision(self, arguments):
        flags = ["--json", "--ssh-config", self.lab.ssh_config]
        done = provision("run", *shlex.split(arguments), *flags, cwd=self.folder, expect=None, **self.environment)
        assert done.out and "targets" in done.json, done.out + done.err
        targets = done.json["targets"]
        for target in targets.values():
            target["tasks"] = [task for task in target["tasks"] if self._is_traced(task)]
        return self._outcome(arguments, done.code, targets), done

    def _is_traced(self, task):
        """Ansible's trace shows an include only in the counts, unless it fails."""
        return task["status"] == "failed" or task["name"].split(" : ")[-1] not in self._includes

    def run_ansible(self, ansible_playbook, arguments):
        settings = {
            "ANSIBLE_SSH_ARGS": f"-F {self.lab.ssh_config} -o ControlMaster=auto -o ControlPersist=10",
            "ANSIBLE_CALLBACK_PLUGINS": f"{self.folder}/callback_plugins",
            "ANSIBLE_REMOTE_TMP": "~/.ansible/tmp",
            "ANSIBLE_ASYNC_DIR": "~/.ansible_async",
        }
        (self.folder / "trace.json").unlink(missing_ok=True)
        argv = [ansible_playbook, *shlex.split(arguments)]
        code, targets = trace(argv, self.folder, {**self.environment, **settings})
        return self._outcome(arguments, code, targets), targets

    def _outcome(self, arguments, code, targets):
        """What a run did, in words that hold on any machine."""
        before, after = self._last_tree, self._tree()
        self._last_tree = after
        changes = {path: after.get(path) for path in sorted({*before, *after}) if before.get(path) != after.get(path)}
        outcome = {"run": arguments, "exit": code, "targets": essence(targets), "changes": changes}
        text = json.dumps({**outcome, "probe": self._as_root("probe.sh").splitlines()})
        key = Path(f"{self.lab.key}.pub").read_text().split()[1]
        return json.loads(text.replace(str(self.lab.root), "$LAB").replace(key, "$KEY"))

    def _as_root(self, part):
        argv = self.lab.inside("env", "-C", self.lab.root / "home", "sh", "-ec", self.parts[part])
        environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL": "C.UTF-8"}
        done = subprocess.run(argv, env=environment, input="", capture_output=True, text=True)
        assert not done.returncode, done.stderr
        return done.stdout

    def _tree(self):
        top = self.lab.outside("/")
        users, groups = (
            {int(line.split(":")[2]): line.split(":")[0] for line in (top / name).read_text().splitlines()}
            for name in ("etc/passwd", "etc/group")
        )

        def entries(path):
            name, status = f"/{path.relative_to(top)}", path.lstat()
            if _matches(name, _LEFT_OUT):
                return {}
            told = f"{stat.filemode(status.st_mode)} {users.get(status.st_uid)}:{groups.get(status.st_gid)}"
            if path.is_symlink():
                return {name: f"{told} -> {os.readlink(path)}"}
            if path.is_dir():
                below = {key: entry for child in path.iterdir() for key, entry in entries(child).items()}
                return {name: told, **below} if below or not _matches(name, _ABOVE_OUR_STATE) else {}
            varies = _matches(name, self.parts["varies"].split())
            return {name: f"{told} {'$VARIES' if varies else path.read_bytes().decode(errors='backslashreplace')}"}

        patterns = [f"{self.lab.root}/home/*", *self.parts["watch"].split()]
        return {key: told for each in patterns for path in top.glob(each[1:]) for key, told in entries(path).items()}


def _names_of_includes(node):
    if isinstance(node, dict):
        yield from (node.get("name", key) for key in node if key.endswith(("include_tasks", "include_role")))
        node = list(node.values())
    if isinstance(node, list):
        for inner in node:
            yield from _names_of_includes(inner)


def _matches(name, patterns):
    return any(fnmatch(name, pattern) for pattern in patterns)


@contextlib.contextmanager
def staged(name):
    umask = os.umask(0o022)  # sshd hands ours on to its logins
    try:
        with start_lab(OwnSystemLab) as lab:
            yield StagedProject(name, lab)
    finally:
        os.umask(umask)


def _one_to_a_line(value, depth=0):
    """JSON with a line for each task and file."""
    if not isinstance(value, dict | list) or not value or depth == 5:
        return json.dumps(value)
    labelled = value.items() if isinstance(value, dict) else ((None, item) for item in value)
    lines = (
        " " * (depth + 1) + ("" if key is None else f"{json.dumps(key)}: ") + _one_to_a_line(item, depth + 1)
        for key, item in labelled
    )
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    return f"{opening}\n" + ",\n".join(lines) + f"\n{' ' * depth}{closing}"


def record(ansible_playbook, name):
    outcomes = []
    with staged(name) as project:
        for arguments in project.runs:
            outcome, targets = project.run_ansible(ansible_playbook, arguments)
            outcomes.append(outcome)
            # Whoever records must see that each failure is one that the project means to have.
            for task in (task for target in targets.values() for task in target["tasks"] if task["status"] == "failed"):
                reasons = (each.get("msg") for each in (task["result"], *task["result"].get("results", ())))
                sys.stderr.write(f"{name}, run {len(outcomes)}: {task['name']}: {' '.join(map(str, reasons))[:300]}\n")
    (FOLDER / f"{name}.json").write_text(_one_to_a_line(outcomes) + "\n")


if __name__ == "__main__":
    for chosen in sys.argv[2:] or names():
        record(os.path.abspath(sys.argv[1]), chosen)
