"""What follows the @ in PREFIX@last-good and PREFIX@DATE."""

import datetime
import re
from typing import Tuple

from provision.agent.failure import BadArgument

LAST_GOOD = "last-good"


def split(reference: str) -> Tuple[str, str]:
    """The path, and the moment if there is one. Raises BadArgument for a date that doesn't exist."""
    match = re.fullmatch(rf"(.+)@({LAST_GOOD}|\d{{4}}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?)?)", reference, re.DOTALL)
    if match and match.group(2) != LAST_GOOD:
        end_of(match.group(2))
    return (match.group(1), match.group(2)) if match else (reference, "")


def end_of(date: str) -> float:
    """In the target's time zone."""
    numbers = [int(number) for number in re.findall(r"\d+", date)]
    year, month, day, hour, minute, second = numbers + [23, 59, 59][len(numbers) - 3 :]
    try:
        return datetime.datetime(year, month, day, hour, minute, second).timestamp()
    except (ValueError, OverflowError) as error:
        raise BadArgument(f"{date} is not a date: {error}") from None


def start_of(date: str) -> float:
    """In the target's time zone. Raises BadArgument for anything but a date."""
    if not re.fullmatch(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?)?", date):
        raise BadArgument(f"expected a date such as 2030-01-31 or 2030-01-31T14:00, but got {date!r}")
    return end_of(date + " 00:00:00"[len(date) - len("2030-01-31") :])
