"""YAML as data. What is read here is never a template."""

from __future__ import annotations

from typing import Any

import yaml

from provision.source.values import plain
from provision.source.yaml_reader import MAX_DEPTH, MAX_VALUES
from provision.templating.base_scope import to_plain_data

_Loader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_Dumper: Any = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


def to_yaml(value: Any, default_flow_style: bool | None = None, **options: Any) -> str:
    options = {"allow_unicode": True, "default_flow_style": default_flow_style, **plain(options)}
    return str(yaml.dump(plain(to_plain_data(value)), Dumper=_Dumper, **options))


def to_nice_yaml(value: Any, indent: int = 4, default_flow_style: bool = False, **options: Any) -> str:
    return to_yaml(value, default_flow_style, indent=indent, **options)


def from_yaml(text: Any) -> Any:
    if not isinstance(text, str):
        return text
    documents = from_yaml_all(text)
    if len(documents) > 1:
        raise ValueError("from_yaml was given several documents; use from_yaml_all")
    return documents[0] if documents else None


def from_yaml_all(text: Any) -> Any:
    if not isinstance(text, str):
        return [] if text is None else text
    try:
        _check_size(str(text))
        return list(yaml.load_all(str(text), Loader=_Loader))
    except yaml.YAMLError as error:
        raise ValueError(f"this text is not valid YAML ({' '.join(str(error).split())})") from None


def _check_size(text: str) -> None:
    """The text may come from a target, so measure what its aliases expand to before building it."""
    count, sizes, opened = 0, dict[str, int](), list[tuple[str, int]]()
    for event in yaml.parse(text, Loader=_Loader):
        count += sizes.get(event.anchor or "", 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor or "", count))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = count - before
        if count > MAX_VALUES or len(opened) > MAX_DEPTH:
            raise ValueError(f"this YAML is over the limit of {MAX_VALUES:,} values or {MAX_DEPTH} levels")


PROVIDES = {"from_yaml": from_yaml, "from_yaml_all": from_yaml_all, "to_nice_yaml": to_nice_yaml, "to_yaml": to_yaml}
