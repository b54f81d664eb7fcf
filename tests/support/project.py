"""A throwaway project in which the real command runs, and pictures of folders to compare."""

import json
import os
import stat
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
JOURNAL = ".local"


class Project:
    def __init__(self, folder):
        self.folder, self.home, self.tmp = (folder.resolve() / name for name in ("project", "home", "tmp"))
        for made in (self.folder / "inventory", self.home, self.tmp):
            made.mkdir(parents=True)
        self.flags = []

    def provision(self, *arguments, stdin=""):
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.home), "TMPDIR": str(self.tmp)}
        for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME", "CONDA_ENVS_PATH", "CARGO_HOME", "ZDOTDIR", "WORK"):
            environment[name] = str(self.home / name)
        argv = [Path(sys.executable).with_name("provision"), *map(str, [*arguments, *self.flags])]
        return subprocess.run(
            argv,
            cwd=self.folder,
            env=environment,
            input=stdin,
            capture_output=True,
            text=True,
            start_new_session=True,
            timeout=300,
        )

    def onboard(self, *arguments, **settings):
        return self.play("onboarding.yml", *arguments, **settings)

    def play(self, playbook, *arguments, exits=0, stdin="", **variables):
        """The targets of the run's JSON report. With `exits=None`, the run may ask for attention."""
        extra = ["-e", json.dumps(variables)] if variables else []
        ran = self.provision("run", playbook, "--json", *arguments, *extra, stdin=stdin)
        targets = json.loads(ran.stdout or "{}").get("targets", {})
        assert ran.returncode in ((0, 3) if exits is None else (exits,)), (
            ran.stderr,
            [tasks(target, "failed") for target in targets.values()],
        )
        return targets


def tasks(target, status):
    return {task["name"]: task["result"] for task in target["tasks"] if task["status"] == status}


def changed(targets):
    return {name: list(tasks(target, "changed")) for name, target in targets.items() if target["changed"]}


def picture(folder, skip=(JOURNAL,)):
    """Every entry's mode, and its bytes or link target."""
    entries = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in skip]
        for path in (Path(parent, name) for name in folders + files):
            content = os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None
            entries[str(path.relative_to(folder))] = (stat.filemode(path.lstat().st_mode), content)
    return entries
