"""Marks the inventory values whose `$VAR`s a login shell resolves."""

from __future__ import annotations

from typing import Any

from provision.source.values import LoginText, Text

# These are used on the controller, before there is a login shell to ask.
_NEEDED_TO_LOG_IN = frozenset(
    {
        "ansible_become_pass",
        "ansible_become_password",
        "ansible_host",
        "ansible_password",
        "ansible_private_key_file",
        "ansible_ssh_common_args",
        "ansible_ssh_extra_args",
        "ansible_ssh_pass",
        "ansible_ssh_password",
        "ansible_ssh_private_key_file",
        "ansible_user",
        "provision_jump",
        "provision_via",
    }
)


def with_login_text(variables: dict[str, Any]) -> dict[str, Any]:
    if str(variables.get("provision_login_env")).lower() not in ("true", "yes", "on", "1"):
        return variables
    return {name: value if name in _NEEDED_TO_LOG_IN else _marked(value) for name, value in variables.items()}


def _marked(value: Any) -> Any:
    """The same object where nothing in it needs marking, so that places and spellings survive."""
    if isinstance(value, Text):
        return LoginText(value, value.place) if "$" in value else value
    if isinstance(value, dict):
        items = {key: _marked(item) for key, item in value.items()}
        return value if all(items[key] is item for key, item in value.items()) else items
    if isinstance(value, list):
        marked = [_marked(item) for item in value]
        return value if all(new is old for new, old in zip(marked, value, strict=True)) else marked
    return value
