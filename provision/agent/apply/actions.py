"""Work that is too large to be spelt out as states, such as a walk over millions of entries."""

from typing import NamedTuple, Optional, TypeVar

from provision.agent.apply.writer import Writer
from provision.agent.journal.store import Journal
from provision.agent.steps import Step
from provision.agent.system.heartbeat import Heartbeat

T = TypeVar("T")


class StepContext(NamedTuple):
    writer: Writer  # with the view, the recorder and the report
    heartbeat: Heartbeat
    journal: Optional[Journal]  # None if the run keeps none
    is_preview: bool
    state_dir: str
    is_uncertain: bool = False  # a preview that follows a command which it could not run


class Bulk(Step[T]):
    """One step that brings its own way of previewing, journaling and reporting. Modules yield it like any other."""

    def perform(self, context: StepContext) -> T:
        """Must call `context.heartbeat.checkpoint` often, and write nothing in a preview."""
        raise NotImplementedError
