"""A throwaway home with a real agent, as our own account, so that tests can look into clones and envs."""

import os
import subprocess
from types import SimpleNamespace

import yaml

from provision.agent.protocol import Settings
from provision.transport.bootstrap import Bootstrap
from provision.transport.pipe import ProcessPipe
from provision.transport.session import Session
from tests.support.agent_driver import Agent
from tests.support.command import provision
from tests.support.packages import base_python, offline_environment


def tree(folder):
    """Every entry, with all that a write would change."""
    found = {}
    for parent, folders, files in os.walk(folder):
        for path in (os.path.join(parent, name) for name in folders + files):
            status = os.lstat(path)
            found[path] = (status.st_mode, status.st_size, status.st_ino, status.st_mtime_ns)
    return found


class Target(Agent):
    def __init__(self, folder, python, wheels=None, **environment):
        self.folder, self.home = folder, folder / "home"
        self.home.mkdir()
        self.world, self.last_run = SimpleNamespace(state=folder / "state"), None
        self._runs = (f"run-{number}" for number in range(10**6))
        self.environment = {**offline_environment(self.home, wheels), "SHELL": "/bin/sh", **environment}
        self.environment["PATH"] = f"{os.path.dirname(base_python())}:{self.environment['PATH']}"
        bootstrap = Bootstrap(None)
        pipe = ProcessPipe([python, "-I", "-S", "-c", bootstrap.argv[-1]], self.environment, "/")
        bootstrap.start(pipe)
        self.session = Session(pipe, Settings())

    def task(self, module, check=False, **arguments):
        arguments = {name: str(value) if isinstance(value, os.PathLike) else value for name, value in arguments.items()}
        [reply] = self.run([{module: arguments}], check)
        assert "exception" not in reply.result, reply.result["exception"]
        return reply

    def does(self, module, changed=True, **arguments):
        reply = self.task(module, **arguments)
        assert (reply.result["failed"], reply.result["changed"]) == (False, changed), reply.result
        return reply

    def fails(self, module, **arguments):
        result = self.task(module, **arguments).result
        assert result["failed"], result
        return result["msg"]

    def converges(self, module, **arguments):
        """The laws for a task that runs commands."""
        before = tree(self.home)
        preview = self.does(module, check=True, **arguments)
        assert preview.changes[-1].verb == "run"
        assert tree(self.home) == before, "check runs nothing"
        reply = self.does(module, **arguments)
        assert any("not reverted" in text for text in self.undo(self.last_run, check=True).attention)
        after = tree(self.home)
        assert self.does(module, changed=False, check=True, **arguments).changes == []
        assert self.does(module, changed=False, **arguments).changes == [], "a second run starts no installer"
        assert tree(self.home) == after
        return reply

    def shell(self, *argv, **environment):
        done = subprocess.run(
            [*map(str, argv)], env={**self.environment, **environment}, cwd=self.home, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def play(self, playbook, *flags, variables=None, expect=0):
        """Through the real command. `playbook` is a shipped one's name, or a list of tasks."""
        if isinstance(playbook, list):
            text = yaml.safe_dump([{"hosts": "all", "gather_facts": False, "tasks": playbook}])
            (self.folder / "play.yml").write_text(text)
        users = {"member": {"accounts": ["here"], "vars": variables or {}}}
        inventory = {"clusters": {"here": {"connection": "local"}}, "users": users}
        (self.folder / "hosts.yml").write_text(yaml.safe_dump(inventory))
        name = "play.yml" if isinstance(playbook, list) else playbook
        arguments = ["run", name, "-i", "hosts.yml", "-c", "local", "--json", *flags]
        outcome = provision(*arguments, cwd=self.folder, expect=None, **self.environment)
        failed = [task for task in outcome.only["tasks"] if task["status"] == "failed"] if outcome.out else []
        assert outcome.code == expect, (outcome.err, failed)
        return outcome
