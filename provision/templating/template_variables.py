"""The variables that describe a template file while it is rendered, and `ansible_managed`."""

from __future__ import annotations

import datetime
import functools
import os
import pwd
import re
from pathlib import Path
from typing import Any

from provision.errors import Place
from provision.source.project import current_project
from provision.source.values import Text

# The fields become variables, so that a file's name is never read as a template or a date's format.
_FIELDS = {
    "{file}": "{{ template_path | default('{file}') }}",
    "{uid}": "{{ template_uid | default('{uid}') }}",
    "{host}": "{{ template_host | default('{host}') }}",
    "{{": "{",
    "}}": "}",
}


def template_variables(path: Path, src: str | None, dest: str | None) -> dict[str, Any]:
    """`src` is the template's name as the task has it."""
    status = path.stat()
    return {
        "template_path": str(src or path),
        "template_fullpath": str(path.absolute()),
        "template_destpath": dest,
        "template_host": os.uname().nodename,
        "template_uid": _user_name(status.st_uid),
        "template_mtime": datetime.datetime.fromtimestamp(status.st_mtime),
        "template_run_date": datetime.datetime.now(),
    }


@functools.cache
def _user_name(uid: int) -> str | int:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return uid


def ansible_managed(modified: object) -> Text:
    """The setting as a template. Its strftime codes give the time when the template was `modified`."""
    text = re.sub("|".join(map(re.escape, _FIELDS)), lambda field: _FIELDS[field[0]], current_project().ansible_managed)
    moment = modified if isinstance(modified, datetime.datetime) else datetime.datetime.now()
    return Text(moment.astimezone().strftime(text), Place("ansible_managed in ansible.cfg"))
