"""For filters and tests that look at the controller's files or clock, which an unfinished task may still change."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jinja2
from jinja2.runtime import Context

from provision.templating.markers import SCOPE


def after_pending_tasks(function: Callable[..., Any]) -> Callable[..., Any]:
    @jinja2.pass_context
    def waiting(context: Context, /, *arguments: Any, **options: Any) -> Any:
        context.parent[SCOPE].flush()
        return function(*arguments, **options)

    return waiting
