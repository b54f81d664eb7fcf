"""Runs filters and tests in Ansible's Python, which may be as old as 3.9 and does not have provision.

It answers each line of JSON on stdin with one on stdout, and ends when stdin does.
"""

from __future__ import annotations

import contextlib
import datetime
import functools
import importlib
import io
import json
import os
import queue
import shutil
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import ModuleType
from typing import Any

import jinja2
from jinja2.runtime import Context

_DECODERS: dict[str, Callable[[Any], Any]] = {
    "dict": dict,
    "tuple": tuple,
    "bytes": bytes.fromhex,
    "datetime": datetime.datetime.fromisoformat,
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
    "timedelta": lambda parts: datetime.timedelta(*parts),
}


def to_line(message: Any) -> bytes:
    return json.dumps(_tagged(message)).encode() + b"\n"


def from_line(line: bytes) -> Any:
    return json.loads(line, object_hook=lambda tagged: next(_DECODERS[tag](value) for tag, value in tagged.items()))


def _tagged(value: Any) -> Any:
    """JSON alone would turn a key that is a number into text, and has no dates."""
    if isinstance(value, jinja2.Undefined):
        # From 2.19 a filter's exception comes back as such a value, and `default` must not hide that.
        error = jinja2.UndefinedError if "Undefined" in type(value).__name__ else RuntimeError
        raise error(value._undefined_message.rpartition("marker was tripped: ")[2])
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, Mapping):
        return {"dict": [[_tagged(key), _tagged(item)] for key, item in value.items()]}
    if isinstance(value, tuple):
        return {"tuple": list(map(_tagged, value))}
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, datetime.timedelta):
        return {"timedelta": [value.days, value.seconds, value.microseconds]}
    for kind in (datetime.datetime, datetime.date, datetime.time):
        if isinstance(value, kind):
            return {kind.__name__: value.isoformat()}
    return list(map(_tagged, value)) if isinstance(value, Iterable) else str(value)


class _VariableNeeded(BaseException):
    """The call is made again with this variable. Not an Exception, so that no filter swallows it."""


class _Variables(Mapping[str, Any]):
    """For a filter that takes Jinja's context. Only what it reads is rendered and sent."""

    def __init__(self, names: list[str], values: dict[str, Any]) -> None:
        self._names, self._values = names, values

    def __getitem__(self, name: str) -> Any:
        if name in self._names and name not in self._values:
            raise _VariableNeeded(name)
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


@functools.cache
def _provided(kind: str, file: str) -> Any:
    module = ModuleType(f"project_plugin_{len(sys.modules)}")
    module.__file__, sys.modules[module.__name__] = file, module
    with open(file, "rb") as source:
        exec(compile(source.read(), file, "exec", dont_inherit=True), vars(module))
    class_name, method = f"{kind.title()}Module", f"{kind}s"
    return getattr(getattr(module, class_name)(), method)() if hasattr(module, class_name) else {}


def _answer(environment: Any, request: dict[str, Any]) -> Any:
    """The names in a project's file, each with whether it takes the context; that for one name; or a call's result."""
    kind, file, name = request["kind"], request["file"], request.get("name")
    provided = _provided(kind, file) if file else getattr(environment, f"{kind}s")
    if name is None:
        return {each: _passed(function) == "context" for each, function in provided.items()}
    function = provided[name]
    if "arguments" not in request:
        return _passed(function) == "context"
    context = Context(environment, _Variables(request["names"], request["variables"]), None, {})  # type: ignore[arg-type]
    first: dict[str, list[Any]] = {
        "context": [context],
        "eval_context": [context.eval_ctx],
        "environment": [environment],
    }
    return function(*first.get(_passed(function), []), *request["arguments"], **request["options"])


def _passed(function: Any) -> str:
    return str(getattr(getattr(function, "jinja_pass_arg", None), "name", ""))


def _reply(environment: Any, request: dict[str, Any]) -> bytes:
    printed = io.StringIO()
    try:
        with contextlib.redirect_stderr(printed):
            return to_line({"value": _answer(environment, request), "printed": printed.getvalue()})
    except _VariableNeeded as needed:
        return to_line({"needs": needed.args[0]})
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == request["file"]]
        failure = {"error": str(error), "type": type(error).__name__, "line": [0, *lines][-1]}
        is_undefined = isinstance(error, jinja2.UndefinedError) or "Undefined" in type(error).__name__
        return to_line({**failure, "is_undefined": is_undefined, "printed": printed.getvalue()})


def _in_template(work: Callable[[Any], bytes]) -> bytes:
    """Ansible's filters expect one of its templates to be running. Our data never goes through that template."""
    templates, replies = importlib.import_module("ansible.template"), []
    loader = importlib.import_module("ansible.parsing.dataloader").DataLoader()

    @jinja2.pass_context
    def run(context: Context) -> str:
        replies.append(work(context.environment))
        return ""

    trusted = getattr(templates, "trust_as_template", str)  # from 2.19
    templates.Templar(loader=loader, variables={"run": run}).template(trusted("{{ run() }}"))
    return replies[0]


def main(home: str, *python_path: str) -> None:
    """`home` is a temporary folder that stands for ~/.ansible."""
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(os.path.realpath(__file__))]
    sys.path += [folder for folder in python_path if folder not in sys.path]
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # What a filter reads or prints must not touch the conversation.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        for line in incoming:
            requests.put(line)
        shutil.rmtree(home, ignore_errors=True)  # provision may have been killed
        os._exit(0)  # even if a filter is stuck

    getattr(importlib.import_module("ansible.plugins.loader"), "init_plugin_loader", lambda: None)()  # from 2.15
    threading.Thread(target=listen, daemon=True).start()
    while True:
        outgoing.write(_in_template(functools.partial(_reply, request=from_line(requests.get()))))
        outgoing.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
