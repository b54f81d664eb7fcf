"""A registrar's export, left as it comes. The inventory says which of its columns mean what."""

from __future__ import annotations

import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from provision.agent.failure import did_you_mean
from provision.errors import InputError, Place
from provision.inventory import validation
from provision.inventory.roster import Row, heading_key, login_in, read_table
from provision.inventory.users import UserEntry
from provision.source.values import Map, Text
from provision.source.yaml_reader import SourceWarning

KEYS = {
    "roster": "The CSV file, from this file's folder.",
    "columns": "The heading of the column for `name`, for `groups`, and for each variable.",
    "accounts": "The clusters where the login is the name, or for each cluster the heading of the login's column.",
}
_COMMENT = re.compile(r"```|#(?!\d+$|[A-Z/]+[!?]?$)")  # but not the id #123, or a spreadsheet's #N/A
_NO_GROUP = ("", "-", "--", "n/a", "#n/a")


class _Layout(NamedTuple):
    """The headings that the inventory names."""

    name: Text
    groups: Text | None
    variables: dict[str, Text]
    logins: dict[str, Text]  # by cluster

    @property
    def headings(self) -> list[Text]:
        return [self.name, *filter(None, [self.groups]), *self.variables.values(), *self.logins.values()]


def read_export(settings: Map, path: Path, inventory: Path, clusters: Collection[str]) -> list[UserEntry]:
    layout = _layout(settings, clusters)
    header, rows = read_table(path, layout.headings, layout.name, is_export=True)
    columns = {heading: _column(heading, header) for heading in layout.headings}
    users: dict[str, UserEntry] = {}
    for row in _people(header, list(rows), columns[layout.name]):
        cells = {heading: "".join(row.cells[index : index + 1]) for heading, index in columns.items()}
        user = _user(cells, layout, row.place, inventory, clusters)
        users[user.name] = _merged(users[user.name], user) if user.name in users else user
    if not users:
        raise InputError("the roster lists nobody; add a row for each user below this one", header.place)
    return list(users.values())


def _layout(settings: Map, clusters: Collection[str]) -> _Layout:
    validation.only_keys(validation.no_repeats(settings), KEYS, "users, with a roster")
    written = validation.mapping(settings.get("columns"), "columns", "{name: Username}", settings.place)
    columns = {}
    for key in validation.variables(validation.no_repeats(written), "columns", settings.place):
        if not (key.isascii() and key.isidentifier()):
            message = f"columns: {key!r} can't be a variable's name; write VARIABLE: HEADING, as in email: E-mail"
            raise InputError(message, written.place_of_key(key))
        columns[str(key)] = validation.text(written, key, "columns")
    name = columns.pop("name", Text("name", settings.place_of_key("roster")))
    accounts = settings.get("accounts")
    if isinstance(accounts, Map):
        logins = {
            cluster: name if heading is None else validation.text(accounts, cluster, "accounts")
            for cluster, heading in validation.entries(validation.no_repeats(accounts))
        }
    else:
        logins = dict.fromkeys(validation.texts(settings, "accounts", "users"), name)
    if not logins:
        remedy = "add `accounts: [CLUSTER]`, or `accounts: {CLUSTER: HEADING}` if a column holds the logins"
        raise InputError(f"the roster's users have no accounts; {remedy}", settings.place_of_key("roster"))
    for cluster in logins:
        if cluster not in clusters:
            hint = validation.cluster_hint(cluster, clusters)
            raise InputError(f"accounts: unknown cluster {cluster!r}{hint}", cluster.place)
    groups = columns.pop("groups", None)
    return _Layout(name, groups, columns, {str(cluster): heading for cluster, heading in logins.items()})


def _column(heading: Text, header: Row) -> int:
    found = [index for index, cell in enumerate(header.cells) if heading_key(cell) == heading_key(heading)]
    if len(found) > 1:
        raise InputError(f"two columns are named {heading!r}; rename one", header.place)
    if not found:
        known = list(filter(None, header.cells))
        hint = did_you_mean(heading, known) or f"; its columns are {', '.join(known[:20])}"
        raise InputError(f"the roster ({header.place}) has no column {heading!r}{hint}", heading.place)
    return found[0]


def _people(header: Row, rows: list[Row], name_column: int) -> Iterator[Row]:
    """Without comments, totals, and the header that each page of a report repeats."""
    width, usual = len(header.cells), Counter(len(row.cells) for row in rows).most_common(1)
    headings = list(map(heading_key, header.cells))
    # Some systems put a # before every id.
    has_comments = not all(row.cells[0].startswith("#") for row in rows)
    for row in rows:
        name, filled = "".join(row.cells[name_column : name_column + 1]), list(filter(None, row.cells))
        if has_comments and _COMMENT.match(row.cells[0]):
            continue
        if heading_key(name) == headings[name_column] and list(map(heading_key, row.cells))[:width] == headings:
            continue
        if not name or (len(filled) == 1 and sum(map(bool, headings)) > 1 and " " in name):
            why = "it reads as a note" if name else f"its {header.cells[name_column]!r} is empty"
            warnings.warn(SourceWarning(f"{row.place}: the row {filled[0][:40]!r} is left out, as {why}"), stacklevel=1)
        elif any(row.cells[width:]) or len(row.cells) > max(width, usual[0][0]):
            message = f"this row has {len(row.cells)} cells, and there are {width} headings"
            raise InputError(f"{message}; put quotes round a cell that holds the separator", row.place)
        else:
            yield row


def _user(
    cells: dict[Text, str], layout: _Layout, place: Place, inventory: Path, clusters: Collection[str]
) -> UserEntry:
    """A cell stays a plain `str`, so that it is never a template."""
    accounts = {}
    for cluster, heading in layout.logins.items():
        if "," in cells[heading]:
            remedy = f"name the column of logins, as in `accounts: {{{cluster}: HEADING}}`"
            raise InputError(f"{cells[heading][:60]!r} is not a login; {remedy}", place)
        if cells[heading]:
            accounts[cluster] = login_in(cells[heading], place).removeprefix("#")
    group = cells[layout.groups] if layout.groups else ""
    if group in ("all", "ungrouped", *clusters):  # the inventory has a group of that name already
        group += "_team"
    return UserEntry(
        _as_name(cells[layout.name].removeprefix("#"), "user", place),
        inventory,
        accounts,
        [] if group.lower() in _NO_GROUP else [_as_name(group, "group", place)],
        {Text(name, place): cells[heading] for name, heading in layout.variables.items() if cells[heading]},
    )


def _as_name(cell: str, kind: str, place: Place) -> Text:
    """A name has to work in a pattern and as a file's name, so `Doe, Jane` is `Doe Jane`, and `R&D` is `R_D`."""
    words = " ".join(cell.replace(",", " ").split())
    return validation.checked_name(Text(validation.NOT_IN_NAMES.sub("_", words), place), kind)


def _merged(first: UserEntry, again: UserEntry) -> UserEntry:
    """Someone in two teams or sections has a row for each."""
    for kind, old, new in (
        ("login on", first.accounts, again.accounts),
        ("value for", first.variables, again.variables),
    ):
        for key in (key for key in new if old.get(key, new[key]) != new[key]):
            message = f"{first.name!r} is also on line {first.name.place.line}, with another {kind} {key}"
            raise InputError(
                f"{message}; remove a row, or name users by a column that tells them apart", again.name.place
            )
    return replace(
        first,
        accounts={**again.accounts, **first.accounts},
        groups=list(dict.fromkeys([*first.groups, *again.groups])),
        variables={**again.variables, **first.variables},
    )
