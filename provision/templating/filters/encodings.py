"""Base64, hashes, vaults, UUIDs and URLs."""

from __future__ import annotations

import base64
import functools
import hashlib
import urllib.parse
import uuid
from typing import Any

from provision.errors import InputError, Place
from provision.source.values import to_bytes, to_text
from provision.source.vault import decrypt_if_vault, encrypt_vault

_ANSIBLE_NAMESPACE = "361E6D51-FAEC-444A-9079-341386DA8E2E"
_URL_PARTS = ("fragment", "hostname", "netloc", "password", "path", "port", "query", "scheme", "username")
_SCHEMES = {"md5": "md5_crypt", "sha256": "sha256_crypt", "sha512": "sha512_crypt", "blowfish": "bcrypt"}
# Ansible's, so that a seeded hash is the same under both tools.
_ROUNDS = {"sha256_crypt": 535_000, "sha512_crypt": 656_000, "bcrypt": 12}


def b64encode(string: Any, encoding: str = "utf-8", urlsafe: bool = False) -> str:
    return base64.b64encode(to_bytes(string, encoding), b"-_" if urlsafe else None).decode()


def b64decode(string: Any, encoding: str = "utf-8", urlsafe: bool = False) -> str:
    try:
        data = base64.b64decode(to_bytes(string), b"-_" if urlsafe else None)
    except ValueError as error:
        raise ValueError(f"b64decode was given text that is not base64 ({error})") from None
    return to_text(data, encoding)


def digest(data: Any, hashtype: str = "sha1") -> str:
    return hashlib.new(hashtype, to_bytes(data), usedforsecurity=False).hexdigest()


def password_hash(
    password: Any,
    hashtype: str = "sha512",
    salt: Any = None,
    salt_size: int | None = None,
    rounds: int | None = None,
    ident: str | None = None,
) -> str:
    import passlib.hash

    scheme = _SCHEMES.get(hashtype, hashtype)
    if scheme not in _SCHEMES.values():
        raise ValueError(f"a password's hash is one of {', '.join(_SCHEMES)}, not {hashtype!r}")
    settings = {
        "salt": None if salt is None else str(salt),
        "salt_size": salt_size,
        "rounds": rounds or _ROUNDS.get(scheme),
        "ident": ident,
    }
    hasher = getattr(passlib.hash, scheme).using(**{name: value for name, value in settings.items() if value})
    return str(hasher.hash(to_bytes(password)))


def to_uuid(string: Any, namespace: str = _ANSIBLE_NAMESPACE) -> str:
    return str(uuid.uuid5(uuid.UUID(namespace), str(string)))


def urlsplit(value: str, query: str = "") -> Any:
    if query and query not in _URL_PARTS:
        raise ValueError(f"a URL has no part {query!r}; it has {', '.join(_URL_PARTS)}")
    url = urllib.parse.urlsplit(value)
    return getattr(url, query) if query else {part: getattr(url, part) for part in _URL_PARTS}


def vault(data: Any, secret: Any, salt: Any = None, vault_id: str = "filter_default", wrap_object: bool = False) -> str:
    return encrypt_vault(to_bytes(data), to_bytes(secret), None if salt is None else to_bytes(salt), vault_id)


def unvault(data: Any, secret: Any, vault_id: str = "filter_default") -> str:
    try:
        return to_text(decrypt_if_vault(to_bytes(data), Place("unvault"), [lambda: to_bytes(secret)]))
    except InputError:
        raise ValueError("unvault can't decrypt this; check the secret, and that the text is a whole vault") from None


PROVIDES = {
    "unvault": unvault,
    "vault": vault,
    "b64decode": b64decode,
    "b64encode": b64encode,
    "checksum": digest,
    "hash": digest,
    "md5": functools.partial(digest, hashtype="md5"),
    "password_hash": password_hash,
    "sha1": digest,
    "to_uuid": to_uuid,
    "urldecode": urllib.parse.unquote_plus,
    "urlsplit": urlsplit,
}
