"""The part of rsync's command line that synchronize understands: switches, --chmod and filter rules."""

import re
import shlex
from typing import Dict, List, NamedTuple, Pattern, Sequence

from provision.agent.failure import BadArgument
from provision.agent.modes import Mode

_LETTERS = {
    **{name[0]: name for name in ("recursive", "links", "perms", "times", "owner", "group", "checksum", "dirs")},
    "u": "update",
    "L": "copy-links",
}
_SWITCHES = (*_LETTERS.values(), "archive", "delete", "delete-excluded", "existing", "ignore-existing")
# These only affect rsync's output or transport, or ask for what we do anyway.
_IGNORED = (
    *("verbose", "quiet", "compress", "progress", "partial", "human-readable", "motd", "stats", "itemize-changes"),
    *("omit-dir-times", "delay-updates", "whole-file", "mkpath", "timeout"),
    *("info", "bwlimit", "compress-level", "contimeout", "partial-dir", "protect-args", "numeric-ids"),
    *("omit-link-times", "blocking-io", "ipv4", "ipv6"),
)
_IGNORED_LETTERS = "vqzPhiOWF"
_WILDCARDS = {"**": ".*", "*": "[^/]*", "?": "[^/]"}


class Rule(NamedTuple):
    includes: bool
    pattern: Pattern[str]  # for a name from the top of the transfer, with a final slash if it is a folder's


def rule_of(text: str, base: str = "") -> Rule:
    """`base` is the folder of the .rsync-filter that holds the rule."""
    match = re.fullmatch(r"(-|\+|exclude|include)[ _](.+)", text, re.DOTALL)
    if not match:
        raise BadArgument(f"the filter rule '{text}' is not supported; use '- PATTERN' or '+ PATTERN'")
    pattern = match.group(2)
    start = re.escape(base + "/" * bool(base)) if pattern.startswith("/") else "(?:.*/)?"
    end = "/.*" if pattern.endswith("/***") else "/" if pattern.endswith("/") else "/?"
    body = re.sub(r"/\*\*\*$", "", pattern).strip("/")
    parts = re.findall(r"\*\*|\[[!^]?\]?[^]]*\]|\\.|.", body, re.DOTALL)
    try:
        compiled = re.compile(f"{start}{''.join(map(_translated, parts))}(?<!/){end}", re.DOTALL)
    except re.error as error:
        raise BadArgument(f"the pattern '{pattern}' is not valid: {error}") from None
    return Rule(match.group(1) in ("+", "include"), compiled)


def _translated(part: str) -> str:
    if len(part) > 2:
        return "[^" + part[2:] if part[1] == "!" else part
    return _WILDCARDS.get(part) or re.escape(part[-1])


def is_excluded(rules: Sequence[Rule], name: str, is_folder: bool) -> bool:
    return next((not rule.includes for rule in rules if rule.pattern.fullmatch(name + "/" * is_folder)), False)


class RsyncOptions:
    def __init__(self, written: Sequence[str]) -> None:
        """Raises BadArgument."""
        self.switches: Dict[str, bool] = {}
        self.rules: List[Rule] = []
        self._chmod: List[str] = []
        try:
            words = [word for text in written for word in _words(text)]
        except ValueError as error:
            raise BadArgument(str(error)) from None
        while words:
            self._take(words.pop(0), words)

    def _take(self, word: str, rest: List[str]) -> None:
        name, equals, value = word[2:].partition("=") if word.startswith("--") else ("", "", "")
        plain = re.sub("^no-", "", name)
        plain = re.sub("^delete-(after|before|during|delay)$", "delete", _LETTERS.get(plain, plain))
        if name in ("exclude", "include", "filter", "chmod") and (equals or rest):
            value = value if equals else rest.pop(0)
            if name == "chmod":
                self._chmod += value.split(",")
                for is_folder in (True, False):  # to refuse a bad one now
                    self.chmod(0, is_folder)
            elif value:
                self.rules.append(rule_of(value if name == "filter" else f"{name} {value}"))
        elif plain in _SWITCHES:
            self.switches[plain] = not name.startswith("no-")
        elif re.fullmatch(f"-[a{''.join(_LETTERS)}{_IGNORED_LETTERS}]+", word):
            self.switches.update({_LETTERS.get(c, "archive"): True for c in word[1:] if c not in _IGNORED_LETTERS})
        elif plain not in _IGNORED:
            known = ", ".join(f"--{name}" for name in ("exclude", "include", "filter", "chmod", *_SWITCHES))
            raise BadArgument(f"'{word}' is not supported; use {known}, or run rsync in a command task")

    def chmod(self, mode: int, is_folder: bool) -> int:
        for clause in self._chmod:
            if not clause.startswith("F" if is_folder else "D"):
                try:
                    mode = Mode(clause.lstrip("DF")).apply(mode, is_folder, 0)
                except ValueError:
                    raise BadArgument(f"--chmod: '{clause}' is not a mode") from None
        return mode


def _words(text: str) -> List[str]:
    """An item may be `--exclude=my notes`, `--exclude 'my notes'` or several options."""
    is_whole = re.match(r"--[\w-]+=[^'\"]*$", text) and " --" not in text
    return [text] if is_whole else shlex.split(text)
