"""What one target says about its schedules and its team's status folder, checked and typed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from provision.agent.protocol import Result
from provision.agent.schedules.summary import Summary, summary_of
from provision.errors import AgentError


@dataclass(frozen=True)
class Installed:
    name: str
    state: str  # waiting, running, overdue, stopped or unknown
    reason: str
    playbook: str = ""
    at: str = ""
    time: str = ""
    via: str = ""
    node: str = ""
    log: str = ""
    last: Summary | None = None

    def document(self) -> dict[str, Any]:
        return {**vars(self), "last": self.last and self.last.record()}


@dataclass(frozen=True)
class Published:
    """A file in the status folder. It speaks for `owner` and nobody else, whatever it says."""

    file: str
    owner: str
    summary: Summary | None
    refused: str


@dataclass(frozen=True)
class Survey:
    now: float  # by the target's clock
    login: str
    schedules: list[Installed]
    status_dir: str | None
    board: list[Published]
    board_error: str


def survey_of(result: Result, status_dir: str | None) -> Survey:
    try:
        now = float(result["now"])
        schedules = [
            Installed(
                **{key: str(value) for key, value in sent.items() if key != "last"},
                last=summary_of(sent["last"]) if sent.get("last") else None,
            )
            for sent in result["schedules"]
        ]
        board = [_published(sent, now) for sent in result["board"]]
        return Survey(now, str(result["login"]), schedules, status_dir, board, str(result.get("board_error", "")))
    except (KeyError, TypeError, ValueError, AttributeError):
        raise AgentError("the list of schedules makes no sense; is state_dir really ours?") from None


def _published(sent: Any, now: float) -> Published:
    summary = summary_of(sent["summary"]) if "summary" in sent else None
    if summary:
        # A date in the future would keep a dead job, or an old count, fresh for ever.
        latest = min(now, float(sent["written"]))
        areas = [area._replace(time=min(area.time, latest)) for area in summary.areas]
        summary = summary._replace(since=min(summary.since, latest), started=min(summary.started, latest), areas=areas)
    return Published(str(sent["file"]), str(sent["owner"]), summary, str(sent.get("refused", "")))
