"""A scope for before the run, which reads nothing, runs nothing and guesses nothing."""

from __future__ import annotations

from typing import Any

from provision.agent.module import UNKNOWN
from provision.playbook.argument_check import NotKnown
from provision.source.values import LoginText, Text
from provision.source.vault import VaultText
from provision.templating.scope import Scope


class KnownScope(Scope):
    """Gives up on whatever only the run can tell. A name that nothing sets yet may still be set by then."""

    def written(self, name: str, default: Any = None) -> Any:
        if (value := super().written(name, UNKNOWN)) is UNKNOWN:
            raise NotKnown()
        return value

    def _render_text(self, text: Text) -> Any:
        if isinstance(text, LoginText | VaultText):
            raise NotKnown()
        return super()._render_text(text)

    def flush(self) -> None:
        raise NotKnown()
