"""What `provision exec` shows and keeps."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
from collections.abc import Mapping
from typing import Any

from provision.cli.terminal import Line, Terminal
from provision.engine.adhoc import ExecOutput, ExecResult
from provision.errors import InputError, ProvisionError
from provision.inventory.ranges import fold
from provision.source.values import to_text


def _lines(data: bytes) -> list[str]:
    return to_text(data).replace("\r\n", "\n").removesuffix("\n").split("\n") if data else []


def print_outputs(terminal: Terminal, answers: Mapping[str, ExecResult], only_failures: bool) -> None:
    """The largest group comes first, so that the exceptions stay on the screen."""
    grouped: dict[ExecOutput, list[str]] = {}
    for answer in answers.values():
        for name, output in answer.outputs.items():
            grouped.setdefault(output, []).append(name)
    for output, names in sorted(grouped.items(), key=lambda group: -len(group[1])):
        if output.rc == 0 and only_failures:
            continue
        count = f" ({len(names)})" if len(names) > 1 else ""
        ending = "" if output.rc == 0 else "  did not finish" if output.rc is None else f"  exit {output.rc}"
        lines: list[Line] = [[(fold(names), "bold cyan"), (count, "dim"), (ending, "bold red")]]
        lines += [["  ", line] for line in _lines(output.stdout)]
        lines += [["  ", (line, "magenta")] for line in _lines(output.stderr)]
        terminal.lines(lines)


def print_problems(terminal: Terminal, answers: Mapping[str, ExecResult]) -> None:
    errors: dict[str, list[str]] = {}
    for name, answer in answers.items():
        for warning in answer.warnings + answer.attention:
            terminal.warning(f"{name}: {warning}")
        if answer.error:
            errors.setdefault("unreachable: " * answer.unreachable + answer.error, []).append(name)
    for error, names in errors.items():
        terminal.error(f"{fold(names)}: {error}")


def document(answers: Mapping[str, ExecResult], job: str | None) -> dict[str, Any]:
    def plain(output: ExecOutput) -> dict[str, Any]:
        return {"rc": output.rc, "stdout": to_text(output.stdout), "stderr": to_text(output.stderr)}

    targets = {}
    for name, answer in answers.items():
        outputs = {key: plain(output) for key, output in answer.outputs.items()}
        found = {"nodes": outputs} if job else outputs.get(name, plain(ExecOutput(None, b"", b"")))
        targets[name] = {**found, "error": answer.error or None, "unreachable": answer.unreachable}
    return {"job": job, "targets": targets}


def make_folder(folder: str) -> None:
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise InputError(f"--output-dir: can't make the folder '{folder}': {error.strerror}") from None
    if not os.access(folder, os.W_OK | os.X_OK):
        raise InputError(f"--output-dir: {folder} is read-only")


def file_stem(name: str) -> str:
    """A node's name comes from the target, so anything but a plain one is replaced."""
    if re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.@-]{0,199}", name):
        return name
    return "+" + hashlib.sha256(ascii(name).encode()).hexdigest()[:16]


def keep(folder: str, answers: Mapping[str, ExecResult]) -> None:
    for name, output in (item for answer in answers.values() for item in answer.outputs.items()):
        for suffix, data in ((".out", output.stdout), (".err", output.stderr)):
            path = os.path.join(folder, file_stem(name) + suffix)
            try:
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(path)  # so that a link is never written through, and no stale errors stay
                if data or suffix == ".out":
                    with open(path, "xb") as file:
                        file.write(data)
            except OSError as error:
                raise ProvisionError(f"can't write {path}: {error.strerror}") from None
