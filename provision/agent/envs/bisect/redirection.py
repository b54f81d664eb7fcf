"""Points a check at the scratch env, wherever its text names the real env or a clone."""

import os
import re
from typing import Dict

from provision.agent.envs.path_rewriting import PathRewriter
from provision.agent.view import View

_NAME = r"[\w.+@-]+"
# A path that starts at ~, a variable or the root, or is relative to the home. One name alone counts only after cd.
_PATH = re.compile(
    rf"(?<![\w/.$~}}-])((?:~|\$\w+|\$\{{\w+\}})(?:\"?/{_NAME})*|(?:{_NAME})?(?:/{_NAME})+|(?<=cd ){_NAME})"
)


def redirected(check: str, places: Dict[str, str], prefix: str, view: View) -> str:
    """`places` is as in a snapshot. Paths inside a script that the check runs are out of reach."""

    def replacement(match: "re.Match[str]") -> str:
        names = match.group().split("/")
        for count in range(1, len(names) + 1):
            start = "/".join(names[:count])
            real = os.path.realpath(os.path.join(view.home, view.expand(start.replace('"', ""), strict=False) or "/"))
            if real in places:
                copy = os.path.join(prefix, places[real]).rstrip("/") + '"' * start.count('"')
                return "/".join([copy, *names[count:]])
        return match.group()

    return _PATH.sub(replacement, PathRewriter(places).rewrite_text(check, prefix))
