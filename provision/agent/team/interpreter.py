"""The Python that runs a release's engine: whether the team can run it, and whether a teammate could change it."""

import json
import os
import pwd
import re
import stat
from pathlib import PurePath
from typing import Container, Iterator, List, Optional, Tuple

from provision.agent.failure import Failure
from provision.agent.filesystem import DIRECTORY, LINK, Entry, is_within
from provision.agent.steps import Run, StepGenerator
from provision.agent.system.shared_access import acl_lets_others_write
from provision.agent.team.manifest import Interpreter
from provision.agent.view import View, user_name

NOT_IMPORTED = ("site-packages", "dist-packages", "test", "idlelib", "tkinter", "turtledemo", "ensurepip", "lib2to3")

_PROBE = (
    "import hashlib,json,os,ssl,sys,zlib;"
    "print(json.dumps([sys.version_info[1],sys.executable,sys.base_prefix,os.path.dirname(os.__file__)]))"
)
_NEWEST_MINOR = 16


def candidates(view: View, oldest_minor: int) -> List[str]:
    """The system's come first, since they outlast any module or env."""
    names = ["python3", *(f"python3.{minor}" for minor in range(_NEWEST_MINOR, oldest_minor - 1, -1))]
    folders = ["/usr/bin", "/usr/local/bin", *filter(os.path.isabs, view.environment.get("PATH", "").split(":"))]
    paths = (os.path.join(folder, name) for folder in dict.fromkeys(folders) for name in names)
    return list(dict.fromkeys(view.resolve(path) for path in paths if view.which(path)))


def examine(view: View, path: str, oldest_minor: int) -> StepGenerator[Interpreter]:
    """Runs it. Raises Failure, with the reason, if it can't run the engine."""
    ran = yield from Run(["/usr/bin/env", "-i", path, "-I", "-S", "-c", _PROBE], "/", reads=True)
    try:
        minor, *paths = json.loads(ran.stdout.decode())
    except ValueError:
        raise Failure("it does not start without its module or variables") from None
    if minor < oldest_minor:
        raise Failure(f"it is Python 3.{minor}")
    program, prefix, library = map(view.resolve, paths)
    linked = yield from linked_libraries(view, program, library)
    ends = [program, library, *(view.resolve(needed, follow) for needed in linked for follow in (False, True))]
    return Interpreter(program, None, [], with_parents(ends), prefix, library)


def with_parents(paths: List[str]) -> List[str]:
    return sorted({str(place) for path in paths for place in (path, *PurePath(path).parents)})


def linked_libraries(view: View, program: str, library: str) -> StepGenerator[List[str]]:
    ldd = view.which("ldd")
    if ldd is None:
        return []
    extensions = view.glob(os.path.join(library, "lib-dynload", "*.so"))
    ran = yield from Run(["/usr/bin/env", "-i", "PATH=/usr/bin:/bin", ldd, program, *extensions], "/", reads=True)
    return sorted({os.fsdecode(path) for path in re.findall(rb"(?m)=> (/.*) \(0x", ran.stdout)})


def entries_of(view: View, python: Interpreter) -> Iterator[Tuple[str, Entry]]:
    for place in python.places:
        entry = view.entry(place, follow=False)
        if entry:
            yield place, entry
    if python.library:
        imported = set(view.names(python.library)) - set(NOT_IMPORTED)
        for name, entry in view.walk(python.library, only=imported):
            yield os.path.join(python.library, name), entry


def why_replaceable(view: View, python: Interpreter) -> Optional[str]:
    for path, entry in entries_of(view, python):
        if entry.uid not in python.owners:
            return f"{path} belongs to {user_name(entry.uid)}"
        is_guarded = entry.kind == LINK or (entry.mode & stat.S_ISVTX and not is_within(path, python.prefix))
        if not is_guarded and (entry.mode & 0o022 or acl_lets_others_write(view, path, entry)):
            return f"others can write {path}"
    return None


def outside_owners(view: View, python: Interpreter, team: Container[int], gid: int) -> List[int]:
    """The owners of its files who are not teammates, such as root and the site's software account."""
    owners = {entry.uid for _, entry in entries_of(view, python)}
    return sorted(uid for uid in owners if uid == 0 or not (uid in team or _is_in_group(uid, gid)))


def _is_in_group(uid: int, gid: int) -> bool:
    try:
        account = pwd.getpwuid(uid)
    except KeyError:
        return False
    return gid in os.getgrouplist(account.pw_name, account.pw_gid)


def why_closed(view: View, python: Interpreter, gid: int) -> Optional[str]:
    """`gid` is the team's group."""
    for path, entry in entries_of(view, python):
        needed = 0o1 if entry.kind == DIRECTORY or path == python.path else 0o4
        if not entry.mode >> (3 if entry.gid == gid else 0) & needed and "__pycache__" not in path:
            return f"the team can't use {path}"
    return None
