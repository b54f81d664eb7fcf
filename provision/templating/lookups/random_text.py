"""community.general's `random_string`, without its `seed`."""

from __future__ import annotations

import random
import string
from typing import Any

from provision.templating.base_scope import BaseScope
from provision.templating.filters.encodings import b64encode
from provision.templating.filters.lists import MAX_ITEMS
from provision.templating.lookups.options import is_on


def random_string(
    scope: BaseScope,
    terms: list[Any],
    *,
    length: Any = 8,
    upper: bool = True,
    lower: bool = True,
    numbers: bool = True,
    special: bool = True,
    min_upper: Any = 0,
    min_lower: Any = 0,
    min_numeric: Any = 0,
    min_special: Any = 0,
    override_special: str | None = None,
    override_all: str | None = None,
    ignore_similar_chars: bool = False,
    similar_chars: str = "il1LoO0",
    base64: bool = False,
) -> list[str]:
    source, left_out = random.SystemRandom(), similar_chars if is_on(ignore_similar_chars) else ""

    def some(characters: str, count: int) -> list[str]:
        allowed = [character for character in characters if character not in left_out]
        if count > 0 and (not allowed or count > MAX_ITEMS):
            raise ValueError(f"it needs some characters to choose from, and a length of at most {MAX_ITEMS:,}")
        return source.choices(allowed, k=count)

    kinds = [
        (string.ascii_uppercase, upper, min_upper),
        (string.ascii_lowercase, lower, min_lower),
        (string.digits, numbers, min_numeric),
        (override_special or string.punctuation, special, min_special),
    ]
    chosen = [] if override_all else [each for characters, _, least in kinds for each in some(characters, int(least))]
    wanted = override_all or "".join(characters for characters, is_wanted, _ in kinds if is_on(is_wanted))
    chosen += some(wanted, int(length) - len(chosen))
    source.shuffle(chosen)
    return [b64encode("".join(chosen)) if is_on(base64) else "".join(chosen)]


PROVIDES = {"random_string": random_string}
