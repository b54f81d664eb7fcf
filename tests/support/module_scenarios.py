"""A scenario is one module's tasks, with what they need, in one file. Each `=== NAME` line starts a part:

  tasks.yml     the tasks, each with a name of its own. A failure stops nothing
  before.sh     prepares the home, in which it runs
  differences   where we knowingly differ from Ansible; test_differential.py describes them
  varies        further result fields whose values depend on the machine
  needs         programs that it runs. With `crontab`, everything runs in a lab, which has crontabs of its own
  bin/NAME      a program, ahead of the system's on PATH
  www/NAME      a file that the web server at `{{ url }}` (or `{{ web_port }}`) serves
  anything else a file of the project

What is compared is each task's status and result, the key words of a failure's message,
and the files in the home and in the project's `fetched` folder.
"""

import contextlib
import grp
import hashlib
import os
import pwd
import re
import stat
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import yaml

from tests.lab import Lab
from tests.support import scenarios
from tests.support.command import ROOT
from tests.support.files import write_files
from tests.support.needs import need_program, need_root
from tests.support.web_server import serving

FOLDER = ROOT / "tests/agent/modules/scenarios"

_PLAY = "- {hosts: all, gather_facts: false, ignore_errors: true, tasks: [import_tasks: tasks.yml]}\n"
_PACKAGES = {"crontab": "cron", "systemctl": "systemd", "getent": "libc-bin", "chattr": "e2fsprogs"}
# The status says `failed` and `skipped`, and the others are how Ansible talks to its own screen.
_UNCOMPARED = ("failed", "skipped", "invocation", "diff", "exception", "warnings", "deprecations")
_VOLATILE = {
    *("start", "end", "delta", "elapsed", "atime", "mtime", "ctime", "inode", "dev", "blocks", "block_size"),
    *("version", "attr_flags", "attributes", "mimetype", "charset", "date", "last_modified"),
}
# What playbooks look for in a failure's `msg`.
_KEY_WORDS = (
    *("does not exist", "not found", "already exists", "is absent", "is a directory", "Permission denied"),
    *("non-zero return code", "Error executing command", "Unable to change directory", "failed to validate"),
    *("Timeout when waiting for file", "Timeout when waiting", "Status code was", "Request failed", "HTTP Error"),
    *("did not match", "Local modifications exist", "Failed to checkout", "does not appear to be a git repository"),
    *("failed to look up", "refusing to convert", "Could not find the requested service", "could not be found"),
    *("could not find job", "invalid key specified", "must be an existing dir", "No matching distribution"),
)
_RANDOM = (
    (r"\.\d+\.\d{4}-\d\d-\d\d@[\d:]+~", ".$DATE~"),
    (r"(?<=random-)[a-z0-9_]{8}", "$RANDOM"),
    (r"(?<=/tmp/crontab)[a-z0-9_]{8}", "$RANDOM"),
    (r"\|1\|[\w+/=]+\|[\w+/=]+", "$HASHED"),
    (r"\$ROOT/tmp/ansible[^ '\"]*", "$STAGED"),
)


def names():
    return scenarios.names_in(FOLDER)


def parts_of(name):
    return scenarios.parts_of(FOLDER / f"{name}.txt")


def tasks_of(name):
    return yaml.safe_load(parts_of(name)["tasks.yml"])


