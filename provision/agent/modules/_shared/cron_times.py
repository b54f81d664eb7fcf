"""Checks the five time fields of a crontab line without cron, so that a preview rejects what a run would."""

import re
from typing import Dict, NamedTuple, Sequence

from provision.agent.failure import Failure

# `~` is cronie's random choice within a range, whose ends may be left out.
_TERM = re.compile(r"(\w+)|(?:\*|(\w+)-(\w+))(?:/0*[1-9]\d*)?|(\w*)~(\w*)", re.ASCII)


class _Range(NamedTuple):
    low: int
    high: int
    names: Sequence[str] = ()

    def accepts(self, word: str) -> bool:
        return self.low <= int(word) <= self.high if re.fullmatch(r"\d{1,9}", word) else word.lower() in self.names

    def __str__(self) -> str:
        return f"{self.low}-{self.high}" + (f" or {self.names[0]}-{self.names[-1]}" if self.names else "")


TIMES: Dict[str, _Range] = {
    "minute": _Range(0, 59),
    "hour": _Range(0, 23),
    "day": _Range(1, 31),
    "month": _Range(1, 12, ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")),
    "weekday": _Range(0, 7, ("sun", "mon", "tue", "wed", "thu", "fri", "sat")),
}


def check_time(name: str, text: str) -> None:
    for term in text.split(","):
        match = _TERM.fullmatch(term)
        if match is None:
            raise Failure(f"bad {name} '{text}': expected a value such as 5, 1-5, 1,3, */2 or 1-5/2")
        for word in filter(None, match.groups()):
            if not TIMES[name].accepts(word):
                raise Failure(f"bad {name} '{text}': cron takes {TIMES[name]}, not {word}")
