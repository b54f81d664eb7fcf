"""Python's version specifiers and markers (PEP 440 and PEP 508), for a target that has no `packaging`.

What can't be parsed counts as met, so that the doctor raises no false alarm. Conda orders versions differently: see
tools/conda/specs.py.
"""

import ast
import operator
import os
import re
from typing import Any, Callable, Dict, Mapping, NamedTuple, Optional, Tuple

from provision.agent.envs.layout import minor_of

_VERSION = re.compile(
    r"v?(?:(\d+)!)?(\d+(?:\.\d+)*)(?:[-_.]?(alpha|a|beta|b|preview|pre|c|rc)[-_.]?(\d*))?"
    r"(?:-(\d+)|[-_.]?(?:post|rev|r)[-_.]?(\d*))?(?:[-_.]?dev[-_.]?(\d*))?(?:\+([a-z0-9._-]+))?"
)
_ORDERS: Dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_SIGNS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
_LAST = 1 << 62


class _Pep440Version(NamedTuple):
    base: Tuple[int, ...]  # the epoch and the release, without final zeros
    pre: Tuple[int, int]
    post: int
    dev: int


class Requirement(NamedTuple):
    name: str
    specifier: str
    marker: str


def _parse(text: str) -> Optional[_Pep440Version]:
    match = _VERSION.fullmatch(text.strip().lower())
    if match is None:
        return None
    epoch, release, stage, number, bare_post, post, dev, _ = match.groups()
    base = [int(epoch or 0), *map(int, release.split("."))]
    while len(base) > 1 and not base[-1]:
        base.pop()
    post = bare_post or post
    unstaged = (-1, 0) if dev is not None and post is None else (_LAST, 0)
    pre = ({"a": 0, "b": 1}.get(stage[0], 2), int(number or 0)) if stage else unstaged
    post_number, dev_number = -1 if post is None else int(post or 0), _LAST if dev is None else int(dev or 0)
    return _Pep440Version(tuple(base), pre, post_number, dev_number)


def parse_requirement(text: str) -> Optional[Requirement]:
    match = re.fullmatch(r"\s*([\w.-]+)\s*(?:\[[^]]*\])?\s*(@\s*\S+|[^;]*?)\s*(?:;(.*))?", text)
    if match is None:
        return None
    specifier = "" if match.group(2).startswith("@") else match.group(2).strip("() ")
    return Requirement(match.group(1), specifier, (match.group(3) or "").strip())


def satisfies(version: str, specifier: str) -> bool:
    clauses = (re.fullmatch(r"\s*(===|[<>=!~]=|[<>])\s*(\S+)\s*", clause) for clause in specifier.split(","))
    return all(_meets(version, clause.group(1), clause.group(2)) for clause in clauses if clause)


def _meets(text: str, sign: str, wanted: str) -> bool:
    version, bound = _parse(text), _parse(wanted[:-2] if wanted.endswith(".*") else wanted)
    if sign == "===" or version is None or bound is None:
        return sign != "===" or text.lower() == wanted.lower()
    width = len(re.findall(r"\d+", re.split(r"[^\d.]", wanted.rpartition("!")[2].lstrip("v"))[0])) + 1

    def agree(length: int) -> bool:
        assert version and bound
        return (version.base + (0,) * length)[:length] == (bound.base + (0,) * length)[:length]

    if sign == "~=":
        return version >= bound and agree(width - 1)
    if sign in ("==", "!="):
        is_equal = agree(width) if wanted.endswith(".*") else version == bound
        is_equal = is_equal and wanted.lower().partition("+")[2] in ("", text.lower().partition("+")[2])
        return is_equal == (sign == "==")
    if sign == "<" and version.base == bound.base and bound[1:] == ((_LAST, 0), -1, _LAST):
        return False  # 2.0rc1 is not below 2.0
    if sign == ">" and version[:2] == bound[:2] and bound[2:] == (-1, _LAST):
        return False  # nor is 2.0.post1 above it
    return _ORDERS[sign](version, bound)


def marker_facts(version: str) -> Dict[str, str]:
    system = os.uname()
    full = version if version.count(".") == 2 else f"{version}.99"
    facts = {"python_version": minor_of(version), "python_full_version": full, "implementation_version": full}
    facts.update(os_name="posix", sys_platform=system.sysname.lower(), platform_system=system.sysname, extra="")
    facts.update(platform_machine=system.machine, platform_release=system.release, platform_version=system.version)
    return {**facts, "implementation_name": "cpython", "platform_python_implementation": "CPython"}


def applies(marker: str, facts: Mapping[str, str]) -> bool:
    """A marker that can't be read doesn't apply."""
    try:
        return not marker or bool(_evaluate(ast.parse(marker.strip(), mode="eval").body, facts))
    except (SyntaxError, ValueError, KeyError, MemoryError, RecursionError):
        return False


def _evaluate(node: ast.AST, facts: Mapping[str, str]) -> Any:
    if isinstance(node, ast.BoolOp):
        return (all if isinstance(node.op, ast.And) else any)(_evaluate(value, facts) for value in node.values)
    if isinstance(node, ast.Name):
        return facts[node.id]
    if not isinstance(node, ast.Compare):
        return str(ast.literal_eval(node))  # type: ignore[arg-type,unused-ignore]
    left, right, sign = str(_evaluate(node.left, facts)), str(_evaluate(node.comparators[0], facts)), node.ops[0]
    if isinstance(sign, (ast.In, ast.NotIn)):
        return (left in right) == isinstance(sign, ast.In)
    if _parse(left) and _parse(right.rstrip(".*")):
        return _meets(left, _SIGNS[type(sign)], right)
    return _ORDERS[_SIGNS[type(sign)]](left, right)


def is_version(text: str) -> bool:
    return _parse(text) is not None
