"""What a program printed, for a result or a message. Messages have no colours, and no credentials in URLs."""

import os
import re
from typing import Any, Callable

from provision.agent.failure import Failure
from provision.agent.protocol import Result
from provision.agent.steps import Ran
from provision.agent.system.redact import redact_url

_SHOWN_LINES = 15


def last_lines(output: bytes) -> str:
    text = re.sub(r"\x1b\[[\d;]*[A-Za-z]", "", os.fsdecode(output))
    return redact_url("\n".join([line.rstrip() for line in text.splitlines() if line.strip()][-_SHOWN_LINES:]))


def error_line(ran: Ran) -> str:
    """For a list or a log, where there is room for one line. git and pip mark the line with the cause."""
    output = ran.stderr.strip() or ran.stdout
    marked = re.search(rb"(?m)^(fatal|ERROR):.*", output)
    return " ".join(last_lines(marked.group() if marked else output).split())[-400:] or f"exit {ran.rc}"


def failure_of(what: str, ran: Ran, **fields: Any) -> Failure:
    printed = last_lines(ran.stderr.strip() or ran.stdout.strip())
    message = f"{what} failed with exit status {ran.rc}" + f":\n{printed}" * bool(printed)
    return Failure(message, rc=ran.rc, **{**output_fields(ran.stdout, ran.stderr, clean=redact_url), **fields})


def require_success(what: str, ran: Ran, **fields: Any) -> Ran:
    if ran.rc:
        raise failure_of(what, ran, **fields)
    return ran


def output_fields(stdout: bytes, stderr: bytes, *, clean: Callable[[str], str] = str) -> Result:
    texts = {"stdout": clean(os.fsdecode(stdout)), "stderr": clean(os.fsdecode(stderr))}
    return {**texts, **{f"{name}_lines": text.splitlines() for name, text in texts.items()}}
