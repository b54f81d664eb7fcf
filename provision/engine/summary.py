"""The counts of a run, from which the recap, the JSON document and the exit code all come."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from provision.engine.events import Event, PlayStarted, TargetLost, TaskFinished, Undoable, Warned


@dataclass
class Tally:
    """Counts are per task, and `ok` includes `changed`, as in Ansible's recap."""

    ok: int = 0
    changed: int = 0
    failed: int = 0
    skipped: int = 0
    ignored: int = 0
    rescued: int = 0
    unreachable: bool = False
    error: str | None = None  # why it is unreachable
    attention: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    undoable: bool = False
    tasks: list[dict[str, Any]] = field(default_factory=list)


class Summary:
    def __init__(self, keeps_results: bool) -> None:
        self.targets: dict[str, Tally] = {}
        self._keeps_results = keeps_results

    def __call__(self, event: Event) -> None:
        match event:
            case PlayStarted():
                for name in event.targets:
                    self._of(name)
            case TaskFinished():
                self._count(self._of(event.target), event)
            case TargetLost():
                self._of(event.target).unreachable, self._of(event.target).error = True, event.message
            case Undoable():
                self._of(event.target).undoable = True
            case Warned():
                self._of(event.target).warnings.append(event.message)

    def _of(self, target: str) -> Tally:
        return self.targets.setdefault(target, Tally())

    def _count(self, tally: Tally, task: TaskFinished) -> None:
        if task.status == "skipped":
            tally.skipped += 1
        elif task.status != "failed" or task.ignored:
            tally.ok += 1
            tally.changed += bool(task.result.get("changed"))
            tally.ignored += task.ignored
        elif task.rescued:
            tally.rescued += 1
        else:
            tally.failed += 1
        for item in task.items:
            tally.attention += item.reply.attention
            tally.warnings += item.reply.warnings
        if self._keeps_results:
            uncertain = {"uncertain": True} if any(item.reply.uncertain for item in task.items) else {}
            tally.tasks.append({"name": task.name, "status": task.status, "result": task.result, **uncertain})
