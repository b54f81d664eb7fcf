"""Drives a real agent over a pipe, as the engine does. If we are root, the agent is not."""

import importlib
import itertools
import os
import re
import sys
from pathlib import Path

from provision.agent.failure import BadArgument
from provision.agent.fields import Controller
from provision.agent.module import Module
from provision.agent.protocol import Operation, Reply, Settings
from provision.agent.view import user_name
from provision.templating.scope import Scope
from provision.transport.bootstrap import Bootstrap
from provision.transport.pipe import ProcessPipe
from provision.transport.session import OfferedFiles, Session
from tests.support.command import ROOT
from tests.support.needs import need_program
from tests.support.world import GID, IS_ROOT, TEAM, UID

SOURCES = ROOT / "tests/agent/modules/sources"

_DROP_ROOT = (
    f"import os,sys;os.setgroups([{TEAM}]);os.setgid({GID});os.setuid({UID});os.execv(sys.argv[1],sys.argv[1:])"
)


def module_named(name):
    code = importlib.import_module(f"provision.agent.modules.{name}")
    classes = [value for value in vars(code).values() if isinstance(value, type) and issubclass(value, Module)]
    [found] = [value for value in classes if value.__module__ == code.__name__]
    return found


def current_python():
    """Ours, unless the agent's account can't reach it."""
    real = Path(sys.executable).resolve()
    if not IS_ROOT or all(folder.stat().st_mode & 0o001 for folder in real.parents):
        return str(real)
    return need_program("/usr/bin/python3", "python3")


class _Sources(Controller):
    def __init__(self, scope, offers, folder, project, check):
        self._scope, self._offers, self._folder, self._project, self._check = scope, offers, folder, project, check

    def find(self, name, folder):
        return str(self._folder / name)

    def render_file(self, path, options):
        return self._scope.render_file(Path(path), options)

    def offer(self, path):
        return self._offers.add(path)

    def accept(self, path):
        return self._offers.accept(path, self._check)

    def project_path(self, name):
        return os.path.join(self._project, name)

    def target(self):
        return "one"

    def delegate(self):
        return None


class Agent:
    """Each call is a run of its own."""

    def __init__(self, world, python, locale):
        self.world = world
        self._runs = (f"run-{os.urandom(4).hex()}-{number}" for number in itertools.count())
        self.last_run = None
        environment = {name[1:]: str(path) for name, path in world.places.items()}
        environment.update(PATH="/usr/bin:/bin", LC_ALL=locale, TZ="UTC", EMPTY="", SHELL="/bin/sh")
        bootstrap = Bootstrap(None)
        argv = [python, "-I", "-S", "-c", bootstrap.argv[-1]]
        pipe = ProcessPipe([sys.executable, "-IS", "-c", _DROP_ROOT, *argv] if IS_ROOT else argv, environment, "/")
        bootstrap.start(pipe)
        self.session = Session(pipe, Settings())

    def close(self):
        self.session.close()

    def _start(self, **settings):
        settings = Settings(**{"run": next(self._runs), "state_dir": str(self.world.state), "umask": 0o022, **settings})
        self.session.post({"type": "start", "settings": settings._asdict()})
        return settings.run

    def run(self, tasks, check=False, diff=False, variables=None, sources=SOURCES, **settings):
        """One reply per task, each a mapping of a module's name to its arguments. A failure stops nothing."""
        scope, offers = Scope([variables or {}, {"team": TEAM, "account": user_name(UID)}], [sources]), OfferedFiles()
        controller = _Sources(scope, offers, sources, self.world.state, check)
        operations, refused = [], {}
        for number, task in enumerate(tasks):
            [(name, arguments)] = task.items()
            module = module_named(name)
            arguments = {module.free_form: arguments} if isinstance(arguments, str) else arguments or {}
            try:
                sent = module.prepare(module.parse(scope.render(arguments)), controller)
            except BadArgument as error:
                refused[number] = Reply({"changed": False, "failed": True, "msg": error.message})
                continue
            address = f"{module.__module__}:{module.__name__}"
            operations.append(Operation(address, sent, number, name, check=check, diff=diff, halts=False))
        run = self._start(**settings)
        replies = iter(list(self.session.run(operations, offers, lambda text: None)))
        undoable = self.session.finish("ok", changed=True).undoable
        self.last_run = run if undoable else None
        return [refused.get(number) or next(replies) for number in range(len(tasks))]

    def undo(self, run, check=False, **settings):
        self._start(**settings)
        return self.session.undo(run, check=check, diff=False)


def comparable(reply):
    """A reply without what depends on the moment, or on the filesystem's own choices."""
    result = {name: value for name, value in reply.result.items() if name not in ("stat", "ansible_facts")}
    if result.get("state") == "directory":
        result.pop("size", None)
    text = repr((result, reply.changes, reply.warnings, reply.attention))
    text = re.sub(r"random-\w{8}", "random-", text)
    return re.sub(r"\d{4}-\d\d-\d\d@[\d:]+~", "DATE~", text)
