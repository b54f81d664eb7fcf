"""The bulk step through which env modules reach the disk: an env has too many files to spell out as states."""

from typing import Callable, TypeVar

from provision.agent.apply.actions import Bulk, StepContext

T = TypeVar("T")


class Work(Bulk[T]):
    def __init__(self, do: Callable[[StepContext], T]) -> None:
        self._do = do

    def perform(self, context: StepContext) -> T:
        return self._do(context)