@dataclass
class HostPlayState:
    folder: Path
    port: int
    varying: set
    lab: Lab | None

    @property
    def arguments(self):
        variables = f"web_port={self.port} url=http://127.0.0.1:{self.port} account={_identity()['owner']}"
        return ["play.yml", "-i", "hosts.ini", "-c", "local", "-e", variables, "-e", f"python={sys.executable}"]

    @property
    def environment(self):
        path, home = f"{self.folder}/bin:/usr/bin:/bin", f"{self.folder}/home"
        return {"PATH": path, "HOME": home, "TMPDIR": f"{self.folder}/tmp", "LC_ALL": "C.UTF-8", "TZ": "UTC"}

    def command(self, argv, cwd="."):
        return self.lab.inside("env", "-C", self.folder / cwd, *argv) if self.lab else argv

    def run(self, argv, cwd="."):
        place = {"cwd": self.folder / cwd, "env": self.environment, "umask": 0o022}
        return subprocess.run(self.command(argv, cwd), input="", capture_output=True, text=True, **place)

    def outcome(self, tasks):
        """What a run did, in words that hold on any machine."""
        told = {task["name"]: {"status": task["status"], **self._result(task)} for task in tasks}
        assert len(told) == len(tasks), "each task needs a name of its own"
        paths = [path for top in ("home", "fetched") for path in sorted((self.folder / top).rglob("*"))]
        shown = {path.relative_to(self.folder): path for path in paths}
        hidden = {".git", ".ansible", ".ansible_async", ".cache", ".unlisted"}
        files = {
            self._steady(str(name)): self._file(path) for name, path in shown.items() if not hidden & {*name.parts}
        }
        return {"tasks": told, "files": files}

    def _result(self, task):
        result = {name: value for name, value in task["result"].items() if name not in _UNCOMPARED and name[0] != "_"}
        if task["status"] == "failed" and result.get("msg"):
            result.update({f"says {words}": True for words in _KEY_WORDS if words in str(result["msg"])})
            result["msg"] = "$REASON"  # ours are worded to give the remedy
        return self._steady({"status_" if name == "status" else name: value for name, value in result.items()})

    def _steady(self, value, name=None):
        if name in self.varying:
            return "$VARIES"
        if isinstance(value, dict):
            is_folder = value.get("isdir") or value.get("state") == "directory"
            varying = ("size", "nlink") if is_folder else ("size",) if value.get("state") == "link" else ()
            steady = {self._steady(key): self._steady(item, key) for key, item in sorted(value.items())}
            return {key: "$VARIES" if key in varying else item for key, item in steady.items()}
        if isinstance(value, list):
            items = [self._steady(item) for item in value]
            # Ansible lists a folder in the filesystem's order.
            return (
                sorted(items, key=lambda item: item["path"])
                if name == "files" and all(isinstance(item, dict) for item in items)
                else items
            )
        if (name, value) in _identity().items():
            return "$MINE"
        if name == "port" and value == self.port:
            return "$PORT"
        if not isinstance(value, str):
            return value
        text = value.replace(str(self.folder), "$ROOT").replace(f":{self.port}", ":$PORT")
        for pattern, word in _RANDOM:
            text = re.sub(pattern, word, text)
        return text

    def _file(self, path):
        mode = stat.filemode(path.lstat().st_mode)
        if path.is_symlink():
            return self._steady(f"-> {os.readlink(path)}")
        if not path.is_file():
            return mode
        data = path.read_bytes()
        text = hashlib.sha1(data).hexdigest() if len(data) > 4000 else data.decode(errors="backslashreplace")
        return self._steady(f"{mode} {text}")


def _identity():
    user, group = pwd.getpwuid(os.geteuid()).pw_name, grp.getgrgid(os.getegid()).gr_name
    ids = {"uid": os.geteuid(), "gid": os.getegid()}
    return {**ids, **dict.fromkeys(("owner", "pw_name", "user"), user), **dict.fromkeys(("group", "gr_name"), group)}


def _lab_for(programs):
    for program in programs:
        need_program(program, _PACKAGES.get(program))
    if "crontab" not in programs:
        return contextlib.nullcontext()
    need_root()
    return Lab()


@contextlib.contextmanager
def staged(name, folder):
    folder, parts = folder.resolve(), parts_of(name)
    # For some modules Ansible takes ~ from the password file, which would lead out of the throwaway home.
    parts["tasks.yml"] = re.sub(r"""(?<=[ ="'\[])~(?=[/ ,"}\]])""", f"{folder}/home", parts["tasks.yml"])
    write_files(folder, {**parts, "play.yml": _PLAY, "hosts.ini": f"one provision_state_dir={folder}/state\n"})
    for inner in ("home", "tmp"):
        (folder / inner).mkdir()
    for path in folder.rglob("*"):
        path.chmod(0o755 if path.is_dir() or path.parent.name == "bin" else 0o644)
    with serving(folder / "www") as port, _lab_for(parts.get("needs", "").split()) as lab:
        stage = HostPlayState(folder, port, {*_VOLATILE, *parts.get("varies", "").split()}, lab)
        if "before.sh" in parts:
            done = stage.run(["sh", "-e", "../before.sh"], "home")
            assert not done.returncode, done.stderr
        yield stage
