"""Reads the YAML of conda's files on a target, which has no YAML library. Every scalar is text, or None for a null."""

import codecs
import re
from typing import Any, Dict, List, Optional, Tuple

from provision.agent.failure import Failure

_QUOTED = r""""(?:[^"\\]|\\[\s\S])*"|'(?:[^']|'')*'"""
_START = r"""(?:[^-?:,\[\]{}#&*!|>'"%@`\s]|[-?:](?=\S))"""
_PLAIN = r"(?:[^:\s]|:(?=\S)|[ \t]+(?=[^\s#:]|:\S))*"
_PLAIN_IN_BRACKETS = r"(?:[^:\s,\[\]{}]|:(?=[^\s,\[\]{}])|\s+(?=[^\s#:,\[\]{}]|:[^\s,\[\]{}]))*"
_KEY = rf"(?:{_QUOTED}|{_START}{_PLAIN})[ \t]*:(?!\S)"
_PROPERTIES = r"(?:(?:&([^\s,\[\]{}]+)|!\S*)[ \t]*)+"
_BLANK = r"(?:\s|#.*)*"
_ITEM = r"-(?!\S)"
_END = r"\Z|^(?:---|\.\.\.)(?!\S)"
_ESCAPES = dict(zip('0abtnvfre "/\\N_LP\t', '\0\a\b\t\n\v\f\r\x1b "/\\\x85\xa0\u2028\u2029\t'))


def read_yaml(path: str, text: str) -> Dict[str, Any]:
    reader = _YamlReader(path, re.sub(r"\r\n?", "\n", text))
    try:
        return reader.document()
    except RecursionError:
        raise reader.expected("fewer levels of nesting") from None


