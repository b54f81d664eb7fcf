"""Truth and membership."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from typing import Any

from provision.templating.filters.lists import difference
from provision.templating.markers import Decrypted


def truthy(value: Any, convert_bool: bool = False) -> bool:
    if convert_bool and isinstance(value, str) and value.strip().lower() in ("n", "no", "off", "0", "false", "f"):
        return False
    return bool(value)


def subset(items: Iterable[Any], others: Iterable[Any]) -> bool:
    return not list(difference(items, others))


PROVIDES = {
    "all": all,
    "any": any,
    "contains": operator.contains,
    "falsy": lambda value, convert_bool=False: not truthy(value, convert_bool),
    "truthy": truthy,
    "vault_encrypted": lambda value: isinstance(value, Decrypted),
    **dict.fromkeys(["nan", "isnan"], lambda value: isinstance(value, float) and math.isnan(value)),
    **dict.fromkeys(["subset", "issubset"], subset),
    **dict.fromkeys(["superset", "issuperset"], lambda items, others: subset(others, items)),
}
