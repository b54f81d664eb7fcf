"""A lookup's options, which some also take inside a term: `lookup('ini', 'user section=db')`."""

from __future__ import annotations

import re
import shlex
import warnings
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from provision.agent.failure import did_you_mean
from provision.source.yaml_reader import SourceWarning


def check_options(given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            hint = did_you_mean(name, known) or f"; it takes {', '.join(known) or 'none'}"
            raise ValueError(f"unknown option {name!r}{hint}")


def known_options(given: Mapping[str, Any], known: Collection[str], lookup: str) -> dict[str, Any]:
    """For where Ansible passes over the others. They get a warning, or an error if they look like a slip."""
    check_options([name for name in given if did_you_mean(name, known)], known)
    try:
        check_options(given, known)
    except ValueError as error:
        warnings.warn(SourceWarning(f"lookup '{lookup}': {error} [it has no effect]"), stacklevel=1)
    return {name: value for name, value in given.items() if name in known}


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if value not in choices:
        raise ValueError(f"{name} is one of {', '.join(choices)}, not {value!r}")


def split_term(term: Any, options: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """The term's subject, and `options` with the term's own on top."""
    text = str(term)
    start = re.search(r"(?:^|\s)\w+=", text)
    if start is None:
        return text, dict(options)
    words = shlex.shlex(text[start.start() :], posix=True)
    words.whitespace_split, words.commenters, words.escape = True, "", ""
    subject, inline = [text[: start.start()].strip()], {}
    for word in words:
        name, equals, value = word.partition("=")
        if equals:
            inline[name] = value
        else:
            subject.append(word)
    check_options(inline, options)
    return " ".join(subject).strip(), {**options, **inline}


def is_on(value: Any) -> bool:
    return str(value).lower() in ("true", "yes", "on", "1", "y", "t")
