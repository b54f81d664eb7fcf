"""Fills the page's templates. Whatever they print is escaped, for HTML and for control characters."""

from __future__ import annotations

import functools
from collections.abc import Iterable

import jinja2
from markupsafe import Markup

from provision.agent.upkeep.usage_records import UNTOUCHED_DAYS
from provision.cli import job_text, member_text, usage_text
from provision.cli.status_page import actions, growth_chart, limits
from provision.cli.status_page.detail import Detail
from provision.cli.terminal import counted, escape_controls


def _printable(value: object) -> object:
    return escape_controls(value) if type(value) is str else value


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("provision.cli.status_page"),
        autoescape=True,
        finalize=_printable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(
        number=usage_text.number_text,
        amount=usage_text.amount_text,
        signed=usage_text.signed_text,
        day=job_text.day,
        counted=counted,
        percent=lambda part, whole: f"{100 * limits.share(part, whole):.3g}%",
    )
    environment.globals.update(
        actions=actions,
        growth_chart=growth_chart,
        limits=limits,
        member_text=member_text,
        usage_text=usage_text,
        ran_on=lambda moment: f"on {job_text.day(moment, '%Y-%m-%d at %H:%M')}",
        untouched_days=UNTOUCHED_DAYS,
        grown_by_name=lambda growth: {owner.name: owner.bytes for owner in growth.owners},
    )
    return environment


def size_of(html: str) -> int:
    return len(html.encode())


def render(template: str, **variables: object) -> Markup:
    return Markup(_environment().get_template(template).render(variables))


def render_within(room: int, levels: Iterable[Detail], template: str, **variables: object) -> Markup:
    """At the first level that takes at most `room` bytes; empty if none does. A try ends as soon as it is too long."""
    for detail in levels:
        pieces, size = [], 0
        for piece in _environment().get_template(template).generate(variables, detail=detail):
            pieces.append(piece)
            if (size := size + size_of(piece)) > room:
                break
        else:
            return Markup("".join(pieces))
    return Markup()