class _YamlReader:
    def __init__(self, path: str, text: str) -> None:
        self._path, self._text, self._at = path, text, 0
        self._anchors: Dict[str, Any] = {}

    def expected(self, what: str) -> Failure:
        line = self._text.count("\n", 0, self._at) + 1
        return Failure(f"{self._path}:{line}: expected {what}")

    def _sees(self, pattern: str) -> Optional["re.Match[str]"]:
        return re.compile(pattern, re.MULTILINE).match(self._text, self._at)

    def _take(self, pattern: str) -> Optional["re.Match[str]"]:
        match = self._sees(pattern)
        self._at = match.end() if match else self._at
        return match

    def _next_column(self) -> int:
        """Of the next thing that counts, or -1 at the end of the document."""
        self._take(_BLANK)
        return -1 if self._sees(_END) else self._at - self._text.rfind("\n", 0, self._at) - 1

    def document(self) -> Dict[str, Any]:
        self._take(r"(?:\s|[#%].*)*(?:^---(?!\S))?")
        found = self._block(-1)
        if self._next_column() >= 0 or not isinstance(found or {}, dict):
            raise self.expected("`key: value` or `- item`, lined up with the others")
        return found or {}

    def _block(self, parent: int, is_value: bool = False) -> Any:
        """What is indented further than `parent`. A key's list may also line up with the key."""
        start, column = self._at, self._next_column()
        is_inline = is_value and "\n" not in self._text[start : self._at]
        if column <= parent and not (is_value and column == parent and self._sees(_ITEM)):
            return None
        properties = self._take(_PROPERTIES)
        if properties:
            return self._named(properties.group(1), self._block(parent, is_value))
        if self._sees(_ITEM) and not is_inline:
            items = []
            while self._next_column() == column and self._take(_ITEM):
                items.append(self._block(column))
            return items
        if self._sees(_KEY) and not is_inline:
            pairs = []
            while self._next_column() == column and self._sees(_KEY):
                key = self._scalar(_PLAIN)
                self._take(r"[ \t]*:")
                pairs.append((key, self._block(column, is_value=True)))
            return self._merged(pairs)
        if self._sees("[|>]"):
            return self._lines(parent)
        return self._flow(rf"{_PLAIN}(?:\s*\n {{{parent + 1},}}(?!{_END})[^\s#]{_PLAIN})*")

    def _named(self, anchor: Optional[str], value: Any) -> Any:
        self._anchors.update({anchor: value} if anchor else {})
        return value

    def _merged(self, pairs: List[Tuple[Any, Any]]) -> Dict[str, Any]:
        mapping: Dict[str, Any] = {}
        for key, value in pairs:
            others = (value if isinstance(value, list) else [value]) if key == "<<" else []
            if isinstance(key, (list, dict)) or not all(isinstance(other, dict) for other in others):
                raise self.expected("text as a key, and mappings after `<<`")
            for other in others:
                mapping = {**other, **mapping}
            mapping.update({} if key == "<<" else {key: value})
        return mapping

    def _flow(self, plain: str = _PLAIN_IN_BRACKETS) -> Any:
        properties = self._take(_PROPERTIES + _BLANK)
        if properties:
            return self._named(properties.group(1), self._flow(plain))
        alias = self._take(r"\*([^\s,\[\]{}]+)")
        if alias and alias.group(1) not in self._anchors:
            raise self.expected(f"an earlier &{alias.group(1)}")
        if alias:
            return self._anchors[alias.group(1)]
        if self._take(r"\["):
            return [self._merged([(key, value)]) if is_pair else key for key, is_pair, value in self._entries("]")]
        if self._take("{"):
            return self._merged([(key, value) for key, _, value in self._entries("}")])
        return self._scalar(plain)

    def _entries(self, closing: str) -> List[Tuple[Any, bool, Any]]:
        entries = []
        while self._take(_BLANK) and not self._take("\\" + closing):
            key = self._flow()
            self._take(_BLANK)
            is_pair = bool(self._take(":" + _BLANK))
            entries.append((key, is_pair, self._flow() if is_pair and not self._sees(r"[,\]}]") else None))
            self._take(_BLANK)
            if not self._take(rf",|(?=\{closing})"):
                raise self.expected(f"`,` or `{closing}`")
        return entries

    def _scalar(self, plain: str) -> Optional[str]:
        match = self._take(_QUOTED) or self._take(_START + plain)
        if match is None:
            raise self.expected("a value; is a quote or a bracket left open, or does this one need quotes?")
        text = match.group()
        if text[0] == '"':
            return re.sub(r"\\(x\w\w|u\w{4}|U\w{8}|\n[ \t]*|.)|\s+", self._unescaped, text[1:-1])
        folded = re.sub(r"\s+", lambda space: _folded(space.group()), text)
        return folded[1:-1].replace("''", "'") if text[0] == "'" else None if text in ("~", "null") else folded

    def _unescaped(self, match: "re.Match[str]") -> str:
        code = match.group(1)
        if code is None or code[0] == "\n":
            return "" if code else _folded(match.group())
        try:
            return _ESCAPES[code] if len(code) == 1 else codecs.decode(match.group().encode(), "unicode_escape")
        except (KeyError, UnicodeError):
            raise self.expected(f"a known escape, not \\{code}; use single quotes") from None

    def _lines(self, parent: int) -> str:
        """The text after `|` or `>`."""
        header = self._take(r"([|>])([-+1-9]{0,2})[ \t]*(?:#.*)?(?:\n|\Z)")
        if header is None:
            raise self.expected("quotes around a value that starts with `|` or `>`")
        stated, first = header.group(2).strip("-+"), self._sees(r"(?: *\n)*( *)")
        indent = parent + int(stated) if stated else max(parent + 1, len(first.group(1)) if first else 0)
        body = self._take(rf"(?: {{{indent}}}.*\n?| *\n)*")
        text = "\n".join(line[indent:] for line in (body.group() if body else "").split("\n"))
        if header.group(1) == ">":
            text = re.sub(r"(?m)^(\S.*)\n(\n*)(?=\S)", lambda line: line.group(1) + (line.group(2) or " "), text)
        kept = text.rstrip("\n")
        return text if "+" in header.group(2) else kept if "-" in header.group(2) or not kept else text[: len(kept) + 1]


def _folded(space: str) -> str:
    """One line break is a space, and each further one is a line break."""
    return space if "\n" not in space else "\n" * (space.count("\n") - 1) or " "
