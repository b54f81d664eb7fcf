"""Reads what a module printed."""

import contextlib
import json
import os
import re
from typing import Any, Iterator, List, Optional, Tuple

from provision.agent.content import Content
from provision.agent.journal.report import Report
from provision.agent.protocol import Result
from provision.agent.steps import Ran
from provision.agent.system.process import MAX_OUTPUT_BYTES

_OBJECT_START = re.compile(r"^[ \t]*(?=\{)", re.MULTILINE)
_BAD_ARGUMENTS = re.compile(
    "Unsupported parameters for|missing required arguments|missing parameter\\(s\\) required by|value of .* must be one"
    "|parameters are (mutually exclusive|required together)|one of the following is required"
    "|.* of the following are missing|(argument|Elements value for option) .* is of type"
)


def result_of(name: str, ran: Ran) -> Result:
    """With `changed`, `failed`, and `warnings` as a list of texts."""
    stdout, stderr = os.fsdecode(ran.stdout), os.fsdecode(ran.stderr)
    printed = None if len(ran.stdout) > MAX_OUTPUT_BYTES else _first_object(stdout)
    if printed is None:
        output = {"module_stdout": stdout, "module_stderr": stderr, "rc": ran.rc}
        return {"changed": False, "failed": True, "msg": _why_no_result(name, ran), "warnings": [], **output}
    result = {key: value for key, value in printed.items() if not key.startswith("_ansible_")}
    result["changed"] = bool(result.get("changed"))
    result["failed"] = bool(result.get("failed", result.get("rc") not in (None, 0, "0")))
    if result["failed"] and not result.get("msg"):
        result["msg"] = f"{name} failed, and did not say why"
    for stream in ("stdout", "stderr"):
        if isinstance(result.get(stream), str):
            result.setdefault(f"{stream}_lines", result[stream].splitlines())
    result["warnings"] = [_text_of(warning) for warning in _as_list(result.get("warnings"))]
    if "deprecations" in result:
        result["deprecations"] = [{"msg": _text_of(notice)} for notice in _as_list(result["deprecations"])]
    if not isinstance(result.get("exception", ""), str):
        result["exception"] = _event_of(result["exception"]).get("formatted_traceback") or ""
    return result


def _first_object(stdout: str) -> Optional[Result]:
    """Other lines may come before and after it."""
    start = _OBJECT_START.search(stdout)
    with contextlib.suppress(ValueError, RecursionError):
        return json.JSONDecoder().raw_decode(stdout, start.end())[0] if start else None
    return None


def _why_no_result(name: str, ran: Ran) -> str:
    if len(ran.stdout) > MAX_OUTPUT_BYTES:
        return f"{name} printed more than the limit of {MAX_OUTPUT_BYTES >> 20} MB"
    last = os.fsdecode(ran.stderr.strip() or ran.stdout.strip()).rpartition("\n")[2][-300:]
    return f"{name} printed no JSON result" + (f"; its last line was: {last}" if last else "")


def _as_list(value: Any) -> List[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _event_of(notice: Any) -> Result:
    """From ansible-core 2.19, a warning or an error may be a mapping around an `event`."""
    event = notice.get("event", notice) if isinstance(notice, dict) else None
    return event if isinstance(event, dict) else {}


def _text_of(notice: Any) -> str:
    return str(_event_of(notice).get("msg", notice))


def refuses_arguments(result: Result) -> bool:
    """Whether it failed in the check of arguments that all modules share, which looks at nothing on the target."""
    return bool(_BAD_ARGUMENTS.match(str(result.get("msg"))))


def diffs_of(result: Result, report: Report) -> Iterator[Tuple[str, str]]:
    """What each of the result's diffs is about, and its text."""
    for diff in _as_list(result.get("diff")) if report.wants_diff else []:
        if isinstance(diff, dict):
            text = _side(diff.get("prepared"))
            if "before" in diff or "after" in diff:
                before, after = (Content.of(os.fsencode(_side(diff.get(side)))) for side in ("before", "after"))
                text = report.diff(before, after, private=False) + text
            if text:
                yield str(diff.get("after_header") or diff.get("before_header") or ""), text


def _side(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, indent=2, sort_keys=True, ensure_ascii=False) + "\n"
