"""The variables that decide where Python and ld.so search in an activated env, found without running its scripts."""

import contextlib
import re
from typing import Dict, NamedTuple

from provision.agent.envs.activation import variables_before_hooks
from provision.agent.envs.layout import Env, names_in, read_text
from provision.agent.failure import Failure
from provision.agent.view import View

SEARCH_VARIABLES = ("PYTHONPATH", "PYTHONNOUSERSITE", "PYTHONUSERBASE", "LD_LIBRARY_PATH", "LD_PRELOAD")

_ASSIGNMENT = re.compile(rf"^[ \t]*(?:export\s+)?({'|'.join(SEARCH_VARIABLES)})=(\"[^\"\n]*\"|\S+)", re.MULTILINE)
_IF_SET = re.compile(r"\$\{\w+:?\+((?:[^{}]|\{\w+\})*)\}")
_REFERENCE = re.compile(r"\$(?:\{(\w+)(?::?-)?\}|(\w+))")
_MAX_LENGTH = 128 * 1024  # as the kernel's, so that a script can't double a value for ever


class SearchSettings(NamedTuple):
    variables: Dict[str, str]
    set_by: Dict[str, str]  # the activation script that adds each folder or file


def search_settings(env: Env, view: View) -> SearchSettings:
    """Only plain assignments in a script count."""
    variables, set_by = {**view.environment, "HOME": view.home}, {}
    with contextlib.suppress(Failure, OSError):  # a snapshot must work on an env that can't be activated
        variables.update(variables_before_hooks(view, env.prefix))
    hooks = env.path("etc/conda/activate.d")
    scripts = [f"{hooks}/{name}" for name in names_in(hooks) if name.endswith(".sh")]
    for script in [*scripts, *[env.path("bin/activate")] * bool(env.config)]:
        for name, written in _ASSIGNMENT.findall(read_text(script)):
            text = _IF_SET.sub(r"\1", re.sub("[\"']", "", written[:4096]))
            value = _REFERENCE.sub(lambda match: variables.get(match.group(1) or match.group(2), ""), text)
            if not re.search("[$`\0]", value) and len(value) < _MAX_LENGTH:
                set_by.update(dict.fromkeys(set(value.split(":")) - set(variables.get(name, "").split(":")), script))
                variables[name] = value
    return SearchSettings(variables, set_by)
