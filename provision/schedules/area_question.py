"""What `status` asks a target about the team's areas."""

from __future__ import annotations

from provision.agent.failure import BadArgument
from provision.agent.fields import MAPPING, ListOf
from provision.agent.schedules.summary import Limit, Summary
from provision.agent.shared_walk.reporting import AreaQuestion
from provision.agent.upkeep.amounts import INODES, SIZE
from provision.engine.routes import variable
from provision.errors import InputError
from provision.inventory.model import Inventory
from provision.schedules import settings
from provision.schedules.inspection import ScheduleListing
from provision.templating.scope import Scope

_MAX_JOB_LIMITS = 200


def has_left(inventory: Inventory, target: str) -> bool:
    return inventory.variables(target).get("provision_left") is True


def area_question(
    listing: ScheduleListing, scope: Scope, left: list[str], max_entries: int
) -> tuple[AreaQuestion, str]:
    """With what is wrong in the inventory's limits. Those count first, then the reader's jobs', then the others'."""
    assert listing.status_dir
    published = sorted((one.summary for one in listing.board if one.summary), key=lambda summary: -summary.started)
    summaries: list[Summary] = [*(one.last for one in listing.schedules if one.last), *published]
    reported = list(dict.fromkeys(limit for summary in summaries for limit in summary.limits))[:_MAX_JOB_LIMITS]
    question = AreaQuestion(listing.status_dir, [], [], reported, left, max_entries)
    try:
        question = question._replace(areas=settings.team_areas(scope))
        return question._replace(own_limits=_limits(scope)), ""
    except InputError as error:
        return question, f"the inventory's limits are ignored: {error}"


def _limits(scope: Scope) -> list[Limit]:
    limits = []
    for one in variable(scope, ListOf(MAPPING), "disk_limits", default=[]):
        try:
            given = ((SIZE, one.get("max_bytes")), (INODES, one.get("max_inodes")))
            max_bytes, max_inodes = (None if value is None else kind.parse(value) for kind, value in given)
        except BadArgument as error:
            raise InputError(f"disk_limits: {error.message}") from None
        limits += [Limit(str(one["path"]), max_bytes, max_inodes)] if one.get("path") else []
    return limits
