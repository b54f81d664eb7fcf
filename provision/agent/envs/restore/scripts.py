"""Points an installed script at another env's Python, as pip and uv would have written it there."""

import os
import re
import shlex

_MAX_SHEBANG_BYTES = 127
_PYTHON = rb"/bin/(?P<name>(?:python|pypy)[\d.]*t?)"
_HEADS = (
    re.compile(rb"#!(?P<prefix>/[^\n]*?)" + _PYTHON + rb"(?P<flags>(?: [^\n]*)?)\n"),
    re.compile(
        rb"#!/bin/sh\n'''exec' [\"']?(?P<prefix>/[^\n]*?)"
        + _PYTHON
        + rb"""["']?(?P<flags>[^\n]*) "\$0" "\$@"\n' '''\n"""
    ),
)
_SYSTEM = (b"/usr", b"/usr/local")  # the script's author wrote these, and installers keep them


def relocated(start: bytes, prefix: str, name: str = "") -> bytes:
    """`start` is the script, or its first lines. `name` replaces the name of its interpreter."""
    found = next(filter(None, (head.match(start) for head in _HEADS)), None)
    if found is None or found.group("prefix") in _SYSTEM:
        return start
    python, flags = f"{prefix}/bin/{name or found.group('name').decode()}", found.group("flags")
    head = b"#!" + os.fsencode(python) + flags + b"\n"
    if len(head) > _MAX_SHEBANG_BYTES or re.search(r"\s", python):
        head = b"#!/bin/sh\n'''exec' " + os.fsencode(shlex.quote(python)) + flags + b""" "$0" "$@"\n' '''\n"""
    return head + start[found.end() :]
