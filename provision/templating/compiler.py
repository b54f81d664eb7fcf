"""Compiles each template and expression once, and runs it against a scope."""

from __future__ import annotations

import contextlib
import functools
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

import jinja2

from provision.errors import Place, ProvisionError, TemplateError, UndefinedVariable
from provision.source.files import shown
from provision.source.vault import decrypt_if_vault
from provision.templating import substitution
from provision.templating.environment import Environment, as_text
from provision.templating.markers import HEADER, SCOPE, PathWithEmptyPart
from provision.templating.undefined import UndefinedInValue, error_text

AS_LITERAL = "provision_as_literal"
AS_OPERAND = "provision_as_operand"  # of `not`, `and` and `or` in a condition

_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_EMBEDDED = r"\{\{(.*?)\}\}"
_COMPILING = threading.RLock()

F = TypeVar("F", bound=Callable[..., Any])


def _once(function: F) -> F:
    """A cache whose misses take turns, since all targets' threads come to a new template at the same time."""
    remembered = functools.lru_cache(maxsize=8192)(function)

    @functools.lru_cache(maxsize=8192)
    def in_turn(*arguments: Any) -> Any:
        with _COMPILING:
            return remembered(*arguments)

    return cast(F, in_turn)


@functools.cache
def _environment(options: tuple[tuple[str, Any], ...] = (), folders: tuple[Path, ...] = ()) -> Environment:
    return Environment(**dict(options), loader=jinja2.FileSystemLoader(folders), auto_reload=False)


@functools.lru_cache(maxsize=8192)
def _substitution(text: str) -> substitution.Substitution | None:
    # An extension may give any text another meaning.
    return None if _environment().has_configured_extensions else substitution.as_substitution(text)


@functools.lru_cache(maxsize=1024)
def parsed(source: str) -> jinja2.nodes.Template:
    """The checks and the compiler share the tree."""
    return _environment().parse(source)


@_once
def _inline(text: str, folders: tuple[Path, ...] = ()) -> jinja2.Template:
    text, settings = _without_header(text)
    options = tuple(sorted(settings.items()))
    source = _keep_backslashes(text, options) if "\\" in text else text
    if options or folders:
        return _environment(options, folders).from_string(source)
    return _environment().from_string(parsed(source))


@_once
def _expression(text: str, is_condition: bool = False) -> jinja2.Template:
    expression = _with_truth_values(_parsed_expression(text)) if is_condition else _parsed_expression(text)
    tree = jinja2.nodes.Template([jinja2.nodes.Output([expression], lineno=1)], lineno=1)
    tree.set_environment(_environment())
    return _environment().from_string(tree)


def _with_truth_values(node: jinja2.nodes.Expr) -> jinja2.nodes.Expr:
    """A copy that marks the variables of which a condition uses only the truth."""
    if isinstance(node, jinja2.nodes.Name):
        return jinja2.nodes.Call(jinja2.nodes.Name(AS_OPERAND, "load", lineno=1), [node], [], None, None, lineno=1)
    if isinstance(node, jinja2.nodes.Not):
        return jinja2.nodes.Not(_with_truth_values(node.node), lineno=node.lineno)
    if isinstance(node, jinja2.nodes.And | jinja2.nodes.Or):
        return type(node)(_with_truth_values(node.left), _with_truth_values(node.right), lineno=node.lineno)
    return node


@functools.lru_cache(maxsize=1024)
def _parsed_expression(text: str) -> jinja2.nodes.Expr:
    source = _without_braces(text) if "{{" in text else text
    # Parsed alone first, so that a stray `}}` can't end the expression early.
    parser = jinja2.parser.Parser(_environment(), source, state="variable")
    expression = parser.parse_tuple()
    if not parser.stream.eos:
        raise jinja2.TemplateSyntaxError(f"unexpected {parser.stream.current.value!r}", 1)
    return expression


@_once
def _file(source: str, options: tuple[tuple[str, Any], ...], folders: tuple[Path, ...]) -> jinja2.Template:
    return _environment(options, folders).from_string(source)


