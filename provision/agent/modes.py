"""Permission modes, octal or symbolic, with the meaning that GNU chmod gives them."""

import re
from typing import List, Optional, Tuple, Union

_WHO = {"u": 0o4700, "g": 0o2070, "o": 0o1007, "a": 0o7777}
_BITS = {"r": 0o444, "w": 0o222, "x": 0o111, "X": 0, "s": 0o6000, "t": 0o1000}
_SHIFT = {"u": 6, "g": 3, "o": 0}
_ACTION = r"([-+=])([ugo]|[rwxXst]*)"


class Mode:
    def __init__(self, spec: Union[int, str]) -> None:
        """Raises ValueError if `spec` is not a mode."""
        self.spec = spec
        self._exact: Optional[int] = None
        self._actions: List[Tuple[int, str, str]] = []
        if isinstance(spec, int) or re.fullmatch("(0o)?[0-7]+", spec):
            self._exact = spec if isinstance(spec, int) else int(spec, 8)
            if not 0 <= self._exact <= 0o7777:
                raise ValueError(spec)
            return
        for clause in spec.split(","):
            match = re.fullmatch(f"([ugoa]*)((?:{_ACTION})+)", clause)
            if not match:
                raise ValueError(spec)
            who = 0
            for letter in match.group(1):
                who |= _WHO[letter]
            self._actions += [(who, sign, letters) for sign, letters in re.findall(_ACTION, match.group(2))]

    def apply(self, mode: int, is_directory: bool, umask: int) -> int:
        """What `mode` becomes."""
        if self._exact is not None:
            return self._exact
        for who, sign, letters in self._actions:
            bits = _named_bits(letters, mode, is_directory) & (who or 0o7777 & ~umask)
            if sign == "=":
                # A folder keeps setuid and setgid unless they are named.
                mode &= ~(who or 0o7777) | (0o6000 if is_directory else 0)
            mode = mode & ~bits if sign == "-" else mode | bits
        return mode


def _named_bits(letters: str, mode: int, is_directory: bool) -> int:
    if letters in _SHIFT:
        return (mode >> _SHIFT[letters] & 7) * 0o111
    bits = 0o111 if "X" in letters and (is_directory or mode & 0o111) else 0
    for letter in letters:
        bits |= _BITS[letter]
    return bits
