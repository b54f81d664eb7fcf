"""The format of ansible-vault: AES-256 in counter mode, with an HMAC, under keys derived by PBKDF2."""

from __future__ import annotations

import functools
import hashlib
import hmac
import os
from collections.abc import Callable, Sequence

from provision.errors import InputError, Place
from provision.source.project import current_project
from provision.source.values import Text

HEADER = b"$ANSIBLE_VAULT;"


class NoVaultPassword(InputError):
    """A vault is needed, and no password was given."""


class VaultText(Text):
    """A `!vault` value. It is decrypted on use, so a run that never uses it needs no password."""

    def decrypted(self) -> str:
        return decrypt_if_vault(self.encode(), self.place).decode("utf-8", "surrogateescape")


def decrypt_if_vault(data: bytes, place: Place, passwords: Sequence[Callable[[], bytes]] = ()) -> bytes:
    """The plain bytes of a vault; any other data as it is."""
    if not data.startswith(HEADER):
        return data
    if refusal := current_project().vault_refusal:
        raise InputError(refusal, place)
    header, _, body = data.partition(b"\n")
    if header.strip().split(b";")[1:3] not in ([b"1.1", b"AES256"], [b"1.2", b"AES256"]):
        raise InputError("this vault's format is unknown; rekey it with a current ansible-vault", place)
    try:
        salt, tag, secret = (bytes.fromhex(part.decode()) for part in bytes.fromhex(body.decode()).split(b"\n"))
    except ValueError:
        raise InputError("this vault is damaged; restore it from version control", place) from None
    passwords = passwords or current_project().vault_passwords
    for password in passwords:
        keys = _keys(password(), salt)
        if hmac.compare_digest(hmac.digest(keys[32:64], secret, "sha256"), tag):
            padded = _crypt(keys, secret)
            return padded[: -padded[-1]] if padded else padded
    if passwords:
        raise InputError("the vault password does not decrypt this; check it, or add another with --vault-id", place)
    raise NoVaultPassword("this is encrypted; give its password with --vault-password-file or --ask-vault-pass", place)


def encrypt_vault(plain: bytes, password: bytes, salt: bytes | None, label: str) -> str:
    salt, padding = salt or os.urandom(32), 16 - len(plain) % 16
    keys = _keys(password, salt)
    secret = _crypt(keys, plain + bytes([padding]) * padding)
    body = "\n".join(part.hex() for part in (salt, hmac.digest(keys[32:64], secret, "sha256"), secret)).encode().hex()
    header = HEADER.decode() + ("1.1;AES256" if label in ("", "default") else f"1.2;AES256;{label}")
    return "".join(f"{line}\n" for line in [header, *(body[start : start + 80] for start in range(0, len(body), 80))])


@functools.lru_cache(maxsize=256)
def _keys(password: bytes, salt: bytes) -> bytes:
    return hashlib.pbkdf2_hmac("sha256", password, salt, 10_000, 80)


def _crypt(keys: bytes, data: bytes) -> bytes:
    """Counter mode is its own inverse."""
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

    return Cipher(algorithms.AES(keys[:32]), modes.CTR(keys[64:])).encryptor().update(data)
