"""Whether an installed conda package meets a spec such as `pytorch::pytorch>=1.8,<2` or `numpy=1.26=py311*`."""

import fnmatch
import itertools
import re
from typing import List, NamedTuple, Optional, Tuple, Union

_SPEC = re.compile(r"(?:(?P<channel>\S+)::)?(?P<name>[\w.+-]+)\s*(?P<rest>[^\[\]()]*)")
_CLAUSE = re.compile(r"(==|!=|<=|>=|~=|<|>|=)?([\w.+!*]+)")

_Piece = Tuple[int, Union[int, str]]
_ZERO: _Piece = (2, 0)
_RANKS = {"*": -1, "dev": 0, "post": 3}


class MatchSpec(NamedTuple):
    name: str
    version: str = "*"
    build: str = "*"
    channel: str = ""

    def admits(self, version: str, build: str) -> bool:
        options = (option.split(",") for option in self.version.split("|"))
        holds = any(all(_matches(clause, version.lower()) for clause in option) for option in options)
        return holds and fnmatch.fnmatchcase(build, self.build)


def name_in(text: str) -> str:
    return re.split(r"[\s=<>!~\[]", text.strip().rpartition("::")[2])[0].lower()


def parse_spec(text: str) -> Optional[MatchSpec]:
    """None for a form that only the solver can judge."""
    match = _SPEC.fullmatch(text.strip())
    if not match or match.group("name").endswith((".conda", ".tar.bz2")):
        return None
    rest = re.sub(r"\s*([,|])\s*", r"\1", re.sub(r"([=<>!~])\s+", r"\1", match.group("rest").strip()))
    version, *builds = re.split(r"\s+|(?<=[\w*])=(?!=)", rest)
    if builds and re.fullmatch(r"=[\w.+!]+", version):
        version = version[1:]  # with a build, `=1.2` is exact
    version = version.lower() or "*"
    if len(builds) > 1 or not all(_CLAUSE.fullmatch(clause) for clause in re.split("[,|]", version)):
        return None
    return MatchSpec(match.group("name").lower(), version, builds[0] if builds else "*", match.group("channel") or "")


def _matches(clause: str, version: str) -> bool:
    match = _CLAUSE.fullmatch(clause)
    assert match
    operator, wanted = match.group(1) or "==", match.group(2)
    stem = wanted.rstrip("*").rstrip(".") if operator in ("=", "==") else re.sub(r"\.\*$", "", wanted)
    if "*" in stem.rstrip("*"):
        return fnmatch.fnmatchcase(version, wanted) != (operator == "!=")
    if operator == "=" or (stem != wanted and operator in ("==", "!=")):
        return (not stem or _starts_with(version, stem)) != (operator == "!=")
    (public, _, local), (wanted_public, _, wanted_local) = version.partition("+"), stem.partition("+")
    order = _compare(_key(public), _key(wanted_public)) or _compare(_key(local), _key(wanted_local))
    if operator == "~=":
        return order >= 0 and _starts_with(version, stem.rpartition(".")[0] or stem)
    return order in {"==": (0,), "!=": (-1, 1), "<": (-1,), "<=": (-1, 0), ">": (1,), ">=": (0, 1)}[operator]


def _key(version: str) -> List[List[_Piece]]:
    """Conda's order: `*`, dev, other words, numbers, post. A final underscore is a word, as in OpenSSL's 1.1.1_."""
    epoch, _, rest = version.rpartition("!")
    key = []
    for part in [epoch or "0", *re.split(r"[._-](?!$)", rest)]:
        runs = re.findall(r"\d+|\*+|[^\d*]+", part if part[:1].isdigit() else "0" + part)
        key.append([(2, int(run)) if run.isdigit() else (_RANKS.get(run, 1), run) for run in runs])
    return key


def _compare(left: List[List[_Piece]], right: List[List[_Piece]]) -> int:
    for ours, theirs in itertools.zip_longest(left, right, fillvalue=[_ZERO]):
        for one, other in itertools.zip_longest(ours, theirs, fillvalue=_ZERO):
            if one != other:
                return -1 if one < other else 1
    return 0


def _starts_with(version: str, stem: str) -> bool:
    (public, _, local), (wanted_public, _, wanted_local) = version.partition("+"), stem.partition("+")
    if wanted_local:
        return not _compare(_key(public), _key(wanted_public)) and _starts_with(local, wanted_local)
    wanted = _key(wanted_public)
    found = (_key(public) + [[_ZERO]] * len(wanted))[: len(wanted)]
    return _compare([*found[:-1], found[-1][: len(wanted[-1])]], wanted) == 0
