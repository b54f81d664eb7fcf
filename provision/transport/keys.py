"""The keys that the fabric transport offers: those that ssh would, from the agent and from files."""

from __future__ import annotations

import base64
import binascii
import contextlib
import functools
import io
import os
import socket
import struct
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import paramiko
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from paramiko.message import Message

from provision.transport.attempt import AUTHENTICATE_SECONDS, Attempt

_CERTIFICATE = "-cert-v01@openssh.com"
_LIST, _LISTED, _SIGN, _SIGNED = b"\x0b", b"\x0c", b"\x0d", b"\x0e"
_PASSPHRASE_TRIES = 3
_SIGN_FLAGS = {"rsa-sha2-256": 2, "rsa-sha2-512": 4}


class SigningKey(paramiko.PKey):
    """A public key or certificate, and whatever signs for it. paramiko's AgentKey corrupts RSA certificates."""

    def __init__(self, blob: bytes, sign: Callable[[bytes, str], bytes]) -> None:
        self.blob, self._sign = blob, sign
        self.public_blob = None

    def asbytes(self) -> bytes:
        return self.blob

    def get_name(self) -> str:
        return Message(self.blob).get_text()

    def sign_ssh_data(self, data: bytes, algorithm: str | None = None) -> Message:
        return Message(self._sign(data, (algorithm or self.get_name()).removesuffix(_CERTIFICATE)))


def _ask_agent(path: str, request: bytes, expected: bytes) -> Message | None:
    with socket.socket(socket.AF_UNIX) as link, contextlib.suppress(OSError, struct.error):
        link.settimeout(AUTHENTICATE_SECONDS)
        link.connect(path)
        link.sendall(struct.pack("!I", len(request)) + request)
        with link.makefile("rb") as incoming:
            reply = incoming.read(struct.unpack("!I", incoming.read(4))[0])
        return Message(reply[1:]) if reply[:1] == expected else None
    return None


def _agent_offers(path: str) -> list[SigningKey]:
    def sign(blob: bytes, data: bytes, algorithm: str) -> bytes:
        request = Message()
        request.add(blob, data, _SIGN_FLAGS.get(algorithm, 0))
        reply = _ask_agent(path, _SIGN + request.asbytes(), _SIGNED)
        if reply is None:
            raise paramiko.SSHException("ssh-agent would not sign")
        return reply.get_binary()

    listing = _ask_agent(path, _LIST, _LISTED) if path else None
    keys = [(listing.get_binary(), listing.get_binary()) for _ in range(listing.get_int())] if listing else []
    return [SigningKey(blob, functools.partial(sign, blob)) for blob, _comment in keys]


def _public_blob(path: str) -> bytes | None:
    """From a .pub file, or from the clear part of a private key in OpenSSH's format."""
    with contextlib.suppress(OSError, IndexError, binascii.Error):
        text = Path(path).read_bytes()
        if not text.startswith(b"-----BEGIN"):
            return base64.b64decode(text.split()[1])
        if text.startswith(b"-----BEGIN OPENSSH"):
            header = Message(base64.b64decode(text.split(b"-----")[2]).removeprefix(b"openssh-key-v1\0"))
            _cipher, _kdf, _options, _count = *(header.get_binary() for _ in range(3)), header.get_int()
            return header.get_binary()
    return None


def _certifies(certificate: bytes, key: bytes) -> bool:
    fields = Message(key)
    fields.get_text()
    return fields.get_remainder() in certificate


def _load(text: bytes, passphrase: bytes | None) -> paramiko.PKey:
    """Raises TypeError without a passphrase that is needed."""
    is_openssh = b"BEGIN OPENSSH" in text
    load = serialization.load_ssh_private_key if is_openssh else serialization.load_pem_private_key
    key = load(text, passphrase, unsafe_skip_rsa_key_validation=True)  # the user's own key; checking takes 0.3 s
    if isinstance(key, rsa.RSAPrivateKey):
        return paramiko.RSAKey(key=key)
    if isinstance(key, ec.EllipticCurvePrivateKey):
        return paramiko.ECDSAKey(vals=(key, key.public_key()))
    if isinstance(key, ed25519.Ed25519PrivateKey):
        form = serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
        return paramiko.Ed25519Key(file_obj=io.StringIO(key.private_bytes(*form).decode()))
    raise ValueError("an unsupported type of key")


class KeyRing:
    """Loads each file once, so that a hundred logins ask for its passphrase once."""

    def __init__(self) -> None:
        self._loaded: dict[str, paramiko.PKey | None] = {}
        self._loading = threading.Lock()
        self.problems: dict[str, str] = {}  # by path

    def offers(
        self, attempt: Attempt, files: Sequence[str], certificates: Sequence[str], agent: str, files_only: bool
    ) -> Iterator[SigningKey | None]:
        """None comes before the keys that need a passphrase, so that the caller can stop before them."""
        named = [*certificates, *(f"{path}-cert.pub" for path in files)]
        signed = [blob for blob in map(_public_blob, named) if blob]
        public = {path: _public_blob(path) or _public_blob(f"{path}.pub") for path in files}
        held = _agent_offers(agent)

        def with_certificates(offer: SigningKey) -> Iterator[SigningKey]:
            yield from (SigningKey(blob, offer._sign) for blob in signed if _certifies(blob, offer.blob))
            yield offer

        def from_file(key: paramiko.PKey | None) -> Iterator[SigningKey]:
            if key is not None:
                yield from with_certificates(
                    SigningKey(key.asbytes(), lambda data, how: key.sign_ssh_data(data, how).asbytes())
                )

        for offer in held:
            if offer.blob in public.values():
                yield from with_certificates(offer)
        rest = [path for path in files if public[path] not in [offer.blob for offer in held]]
        for path in rest:
            yield from from_file(self._clear(path))
        yield from () if files_only else held
        yield None
        for path in rest:
            yield from from_file(self._unlocked(attempt, path))

    def _clear(self, path: str) -> paramiko.PKey | None:
        with self._loading:
            if path not in self._loaded:
                with contextlib.suppress(TypeError):
                    self._loaded[path] = self._read(path, None)
            return self._loaded.get(path)

    def _unlocked(self, attempt: Attempt, path: str) -> paramiko.PKey | None:
        if path not in self._loaded:
            with attempt.clock_stopped(), attempt.operator.exclusive():
                if path not in self._loaded:
                    self._loaded[path] = self._unlock(attempt, path)
        return self._loaded[path]

    def _unlock(self, attempt: Attempt, path: str) -> paramiko.PKey | None:
        for _ in range(_PASSPHRASE_TRIES):
            if not (passphrase := attempt.ask(f"Enter passphrase for key '{path}': ", False)):
                self.problems[path] = "it has a passphrase, so run from a terminal or add it to ssh-agent"
                break
            if (key := self._read(path, os.fsencode(passphrase))) is not None:
                self.problems.pop(path, None)
                return key
        return None

    def _read(self, path: str, passphrase: bytes | None) -> paramiko.PKey | None:
        try:
            return _load(Path(path).read_bytes(), passphrase)
        except FileNotFoundError:
            pass
        except OSError as error:
            self.problems[path] = str(error.strerror)
        except (ValueError, UnsupportedAlgorithm, paramiko.SSHException) as error:
            if passphrase is None and "password-protected" in str(error):  # as cryptography before 45 says it
                raise TypeError from None
            self.problems[path] = "wrong passphrase" if passphrase else "only ssh can read it; use ssh-agent or -c ssh"
        return None
