"""The files that describe a conda env: environment.yml, a list of specs, and an explicit list of URLs."""

import os
import re
from typing import Any, Dict, List, NamedTuple, Optional, Tuple

from provision.agent.failure import Failure

_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^']|'')*'"""
_KEY = re.compile(rf"""({_QUOTED}|[^\s'"\[{{-][^\s]*?)\s*:(?:\s+(.*))?""")


class Description(NamedTuple):
    specs: List[str]
    channels: List[str]
    urls: List[str]  # of an explicit list
    pip: List[str]
    variables: Dict[str, str]
    name: Optional[str] = None


def read_description(path: str, data: bytes) -> Description:
    text = os.fsdecode(data[3:] if data.startswith(b"\xef\xbb\xbf") else data)
    if not path.endswith((".yml", ".yaml")):
        lines = [line for line in (re.sub(r"(^|\s)#.*", "", line).strip() for line in text.splitlines()) if line]
        if "@EXPLICIT" in lines:
            return Description([], [], [line for line in lines if line != "@EXPLICIT"], [], {})
        return Description(lines, [], [], [], {})
    found = read_yaml(path, text)
    dependencies, channels, variables = (found.get(key) or [] for key in ("dependencies", "channels", "variables"))
    if "dependencies" not in found or not isinstance(dependencies, list):
        raise Failure(f"{path}: expected `dependencies:` and a list of packages")
    specs = [item for item in dependencies if isinstance(item, str)]
    pip: List[str] = []
    for item in (item for item in dependencies if not isinstance(item, str)):
        if not isinstance(item, dict) or set(item) != {"pip"} or not _is_texts(item["pip"] or []):
            raise Failure(f"{path}: among the dependencies, expected a package or `pip:` with a list; got {item!r}")
        pip += item["pip"] or []
    if not _is_texts(channels) or (variables and not isinstance(variables, dict)):
        raise Failure(f"{path}: `channels` must be a list, and `variables` a mapping")
    return Description(specs, channels, [], pip, {k: v or "" for k, v in dict(variables).items()}, found.get("name"))


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def read_yaml(path: str, text: str) -> Dict[str, Any]:
    """The plain YAML of conda's files: mappings, lists, and lists in brackets on one line. Every value is text."""
    lines = []
    for number, line in enumerate(text.splitlines(), 1):
        line = re.sub(rf"((?:^|(?<=[\s\[,]))(?:{_QUOTED}))|(?:^|\s)#.*", lambda m: m.group(1) or "", line).rstrip()
        if line and line != "---":
            lines.append((len(line) - len(line.lstrip()), line.strip(), f"{path}:{number}"))
    lines.reverse()
    found = _block(lines) if lines else {}
    if lines or not isinstance(found, dict):
        raise _too_clever(lines[-1][2] if lines else path)
    return found


def _too_clever(place: str) -> Failure:
    return Failure(f"{place}: expected `key: value` or `- item`, each on one line, without anchors or braces")


def _is_item(text: str) -> bool:
    return text == "-" or text.startswith("- ")


def _block(lines: List[Tuple[int, str, str]]) -> Any:
    """Takes one value's lines off the end of `lines`."""
    indent, text, place = lines[-1]
    if _is_item(text):
        items = []
        while lines and lines[-1][0] == indent and _is_item(lines[-1][1]):
            _, text, place = lines.pop()
            rest = text[1:].lstrip()
            lines.append((indent + max(1, len(text) - len(rest)), rest, place))
            items.append(_block(lines))
        return items
    if not _KEY.fullmatch(text):
        return _scalar(lines.pop()[1], place)
    mapping = {}
    while lines and lines[-1][0] == indent:
        _, text, place = lines.pop()
        match = _KEY.fullmatch(text)
        if not match:
            raise _too_clever(place)
        goes_on = lines and (lines[-1][0] > indent or (lines[-1][0] == indent and _is_item(lines[-1][1])))
        value = _scalar(match.group(2), place) if match.group(2) else _block(lines) if goes_on else None
        mapping[_scalar(match.group(1), place)] = value
    return mapping


def _scalar(text: str, place: str) -> Any:
    if re.fullmatch(_QUOTED, text):
        return text[1:-1].replace("''", "'") if text[0] == "'" else re.sub(r'\\(["\\])', r"\1", text[1:-1])
    if text.startswith("[") and text.endswith("]"):
        items = re.findall(rf"\s*({_QUOTED}|[^,]+)\s*(?:,|$)", text[1:-1].strip())
        return [_scalar(item.strip(), place) for item in items]
    if not text or text[0] in "[{&*|>!'\"":
        raise _too_clever(place)
    return text
