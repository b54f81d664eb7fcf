"""A throwaway site with a channel, a wheelhouse and a git server, and envs built there by the real installers."""

import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.command import provision
from tests.support.packages import (
    PLACEHOLDER,
    Channel,
    base_python,
    commit,
    git,
    need_micromamba,
    offline_environment,
    project,
    wheel,
)

CHECK = 'python -c "import mylib; mylib.main()"'
_MAIN = """import alpha, beta, gamma, os
def main():
    assert (alpha.VERSION, beta.VERSION, gamma.VERSION) == ("1.0",) * 3, (alpha.VERSION, beta.VERSION, gamma.VERSION)
    assert "SPOILT" not in os.environ, "spoilt by a hook"
"""


class Site:
    def __init__(self, root):
        self.root = Path(root).resolve()
        self.home, self.wheels, self.team = self.root / "home", self.root / "wheels", self.root / "team"
        self.prefix, self.clone = self.team / "prod", self.team / "code" / "mylib"
        for folder in (self.home, self.wheels, self.team):
            folder.mkdir()
        self.environment = {**offline_environment(self.home, self.wheels), "PYTHONDONTWRITEBYTECODE": "1"}
        self.environment.update(dict.fromkeys(("PYTHONPATH", "LOADEDMODULES", "LD_LIBRARY_PATH"), ""))

    def run(self, *argv, check=True, **more):
        done = subprocess.run(
            list(map(str, argv)), env={**self.environment, **more}, cwd=self.home, capture_output=True, text=True
        )
        assert not (check and done.returncode), done.stdout + done.stderr
        return done

    def env(self, *arguments, expect=0, **more):
        return provision("env", *arguments, cwd=self.root, expect=expect, **{**self.environment, **more})

    def pip(self, *arguments):
        """Our own, whose bytecode is there: compiling pip takes seconds."""
        runner = Path(pytest.importorskip("pip").__file__).with_name("__pip-runner__.py")
        return self.run(self.prefix / "bin/python", runner, *arguments)

    def conda(self, verb, *specs):
        options = ["--yes", "--quiet", "--override-channels", "-c", self.channel.url, "-p", self.prefix]
        self.run(need_micromamba(), verb, *options, *specs)

    @property
    def site_packages(self):
        [found] = self.prefix.glob("lib/python*/site-packages")
        return found

    def make_clone(self):
        """With an unpushed commit, a patch, an untracked file and a built extension, all of which the check needs."""
        source = project(self.root / "server" / "mylib", "mylib", "0.1", requires=["beta<2", "gamma"])
        commit(source, message="Start")
        self.clone.parent.mkdir()
        git(self.clone.parent, "clone", "-q", source)
        commit(self.clone, {"src/mylib/core.py": _MAIN}, "Add the core")
        package = self.clone / "src/mylib"
        (package / "__init__.py").write_text("from mylib.local import main\n")
        (package / "local.py").write_text("from mylib.core import main\nopen(__file__[:-8] + 'fast.so').close()\n")
        (package / "fast.so").write_bytes(b"\x7fELF\0")

    def build_conda_env(self):
        self.channel = Channel(self.root / "channel")
        self.channel.add_python()
        self.channel.add("tool", "1.0", {"bin/tool": f"#!/bin/sh\necho {PLACEHOLDER}\n"})
        for version in ("1.0", "2.0"):
            self.channel.add_module("alpha", version)
            for name in ("alpha", "beta", "gamma"):
                wheel(self.wheels, name, version)
        self.make_clone()
        self.conda("create", "python", "pip", "tool", "alpha=1.0")
        self.pip("install", "beta==1.0", "gamma==1.0", "-e", self.clone)

    def build_venv(self):
        for name in ("alpha", "beta", "gamma"):
            wheel(self.wheels, name, "1.0")
        self.make_clone()
        self.run(base_python(), "-m", "venv", "--without-pip", self.prefix)
        self.pip("install", "alpha", "beta", "gamma", "-e", self.clone)

    def remember(self):
        """Lets `reset` bring back the envs, clones and caches as they are now."""
        for folder in (self.team, self.home):
            shutil.copytree(folder, self.root / "saved" / folder.name, symlinks=True)

    def reset(self):
        for folder in (self.team, self.home):
            shutil.rmtree(folder)
            shutil.copytree(self.root / "saved" / folder.name, folder, symlinks=True)


def fingerprints(*folders):
    """All that a write of any kind would change."""
    found = {}
    for path in (path for folder in folders for path in [folder, *folder.rglob("*")]):
        status = path.lstat()
        is_file = path.is_file() and not path.is_symlink() and os.access(path, os.R_OK)
        content = hashlib.sha256(path.read_bytes()).hexdigest() if is_file else None
        found[path] = (content, status.st_mode, status.st_ino, status.st_nlink, status.st_mtime_ns, status.st_ctime_ns)
    return found


def rewrite(path, text):
    """As an editor does: a hard link's other names keep their content."""
    path.unlink(missing_ok=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def bare_env(prefix, packages=None):
    """A conda env that no installer made. `packages` maps NAME-VERSION-BUILD to its files, or to (files, record)."""
    (prefix / "conda-meta").mkdir(parents=True, exist_ok=True)
    for stem, held in (packages or {}).items():
        files, record = held if isinstance(held, tuple) else (held, {})
        for path, text in files.items():
            rewrite(prefix / path, text)
        paths = [{"_path": path, "sha256": hashlib.sha256(text.encode()).hexdigest()} for path, text in files.items()]
        record = {"files": list(files), "paths_data": {"paths": paths}, **record}
        (prefix / "conda-meta" / f"{stem}.json").write_text(json.dumps(record))
    return prefix
