"""The counts of a run, from which the recap, the JSON document and the exit code all come."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from provision.engine.events import Event, PlayStarted, TargetLost, TaskFinished, Undoable, Warned


@dataclass
class TargetCounts:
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


class RunSummary:
    def __init__(self, keeps_results: bool) -> None:
        self.targets: dict[str, TargetCounts] = {}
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

    def _of(self, target: str) -> TargetCounts:
        return self.targets.setdefault(target, TargetCounts())

    def _count(self, counts: TargetCounts, task: TaskFinished) -> None:
        if task.status == "skipped":
            counts.skipped += 1
        elif task.status != "failed" or task.ignored:
            counts.ok += 1
            counts.changed += bool(task.result.get("changed"))
            counts.ignored += task.ignored
        elif task.rescued:
            counts.rescued += 1
        else:
            counts.failed += 1
        for item in task.items:
            counts.attention += item.reply.attention
            counts.warnings += item.reply.warnings
        if self._keeps_results:
            uncertain = {"uncertain": True} if any(item.reply.uncertain for item in task.items) else {}
            bridged = {"bridged": task.bridged} if task.bridged else {}
            counts.tasks.append(
                {"name": task.name, "status": task.status, "result": task.result, **uncertain, **bridged}
            )
