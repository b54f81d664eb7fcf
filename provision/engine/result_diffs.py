"""The `diff` of a registered result, in the shape that Ansible's module of the same name gives it."""

from __future__ import annotations

from typing import Any

from provision.agent.protocol import Reply, Result, Versions

_WITH_ATTRIBUTES = ("lineinfile", "blockinfile")  # a list: the content, then the attributes
_ONE_MAPPING = ("replace", "ini_file")
_ONE_FOR_EACH_FILE = ("copy", "template")


def diff_field(module: str, reply: Reply, path: str, wants_diff: bool) -> Result:
    """`path` is the task's, for where nothing has changed. Empty if the module gives no diff, or its own."""
    if "diff" in reply.result or reply.result.get("failed") or reply.result.get("skipped"):
        return {}
    path = str(reply.result.get("path") or reply.result.get("dest") or path)
    contents = _contents(reply, " (content)" if module in (*_WITH_ATTRIBUTES, "ini_file") else "")
    header = f"{path} (content)" if module != "replace" else path
    content = contents[0] if contents else {"before": "", "after": "", **_headers(header)}
    attributes = [one for one in reply.versions if "content" not in one.after]
    if module in _WITH_ATTRIBUTES:
        changed = _joined(attributes) if attributes else {}
        return {"diff": [content, {**changed, **_headers(f"{path} (file attributes)")}]}
    if module in _ONE_MAPPING:
        return {"diff": content} if contents or module == "ini_file" else {}
    if module in _ONE_FOR_EACH_FILE and (contents or (reply.result.get("changed") and not wants_diff)):
        return {"diff": contents}
    if module in ("file", *_ONE_FOR_EACH_FILE) and wants_diff:
        # Parents that were made on the way, and what `recurse` reached, are left out.
        own = [one for one in attributes if one.path == path] or attributes[-1:]
        return {"diff": {side: {"path": path, **values} for side, values in _joined(own).items()}}
    return {}


def _headers(text: str) -> dict[str, str]:
    return {"before_header": text, "after_header": text}


def _contents(reply: Reply, suffix: str) -> list[dict[str, Any]]:
    """A private, large or binary file has only `prepared`, which is what `--diff` shows."""
    whole = {one.path: one for one in reply.versions if "content" in one.after}
    found = []
    for change in (change for change in reply.changes if change.diff):
        one = whole.get(change.path)
        texts = {"before": one.before.get("content", ""), "after": one.after["content"]} if one else {}
        found.append({"path": change.path, "prepared": change.diff, **texts, **_headers(change.path + suffix)})
    return found


def _joined(versions: list[Versions]) -> dict[str, dict[str, Any]]:
    before = {name: value for one in reversed(versions) for name, value in one.before.items()}
    return {"before": before, "after": {name: value for one in versions for name, value in one.after.items()}}
