"""A random password that is made once and kept in a private file on the controller."""

from __future__ import annotations

import fcntl
import os
import re
import string
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from provision.templating.base_scope import BaseScope
from provision.templating.filters.encodings import password_hash
from provision.templating.filters.lists import random_source
from provision.templating.lookups.options import split_term

MAX_LENGTH = 100_000

_CLASSES = {name: getattr(string, name) for name in dir(string) if name.endswith(("letters", "case", "digits"))} | {
    name: getattr(string, name) for name in ("printable", "punctuation", "whitespace")
}
_STORED = re.compile(r"(.*?)(?: salt=(\S+)(?: ident=(\S+))?)?", re.DOTALL)


class _Secret(NamedTuple):
    password: str = ""
    salt: str | None = None
    ident: str | None = None

    def __str__(self) -> str:
        return (
            self.password + (f" salt={self.salt}" if self.salt else "") + (f" ident={self.ident}" if self.ident else "")
        )


def password(
    scope: BaseScope,
    terms: list[Any],
    *,
    length: Any = 20,
    chars: Any = ("ascii_letters", "digits", ".,:-_"),
    encrypt: str | None = None,
    ident: str | None = None,
    seed: Any = None,
) -> Iterator[str]:
    scope.flush()
    for term in terms:
        defaults = {"length": length, "chars": chars, "encrypt": encrypt, "ident": ident, "seed": seed}
        name, options = split_term(term, defaults)
        if name == os.devnull:
            secret = _completed(_Secret(), options)
        else:
            folder = scope.search_path[-1] if scope.search_path else Path.cwd()
            secret = _stored(folder / os.path.expanduser(name), options)
        scheme = options["encrypt"]
        yield password_hash(secret.password, scheme, secret.salt, ident=secret.ident) if scheme else secret.password


def _stored(path: Path, options: Mapping[str, Any]) -> _Secret:
    stored = _parse(path.read_text("utf-8")) if path.exists() else _Secret()
    if _completed(stored, options) == stored:
        return stored
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+", encoding="utf-8") as file:
        # Many targets ask at once, and all must get the one password that is kept.
        fcntl.flock(file, fcntl.LOCK_EX)
        secret = _completed(_parse(file.read()), options)
        file.seek(0)
        file.write(f"{secret}\n")
        file.truncate()
        os.fsync(file.fileno())
    return secret


def _parse(text: str) -> _Secret:
    parts = _STORED.fullmatch(text.rstrip("\r\n"))
    return _Secret(*parts.groups()) if parts else _Secret()


def _completed(secret: _Secret, options: Mapping[str, Any]) -> _Secret:
    if not secret.password:
        secret = secret._replace(password=_random(_alphabet(options["chars"]), int(options["length"]), options["seed"]))
    if options["encrypt"] and not secret.salt:
        alphabet, is_bcrypt = string.ascii_letters + string.digits + "./", options["encrypt"] in ("bcrypt", "blowfish")
        # bcrypt's salt is 128 bits, so its 22nd character has only four spellings.
        salt = _random(alphabet, 21, None) + "e" if is_bcrypt else _random(alphabet, 8, None)
        secret = secret._replace(salt=salt, ident=options["ident"])
    return secret


def _alphabet(chars: Any) -> str:
    if isinstance(chars, str):
        chars = ([","] if ",," in chars else []) + chars.split(",")
    return "".join(_CLASSES.get(part, part) for part in map(str, chars))


def _random(alphabet: str, length: int, seed: Any) -> str:
    if not alphabet or not 0 < length <= MAX_LENGTH:
        raise ValueError(f"it needs some chars, and a length from 1 to {MAX_LENGTH:,}")
    source = random_source(seed)
    return "".join(source.choice(alphabet) for _ in range(length))


PROVIDES = {"password": password}
