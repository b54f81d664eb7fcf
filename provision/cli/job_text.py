"""When something was, and how a job's run ended, in words."""

from __future__ import annotations

import time

from provision.cli.terminal import Span

LATEST_TIME = 2**33  # in the 23rd century; localtime() fails on much later ones
_ENDINGS: dict[int | None, Span] = {
    0: ("ok", "green"),
    3: ("needs attention", "magenta"),
    130: ("cancelled", "red"),
    None: ("unfinished", "yellow"),
}


def day(moment: float, pattern: str = "%Y-%m-%d") -> str:
    return time.strftime(pattern, time.localtime(moment)) if 0 <= moment < LATEST_TIME else "an unknown day"


def ago(moment: float, now: float) -> str:
    minutes = int(now - moment) // 60
    if minutes < 120:
        return f"{minutes} min ago" if minutes > 0 else "just now"
    return f"{minutes // 60} h ago" if minutes < 48 * 60 else f"{minutes // 1440} days ago"


def last_run(started: float | None, code: int | None, now: float) -> list[Span]:
    if started is None:
        return [("not run yet", "dim"), ""]
    return [f"ran {ago(started, now)}", _ENDINGS.get(code, ("failed", "bold red"))]


def state(word: str, reason: str) -> Span:
    return (word, "dim") if word in ("waiting", "running") else (f"{word}: {reason}", "bold red")
