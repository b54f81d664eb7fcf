"""The `provision` command of a member: a shell script that starts the team's engine from the member's own copy."""

import shlex
from typing import List

from provision.agent.filesystem import is_within
from provision.agent.team.manifest import Interpreter

_SCRIPT = """\
#!/bin/sh
# Written by provision, which overwrites edits.
python={python}
# Whoever can write one of these can change what this Python runs.
open=$({finds})
if [ -n "$open" ] || [ ! -x "$python" ]; then
    echo "provision: the team's Python is gone, or others can now change it, so nothing was run:" >&2
    printf '%s\\n' "${{open:-$python}}" {remedy} >&2
    exit 2
fi
if [ ! -r {start} ]; then
    printf '%s\\n' {repair} >&2
    exit 2
fi
exec "$python" {arguments} "$@"
"""


def _find(places: List[str], owners: List[int], sticky_will_do: bool) -> str:
    foreign = " ".join(f"! -user {uid}" for uid in owners)
    is_open = r"! -type l \( -perm -020 -o -perm -002 \)" + " ! -perm -1000" * sticky_will_do
    return (
        rf"command -p find {' '.join(map(shlex.quote, places))} -prune \( {foreign} -o {is_open} \) -print 2>/dev/null"
    )


def launcher(argv: List[str], python: Interpreter, join: str) -> str:
    within = [place for place in python.places if is_within(place, python.prefix)]
    above = [place for place in python.places if place not in within]
    finds = [_find(places, python.owners, places is above) for places in (above, within) if places]
    remedy = shlex.quote(f"Ask a maintainer to publish again, and then run {shlex.quote(join)}")
    repair = shlex.quote(f"provision: your copy of it is gone; run {shlex.quote(join)}")
    program, *arguments = map(shlex.quote, argv)
    parts = {"finds": "; ".join(finds) or ":", "remedy": remedy, "repair": repair, "start": arguments[-2]}
    return _SCRIPT.format(python=program, arguments=" ".join(arguments), **parts)
