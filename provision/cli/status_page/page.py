"""Puts the page together, and shares out its bytes: first to people, then to the areas' tables, then to folders."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from typing import NamedTuple

from markupsafe import Markup

from provision.agent.shared_walk.area_report import AreaReport
from provision.cli.member_text import who
from provision.cli.status_page.actions import must_act
from provision.cli.status_page.detail import AREA, PEOPLE, PEOPLE_BRIEFLY
from provision.cli.status_page.folder_tree import FolderTree
from provision.cli.status_page.growth_chart import measured_days
from provision.cli.status_page.limits import area_urgency
from provision.cli.status_page.rendering import render, render_within, size_of
from provision.cli.terminal import counted
from provision.schedules.status import TeamStatus

MAX_BYTES = 2_000_000
_FRAME_BYTES = 5000  # page.html itself, with its notes on what was left out
_LEAST_AREA_BYTES = 25_000
_MOST_TEAMS = 200


class _ShownArea(NamedTuple):
    id: str
    report: AreaReport
    readers: list[str]  # empty if there is only one team
    names: dict[str, str]  # by login


def render_page(teams: Sequence[TeamStatus], unreachable: Sequence[str] = ()) -> str:
    """`unreachable` names the targets that could not be read."""
    style, script = _static("page.css"), _static("copy.js") + _static("treemap.js")
    room = MAX_BYTES - _FRAME_BYTES - size_of(style + script)
    areas = _areas(teams)
    people = _people(teams, unreachable, areas, room)
    storage, missing = _storage(areas, room - size_of(people))
    return str(
        render(
            "page.html",
            policy=f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
            "base-uri 'none'; form-action 'none'",
            style=style,
            script=script,
            now=max((team.now for team in teams), default=None),
            people=people,
            storage=storage,
            has_areas=bool(areas),
            missing=counted(missing, "area") if missing else "",
        )
    )


def _static(name: str) -> Markup:
    return Markup((files("provision.cli.status_page") / "static" / name).read_text(encoding="utf-8"))


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _areas(teams: Sequence[TeamStatus]) -> list[_ShownArea]:
    """One walk of storage that two clusters share is shown once."""
    found: dict[tuple[str, float], _ShownArea] = {}
    for team in teams:
        names = {member.login: who(member) for member in team.members}
        for report in team.usage:
            shown = _ShownArea(f"area-{len(found) + 1}", report, team.readers if len(teams) > 1 else [], names)
            found.setdefault((report.key, report.time), shown)
    return list(found.values())


def _people(teams: Sequence[TeamStatus], unreachable: Sequence[str], areas: list[_ShownArea], room: int) -> Markup:
    shown = teams if len(teams) <= _MOST_TEAMS else sorted(teams, key=lambda team: not must_act(team))[:_MOST_TEAMS]
    variables = {
        "all_teams": teams,
        "teams": shown,
        "unreachable": unreachable,
        "acting": len({member.user or member.login for team in teams for member in must_act(team)}),
        "urgencies": [area_urgency(area.report) for area in areas if area.report.forecasts],
    }
    in_full = render_within(room // 2 if areas else room, PEOPLE, "people.html", **variables)
    return in_full or render_within(room, PEOPLE_BRIEFLY, "people.html", **variables)


def _storage(areas: list[_ShownArea], room: int) -> tuple[Markup, int]:
    """With the number of areas that did not fit."""
    ranked = sorted(areas, key=lambda area: (area_urgency(area.report) == "fine", -area.report.bytes))
    chosen = ranked[: room // _LEAST_AREA_BYTES]
    left, sections = room - room // 20, {}
    # Small ones first, so that the large ones get what those leave.
    for done, area in enumerate(sorted(chosen, key=lambda area: len(area.report.folders))):
        sections[area.id] = _section(area, left // (len(chosen) - done))
        left -= size_of(sections[area.id])
    shown = [area for area in areas if sections.get(area.id)]
    overview = render_within(room // 20 + left, AREA, "overview.html", areas=shown) if len(shown) > 1 else Markup()
    return overview + Markup().join(sections[area.id] for area in shown), len(areas) - len(shown)


def _section(area: _ShownArea, room: int) -> Markup:
    tree = FolderTree(area.report)
    variables: dict[str, object] = {"id": area.id, "area": area.report, "readers": area.readers, "names": area.names}
    variables |= {"days": measured_days(area.report), "top_folders": tree.top_folders()}
    tables = render_within(room * 2 // 3, AREA, "area.html", **variables)
    if not tables:
        return tables
    room -= size_of(tables) + size_of(render("folders.html", id=area.id, rows="", left_out=len(area.report.folders)))
    # Shorter names make room for more folders.
    rows, left_out = tree.as_json(room, letters=255)
    if left_out:
        rows, left_out = tree.as_json(room, letters=60)
    return tables + render("folders.html", id=area.id, rows=rows, left_out=left_out)
