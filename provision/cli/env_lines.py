"""Formats snapshots, differences and findings."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from provision.agent.envs.diff import Difference, when
from provision.agent.envs.findings import EnvFinding
from provision.agent.envs.model import DAMAGE, STRAY, Check, Snapshot
from provision.cli.terminal import Line, counted

_LISTED_FILES = 4  # files of one package with one change, listed without -v
_STYLES = {"added": "green", "mended": "green", "removed": "red", "missing": "red", "broken": "bold red"}


def heading(snapshot: Snapshot) -> str:
    return f"{snapshot.prefix} on {snapshot.host}, {when(snapshot.time)}"


def contents(snapshot: Snapshot) -> Iterator[Line]:
    python = f", Python {snapshot.python.version}" if snapshot.python.version else ""
    packages = [counted(len(held), f"{by} package") for by, held in (("conda", snapshot.conda), ("pip", snapshot.pip))]
    yield [(heading(snapshot), "bold")]
    yield [
        "  ",
        "conda env" if snapshot.conda else snapshot.kind,
        python,
        ": ",
        ", ".join(packages[not snapshot.conda :]),
    ]
    for clone in snapshot.clones:
        facts = [f"{clone.branch or 'detached'} at {clone.commit[:10]}" if clone.commit else "not in git"]
        facts += [counted(len(clone.unpushed), "unpushed commit")] * bool(clone.unpushed)
        states = sorted(file.state for file in clone.files)
        facts += [counted(len(list(group)), f"{state} file") for state, group in itertools.groupby(states)]
        yield ["  clone ", clone.name, ": ", ", ".join(facts)]
    states = sorted(file.state for file in snapshot.files if file.state in (*DAMAGE, STRAY))
    if states:
        yield ["  files: ", ", ".join(f"{len(list(group)):,} {state}" for state, group in itertools.groupby(states))]


def check_lines(check: Check) -> Iterator[Line]:
    yield [("The check passes: ", "green") if check.passed else ("The check fails: ", "bold red"), check.command]
    for line in [] if check.passed else check.output.splitlines():
        yield [("  | ", "dim"), line]


def difference_lines(differences: Sequence[Difference], in_full: bool) -> Iterator[Line]:
    groups: dict[tuple[str, ...], list[Difference]] = {}
    for found in differences:
        is_a_file = found.kind == "file" or found.group
        groups.setdefault((found.kind, found.change, found.group, "" if is_a_file else found.name), []).append(found)
    width = max((len(found.change) for found in differences), default=0) + 2
    for (kind, change, owner, _), group in groups.items():
        lead: Line = ["  ", (f"{kind:<10}", "cyan"), (change.ljust(width), _STYLES.get(change, "yellow"))]
        listed = group if in_full or len(group) <= _LISTED_FILES else group[: _LISTED_FILES - 1]
        for found in listed:
            detail = ", ".join(filter(None, [f"of {owner}" if owner and kind == "file" else "", found.detail]))
            yield [*lead, (found.name, "bold"), "  ", detail]
            for line in found.patch.split("\n") if in_full and found.patch else []:
                yield ["      ", (line, {"+": "green", "-": "red"}.get(line[:1], "dim"))]
        if len(listed) < len(group):
            yield [
                *lead,
                (f"and {len(group) - len(listed):,} more{f' of {owner}' * bool(owner)}; -v lists them", "dim"),
            ]


def finding_lines(findings: Sequence[EnvFinding]) -> Iterator[Line]:
    for finding in findings:
        yield [(f"{finding.kind}: ", "bold red"), finding.cause]
        yield [("  fix: ", "green"), finding.fix]
