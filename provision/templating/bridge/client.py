"""Starts the worker when a filter or test of Ansible's is first named, and makes functions that call it."""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import re
import subprocess
import tempfile
import threading
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2
from jinja2.runtime import Context

from provision.errors import InputError, Place, TemplateError
from provision.source.ansible_collections import (
    BUILTIN,
    MissingPlugin,
    collection_roots,
    follow_redirects,
    require_collection,
    split_name,
)
from provision.source.ansible_install import AnsibleInstall, find_ansible
from provision.source.files import shown
from provision.source.yaml_reader import SourceWarning
from provision.templating.base_scope import to_plain_data
from provision.templating.bridge import worker
from provision.templating.markers import SCOPE
from provision.templating.undefined import Undefined

_SETTINGS = {
    "ANSIBLE_COLLECTIONS_SCAN_SYS_PATH": "false",  # the roots that we give include those
    "ANSIBLE_DEPRECATION_WARNINGS": "false",
    "ANSIBLE_NOCOLOR": "true",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONUTF8": "1",
}
_LEFT_OUT = ("ANSIBLE_LOG_PATH", "ANSIBLE_COLLECTIONS_PATHS", "ANSIBLE_FORCE_COLOR")


class _Worker:
    def __init__(self, ansible: AnsibleInstall, roots: tuple[Path, ...]) -> None:
        self._ansible, self._roots = ansible, roots
        self._lock, self._running = threading.Lock(), contextlib.ExitStack()
        self._process: subprocess.Popen[bytes] | None = None
        atexit.register(self._stop)

    def ask(self, request: dict[str, Any]) -> dict[str, Any]:
        line = worker.to_line(request)
        with self._lock:
            try:
                reply: dict[str, Any] = worker.from_line(self._exchange(line))
            except BaseException:
                self._stop()  # its next line would answer the wrong request
                raise
        for text in re.findall(r"(?ms)^\[WARNING\]: (.*?)(?=^\[|\Z)", reply.get("printed", "")):
            warnings.warn(SourceWarning(" ".join(text.split())), stacklevel=1)
        return reply

    def _exchange(self, line: bytes) -> bytes:
        process = self._process = self._process or self._start()
        assert process.stdin and process.stdout
        with contextlib.suppress(BrokenPipeError):
            process.stdin.write(line)
            process.stdin.flush()
        if answer := process.stdout.readline():
            return bytes(answer)
        status = process.wait()
        self._errors.seek(0)
        said = self._errors.read().decode(errors="replace").strip().rpartition("\n")[2] or "it printed no error"
        raise TemplateError(f"the Python of {self._ansible}, which runs its filters, exited with {status}: {said}")

    def _start(self) -> subprocess.Popen[bytes]:
        environment = {name: value for name, value in os.environ.items() if name not in _LEFT_OUT}
        roots = os.pathsep.join(str(root.parent) for root in self._roots) or os.devnull
        self._errors = self._running.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        # The user's settings could name a log file, and Ansible makes folders in its home when it is imported.
        home = self._running.enter_context(tempfile.TemporaryDirectory(prefix="provision-filters-"))
        Path(home, "ansible.cfg").touch()
        environment.update(ANSIBLE_CONFIG=f"{home}/ansible.cfg", ANSIBLE_HOME=home, ANSIBLE_LOCAL_TEMP=home)
        process = subprocess.Popen(
            [*self._ansible.python, worker.__file__, home, *self._ansible.python_path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env={**environment, **_SETTINGS, "ANSIBLE_COLLECTIONS_PATH": roots},
            start_new_session=True,  # Ctrl-C is ours to handle
        )
        assert process.stdin
        self._running.enter_context(process)
        self._running.enter_context(process.stdin)  # closed first, since a thread may be waiting on its output
        return process

    def _stop(self) -> None:
        self._process = None
        with contextlib.suppress(BrokenPipeError):
            self._running.close()


_worker_for = functools.cache(_Worker)


def _current_worker() -> _Worker:
    require_collection(BUILTIN)
    roots = dict.fromkeys(root.absolute() for root in collection_roots() if os.path.isdir(root))
    return _worker_for(find_ansible(), tuple(roots))


def from_project_file(kind: str, file: Path) -> dict[str, Callable[..., Any]]:
    """All that a project's plug-in provides. Raises InputError if it is broken."""
    helper, about = _current_worker(), {"kind": kind, "file": str(file.absolute())}
    reply = helper.ask(about)
    if "error" in reply:
        raise InputError(f"{reply['type']}: {reply['error']}", Place(shown(file), reply["line"]))
    return {name: _remote(helper, {**about, "name": name}, takes) for name, takes in reply["value"].items()}


def from_ansible(kind: str, name: str) -> Callable[..., Any] | None:
    """A collection's, or Ansible's own. None for a short name that nobody knows; MissingPlugin says why not."""
    owner, short = split_name(name.removeprefix("ansible.legacy."))
    if owner is None and (not short.isidentifier() or find_ansible() is None):
        return None
    found = follow_redirects(kind, f"{owner or BUILTIN}.{short}")
    helper = _current_worker()
    if found.collection.name == "ansible.netcommon":  # `ipaddr` and its kin moved on, and their redirects have gone
        with contextlib.suppress(MissingPlugin):
            return _named(helper, kind, f"ansible.utils.{found.name}")
    return _named(helper, kind, str(found))


@functools.cache
def _named(helper: _Worker, kind: str, qualified: str) -> Callable[..., Any] | None:
    about = {"kind": kind, "file": None, "name": qualified}
    reply = helper.ask(about)
    if "error" not in reply:
        return _remote(helper, about, reply["value"])
    owner, short = split_name(qualified)
    if owner == BUILTIN:
        return None
    raise MissingPlugin(f"the collection {owner} has no {kind} '{short}' that loads{_cause(reply['error'], qualified)}")


def _cause(said: str, qualified: str) -> str:
    """What Ansible said, unless that is only that it found nothing."""
    first = said.partition("\n")[0]
    return "" if first.rstrip("\"'").endswith((qualified, "was not found.")) else f" ({first})"


def _remote(helper: _Worker, about: dict[str, Any], takes_context: bool) -> Callable[..., Any]:
    def call(context: Context | None, /, *arguments: Any, **options: Any) -> Any:
        names = [] if context is None else [*context.parent.get(SCOPE, ()), *context.get_all().keys() - {SCOPE}]
        variables: dict[str, Any] = {}
        given = {"arguments": to_plain_data(arguments), "options": to_plain_data(options)}
        while "needs" in (reply := helper.ask({**about, **given, "names": names, "variables": variables})):
            assert context is not None
            if isinstance(value := context.resolve(reply["needs"]), jinja2.Undefined):
                names = [name for name in names if name != reply["needs"]]
            else:
                variables[reply["needs"]] = to_plain_data(value)
        if "error" not in reply:
            return reply["value"]
        if reply["is_undefined"]:
            return Undefined(reply["error"])
        where = f" at {Place(shown(Path(about['file'])), reply['line'])}" if about["file"] else ""
        cause = re.sub(r"^The \w+ plugin '[\w.]+' failed: ", "", " ".join(reply["error"].split()))
        raise ValueError(f"the {about['kind']} '{about['name']}' failed{where}: {cause}")

    return jinja2.pass_context(call) if takes_context else functools.partial(call, None)
