"""What the `slurm` keyword takes."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from provision.agent.failure import BadArgument
from provision.agent.fields import BOOL, Kind, ListOf, optional
from provision.agent.module import Spec
from provision.errors import Place

_USE_KEY = {"-t": "time", "--time": "time", "-p": "partition", "--partition": "partition", "-N": "nodes"}
_USE_KEY["--nodes"] = "nodes"
# They would break the agent's streams, start it twice, or hide the job from whoever must cancel it.
_RESERVED = (
    *("-l", "--label", "--pty", "-i", "--input", "-o", "--output", "-e", "--error", "-J", "--job-name", "--jobid"),
    *("-n", "--ntasks", "--ntasks-per-node", "--multi-prog", "--test-only", "--export", "-M", "--clusters", "--", ":"),
)


class _Word(Kind[str]):
    name = "text"

    def __init__(self, example: str, pattern: str = r"[^\s\0]*") -> None:
        self._example, self._pattern = example, pattern

    def parse(self, value: Any) -> str:
        text = str(getattr(value, "spelling", value))
        if isinstance(value, dict | list | bool) or not re.fullmatch(self._pattern, text):
            raise BadArgument(f"expected {self._example}, got {value!r:.60}")
        return text


def _abbreviates(flag: str, name: str) -> bool:
    """srun accepts a prefix of a long flag."""
    return flag == name or (len(flag) > 3 and flag.startswith("--") and name.startswith(flag))


class _Flags(Kind[list[str]]):
    name = "list of text"

    def parse(self, value: Any) -> list[str]:
        try:
            words = shlex.split(value) if isinstance(value, str) else ListOf(_Word("a flag", r"[^\0]+")).parse(value)
        except ValueError as error:
            raise BadArgument(str(error).lower()) from None
        for before, word in zip(["=", *words], words, strict=False):
            flag = word.partition("=")[0] if word.startswith("--") else re.sub(r"^-[vQuOsHXZE]*", "-", word)[:2]
            for key in (key for name, key in _USE_KEY.items() if _abbreviates(flag, name)):
                raise BadArgument(f"write `{key}:` instead of {flag}")
            if any(_abbreviates(flag, name) for name in _RESERVED):
                raise BadArgument(f"{flag} can't be used, since provision sets it or talks through srun's streams")
            if not word.startswith("-") and ("=" in before or not before.startswith("-")):
                raise BadArgument(f"expected flags such as [--exclusive, --mem-per-cpu=2G], got {word!r:.60}")
        return words


_COUNT = _Word("a number from 1", r"0*[1-9][0-9]{0,8}")
_TIME = _Word('a limit such as 90 (minutes), "2:00:00" or "1-12:00:00"', r"(?=.*[1-9])([0-9]+-)?[0-9]+(:[0-9]+){0,2}")


class Slurm(Spec):
    partition = optional(ListOf(_Word("a partition's name"), commas=True), "Partitions, the preferred one first.")
    time = optional(_TIME, "The job's time limit.")
    cpus = optional(_COUNT, "CPUs on each node.")
    nodes = optional(_COUNT, "Nodes. Tasks run on the first; perms and disk_usage use all.")
    mem = optional(_Word("a size such as 16G", r"([0-9]+([KMGTkmgt][Bb]?)?)?"), "Memory on each node.")
    account = optional(_Word("an account's name"), "The account to charge.")
    qos = optional(_Word("a QOS's name"), "The quality of service.")
    constraint = optional(_Word("features such as v100-32g"), "Features that the nodes must have.")
    hint = optional(_Word("a hint such as nomultithread"), "srun's --hint.")
    gres = optional(_Word("resources such as gpu:1"), "Generic resources on each node.")
    args = optional(_Flags(), "Any other flags for srun.")

    @classmethod
    def parse_keyword(cls, value: Any) -> dict[str, Any] | None:
        """None if it is switched off."""
        if isinstance(value, Mapping):
            return cls.parse(value)
        try:
            return {} if BOOL.parse(value) else None
        except BadArgument:
            raise BadArgument(
                f'expected true, false or a mapping such as {{time: "1:00:00"}}, got {value!r:.60}'
            ) from None


@dataclass(frozen=True, eq=False)
class Placement:
    """One use of the keyword. The tasks that have the same one share a job."""

    written: Any
    place: Place
    outer: Placement | None
    delegate: Any  # the `delegate_to` in effect where it is written

    def is_within(self, other: Placement) -> bool:
        return self is other or (self.outer is not None and self.outer.is_within(other))
