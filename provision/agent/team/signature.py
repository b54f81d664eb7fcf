"""Checks RSA signatures (PKCS #1 v1.5 with SHA-256). Members have no library for that, and it is one power."""

import hashlib

EXPONENT, KEY_BITS = 65537, 3072

_SHA256_INFO = bytes.fromhex("3031300d060960864801650304020105000420")


def is_signed(data: bytes, key: str, signature: str) -> bool:
    """`key` is the modulus. It and `signature` are in hex."""
    modulus, number = int(key, 16), int(signature, 16)
    # The whole block is built and compared, since parsing it is what goes wrong in such checks.
    ending = b"\0" + _SHA256_INFO + hashlib.sha256(data).digest()
    expected = int.from_bytes(b"\0\1".ljust(KEY_BITS // 8 - len(ending), b"\xff") + ending, "big")
    return modulus.bit_length() == KEY_BITS and number < modulus and pow(number, EXPONENT, modulus) == expected


def fingerprint(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:32]
