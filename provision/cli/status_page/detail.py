"""How much a part of the page shows. Each part takes the first level of detail that fits in its room."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from markupsafe import Markup

from provision.cli.terminal import escape_controls


def shortened(text: str, letters: int) -> str:
    """Printable, and without its middle if it is too long: the end of a path says the most."""
    head = letters // 3
    return escape_controls(text if len(text) <= letters else f"{text[:head]}…{text[head + 1 - letters :]}")


class Detail(NamedTuple):
    letters: int  # of a name or a sentence
    rows: int  # of a list
    people: int  # in a table of people
    points: int = 0  # of a chart
    commands: int = 0  # for one person
    command_letters: int = 0  # a longer command is left out, since half of one could do harm
    must_act: int = 0  # people who must act

    def name(self, text: str) -> Markup:
        """Isolated, so that a right-to-left name can't reorder the words and numbers around it."""
        return Markup("<bdi>%s</bdi>") % shortened(text, self.letters)

    def first_commands(self, commands: Sequence[str]) -> list[str]:
        """A command may depend on the one before it, so none follows one that is left out."""
        return list(takewhile(lambda command: len(command) <= self.command_letters, commands[: self.commands]))


_ALL = 10**9

# These name everybody who must act, with their commands. Only the reasons and the list of the others get shorter.
PEOPLE = (
    Detail(600, 40, _ALL, commands=40, command_letters=2000, must_act=_ALL),
    Detail(300, 5, _ALL, commands=40, command_letters=2000, must_act=_ALL),
    Detail(120, 2, 1000, commands=40, command_letters=2000, must_act=_ALL),
    Detail(60, 1, 500, commands=40, command_letters=2000, must_act=_ALL),
)
# For when even that is too much. These may take the room of the areas.
PEOPLE_BRIEFLY = (
    Detail(60, 1, 0, commands=40, command_letters=2000, must_act=_ALL),
    Detail(40, 0, 0, commands=4, command_letters=400, must_act=_ALL),
    Detail(40, 0, 0, commands=1, command_letters=400, must_act=_ALL),
    *(Detail(40, 0, 0, must_act=count) for count in (_ALL, 10_000, 1000, 100, 0)),
)
AREA = (
    Detail(300, 20, 500, points=400),
    Detail(160, 15, 100, points=400),
    Detail(100, 10, 30, points=200),
    Detail(60, 5, 10, points=100),
    Detail(40, 3, 5, points=60),
    Detail(24, 1, 1, points=30),
)