def _keep_backslashes(text: str, options: tuple[tuple[str, Any], ...] = ()) -> str:
    """In a playbook's `{{ }}`, YAML has already processed escapes, so '\\1' is kept as written."""
    pieces, inside = [], False
    as_written = (*options, ("keep_trailing_newline", True), ("trim_blocks", False), ("lstrip_blocks", False))
    for _, kind, value in _environment(as_written).lex(text):
        inside = kind == "variable_begin" or (inside and kind != "variable_end")
        pieces.append(value.replace("\\", "\\\\") if inside and kind == "string" else value)
    return "".join(pieces)


def _without_braces(condition: str) -> str:
    """Older playbooks write `{{ }}` in conditions. Their values become operands, and never code."""

    def rewrite(match: re.Match[str]) -> str:
        if match.group(1) is not None:
            return f"{AS_LITERAL}({match.group(1)})"
        quote, parts = match.group()[0], re.split(_EMBEDDED, match.group()[1:-1], flags=re.DOTALL)
        joined = " ~ ".join(f"({part})" if index % 2 else quote + part + quote for index, part in enumerate(parts))
        return f"({joined})" if len(parts) > 1 else match.group()

    return re.sub(f"{_EMBEDDED}|{_STRING}", rewrite, condition, flags=re.DOTALL)


@contextlib.contextmanager
def explained(source: str, place: Place | None, is_file: bool = False) -> Iterator[None]:
    """Turns any error into a TemplateError with a place."""
    try:
        yield
    except ProvisionError as error:
        error.place = error.place or place
        raise
    except Exception as error:
        if is_file and place:
            place = Place(place.file, _line_of(error))
        if isinstance(error, UndefinedInValue) and place and place.is_shipped:
            # The way through our own files says nothing to the user, whose value is at the far end.
            raise UndefinedVariable(error.cause.message, error.cause.place or place) from None
        if isinstance(error, jinja2.UndefinedError):
            # "has no attribute" alone does not say what lacks it.
            is_vague = re.search(" object|sequence was empty", str(error)) and "(used at" not in str(error)
            raise UndefinedVariable(f"{error}{_where(source) if is_vague else ''}", place) from None
        raise TemplateError(_describe(error, "" if is_file else source), place) from None


def _line_of(error: Exception) -> int:
    if isinstance(error, jinja2.TemplateSyntaxError):
        return error.lineno
    line, frame = 0, error.__traceback__
    while frame:
        template = frame.tb_frame.f_globals.get("__jinja_template__")
        line = line or (template.get_corresponding_lineno(frame.tb_lineno) if template else 0)
        frame = frame.tb_next
    return line


def _where(source: str) -> str:
    return f" in {' '.join(source.split())[:120]!r}" if source else ""


def _describe(error: Exception, source: str) -> str:
    where = _where(source)
    if isinstance(error, jinja2.TemplateNotFound):
        return f"there is no template '{error.name}' to include{where}"
    message = (error.message or "").rstrip(".") if isinstance(error, jinja2.TemplateError) else ""
    if unknown := re.match(r"No (filter|test) named '(.*?)'", message):
        plugins: Any = _environment().filters if unknown.group(1) == "filter" else _environment().tests
        return str(plugins.why_missing(unknown.group(2), where))
    if not isinstance(error, jinja2.TemplateSyntaxError):
        return f"{'it nests too deeply' if isinstance(error, RecursionError) else error_text(error)}{where}"
    remedy = "; wrap shell code such as ${#list[@]} in {% raw %} ... {% endraw %}" if "comment" in message else ""
    return f"template syntax: {message}{where}{remedy}"


def check_syntax(text: str, place: Place | None, is_expression: bool = False) -> None:
    with explained(text, place):
        _check(str(text), is_expression)


@functools.lru_cache(maxsize=8192)
def _check(text: str, is_expression: bool) -> None:
    """Compiling costs four times what parsing does, so it is put off, unless a filter or test is unknown."""
    if text.startswith(HEADER) and not is_expression:
        _inline(text)
        return
    if not is_expression and _substitution(text):
        return
    known = _environment()
    if is_expression:
        tree: jinja2.nodes.Node = jinja2.nodes.Output([_parsed_expression(text)])
    else:
        tree = parsed(_keep_backslashes(text) if "\\" in text else text)
    for node in tree.find_all((jinja2.nodes.Filter, jinja2.nodes.Test)):
        assert isinstance(node, jinja2.nodes.Filter | jinja2.nodes.Test)
        if node.name not in (known.filters if isinstance(node, jinja2.nodes.Filter) else known.tests):
            (_expression if is_expression else _inline)(text)


