"""Class lists as spreadsheets save them: the columns name, groups, and one per cluster holding the login."""

from __future__ import annotations

import csv
import io
import itertools
import re
import unicodedata
import warnings
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from provision.agent.failure import did_you_mean
from provision.errors import InputError, Place
from provision.inventory.users import UserEntry
from provision.inventory.validation import checked_login, checked_name
from provision.source.files import read_text, shown
from provision.source.values import Text
from provision.source.yaml_reader import SourceWarning

_CODE_PAGES = ("cp1252", "cp1251")  # a spreadsheet saves CSV in the code page of its computer
_DELIMITERS = ",;\t|"
_MAX_TITLE_ROWS = 50
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff"))
_SPREADSHEET_DAMAGE = re.compile(r"[0-9]+([.,][0-9]+)?E\+[0-9]+|[0-9]+[.,]0+|#(N/A|REF!|NAME\?|VALUE!)|N/A|n/a")


class Row(NamedTuple):
    place: Place
    cells: list[str]


def read_roster(path: Path, inventory: Path, clusters: Collection[str]) -> list[UserEntry]:
    header, rows = read_table(path, ["groups", *clusters], Text("name", Place(shown(path), 1)))
    columns = _columns(header, clusters)
    users, group_cells = [], []
    for row in rows:
        is_comment = row.cells[0].startswith(("#", "```")) and not header.cells[0].startswith("#")
        if _SPREADSHEET_DAMAGE.fullmatch(row.cells[0]) and is_comment:
            raise InputError(f"{row.cells[0]} is a spreadsheet error value; correct the cell", row.place)
        if is_comment or list(map(heading_key, row.cells)) == list(map(heading_key, header.cells)):
            continue
        cells = _by_column(row, columns, len(header.cells))
        group_cells.append(Text(cells.pop("groups", ""), row.place))
        name, groups = cells.pop("name", ""), re.findall(r"[^\s,;|]+", group_cells[-1])
        if not name:
            raise InputError("this row has no name; fill it in or remove the row", row.place)
        users.append(
            UserEntry(
                checked_name(Text(name, row.place), "user"),
                inventory,
                {cluster: login_in(cells[cluster], row.place) for cluster in clusters if cluster in cells},
                [checked_name(Text(group, row.place), "group") for group in groups],
            )
        )
    if not users:
        raise InputError("the roster lists nobody; add a row for each user below this one", header.place)
    _warn_of_split_names(group_cells)
    return users


def _warn_of_split_names(cells: list[Text]) -> None:
    """A space separates groups, but people also write `Project 1` and mean one."""
    parts = [[part.split() for part in re.split(r"[,;|\n]", cell) if part.strip()] for cell in cells]
    alone = {words[0] for cell_parts in parts for words in cell_parts if len(words) == 1}

    def reads_as_one_name(words: list[str], has_other_separator: bool) -> bool:
        if len(words) == 1 or alone.issuperset(words):
            return False
        has_label = any(len(word) == 1 or not word[0].isalpha() for word in words)
        return has_label or has_other_separator or words[0][0].isupper()

    found = [
        (cell, words)
        for cell, cell_parts in zip(cells, parts, strict=True)
        for words in cell_parts
        if reads_as_one_name(words, len(cell_parts) > 1)
    ]
    if found:
        (cell, words), lines = found[0], list(dict.fromkeys(str(cell.place.line) for cell, _ in found))[1:]
        others = f" (also on line {', '.join(lines[:5])}{', ...' * (len(lines) > 5)})" if lines else ""
        message = (
            f"{cell.place}: the cell {str(cell)!r} makes the groups {' and '.join(map(repr, words))}, as a space "
            f"separates groups{others}; write {'_'.join(words)} for one group, or {';'.join(words)} for several"
        )
        warnings.warn(SourceWarning(message), stacklevel=1)


