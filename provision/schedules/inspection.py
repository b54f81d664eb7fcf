"""What one target reports about its schedules and its team's status folder, checked and typed."""

from __future__ import annotations

from typing import Any, NamedTuple

from provision.agent.protocol import Result
from provision.agent.schedules.summary import Summary, summary_of
from provision.agent.shared_walk.reporting import AreaAnswer
from provision.agent.system.typed_json import Malformed, from_json
from provision.agent.team.newest import Published
from provision.agent.team.report import MemberReport
from provision.errors import AgentError


class InstalledSchedule(NamedTuple):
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
        return {**self._asdict(), "last": self.last and self.last.record()}


class PublishedSummary(NamedTuple):
    """A file in the status folder. It is trusted only as a statement by `owner`, whatever it says."""

    file: str
    owner: str
    written: float
    summary: Summary | None = None
    refused: str = ""


class PublishedReport(NamedTuple):
    """Like a summary, it is only a statement by `owner`."""

    file: str
    owner: str
    written: float
    summary: MemberReport | None = None
    refused: str = ""


class ScheduleListing(NamedTuple):
    now: float  # by the target's clock
    login: str
    schedules: list[InstalledSchedule]
    board: list[PublishedSummary]
    board_error: str = ""
    status_dir: str | None = None
    reports: list[PublishedReport] = []  # noqa: RUF012
    release: Published | None = None
    release_error: str = ""
    walks: AreaAnswer | None = None
    limits_error: str = ""

    def public(self) -> ScheduleListing:
        """Without the messages of the reader's own jobs, which may quote private output."""
        return self._replace(schedules=[one._replace(last=one.last and one.last.public()) for one in self.schedules])


def listing_of(result: Result, status_dir: str | None) -> ScheduleListing:
    try:
        survey = from_json(ScheduleListing, result)
        for summary in [*(one.last for one in survey.schedules), *(one.summary for one in survey.board)]:
            if summary:
                summary_of(summary.record())  # checks the values, as well as their types
    except (Malformed, ValueError) as error:
        raise AgentError(f"the list of schedules is invalid ({error}); check that state_dir is provision's") from None
    return survey._replace(
        status_dir=status_dir, board=[_without_future_dates(one, survey.now) for one in survey.board]
    )


def answer_of(result: Result) -> AreaAnswer:
    try:
        return from_json(AreaAnswer, result.get("answer"))
    except Malformed as error:
        raise AgentError(f"the report on the team's areas is invalid ({error})") from None


def _without_future_dates(published: PublishedSummary, now: float) -> PublishedSummary:
    """A date in the future would keep a dead job, or an old count, fresh for ever."""
    if (summary := published.summary) is None:
        return published
    latest = min(now, published.written)
    areas = [area._replace(time=min(area.time, latest)) for area in summary.areas]
    summary = summary._replace(since=min(summary.since, latest), started=min(summary.started, latest), areas=areas)
    return published._replace(summary=summary)
