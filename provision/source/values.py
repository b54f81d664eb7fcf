"""Values that remember where and how they were written.

Only `Text` is ever rendered as a template. Whatever comes from a target, a lookup or an earlier
rendering is a plain `str`, so it stays data.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from provision.errors import Place


class Text(str):
    place: Place

    def __new__(cls, text: str, place: Place) -> Text:
        made = super().__new__(cls, text)
        made.place = place
        return made

    def __getnewargs__(self) -> tuple[str, Place]:  # type: ignore[override]
        return str(self), self.place

    def __deepcopy__(self, memo: object) -> Text:
        return self


class LoginText(Text):
    """Inventory text whose `$VAR`s are resolved in the target's login shell."""


class Integer(int):
    """Keeps its spelling, which tells the mode 0644 from the mistake 644 and the login 007 from 7."""

    spelling: str
    place: Place


class Decimal(float):
    """Keeps its spelling, which tells Python 3.10 from 3.1."""

    spelling: str
    place: Place


class Map(dict[Any, Any]):
    """A mapping that knows its place, and how its booleans (such as the login `no`) were spelt."""

    def __init__(self, place: Place) -> None:
        super().__init__()
        self.place = place
        self.spellings: dict[Any, str] = {}
        self.key_spellings: dict[Any, str] = {}
        self.repeated: list[tuple[Any, Place]] = []  # keys that were written again, and where

    def place_of_key(self, key: object) -> Place:
        return next((place_of(known, self.place) for known in self if known == key), self.place)

    def as_typed(self, key: object) -> Any:
        """The value, with a number or boolean given as the text that was typed."""
        value = self.get(key)
        spelling = self.spellings.get(key, getattr(value, "spelling", None))
        if spelling is None:
            return value
        return Text(spelling, getattr(value, "place", None) or self.place_of_key(key))


class Seq(list[Any]):
    def __init__(self, place: Place) -> None:
        super().__init__()
        self.place = place
        self.spellings: dict[int, str] = {}


def number(value: int | float, spelling: str, place: Place) -> Integer | Decimal:
    made = Integer(value) if isinstance(value, int) else Decimal(value)
    made.spelling, made.place = spelling, place
    return made


def place_of(value: object, fallback: Place) -> Place:
    place = getattr(value, "place", None)
    return place if isinstance(place, Place) else fallback


def kind_of(value: object) -> str:
    """What came, for an error that says what was expected."""
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    return "nothing" if value is None else repr(str(value)[:40])


def as_written(value: Any, place: Place) -> Any:
    """Mark parsed data as written by the operator, so that its strings may hold templates."""
    if isinstance(value, str):
        return Text(value, place)
    if isinstance(value, dict):
        return {key: as_written(item, place) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_written(item, place) for item in value]
    return value


def plain(value: Any) -> Any:
    """The same data in built-in types only, for libraries that check the exact type."""
    if isinstance(value, dict):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, str):
        return str(value)
    if isinstance(value, Integer):
        return int(value)
    return float(value) if isinstance(value, Decimal) else value


def type_name(kind: type) -> str:
    """The name that a playbook's author knows: `str` for our `Text`, and `dict` for any mapping."""
    basic = (base for base in (bool, int, float, str, list) if issubclass(kind, base))
    return "dict" if issubclass(kind, Mapping) else next(basic, kind).__name__


def to_text(value: Any, encoding: str = "utf-8", **options: Any) -> str:
    return value.decode(encoding, "surrogateescape") if isinstance(value, bytes) else str(value)


def to_bytes(value: Any, encoding: str = "utf-8", **options: Any) -> bytes:
    return value if isinstance(value, bytes) else str(value).encode(encoding, "surrogateescape")