def read_table(path: Path, known: Collection[str], name: Text, is_export: bool = False) -> tuple[Row, Iterator[Row]]:
    """The header and the delimiter are those that give the heading `name` and the most other known ones."""
    file = shown(path)
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise InputError("a roster must be a text file; save the sheet as CSV", Place(file))
    text, wanted = read_text(path, _CODE_PAGES), set(map(heading_key, known))
    found, others = [], set()
    for delimiter in _DELIMITERS:
        rows = _rows(text, delimiter, file, strict=False)
        for index, row in enumerate(itertools.islice(rows, _MAX_TITLE_ROWS)):
            others.update(row.cells)
            if heading_key(name) in (headings := set(map(heading_key, row.cells))):
                # With one column named, a title's words could pass for the header, which is wider.
                width = sum(map(bool, row.cells)) * is_export
                found.append((len(headings & wanted), width, -row.place.line, len(headings), delimiter, index))
    if not found:
        remedy = "; start it with a row such as name,groups,CLUSTER"
        if is_export:
            remedy = did_you_mean(name, others) or f"; give `columns: {{name: HEADING}}` a heading of {file}"
        raise InputError(f"the roster has no column {name!r}{remedy}", name.place)
    *_, delimiter, index = max(found)
    # An export may hold addresses of several lines, which would look like the work of an open quote.
    is_strict = not (is_export and _is_well_quoted(text, delimiter))
    rows = itertools.islice(_rows(text, delimiter, file, is_strict), index, None)
    return next(rows), rows


def _is_well_quoted(text: str, delimiter: str) -> bool:
    try:
        return bool(list(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)))
    except csv.Error:
        return False


def _rows(text: str, delimiter: str, file: str, strict: bool) -> Iterator[Row]:
    reader, line = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True), 1
    try:
        for written in reader:
            cells = [_clean(cell) for cell in written]
            if strict and any(delimiter in cell and "\n" in cell for cell in written):
                raise InputError("a quote in this row is not closed; close or remove it", Place(file, line))
            if any(cells):
                yield Row(Place(file, line), cells)
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise InputError(f"can't read this row ({error}); check its quotes", Place(file, line)) from None


def _clean(cell: str) -> str:
    cell = unicodedata.normalize("NFC", cell).translate(_INVISIBLE).strip()
    # Spreadsheets keep the zeros of 007 when it is written ="007".
    return cell[2:-1] if re.fullmatch(r'="[^"]*"', cell) else cell


def heading_key(heading: str) -> str:
    return re.sub(r"[\s_-]+", "_", heading.casefold())


def _columns(header: Row, clusters: Collection[str]) -> dict[int, str | None]:
    """What each headed column holds; None for a column of notes."""
    known = {"group": "groups"} | {heading_key(name): name for name in [*clusters, "name", "groups"]}
    columns: dict[int, str | None] = {}
    for index, heading in enumerate(header.cells):
        if heading.startswith("#"):
            columns[index] = None
        elif heading:
            column = heading if heading in clusters else known.get(heading_key(heading))
            if column is None:
                _report_unknown_column(heading, known.values(), header.place)
            elif column in columns.values():
                raise InputError(f"two columns are named {column!r}; remove one", header.place)
            columns[index] = column
    if not set(columns.values()) & set(clusters):
        raise InputError(f"no column holds logins; name one after a cluster ({', '.join(clusters)})", header.place)
    return columns


def _report_unknown_column(heading: str, known: Collection[str], place: Place) -> None:
    """A class list has columns such as email. But ignoring a misspelt heading would lose accounts."""
    remedy = f"if it holds notes, rename it to '#{heading}'"
    if hint := did_you_mean(heading_key(heading), known):
        raise InputError(f"unknown column {heading!r}{hint}; {remedy}", place)
    message = f"{place}: the column {heading!r} is not read, as no cluster has that name; {remedy}"
    warnings.warn(SourceWarning(message), stacklevel=1)


def _by_column(row: Row, columns: dict[int, str | None], width: int) -> dict[str, str]:
    cells = {}
    for index, cell in enumerate(row.cells):
        if cell and index not in columns:
            remedy = "quote a cell that holds the separator" if index >= width else "add a heading, or clear the cell"
            raise InputError(f"{cell[:40]!r} is in column {index + 1}, which has no heading; {remedy}", row.place)
        if cell and (column := columns[index]):
            cells[column] = cell
    return cells


def login_in(cell: str, place: Place) -> str:
    if _SPREADSHEET_DAMAGE.fullmatch(cell):
        remedy = "format the column as text and type it again, or leave it empty for no account"
        raise InputError(f"{cell!r} is not a login; {remedy}", place)
    return checked_login(cell.replace("\u00a0", " "), place)
