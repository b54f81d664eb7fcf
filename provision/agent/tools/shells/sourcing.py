"""Which files a shell script sources, as far as reading it can tell."""

import re
from typing import Dict, Iterator

_WORD = r"""((?:"[^"\n]*"|'[^'\n]*'|\\.|[^\s;&|()<>"'\\])+)"""
_STATEMENT = re.compile(
    rf"(?:^|[;&|({{]|\b(?:then|else|do|and|export)\s)\s*(?:(?:\\?\.|source|for\s+\w+\s+in)\s+{_WORD}|(\w+)={_WORD})",
    re.MULTILINE,
)
_PART = re.compile(r"""'([^']*)'|\$(\w+)|\$\{(\w+)(?::?-([^}]*))?\}|\\(.)|"([^"]*)\"""")


def without_comments(script: str) -> str:
    return re.sub(r"(?m)^[ \t]*#.*", "", script)


class SourceFinder:
    """Remembers the variables that each script sets, for the scripts that follow."""

    def __init__(self, home: str, environment: Dict[str, str]) -> None:
        self._variables = {**environment, "HOME": home}

    def sourced(self, script: str) -> Iterator[str]:
        for file, variable, value in _STATEMENT.findall(without_comments(script)):
            if variable:
                self._variables[variable] = self._unquoted(value)
                continue
            path = self._unquoted(file)
            # A run never changes the system's files.
            if "\0" not in path and not path.startswith(("/etc/", "/usr/")):
                yield path

    def _unquoted(self, word: str, in_quotes: bool = False) -> str:
        """A shell word's value, with NUL for what only running it could tell."""

        def part(match: "re.Match[str]") -> str:
            single, name, braced, fallback, escaped, double = match.groups()
            if name or braced:
                return self._variables.get(name or braced) or (self._unquoted(fallback) if fallback else "\0")
            if single is not None:
                return match.group() if in_quotes else str(single)
            return str(escaped) if double is None else self._unquoted(double, in_quotes=True)

        home = self._variables["HOME"] if word.startswith("~/") and not in_quotes else ""
        return home + _PART.sub(part, word[bool(home) :])
