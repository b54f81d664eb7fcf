"""Asks a target to bisect: the downloads on its login node, and the trials in one job if it has one."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from provision.agent.envs.bisect.verdict import Trial
from provision.envs.files import SnapshotFile
from provision.envs.target import EnvTarget, typed

_BISECT = "provision.agent.modules._internal.env_bisect_files:BisectSent"


class Culprit(NamedTuple):
    kind: str
    name: str
    old: str
    new: str


class Bisected(NamedTuple):
    culprits: list[Culprit]
    dependents: list[Culprit]
    changes: int
    trials: int
    summary: list[str]
    commands: list[str]
    log: list[Trial]


@dataclass(frozen=True)
class BisectOptions:
    check_with: str | None = None
    scratch: str | None = None
    find_links: list[str] = field(default_factory=list)
    executable: str | None = None


class Bisection:
    def __init__(
        self, target: EnvTarget, good: SnapshotFile | str, bad: SnapshotFile | str, options: BisectOptions
    ) -> None:
        self._target, self._options = target, options
        self._given: dict[str, Any] = {"check_with": options.check_with}
        self._given["scratch"] = options.scratch and target.path(options.scratch)
        self._files = {}
        for side, source in (("good", good), ("bad", bad)):
            if isinstance(source, str):
                self._given[side] = target.path(source)
            else:  # its env's name finds the last check, and the scratch folder of an interrupted run
                self._given[side], self._files[f"{side}_file"] = source.snapshot.prefix, source

    def download(self) -> str:
        """Returns the scratch folder."""
        target, options = self._target, self._options
        sources = {"find_links": list(map(target.path, options.find_links)), "executable": options.executable}
        given = {**self._given, **self._files, **sources, "store": target.store}
        return typed(str, target.ask("Download both ends", _BISECT, phase="download", **given), "scratch")

    def run_trials(self) -> Bisected:
        return typed(
            Bisected, {"answer": self._target.ask("Bisect", _BISECT, True, phase="trials", **self._given)}, "answer"
        )
