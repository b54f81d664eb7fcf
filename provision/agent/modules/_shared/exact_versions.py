"""Lists of exact versions, as `pip` and `conda_env` take them in `prefer`."""

import re
from typing import Any

from provision.agent.failure import BadArgument
from provision.agent.fields import Kind, ListOf

_WORD = r"\w[\w.+!-]*"


class _ExactVersion(Kind[str]):
    name = "text"

    def __init__(self, form: str) -> None:
        self._form = form

    def parse(self, value: Any) -> str:
        if not re.fullmatch(re.sub("[A-Z]+", lambda _: _WORD, self._form), str(value), re.ASCII):
            raise BadArgument(f"expected {self._form}, got {value!r}")
        return str(value)


PIP_VERSIONS = ListOf(_ExactVersion("NAME==VERSION"))
CONDA_BUILDS = ListOf(_ExactVersion("NAME=VERSION=BUILD"))
