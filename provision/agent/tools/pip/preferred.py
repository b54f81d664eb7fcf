"""Versions that pip takes where it can. They are constraints, and those that pip names in a conflict are dropped."""

import re
from typing import Dict, Iterator, Optional, Sequence

from provision.agent.tools.pip.probe import canonical

HELD_HINT = "Other packages were held at their earlier versions. In an env's playbook, -e env_upgrade=all frees them."

_CONFLICT = re.compile(r"The conflict is caused by|No solution found|Could not find a version|Cannot install")
_ADVICE = "To fix this you could try"


class PreferredVersions:
    def __init__(self, pins: Sequence[str], installed: Dict[str, str]) -> None:
        self._wanted = {canonical(name): version for name, _, version in (pin.partition("==") for pin in pins)}
        self._before = installed
        # What is there already was asked for by an earlier task, or by conda, and must not be replaced.
        self._held = {name: one for name, one in self._wanted.items() if installed.get(name, one) == one}
        self._postponed = set(self._wanted) - set(self._held)

    def constraints(self) -> Optional[bytes]:
        return "".join(f"{name}=={version}\n" for name, version in self._held.items()).encode() or None

    def give_way(self, output: str) -> bool:
        """Whether a failed install is worth another try."""
        conflict = _CONFLICT.search(output)
        text = output[conflict.start() :].partition(_ADVICE)[0] if conflict else ""
        for pattern in (r"\(constraint\) ([\w.-]+)", r"([\w.-]+)==", r"(?m)^ +([\w.-]+) \S+ depends on"):
            named = set(map(canonical, re.findall(pattern, text))) & set(self._held)
            if named:
                self._held = {name: version for name, version in self._held.items() if name not in named}
                return True
        return False

    def hold_replaced(self, installed: Dict[str, str]) -> bool:
        """Whether pip replaced a package that was there, such as a venv's setuptools, with another than we prefer."""
        replaced = {name: self._wanted[name] for name in self._postponed if self._has_moved(name, installed)}
        self._held.update(replaced)
        return bool(replaced)

    def given_up(self, installed: Dict[str, str]) -> Iterator[str]:
        for name in sorted(name for name in self._wanted if self._has_moved(name, installed)):
            yield f"{name} could not stay at {self._wanted[name]}, and is now {installed[name]}"

    def _has_moved(self, name: str, installed: Dict[str, str]) -> bool:
        return name in installed and installed[name] not in (self._wanted[name], self._before.get(name))
