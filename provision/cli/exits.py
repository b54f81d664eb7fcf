"""The exit codes that scripts rely on."""

from enum import IntEnum


class Exit(IntEnum):
    DONE = 0
    BAD_INPUT = 1  # no target was touched
    FAILED = 2
    ATTENTION = 3
    UNREACHABLE = 4
    INTERRUPTED = 130
