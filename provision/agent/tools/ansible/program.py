"""A module as the controller describes it, and its files in the agent's scratch folder."""

import contextlib
import io
import os
import shutil
import zipfile
from typing import Any, Dict, List, Mapping, NamedTuple, Optional

from provision.agent.content import Content
from provision.agent.fields import FileTransfer

# How a module takes its arguments.
PYTHON = "python"  # on stdin, through Ansible's module_utils
JSON_FILE = "json_file"  # a script with WANT_JSON in it, or a binary
JSON_INSIDE = "json_inside"  # in its own text, in place of JSON_MARKER
PAIRS_FILE = "pairs_file"  # name=value
JSON_MARKER = b"<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>"


class Part(NamedTuple):
    """A zip of files that several modules may share."""

    name: str
    content: Content


class Program(NamedTuple):
    name: str  # as output shows it
    called: str  # as the module knows itself
    style: str
    entry: str  # its Python name, or the path of its file among the parts
    parts: List[Part]
    interpreter: List[str]  # empty for a binary, and for whichever Python suits
    previews: bool  # it can be told that this is check mode
    ansible_version: str = ""
    least_python: str = ""
    in_place_of: Optional[Dict[str, List[str]]] = None  # a better Python, if the agent runs on this one

    @classmethod
    def load(cls, sent: Mapping[str, Any], transfer: FileTransfer) -> "Program":
        parts = [Part(name, transfer.content(*offered)) for name, offered in sent["parts"]]
        return cls(**{**sent, "parts": parts})


def install(parts: List[Part], root: str, transfer: FileTransfer) -> None:
    """Fetch and unpack the parts that are not there. Two roles may each have their own part of one name."""
    os.makedirs(os.path.join(root, ".parts"), exist_ok=True)
    missing = [part for part in parts if _installed(root, part) != part.content.sha1]
    transfer.expect([part.content for part in missing])
    for part in missing:
        with zipfile.ZipFile(io.BytesIO(part.content.read())) as archive:
            names = archive.namelist()
            archive.extractall(root)
        for folder in {os.path.dirname(name) for name in names}:
            if _installed(root, part):  # Python would not notice a change within the same second
                shutil.rmtree(os.path.join(root, folder, "__pycache__"), ignore_errors=True)
            while folder:
                open(os.path.join(root, folder, "__init__.py"), "ab").close()
                folder = os.path.dirname(folder)
        with open(os.path.join(root, ".parts", part.name), "w") as file:
            file.write(part.content.sha1)


def _installed(root: str, part: Part) -> str:
    with contextlib.suppress(FileNotFoundError), open(os.path.join(root, ".parts", part.name)) as file:
        return file.read()
    return ""
