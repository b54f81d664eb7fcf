"""Formats snapshots, differences and findings."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from provision.agent.envs.diff import Difference, by_whom, when
from provision.agent.envs.findings import EnvFinding, first_few
from provision.agent.envs.model import CLONE, DAMAGE, STRAY, Check, Snapshot, is_part_of_env
from provision.agent.envs.timeline import Event, batches
from provision.cli.terminal import Line, counted

_LISTED_FILES = 4  # files of one package with one change, listed without -v
_LISTED_EVENTS = 15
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
    for state in (*DAMAGE, STRAY):
        if paths := [file.path for file in snapshot.files if file.state == state and not is_part_of_env(file)]:
            yield [f"  {counted(len(paths), f'{state} file')}: ", first_few(paths)]
    yield from ([("  " + note, "dim")] for note in snapshot.notes)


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
            author = by_whom(found.by, found.time)
            detail = detail if author in detail else f"{detail}, {author}"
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


def timeline_lines(events: Sequence[Event], in_full: bool) -> Iterator[Line]:
    """One heading for each command, as far as can be told."""
    for batch in batches(list(events)):
        first = batch[0]
        yield ["  ", (when(first.time), "cyan"), "  ", (first.by or "somebody", "bold"), "  ", (first.how, "dim")]
        listed = batch if in_full or len(batch) <= _LISTED_EVENTS else batch[: _LISTED_EVENTS - 1]
        for event in listed:
            versions = " -> ".join(filter(None, [event.old, event.new]))
            yield [
                "      ",
                f"{event.action} {'the clone ' * (event.kind == CLONE)}",
                (event.name, "bold"),
                f" {versions}",
            ]
        if len(listed) < len(batch):
            yield ["      ", (f"and {len(batch) - len(listed):,} more; -v lists them", "dim")]
