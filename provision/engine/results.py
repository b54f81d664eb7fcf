"""The results that the controller makes or reshapes, with Ansible's fields."""

from __future__ import annotations

from typing import Any

from provision.agent.protocol import Reply, Result
from provision.engine.events import ItemResult

_CENSORED = "the output has been hidden due to the fact that 'no_log: true' was specified for this result"


def skipped(condition: Any) -> Reply:
    reason = "Conditional result was False"
    shown = str(condition) if isinstance(condition, str) else condition
    return Reply({"changed": False, "skipped": True, "skip_reason": reason, "false_condition": shown})


def of_loop(results: list[Result]) -> Result:
    if not results:
        return {"changed": False, "skipped": True, "skipped_reason": "No items in the list", "results": []}
    merged = {"results": results, "changed": any(result.get("changed") for result in results)}
    if any(result.get("failed") for result in results):
        return {**merged, "skipped": False, "failed": True, "msg": "One or more items failed"}
    all_skipped = all(result.get("skipped") is True for result in results)
    return {**merged, "skipped": all_skipped, "msg": "All items skipped" if all_skipped else "All items completed"}


def of_directive(arguments: dict[str, Any]) -> Reply:
    included = {"include": str(arguments["file"]), "include_args": {}} if "file" in arguments else {}
    if "tasks_from" in arguments:
        included = {"include_args": {"name": str(arguments["name"])}}
    return Reply({"changed": False, **included})


def with_notices(reply: Reply) -> Result:
    """The result with what the agent sent beside it. A module's own `diff` and `warnings` stay."""
    result = dict(reply.result)
    if diffs := [{"path": change.path, "prepared": change.diff} for change in reply.changes if change.diff]:
        result.setdefault("diff", diffs)
    if reply.warnings:
        own = result.get("warnings") or []
        own = own if isinstance(own, list) else [own]
        result["warnings"] = [*own, *(warning for warning in reply.warnings if warning not in own)]
    return result


def with_exception(result: Result) -> Result:
    """Ansible gives every failure an `exception`, with this text unless it is told to show tracebacks."""
    return {"exception": "(traceback unavailable)", **result} if result.get("failed") else result


def censored(result: Result) -> Result:
    flags: Result = {name: bool(result[name]) for name in ("changed", "failed") if name in result}
    flags.update({"skipped": result["skipped"] is True} if "skipped" in result else {})
    return {"censored": _CENSORED, **flags}


def censored_item(item: ItemResult) -> ItemResult:
    hidden = ["(hidden by no_log)"]
    warnings, attention = hidden * bool(item.reply.warnings), hidden * bool(item.reply.attention)
    reply = Reply(censored(item.reply.result), [], 0, warnings, attention, item.reply.uncertain)
    return ItemResult(item.label and hidden[0], reply)
