"""Steps that let time pass, and in which a task can be cancelled or time out."""

import time

from provision.agent.apply.actions import Bulk, StepContext


class Wait(Bulk[bool]):
    """Gives whether it did: a preview waits for nothing."""

    def __init__(self, seconds: float, reason: str) -> None:
        self.seconds, self.reason = seconds, reason

    def perform(self, context: StepContext) -> bool:
        end = time.monotonic() + self.seconds
        while not context.is_preview and time.monotonic() < end:
            context.heartbeat.checkpoint(self.reason)
            time.sleep(max(0, min(0.05, end - time.monotonic())))
        return not context.is_preview
