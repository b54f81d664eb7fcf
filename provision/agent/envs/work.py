"""The bulk step through which env modules reach the disk: an env has too many files to spell out as states."""

from typing import Callable, TypeVar

from provision.agent.apply.actions import Bulk, Workbench

T = TypeVar("T")


class Work(Bulk[T]):
    def __init__(self, do: Callable[[Workbench], T]) -> None:
        self._do = do

    def perform(self, bench: Workbench) -> T:
        return self._do(bench)
