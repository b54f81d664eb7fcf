"""Asking the operator, on the terminal itself, whatever stdin and stdout are."""

from __future__ import annotations

import getpass
import os
import sys

from provision.cli.terminal import escape_controls
from provision.errors import InputError


def has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDWR))
    except OSError:
        return False
    return True


def ask(prompt: str, echo: bool) -> str:
    shown = "\n".join(map(escape_controls, prompt.replace("\r", "").split("\n")))
    if not echo:
        return getpass.getpass(shown)
    with open("/dev/tty", "w") as screen, open("/dev/tty") as keyboard:
        screen.write(shown)
        screen.flush()
        return keyboard.readline().rstrip("\n")


def ask_password(prompt: str, flag: str) -> str:
    try:
        if has_terminal():
            return ask(prompt, echo=False)
        if line := sys.stdin.readline():
            return line.removesuffix("\n")
    except EOFError:
        pass
    raise InputError(f"{flag} needs a terminal to ask on, or the password as a line on stdin")
