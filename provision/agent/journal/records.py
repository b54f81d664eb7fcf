"""What a journal's records must hold. Undo acts on them, so it accepts only valid ones."""

import re
from typing import Any, Callable, Dict

Record = Dict[str, Any]
_Check = Callable[[Any], bool]

PATH_RECORDS = ("change", "edited", "attributes", "renamed", "adopted", "merged")

_BASE64 = re.compile(r"[A-Za-z0-9+/]*={0,2}")


def _of(*types: type) -> _Check:
    return lambda value: type(value) in types


def _within(low: int, high: int) -> _Check:
    return lambda value: type(value) is int and low <= value <= high


def _or_null(check: _Check) -> _Check:
    return lambda value: value is None or check(value)


def _list_of(check: _Check) -> _Check:
    return lambda value: isinstance(value, list) and all(map(check, value))


def _row(*checks: _Check) -> _Check:
    return lambda row: isinstance(row, list) and len(row) == len(checks) and all(c(v) for c, v in zip(checks, row))


def _object(required: Dict[str, _Check], **optional: _Check) -> _Check:
    checks = {**optional, **required}

    def check(value: Any) -> bool:
        is_whole = isinstance(value, dict) and all(name in value for name in required)
        return is_whole and all(checks[name](field) for name, field in value.items() if name in checks)

    return check


def _is_link_text(value: Any) -> bool:
    return isinstance(value, str) and "\0" not in value


def _is_path(value: Any) -> bool:
    return _is_link_text(value) and value.startswith("/")


def _is_name(value: Any) -> bool:
    return _is_link_text(value) and "/" not in value and value not in ("", ".", "..")


def _is_base64(value: Any) -> bool:
    return isinstance(value, str) and len(value) % 4 == 0 and bool(_BASE64.fullmatch(value))


_TEXT, _FLAG, _MODE, _ID = _of(str), _of(bool), _within(0, 0o7777), _within(0, 2**32)
_TIME = _within(-(2**93), 2**93)
_KIND: Dict[str, _Check] = {"kind": lambda value: value in ("file", "directory", "link", "special")}
_ATTRIBUTES = {"mode": _MODE, "uid": _ID, "gid": _ID, "atime_ns": _TIME, "mtime_ns": _TIME}
_DETAILS: Dict[str, _Check] = {
    "target": _is_link_text,
    "sha1": _TEXT,
    "data": _is_base64,
    "blob": _is_name,
    "xattrs": lambda value: isinstance(value, dict) and all(map(_is_base64, value.values())),
    "inode": _row(_of(int), _of(int)),
    "links": _of(int),
    "hard_link": _is_path,
}
_BEFORE, _AFTER = _object({**_KIND, **_ATTRIBUTES}, **_DETAILS), _object(_KIND, **_ATTRIBUTES, **_DETAILS)
_BLOCK = _object({"old": _list_of(_is_link_text), "new": _list_of(_is_link_text)})


def _can_be_restored(before: Any) -> bool:
    if not _BEFORE(before):
        return False
    if before["kind"] == "file":
        return "sha1" in before and ("data" in before or "blob" in before)
    return before["kind"] != "link" or "target" in before


_MOVE = _object(
    {"path": _is_path, "to": _is_path, "before": _BEFORE},
    target=_is_link_text,
    link=_is_path,
    displaced=_or_null(_is_path),
    own=_list_of(_row(_is_link_text, _MODE, _ID)),
    names=_list_of(_is_name),
)
_ANY = _object({"type": _TEXT}, task=_TEXT)
_BY_TYPE = {
    "change": _object(
        {"path": _is_path, "before": _or_null(_can_be_restored), "after": _or_null(_AFTER)}, block=_BLOCK
    ),
    "edited": _object({"path": _is_path, "sha1": _TEXT}, block=_BLOCK),
    "attributes": _object({"path": _is_path, "before": _BEFORE, "after": _AFTER}),
    "renamed": _MOVE,
    "adopted": _MOVE,
    "merged": _MOVE,
    "command": _object({"task": _TEXT, "command": _TEXT}),
    "lost": _object({"path": _TEXT, "reason": _TEXT}),
    "perms": _object({"path": _is_path, "roots": _list_of(_row(_is_path, _of(int))), "log": _is_name}),
    "crontab": _object({"node": _TEXT, **dict.fromkeys(("user", "old", "new"), _or_null(_TEXT))}),
    "scrontab": _object({"task": _TEXT, "name": _is_name, "old": _list_of(_TEXT), "new": _list_of(_TEXT)}),
    "queue": _object({"task": _TEXT, "schedule": _of(dict), "was_queued": _FLAG}),
    "became": _object({"user": _TEXT}),
    "end": _object({"outcome": _TEXT}),
}

is_header = _object({}, run=_TEXT, target=_TEXT, playbook=_TEXT, time=_of(int, float), pid=_of(int), process=_TEXT)


def is_record(record: Any) -> bool:
    """A record of an unknown type is accepted, because a later version may have written it."""
    return _ANY(record) and _BY_TYPE.get(record["type"], _ANY)(record)
