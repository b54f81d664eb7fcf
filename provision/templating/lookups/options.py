"""A lookup's options, which some also take inside a term: `lookup('ini', 'user section=db')`."""

from __future__ import annotations

import re
import shlex
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from provision.agent.failure import did_you_mean


def check_options(given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            hint = did_you_mean(name, known) or f"; it takes {', '.join(known) or 'none'}"
            raise ValueError(f"unknown option {name!r}{hint}")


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
