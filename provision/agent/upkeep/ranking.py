"""Picking the few folders that matter out of very many."""

from typing import Any, Callable, Dict, Generic, List, Mapping, Optional, TypeVar

T = TypeVar("T")

_NOTABLE_SHARE = 10  # a tenth of the largest


class Ranking(Generic[T]):
    """Keeps the first `size` items by `key`."""

    def __init__(self, size: int, key: Callable[[T], Any]) -> None:
        self._size, self._key = size, key
        self._items: List[T] = []
        self._last: Optional[Any] = None

    def add(self, item: T) -> None:
        if self._last is None or self._key(item) < self._last:
            self._items.append(item)
            if len(self._items) > 2 * self._size:
                self._items = self.items()
                self._last = self._key(self._items[-1])

    def items(self) -> List[T]:
        return sorted(self._items, key=self._key)[: self._size]


def parent_of(path: str) -> str:
    return path.rpartition("/")[0]


def depth_of(path: str) -> int:
    return path.count("/") + 1 if path else 0


def most_specific(amounts: Mapping[str, int]) -> Dict[str, int]:
    """The deepest folders that explain an amount, largest first. Each has its part that no other of them explains.

    A folder's amount includes those of its subfolders. The root, "", is named only for a notable rest.
    """
    largest = max([amount for path, amount in amounts.items() if path] + [0]) or amounts.get("", 0)
    explained: Dict[str, int] = {}
    named: Dict[str, int] = {}
    for path in sorted(amounts, key=depth_of, reverse=True):
        rest = amounts[path] - explained.get(path, 0)
        if rest > 0 and rest * _NOTABLE_SHARE >= largest:
            named[path] = rest
            while path:
                path = parent_of(path)
                explained[path] = explained.get(path, 0) + rest
    return dict(sorted(named.items(), key=lambda item: (-item[1], item[0])))
