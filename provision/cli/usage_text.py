"""Usage, growth and limits in words, for the terminal and the page. A teammate may have made up any number."""

from __future__ import annotations

from provision.agent.shared_walk.area_report import Forecast, Grown
from provision.agent.upkeep.amounts import size_text
from provision.cli.job_text import day

_LARGEST = 10**18


def bounded(number: float) -> float:
    """Small enough to divide and to print. NaN counts as 0."""
    return max(-_LARGEST, min(number, _LARGEST)) if number == number else 0


def number_text(number: float, unit: str = "bytes") -> str:
    """`1.5 GiB`, or `1,200` for any other unit."""
    return size_text(bounded(number)) if unit == "bytes" else f"{round(bounded(number)):,}"


def amount_text(number: float, unit: str = "bytes") -> str:
    """`1.5 GiB` or `1,200 inodes`."""
    text = number_text(number, unit)
    return text if unit == "bytes" else f"{text} inode{'s' * (text != '1')}"


def signed_text(change: float, unit: str = "bytes") -> str:
    """`+1.5 GiB` or `-1,200`."""
    return "+" * (change > 0) + number_text(change, unit)


def grown_label(folder: Grown) -> str:
    if folder.name in ("", "."):
        return "(the rest of the area)" if folder.is_rest else "(the whole area)"
    notes = ["new"] * folder.is_new + ["the rest of it"] * folder.is_rest
    return f"{folder.name} ({', '.join(notes)})" if notes else folder.name


def is_over(forecast: Forecast) -> bool:
    return forecast.used > forecast.limit


def limit_text(forecast: Forecast) -> str:
    """`4.1 TiB of 5.0 TiB`."""
    text = f"{number_text(forecast.used, forecast.unit)} of {amount_text(forecast.limit, forecast.unit)}"
    return text + " that the filesystem has room for" * forecast.is_filesystem


def forecast_text(forecast: Forecast) -> str:
    """`grows by 12.0 GiB a day, and would reach the limit on 2027-02-01`."""
    if is_over(forecast):
        return f"over the limit by {amount_text(forecast.used - forecast.limit, forecast.unit)}"
    if forecast.per_day is None:
        return "no forecast yet: there is no earlier day to compare with"
    if bounded(forecast.per_day) <= 0:
        return "not growing"
    rate = f"grows by {amount_text(max(1, forecast.per_day), forecast.unit)} a day"
    end = "fill the filesystem" if forecast.is_filesystem else "reach the limit"
    if forecast.reached is None:
        return f"{rate}, and would not {end} within a year"
    return f"{rate}, and would {end} on {day(forecast.reached)}"
