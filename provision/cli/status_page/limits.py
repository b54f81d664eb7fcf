"""How near an area is to its limits."""

from __future__ import annotations

from provision.agent.shared_walk.area_report import AreaReport, Forecast
from provision.cli.usage_text import bounded, is_over

_SOON_DAYS, _NEARLY_FULL = 30, 0.9
_WORST_FIRST = ("over", "near", "fine")


def share(part: float, whole: float) -> float:
    """From 0 to 1."""
    part, whole = bounded(part), bounded(whole)
    return 0 if part <= 0 else 1 if part >= whole else part / whole


def urgency(forecast: Forecast, area: AreaReport) -> str:
    if is_over(forecast):
        return "over"
    is_soon = forecast.reached is not None and bounded(forecast.reached) - bounded(area.time) < _SOON_DAYS * 86400
    return "near" if is_soon or share(forecast.used, forecast.limit) >= _NEARLY_FULL else "fine"


def worst_first(area: AreaReport) -> list[Forecast]:
    return sorted(area.forecasts, key=lambda one: (_WORST_FIRST.index(urgency(one, area)), -share(one.used, one.limit)))


def area_urgency(area: AreaReport) -> str:
    return urgency(worst_first(area)[0], area) if area.forecasts else "fine"
