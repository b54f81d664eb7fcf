"""Finds what must not be published. The whole team can read a release."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from provision.agent.system.redact import redact_url
from provision.errors import InputError, Place
from provision.source import vault
from provision.source.values import place_of

VAULT_REFUSAL = "this is vaulted, and vaults are never published; move it to a project that members don't get"

_ENDINGS = r"pass|passwd|passphrase|pwd|secret|token|(api|secret|access|private)[_-]?key|credentials?"
_SECRET_NAME = re.compile(rf"(.*[_.-]|.*[a-z](?=[A-Z]))?(?i:{_ENDINGS})|(?i:.*passwords?)")
_NOT_SECRET = ("update_password", "generate_password", "publish_not_secret")
_NAME = r"(?<![\w.-])([\w.-]{1,80})"
# A variable, a template, a path, a call or a switch is no secret.
_VALUE = r"""["']?(?!(?i:true|false|null|none)\b|[\w.]{1,80}[(\[])[^\s"'$`{<%~/#=!\[(][^\s"']{3}"""
_SETTINGS_IN_TEXT = [
    re.compile(f"{setting}(?={_VALUE})")
    for setting in (
        rf"""{_NAME}(?:["']?[ \t]{{0,40}}=|["'] ?:)[ \t]{{0,40}}""",
        rf"^[\s#;/-]{{0,80}}{_NAME} ?:[ \t]{{0,40}}",  # further on in a line, a colon is prose
        rf"\b(?:setenv|set -\w{{1,4}}|login \S{{1,80}}) +{_NAME} +",
    )
]
_PASSWORD_FILE = re.compile(r"(.*/)?[._]?(netrc|pgpass)")
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----")


class SecretFinder:
    def __init__(self, allowed: Collection[str]) -> None:
        """`allowed` are names that only look secret."""
        self._allowed = {*allowed, *_NOT_SECRET}

    def _is_secret_name(self, name: object) -> bool:
        return name not in self._allowed and bool(_SECRET_NAME.fullmatch(str(name)[-200:]))

    def in_value(self, value: Any, name: str, place: Place, key: object = "") -> Iterator[InputError]:
        place = place_of(value, place)
        if isinstance(value, vault.VaultText):
            yield InputError(f"{name} is vaulted", place)
        elif isinstance(value, Mapping):
            for inner, item in value.items():
                yield from self.in_value(item, f"{name}.{inner}".lstrip("."), place_of(inner, place), inner)
        elif isinstance(value, list):
            for item in value:
                yield from self.in_value(item, name, place, key)
        elif value in (None, "") or isinstance(value, bool) or key in self._allowed:
            return
        elif self._is_secret_name(key) and not re.search(r"\{\{|^\$\{?\w+\}?$", str(value)):
            yield InputError(f"{name} looks like a password", place)
        elif isinstance(value, str):
            yield from (InputError(f"{name}: {found.message}", place) for found in self.in_text(value, place.file))

    def in_text(self, text: str, file: str) -> Iterator[InputError]:
        for number, line in enumerate(text.split("\n"), 1):
            if _PRIVATE_KEY.search(line):
                yield InputError("this is a private key", Place(file, number))
            elif redact_url(line) != line:
                yield InputError("this URL holds a password or a token", Place(file, number))
            elif vault.HEADER.decode() in line:
                yield InputError("this is vaulted", Place(file, number))
            else:
                names = (match[1] for setting in _SETTINGS_IN_TEXT for match in setting.finditer(line))
                if name := next(filter(self._is_secret_name, names), None):
                    yield InputError(f"{name} looks like a password", Place(file, number))

    def in_file(self, name: str, text: str, document: Any) -> list[InputError]:
        """`document` is what YAML makes of the text, which leaves out comments."""
        if _PASSWORD_FILE.fullmatch(name):
            return [InputError("a file of this name holds passwords", Place(name))]
        parsed = list(self.in_value(document, "", Place(name))) if isinstance(document, dict | list) else []
        return parsed or list(self.in_text(text, name))
