"""Values with a meaning of their own in templates. Importing this does not import Jinja."""

from __future__ import annotations

from typing import Any

from provision.source.values import LoginText, Text
from provision.source.vault import VaultText

HEADER = "#jinja2:"  # starts a first line that holds Jinja's settings


class omit:  # in lower case, since Python's errors show the name
    def __repr__(self) -> str:
        return "omit"


OMIT = omit()  # the argument or item that holds this is left out
SCOPE = "provision scope"  # where a Jinja context keeps its Scope; no template can use this name


class PathWithEmptyPart(str):
    """Text in which a whole path component rendered empty, as `{{ base }}/{{ name }}` does without a name."""

    has_gap = True


class BooleanWord(str):
    """`true`, `false`, `yes` or `no` from set_fact: text, as in Ansible 2.19; as a condition, a boolean, as in 2.18."""


class Decrypted(str):
    """What a `!vault` value holds."""


def is_template(value: object) -> bool:
    """Whether rendering may change this one value."""
    if not isinstance(value, Text):
        return False
    has_tags = "{{" in value or "{%" in value or "{#" in value
    return has_tags or value.startswith(HEADER) or isinstance(value, (LoginText, VaultText))


def templates_in(value: Any) -> list[Text]:
    if isinstance(value, (dict, list)):
        return [text for item in (value.values() if isinstance(value, dict) else value) for text in templates_in(item)]
    return [value] if is_template(value) else []
