"""Builds that the solver takes where it can. They are pins, and those that it names in a conflict are loosened."""

import re
from typing import Dict, Iterator, List, Mapping, Sequence, Tuple

from provision.agent.tools.conda.specs import MatchSpec, parse_spec

_CONFLICT = re.compile(r"Could not solve|Unsatisfiable|PackagesNotFound|ConflictError|problems while solving")
_FOR_ONE_PYTHON = re.compile(r"(py|cp)\d\d")
_MAX_CONFLICTS = 30  # each costs a solve

_Installed = Mapping[str, Tuple[str, str, str]]


class PreferredBuilds:
    def __init__(self, pins: Sequence[str], specs: Sequence[str], installed: _Installed) -> None:
        self._wanted = {name: (version, build) for name, version, build in (pin.split("=") for pin in pins)}
        self._before, self._conflicts = installed, 0
        # What is there already was asked for by an earlier task. An empty build stands for any.
        self._held = {name: one for name, one in self._wanted.items() if installed.get(name, (name, *one))[1:] == one}
        for spec in filter(None, map(parse_spec, specs)):
            while spec.name in self._held and not self._admits(spec.name, spec.version, spec.build):
                self._loosen(spec.name)
        if "python" in self._wanted and "python" not in self._held:
            self._free_python_builds()

    def _admits(self, name: str, version: str, build: str) -> bool:
        held_version, held_build = self._held[name]
        return MatchSpec(name, version, build if held_build else "*").admits(held_version, held_build)

    def variables(self) -> Dict[str, str]:
        pins = [f"{name}={one}={build}" if build else f"{name}=={one}" for name, (one, build) in self._held.items()]
        return {"CONDA_PINNED_PACKAGES": "&".join(pins), "MAMBA_PINNED_PACKAGES": ",".join(pins)} if pins else {}

    def give_way(self, output: str) -> bool:
        """Whether a failed solve is worth another try."""
        conflict = _CONFLICT.search(output)
        named = self._named_in(output[conflict.start() :]) if conflict else []
        # Nearly every conflict mentions Python, which is the last that should move.
        for name in [name for name in named if name != "python"] or named:
            self._loosen(name)
        self._conflicts += 1
        return bool(named) and self._conflicts <= _MAX_CONFLICTS

    def _named_in(self, text: str) -> List[str]:
        """mamba names the pins. conda shows them as specs like any other."""
        for pattern in (r"pin on {0} ", r"(?<![\w.-]){0}[ =]+{1}(?![\w.])", r"(?<![\w./-]){0}[ =<>]+\d"):
            patterns = {name: pattern.format(re.escape(name), re.escape(one[0])) for name, one in self._held.items()}
            named = [name for name in patterns if re.search(patterns[name], text)]
            if named:
                return named
        return []

    def _loosen(self, name: str) -> None:
        """First the build, then the version."""
        version, build = self._held.pop(name)
        if build:
            self._held[name] = (version, "")

    def _free_python_builds(self) -> None:
        """Otherwise each compiled package would cost a solve of its own."""
        self._held.pop("python_abi", None)
        for name in [name for name, (_, build) in self._held.items() if _FOR_ONE_PYTHON.search(build)]:
            self._loosen(name)

    def given_up(self, installed: _Installed) -> Iterator[str]:
        for name, (version, _) in sorted(self._wanted.items()):
            if name in installed and installed[name] != self._before.get(name) and installed[name][1] != version:
                yield f"{name} could not stay at {version}, and is now {installed[name][1]}"
