"""What the doctor reports."""

from typing import Dict, List, Mapping, NamedTuple, Tuple

_MAX_NAMES = 3


class EnvFinding(NamedTuple):
    kind: str
    cause: str
    fix: str
    about: Tuple[str, ...] = ()  # the packages, modules or libraries whose failure it would explain

    def as_result(self) -> Dict[str, str]:
        return {"kind": self.kind, "cause": self.cause, "fix": self.fix}


def first_few(names: List[str]) -> str:
    return ", ".join(names[:_MAX_NAMES]) + (f" and {len(names) - _MAX_NAMES:,} more" if len(names) > _MAX_NAMES else "")


def module_hint(variables: Mapping[str, str]) -> str:
    modules = variables.get("LOADEDMODULES")
    return f" (a loaded module may set it: {first_few(modules.split(':'))})" if modules else ""
