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


def with_notices(reply: Reply) -> Result:
    """The result with what the agent sent beside it."""
    diffs = [{"path": change.path, "prepared": change.diff} for change in reply.changes if change.diff]
    extras = {"warnings": reply.warnings, "diff": diffs}
    return {**reply.result, **{name: value for name, value in extras.items() if value}}


def censored(result: Result) -> Result:
    flags: Result = {name: bool(result[name]) for name in ("changed", "failed") if name in result}
    flags.update({"skipped": result["skipped"] is True} if "skipped" in result else {})
    return {"censored": _CENSORED, **flags}


def censored_item(item: ItemResult) -> ItemResult:
    hidden = ["(hidden by no_log)"]
    warnings, attention = hidden * bool(item.reply.warnings), hidden * bool(item.reply.attention)
    reply = Reply(censored(item.reply.result), [], 0, warnings, attention, item.reply.uncertain)
    return ItemResult(item.label and hidden[0], reply)
