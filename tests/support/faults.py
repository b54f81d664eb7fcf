"""Brings faults on real agents through injector.py, and judges what they leave."""

import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from provision.agent.protocol import Operation, Settings
from provision.engine.history import RecordedRun
from provision.errors import Unreachable
from provision.transport.bootstrap import Bootstrap
from provision.transport.pipe import ProcessPipe
from provision.transport.session import OfferedFiles, Session
from tests.support.agent_driver import Agent, current_python
from tests.support.world import GID, TEAM, UID

_RECORD = """
import pickle, sys
from provision.cli.main import main
from provision.transport.session import Session

seen, run = open("operations", "wb", buffering=0), Session.run
Session.run = lambda self, operations, *more: pickle.dump(list(operations), seen) or run(self, operations, *more)
main()
"""


class Injector:
    """`python` is the path to give as a target's."""

    def __init__(self, ids=None):
        self.folder, self._ids = Path(tempfile.mkdtemp(prefix="injector-", dir="/tmp")), ids
        self.folder.chmod(0o777)
        self.python, self.paused = self.folder / "python", self.folder / "paused"
        self.python.write_text(f"#!{current_python()} -IS\n{Path(__file__).with_name('injector.py').read_text()}")
        self.python.chmod(0o755)

    def close(self):
        shutil.rmtree(self.folder)

    def plan(self, do, at):
        self.paused.unlink(missing_ok=True)
        (self.folder / "plan").write_text(json.dumps({"do": do, "at": at, "ids": self._ids}))
        (self.folder / "plan").chmod(0o644)

    @property
    def trace(self):
        return (self.folder / "trace").read_text().splitlines()


class Replay:
    """Runs of recorded operations in a world: with a fault, each by a new agent, or by the healthy `agent`."""

    def __init__(self, world):
        self.world, self.injector = world, Injector([UID, GID, *filter(None, [TEAM])])
        self.injector.plan("quota", -1)
        self.agent = Agent(world, str(self.injector.python), "C.UTF-8")
        places = {name[1:]: str(path) for name, path in world.places.items()}
        self._environment = {**places, "PATH": "/usr/bin:/bin", "LC_ALL": "C.UTF-8", "SHELL": "/bin/sh"}

    def close(self):
        self.agent.close()
        self.injector.close()

    def record(self, folder, playbook, variables):
        """What the real command sends to the agent for this playbook."""
        cluster = {"login": "here", "connection": "local", "python": str(self.injector.python)}
        cluster.update(state_dir=str(self.world.state), umask="0022", vars=self.world.spell(variables))
        (folder / "site.json").write_text(json.dumps({"clusters": {"a": cluster}, "users": {"u": {"accounts": ["a"]}}}))
        self.injector.plan("kill", 0)
        argv = [sys.executable, "-c", _RECORD, "run", playbook, "-i", "site.json"]
        done = subprocess.run(argv, cwd=folder, env=self._environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        operations = []
        with open(folder / "operations", "rb") as file:
            while file.peek():
                operations += pickle.load(file)
        return operations

    def _settings(self, run):
        return Settings(run=run, state_dir=str(self.world.state), umask=0o022)

    def faulty(self, do, at, work):
        """`work(session)` on an agent that meets the fault. Its result, or None if the agent went."""
        self.injector.plan(do, at)
        bootstrap, over = Bootstrap(None), threading.Event()
        pipe = ProcessPipe([str(self.injector.python), bootstrap.argv[-1]], self._environment, "/")

        def cut():
            while not over.wait(0.003):
                if self.injector.paused.is_symlink():
                    return pipe.hang_up()
            return None

        if do == "pause":
            threading.Thread(target=cut).start()
        bootstrap.start(pipe)
        session = Session(pipe, self._settings("first"))
        try:
            return work(session)
        except Unreachable:
            return None
        finally:
            over.set()
            pipe.hang_up()
            while pipe.receive(60):
                pass
            pipe.process.wait()
            session.close()

    def healthy(self, run, work):
        self.agent.session.post({"type": "start", "settings": self._settings(run)._asdict()})
        return work(self.agent.session)

    def undo_all(self):
        history = self.healthy(
            "", lambda session: session.ask(list[RecordedRun], "history", "provision.agent.undo.history")
        )
        for run in reversed(history):
            reply = self.healthy("", undoing(run.run))
            assert (reply.result["failed"], reply.attention) == (False, []), reply


def running(operations):
    def work(session):
        replies = list(session.run(operations, OfferedFiles(), lambda text: None))
        session.finish("ok", changed=True)
        return replies

    return work


def undoing(run):
    return lambda session: session.undo(run, check=False, diff=False)


def ping():
    return Operation("provision.agent.modules.ping:Ping", {})


def readable(world):
    """What reading each name in the world gives, through links."""
    found = {}
    for place in world.places.values():
        for folder, _, names in os.walk(place, followlinks=True):
            paths = (Path(folder, name) for name in names)
            found.update({str(p): p.read_bytes() for p in paths if ".provision-" not in str(p) and p.is_file()})
    return found


ENDLESS_MODULE = '''
import itertools, os, time
from provision.agent.failure import Failure
from provision.agent.fields import TEXT, required
from provision.agent.module import Query

class Endless(Query):
    """Never answers."""

    how = required(TEXT, "In what way.")

    def read(self, view):
        with open(os.path.join(view.home, self.how), "w") as file:
            file.write(str(os.getpid()))
        if self.how == "blocked":
            time.sleep(600)
        if self.how == "deaf":
            sum(itertools.repeat(0))  # one call, which lets neither threads nor signal handlers run
        while True:
            try:
                view.entry(view.home) if self.how == "reading" else None
            except (Failure, OSError):
                pass
'''
