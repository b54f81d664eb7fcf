"""Ansible's patterns: `students:&alpha:!lead`, `web*`, `~regex`, `group[0:2]` and `@file`."""

from __future__ import annotations

import fnmatch
import ipaddress
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from provision.agent.failure import did_you_mean
from provision.errors import InputError, Place
from provision.source.files import read_text, shown
from provision.source.ranges import expand, split_outside_brackets

LOCAL_NAMES = ("localhost", "127.0.0.1", "::1")

_SUBSCRIPT = re.compile(r"(.+)\[(?:(-?[0-9]{1,18})|([0-9]{0,18})[:-](-?[0-9]{1,18})?)\]")


class Selector:
    def __init__(
        self, targets: Collection[str], groups: Mapping[str, list[str]], machines: Mapping[str, list[str]]
    ) -> None:
        self.targets = targets
        self.groups = groups
        self.machines = machines

    def select(self, pattern: str, place: Place | None, strict: bool) -> list[str]:
        terms = list(self._terms(pattern, place))
        if not terms:
            raise InputError("the pattern is empty; name a user, cluster, group or target, or 'all'", place)
        by_sign: dict[str, list[list[str]]] = {"": [], "&": [], "!": []}
        for term, at in terms:
            sign = term[0] if term[0] in "&!" else ""
            name = term.removeprefix(sign).strip()
            # Where a host and a group share a name, Ansible takes the bare name alone for the host.
            matched = [term] if term in self.targets else self._match(name, at)
            if matched is None and strict:
                raise InputError(f"{name!r} matches nothing in the inventory{self._hint(name)}", at)
            by_sign[sign].append(matched or [])
        chosen = dict.fromkeys(name for names in by_sign[""] or [self.groups["all"]] for name in names)
        kept = set(chosen).intersection(*by_sign["&"]).difference(*by_sign["!"])
        return [name for name in chosen if name in kept]

    def _terms(self, pattern: str, place: Place | None, in_file: bool = False) -> Iterator[tuple[str, Place | None]]:
        for part in split_outside_brackets(pattern, ","):
            if part.startswith("@") and not in_file:
                path = Path(part[1:]).expanduser()
                for number, line in enumerate(read_text(path).split("\n"), 1):
                    yield from self._terms(line.partition("#")[0], Place(shown(path), number), in_file=True)
                continue
            part = unicodedata.normalize("NFC", part)
            for piece in [part] if self._is_whole(part) else split_outside_brackets(part, ":"):
                words = [piece] if self._is_whole(piece) else split_outside_brackets(piece, " \t\n")
                yield from ((word, place) for word in words)

    def _is_whole(self, term: str) -> bool:
        name = term.lstrip("&!").strip()
        if name in self.targets or name in self.groups:
            return True
        try:
            ipaddress.IPv6Address(name)
        except ValueError:
            return False
        return True

    def _match(self, name: str, place: Place | None) -> list[str] | None:
        """None if nothing has that name, which is not the same as a group with no members."""
        if (exact := self._exact(name)) is not None:
            return exact
        if name.startswith("~"):
            try:
                return self._search(re.compile(name[1:]))
            except (re.error, OverflowError, RecursionError) as error:
                raise InputError(f"{name!r} is not a valid regular expression: {error}", place) from None
        if (subscript := _SUBSCRIPT.fullmatch(name)) and (whole := self._named(subscript[1])) is not None:
            first, last = int(subscript[2] or subscript[3] or 0), int(subscript[2] or subscript[4] or -1)
            return whole[first : last + 1 or None] or None
        return self._range(name) or self._named(name)

    def _exact(self, name: str) -> list[str] | None:
        if name in self.groups:
            return self.groups[name]
        if name in self.targets:
            return [name]
        if name in self.machines:
            return self.machines[name]
        if name in LOCAL_NAMES:
            return [next((alias for alias in LOCAL_NAMES if alias in self.targets), name)]
        return None

    def _named(self, name: str) -> list[str] | None:
        if any(character in name for character in "*?["):
            return self._search(re.compile(fnmatch.translate(name)))
        return self._exact(name)

    def _range(self, name: str) -> list[str] | None:
        """`new_user@ml[01-04]`, as our output shows it. Every name in the range must exist."""
        try:
            found = [self._exact(each) for each in expand(name, None)]
        except InputError:
            return None
        return None if None in found else [target for targets in found for target in targets or ()]

    def _search(self, regex: re.Pattern[str]) -> list[str] | None:
        found = [members for name, members in self.groups.items() if regex.match(name)]
        found += [[name] for name in self.targets if regex.match(name)]
        found += [members for name, members in self.machines.items() if regex.match(name)]
        return list(dict.fromkeys(name for members in found for name in members)) if found else None

    def _hint(self, name: str) -> str:
        known = [*self.groups, *self.machines, *self.targets]
        return did_you_mean(name, known) or "; `provision inventory` lists the targets"
