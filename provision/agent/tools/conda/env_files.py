"""The files that describe a conda env: environment.yml, a list of specs, and an explicit list of URLs."""

import re
import sys
from typing import Any, Dict, Iterator, List, NamedTuple, Optional

from provision.agent.failure import Failure
from provision.agent.tools.conda.yaml_reader import read_yaml as read_yaml
from provision.agent.tools.pip.requirements import decoded

_SELECTORS = ("sel(unix)", "sel(linux)", "sel(osx)", "sel(win)")


class EnvSpec(NamedTuple):
    specs: List[str]
    channels: List[str]
    urls: List[str]  # of an explicit list
    pip: List[str]
    variables: Dict[str, str]
    name: Optional[str] = None


def read_description(path: str, data: bytes) -> EnvSpec:
    text = decoded(data)
    if not path.endswith((".yml", ".yaml")):
        lines = [line for line in (re.sub(r"(^|\s)#.*", "", line).strip() for line in text.splitlines()) if line]
        if "@EXPLICIT" in lines:
            return EnvSpec([], [], [line for line in lines if line != "@EXPLICIT"], [], {})
        return EnvSpec(lines, [], [], [], {})
    found = read_yaml(path, text)
    dependencies, channels, variables = (found.get(key) or [] for key in ("dependencies", "channels", "variables"))
    if not isinstance(dependencies, list) or not {"dependencies", "name", "prefix"} & set(found):
        raise Failure(f"{path}: expected `dependencies:` and a list of packages")
    specs: List[str] = []
    pip: List[str] = []
    for item in _selected(dependencies):
        [(key, value)] = item.items() if isinstance(item, dict) else [("", item)]
        if isinstance(item, str):
            specs.append(item)
        elif key == "pip" and isinstance(value or [], list) and _is_texts(list(_selected(value or []))):
            pip += _selected(value or [])
        else:
            got = f"`{key}:`" if key else "a list in the list"
            raise Failure(f"{path}: among the dependencies, expected a package or `pip:` with a list; got {got}")
    channels, variables = [channels] if isinstance(channels, str) else channels, variables or {}
    if not (_is_texts(channels) and isinstance(variables, dict) and _is_texts([v or "" for v in variables.values()])):
        raise Failure(f"{path}: `channels` must be a list, and `variables` a mapping")
    return EnvSpec(specs, channels, [], pip, {k: v or "" for k, v in variables.items()}, found.get("name"))


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _selected(items: List[Any]) -> Iterator[Any]:
    """Without the empty items, and with what micromamba's `sel(linux): ...` means on this machine."""
    here = ("sel(unix)", "sel(osx)" if sys.platform == "darwin" else "sel(linux)")
    for item in filter(None, items):
        for key, value in item.items() if isinstance(item, dict) else [(None, item)]:
            if key in here:
                yield from filter(None, value if isinstance(value, list) else [value])
            elif key not in _SELECTORS:
                yield value if key is None else {key: value}