def _chunks(template: jinja2.Template, scope: object) -> list[Any]:
    return list(template.root_render_func(template.new_context({SCOPE: scope})))


def evaluate(text: str, scope: object, is_condition: bool = False) -> Any:
    return _chunks(_expression(str(text), is_condition), scope)[0]


def render_inline(text: str, scope: object, folders: Callable[[], tuple[Path, ...]]) -> Any:
    """A template with one output gives that value, whatever its type; any other gives text."""
    if simple := _substitution(str(text)):
        chunks = simple.chunks(_environment(), scope)
    else:
        reads_files = "{%" in text and re.search(r"\{%[-+]?\s*(import|from|include|extends)\b", text)
        chunks = _chunks(_inline(str(text), folders()) if reads_files else _inline(str(text)), scope)
    # A null prints as nothing, so `{{ found.append(item) }}` does not turn the final `{{ found }}` into text.
    values = [chunk for chunk in chunks if chunk is not None] if len(chunks) > 1 else chunks
    if len(values) == 1 and not isinstance(values[0], str):
        return values[0]
    rendered = _with_final_newlines(chunks[0] if len(chunks) == 1 else "".join(map(as_text, chunks)), text, "\n")
    return PathWithEmptyPart(rendered) if _has_empty_part(chunks, text) else rendered


def _has_empty_part(chunks: list[Any], source: str) -> bool:
    if len(chunks) == 1:
        is_joined = re.search(r"[~+]|join", source) and not re.search(r"""/['"][\s)\]]*(\||}})""", source)
        return bool(is_joined and chunks[0].endswith("/"))
    texts = [as_text(chunk) for chunk in chunks]
    for index, chunk in enumerate(chunks):
        if isinstance(chunk, PathWithEmptyPart):
            return True
        if not texts[index]:
            before, after = "".join(texts[:index]), "".join(texts[index:])
            if before[-1:] in ("", "/") and after[:1] in ("", "/", "*"):
                return True
    return False


def _with_final_newlines(rendered: str, source: str, newline: str) -> str:
    """Jinja drops the last newline, and trim_blocks may drop another."""
    wanted = len(source) - len(source.rstrip("\n"))
    present = (len(rendered) - len(rendered.rstrip(newline))) // len(newline)
    return rendered + newline * (wanted - present) if wanted > present else rendered


def render_file(path: Path, options: Mapping[str, Any], folders: tuple[Path, ...], scope: object) -> str:
    with explained("", Place(shown(path)), is_file=True):
        data = decrypt_if_vault(path.read_bytes(), Place(shown(path)))
        source = data.decode("utf-8", "surrogateescape").replace("\r\n", "\n")
        settings = {name: value for name, value in options.items() if value is not None}
        source, own_settings = _without_header(source)
        settings.update(own_settings)
        newline = settings.get("newline_sequence", "\n").replace("\\n", "\n").replace("\\r", "\r")
        template = _file(source, tuple(sorted({**settings, "newline_sequence": newline}.items())), folders)
        return _with_final_newlines("".join(map(as_text, _chunks(template, scope))), source, newline)


def _without_header(source: str) -> tuple[str, dict[str, Any]]:
    """And the settings that the header gives."""
    if not source.startswith(HEADER):
        return source, {}
    header, _, rest = source.partition("\n")
    return rest, _header_options(header.removeprefix(HEADER))


def _header_options(header: str) -> dict[str, Any]:
    import ast

    known = ("trim_blocks", "lstrip_blocks", "newline_sequence", "keep_trailing_newline")
    options = {}
    for name, _, value in (pair.partition(":") for pair in header.split(",") if pair.strip()):
        name, value = name.strip(), value.strip()
        if name not in known and not name.endswith(("_string", "_prefix")):
            raise ValueError(f"the {HEADER} line sets '{name}', which is not a Jinja setting")
        options[name] = ast.literal_eval(value.capitalize() if value.lower() in ("true", "false") else value)
    return options
