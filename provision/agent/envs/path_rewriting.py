"""Rewrites the paths of an env and its clones in text, so that files can move to a new prefix and still compare."""

import os
import re
from typing import Dict

ANYWHERE = "$PREFIX"

# A whole path, also after an option such as -L or in ${NAME:-default}.
_START, _END = rb"(?:(?<![\w.-])|(?<=-[A-Za-z])|(?<=:-))", rb"(?![\w-]|\.\w)"


def is_text(content: bytes) -> bool:
    return b"\0" not in content


class PathRewriter:
    def __init__(self, places: Dict[str, str]) -> None:
        self._places = {os.fsencode(old): os.fsencode(inner) for old, inner in places.items()}
        longest_first = sorted(self._places, key=len, reverse=True)
        either = b"|".join(map(re.escape, longest_first)) or b"(?!)"
        self._pattern = re.compile(_START + b"(?:" + either + b")" + _END)

    def occur_in(self, content: bytes) -> bool:
        return any(place in content for place in self._places)

    def rewrite(self, content: bytes, prefix: str = ANYWHERE) -> bytes:
        """Binary content stays as it is, since a path of another length would break it."""
        if not is_text(content) or not self.occur_in(content):
            return content
        new = os.fsencode(prefix)
        return self._pattern.sub(lambda match: os.path.join(new, self._places[match.group()]).rstrip(b"/"), content)

    def rewrite_text(self, text: str, prefix: str = ANYWHERE) -> str:
        try:
            return os.fsdecode(self.rewrite(os.fsencode(text), prefix))
        except UnicodeError:
            return text
