"""Quoting, comments and regular expressions."""

from __future__ import annotations

import re
import shlex
from typing import Any

# What opens the comment, starts each line, and closes it.
_COMMENT_STYLES = {
    "plain": ("", "# ", ""),
    "erlang": ("", "% ", ""),
    "c": ("", "// ", ""),
    "cblock": ("/*", " * ", " */"),
    "xml": ("<!--", " - ", "-->"),
}


def comment(
    text: str,
    style: str = "plain",
    *,
    beginning: str | None = None,
    decoration: str | None = None,
    end: str | None = None,
    newline: str = "\n",
    prefix: str | None = None,
    prefix_count: int = 1,
    postfix: str | None = None,
    postfix_count: int = 1,
) -> str:
    if style not in _COMMENT_STYLES:
        raise ValueError(f"a comment's style is one of {', '.join(_COMMENT_STYLES)}, not {style!r}")
    beginning, decoration, end = (
        usual if given is None else given
        for usual, given in zip(_COMMENT_STYLES[style], (beginning, decoration, end), strict=True)
    )
    bare = decoration.rstrip()
    prefix, postfix = bare if prefix is None else prefix, bare if postfix is None else postfix
    *inner, last = text.split(newline)
    lines = [
        *([beginning] if beginning else []),
        *(["" if prefix == newline else prefix] * int(prefix_count) if prefix else []),
        *(decoration + line if line else bare for line in inner),
        decoration + last,
        *[postfix] * int(postfix_count),
        *([end] if end else []),
    ]
    return newline.join(lines)


def quote(value: Any) -> str:
    return shlex.quote("" if value is None else str(value))


def split(text: Any, sep: str | None = None, maxsplit: int = -1) -> list[str]:
    if not isinstance(text, str):
        raise TypeError(f"split needs text, not {repr(text)[:60]}; add | string")
    return text.split(sep, maxsplit)


def compiled(pattern: str, ignorecase: bool = False, multiline: bool = False) -> re.Pattern[str]:
    try:
        return re.compile(pattern, (re.IGNORECASE if ignorecase else 0) | (re.MULTILINE if multiline else 0))
    except re.error as error:
        raise ValueError(f"{pattern!r} is not a valid regular expression: {error}") from None


def regex_escape(string: Any, re_type: str = "python") -> str:
    if re_type not in ("python", "posix_basic"):
        raise ValueError(f"re_type is python or posix_basic, not {re_type!r}")
    return re.escape(str(string)) if re_type == "python" else re.sub(r"[\[\].^$*\\]", r"\\\g<0>", str(string))


def regex_findall(value: Any, regex: str, multiline: bool = False, ignorecase: bool = False) -> list[Any]:
    return compiled(regex, ignorecase, multiline).findall(str(value))


def regex_replace(
    value: Any,
    pattern: str = "",
    replacement: str = "",
    ignorecase: bool = False,
    multiline: bool = False,
    count: int = 0,
    mandatory_count: int = 0,
) -> str:
    replaced, times = compiled(pattern, ignorecase, multiline).subn(replacement, str(value), count)
    if mandatory_count and times != mandatory_count:
        raise ValueError(f"{pattern!r} matched {times} times, but mandatory_count is {mandatory_count}")
    return replaced


def regex_search(value: Any, regex: str, *groups: str, ignorecase: bool = False, multiline: bool = False) -> Any:
    wanted: list[int | str] = []
    for group in groups:
        reference = re.fullmatch(r"\\([0-9]+)|\\g<(\w+)>", group)
        if reference is None:
            raise ValueError(rf"regex_search names a group as '\1' or '\g<name>', not '{group}'")
        name = reference[1] or reference[2]
        wanted.append(int(name) if name.isdecimal() else name)
    found = compiled(regex, ignorecase, multiline).search(str(value))
    return found and ([found[group] for group in wanted] if wanted else found[0])


PROVIDES = {
    "comment": comment,
    "quote": quote,
    "regex_escape": regex_escape,
    "regex_findall": regex_findall,
    "regex_replace": regex_replace,
    "regex_search": regex_search,
    "split": split,
}
