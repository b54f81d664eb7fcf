"""The team's small private files: one named tuple each, as JSON with a format number."""

from typing import Any, Optional, Type, TypeVar

from provision.agent.failure import Failure, again_if_stale
from provision.agent.schedules.schedule import NewerFormat, dumps, loads
from provision.agent.system.typed_json import Malformed, from_json, to_json

T = TypeVar("T")

FORMAT = 1


def encode(value: Any) -> bytes:
    return dumps({"format": FORMAT, **to_json(value)})


def decode(kind: Type[T], record: Any) -> T:
    """Raises ValueError, with the reason."""
    version = record.get("format") if isinstance(record, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise ValueError("it has a newer format; upgrade provision")
    try:
        if version != FORMAT:
            raise Malformed("format is missing")
        return from_json(kind, record)
    except Malformed as error:
        raise ValueError(f"it is damaged ({error})") from None


def load(kind: Type[T], path: str, remedy: str) -> Optional[T]:
    """None if there is no such file."""

    def read() -> Any:
        with open(path, "rb") as file:
            return loads(file.read())

    record = None
    try:
        record = again_if_stale(read)
        return decode(kind, record)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValueError as error:
        if "newer format" in str(error):
            raise NewerFormat(f"can't read {path}: {error}") from None
        raise Failure(f"can't read {path}: {'it is damaged' if record is None else error}; {remedy}") from None
