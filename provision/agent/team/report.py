"""What a member tells the team: which release they have, and how it went. Anybody may have written one."""

import hashlib
import os
from typing import Any, List, NamedTuple, Optional

from provision.agent.schedules.status_dir import publish_file
from provision.agent.team import stored

OK, DRIFTED, FAILED = "ok", "drifted", "failed"
REPORT_SUFFIX = ".member"  # not .json, which earlier versions would take for a job's summary
UNSAFE_PYTHON = "unattended updates are refused, since a teammate could change the team's Python"


class MemberReport(NamedTuple):
    target: str
    folder: str  # of the releases that they take
    revision: int  # 0 if none is applied
    applied: Optional[float]
    follow: bool
    outcome: str
    tasks: List[str]
    problem: str  # why the nightly job did not update, or held back


def report_of(record: Any) -> MemberReport:
    """Raises ValueError, with the reason, for anything but a report."""
    report = stored.decode(MemberReport, record)
    if report.outcome not in (OK, DRIFTED, FAILED) or report.revision < 0 or not 0 <= (report.applied or 0) < 1e11:
        raise ValueError("it is not a member's report")
    return report


def publish_report(status_dir: str, report: MemberReport) -> None:
    if status_dir:
        name = f"{os.geteuid()}.{hashlib.sha1(os.fsencode(report.target)).hexdigest()[:8]}{REPORT_SUFFIX}"
        publish_file(os.path.join(status_dir, name), stored.encode(report))
