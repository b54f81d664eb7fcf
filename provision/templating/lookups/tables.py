"""One value from a CSV, INI or properties file on the controller."""

from __future__ import annotations

import configparser
import csv
import io
from collections.abc import Iterator, Mapping
from typing import Any

from provision.source.files import read_text
from provision.templating.base_scope import BaseScope
from provision.templating.filters.text import compiled
from provision.templating.lookups.options import check_choice, is_on, split_term


def _text(scope: BaseScope, options: Mapping[str, Any]) -> str:
    scope.flush()
    path = scope.find(options["file"], "files")
    return path.read_text(options["encoding"]) if options["encoding"] else read_text(path)


def _key_and_options(term: Any, defaults: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    key, options = split_term(term, defaults)
    if not key:
        raise ValueError("give it the key to look for, before any options")
    return key, options


def csvfile(
    scope: BaseScope,
    terms: list[Any],
    *,
    file: str = "ansible.csv",
    delimiter: str = "TAB",
    col: Any = 1,
    keycol: Any = 0,
    default: Any = None,
    encoding: str | None = None,
) -> Iterator[Any]:
    defaults = {"file": file, "delimiter": delimiter, "col": col, "keycol": keycol, "default": default}
    for term in terms or [""]:
        key, options = _key_and_options(term, {**defaults, "encoding": encoding})
        separator = "\t" if options["delimiter"] in ("TAB", "\\t") else options["delimiter"]
        rows = csv.reader(io.StringIO(_text(scope, options)), delimiter=separator)
        try:
            row = next((row for row in rows if row and row[int(options["keycol"])] == key), None)
            found = options["default"] if row is None else row[int(options["col"])]
        except (IndexError, csv.Error) as error:
            problem = "too few columns; check delimiter, col and keycol" if isinstance(error, IndexError) else error
            raise ValueError(f"{options['file']}:{rows.line_num}: {problem}") from None
        if found is not None:
            yield from found if isinstance(found, list) else [found]


class _CaseSensitiveParser(configparser.ConfigParser):
    def optionxform(self, optionstr: str) -> str:
        return optionstr


def ini(
    scope: BaseScope,
    terms: list[Any],
    *,
    file: str = "ansible.ini",
    section: str = "global",
    type: str = "ini",
    re: bool = False,
    default: Any = "",
    case_sensitive: bool = False,
    allow_no_value: bool = False,
    allow_none: bool = False,
    interpolation: bool = True,
    encoding: str | None = None,
) -> Iterator[Any]:
    defaults = {"file": file, "section": section, "type": type, "re": re, "default": default, "encoding": encoding}
    defaults |= {"case_sensitive": case_sensitive, "allow_no_value": allow_no_value, "interpolation": interpolation}
    defaults["allow_none"] = allow_none
    for term in terms:
        key, options = _key_and_options(term, defaults)
        check_choice("type", options["type"], ("ini", "properties"))
        try:
            values = _section(_text(scope, options), options)
            if is_on(options["re"]):
                yield from [values[name] for name in values if compiled(key).match(name)]
            elif (found := values.get(key, options["default"])) is not None:
                yield found
        except configparser.Error as error:
            raise ValueError(" ".join(str(error).split())) from None


def _section(text: str, options: Mapping[str, Any]) -> configparser.SectionProxy:
    parser = (_CaseSensitiveParser if is_on(options["case_sensitive"]) else configparser.ConfigParser)(
        allow_no_value=is_on(options["allow_no_value"]) or is_on(options["allow_none"]),
        interpolation=configparser.BasicInterpolation() if is_on(options["interpolation"]) else None,
    )
    section = options["section"]
    parser.read_string(f"[{section}]\n{text}" if options["type"] == "properties" else text, options["file"])
    if section not in parser:
        raise ValueError(f"{options['file']} has no section [{section}]; it has {', '.join(parser.sections())}")
    return parser[section]


PROVIDES = {"csvfile": csvfile, "ini": ini}
