"""What a snapshot holds. These types are the stored format: a field may be added with a default, never changed."""

# ruff: noqa: RUF012  # the empty defaults are never changed

import re
from typing import Dict, List, NamedTuple, Optional

from provision.agent.content import Content

CONDA, VENV = "conda", "venv"

MAX_FILE_BYTES = 16 * 1024 * 1024  # whose content a snapshot holds
MAX_TOTAL_BYTES = 128 * 1024 * 1024

# What a difference, an event or a culprit is about.
PYTHON, PACKAGE, CLONE, FILE, MODULE, VARIABLE = "python", "package", "clone", "file", "module", "variable"
STACK, USER_SITE, SYS_PATH, LIBRARY = "stack", "user site", "sys.path", "library"

# What puts a folder on sys.path, beside USER_SITE.
PYTHONPATH, STANDARD_LIBRARY, OWN_SITE, BASE_SITE, PTH = "PYTHONPATH", "standard library", "env", "base Python", ".pth"

# How a file compares with its package's record.
PACKAGED = "packaged"  # as recorded
EDITED = "edited"
MISSING = "missing"
REPLACED = "replaced"  # a conda package's file that pip removed when it installed over the package
STRAY = "stray"  # in no package's record
CLOSED = "closed"  # as recorded, but the team can't read it
NOT_EXECUTABLE = "not executable"  # as recorded, in bin/
DAMAGE = (EDITED, MISSING, CLOSED, NOT_EXECUTABLE)
# In a clone, beside EDITED and MISSING.
UNTRACKED, BUILT = "untracked", "built"

# Where a pip package came from.
INDEX, ARCHIVE, VCS, FOLDER, EDITABLE = "index", "archive", "vcs", "folder", "editable"
UNRECORDED = "unrecorded"  # it has no RECORD, so its files count as stray

_MADE_WITH_ENV = re.compile(
    r"bin/((python|pypy)[\d.]*t?|\U0001d70bthon|([Aa]ctivate|deactivate|pydoc)(_this)?(\.\w+)?)|pyvenv\.cfg|lib64"
    r"|\.gitignore|CACHEDIR\.TAG|.*/site-packages/_virtualenv\.(py|pth)|conda-meta/(pixi\w*|\.pixi-.*|initial-state\..*)"
)


class FileState(NamedTuple):
    path: str  # relative to the prefix, or to its clone
    state: str
    kind: str = "file"
    package: str = ""
    mode: int = 0
    size: int = 0  # for a missing folder, the number of files that it held
    owner: str = ""
    mtime: int = 0
    target: str = ""  # of a link
    sha256: str = ""
    portable: str = ""  # the hash with the snapshot's `places` replaced, if the file contains any
    kept: bool = False  # the snapshot holds its content
    redacted: bool = False


class CondaPackage(NamedTuple):
    name: str
    version: str
    build: str
    url: str = ""
    channel: str = ""
    sha256: str = ""
    md5: str = ""
    depends: List[str] = []
    cache: str = ""  # the folder that its archive was downloaded to
    installed_by: str = ""
    installed_at: int = 0
    digest: str = ""  # of the hashes of its files, as packaged


class PipPackage(NamedTuple):
    name: str
    version: str
    record: str  # its .dist-info, .egg-info or .egg-link
    installer: str = ""
    origin: str = INDEX
    url: str = ""  # a path, for a folder or an editable install
    revision: str = ""  # a commit, or an archive's sha256
    subdirectory: str = ""
    digest: str = ""  # of the hashes of its importable files
    over: str = ""  # the conda package that it was installed over
    files: List[FileState] = []  # its intact files, if no index has it and they all fit
    installed_by: str = ""
    installed_at: int = 0
    metadata_digest: str = ""  # like `digest`, for its .dist-info
    data_digest: str = ""  # and for its scripts and data files


class Commit(NamedTuple):
    commit: str
    subject: str
    author: str
    files: List[str]  # the first few


class CapturedClone(NamedTuple):
    name: str
    path: str
    remote: str = ""
    branch: str = ""
    commit: str = ""  # none for a folder outside git, whose files all count as untracked
    subject: str = ""
    unpushed: List[str] = []  # "COMMIT subject", newest first
    bases: List[str] = []  # the pushed commits that `commit` needs
    bundle: str = ""  # the content that holds the unpushed commits
    patch: str = ""
    files: List[FileState] = []
    problem: str = ""  # why it was not fully captured
    recent: List[Commit] = []  # newest first, along first parents
    moved_by: str = ""  # to `commit`, as the reflog has it
    moved_at: int = 0


class Interpreter(NamedTuple):
    version: str = ""
    path: str = ""  # with links followed
    problem: str = ""


class Check(NamedTuple):
    command: str
    passed: bool
    output: str = ""


class OuterPackage(NamedTuple):
    """One that the env's Python can import from outside the env."""

    name: str
    version: str = ""  # none for a bare module, which no installer recorded
    digest: str = ""
    modules: List[str] = []  # the top-level names that it provides
    installed_by: str = ""
    installed_at: int = 0


class PathFolder(NamedTuple):
    path: str
    source: str
    set_by: str = ""  # the .pth file or activation script
    packages: List[OuterPackage] = []  # none for the env's own folders, its clones and the standard library


class Library(NamedTuple):
    """A shared library that the env needs. A name comes once for each place that it loads from."""

    name: str
    path: str = ""  # none if it is not found
    via: str = ""  # RPATH, RUNPATH, LD_LIBRARY_PATH, LD_PRELOAD or system
    needed_by: str = ""  # one such file; only where it is not found, or lacks a version
    version: str = ""  # of one outside the env
    lacks: str = ""  # a version that Python or an extension module needs of it


class Snapshot(NamedTuple):
    prefix: str
    kind: str
    time: int = 0
    host: str = ""
    user: str = ""
    platform: str = ""
    python: Interpreter = Interpreter()
    places: Dict[str, str] = {}  # the absolute paths of the env and its clones, and where each goes in a new prefix
    conda: List[CondaPackage] = []
    pip: List[PipPackage] = []
    clones: List[CapturedClone] = []
    files: List[FileState] = []  # all that are not as packaged
    links: Dict[str, str] = {}  # the targets of packaged links, which conda doesn't record
    hooks: List[FileState] = []  # the .pth files and activation hooks that are as packaged
    modules: List[str] = []
    variables: Dict[str, str] = {}
    check: Optional[Check] = None
    notes: List[str] = []  # what it can't tell, if it was worked out and not taken
    sys_path: Optional[List[PathFolder]] = None  # None if it was not recorded, as for `libraries`
    libraries: Optional[List[Library]] = None
    home: str = ""  # the account's, if a variable, a folder or a library outside the env lies in it


class SnapshotArchive(NamedTuple):
    snapshot: Snapshot
    contents: Dict[str, bytes]  # by sha256
    packages: Dict[str, Content] = {}  # of a file with packages, by the names in packed_names.py


def all_files(snapshot: Snapshot) -> List[FileState]:
    of_packages = [file for package in snapshot.pip for file in package.files]
    return [*snapshot.files, *snapshot.hooks, *of_packages, *(file for c in snapshot.clones for file in c.files)]


def is_inside(path: str, snapshot: Snapshot) -> bool:
    """Whether it belongs to the env or one of its clones."""
    return f"{path}/".startswith(tuple(f"{place}/" for place in [snapshot.prefix, *snapshot.places]))


def is_part_of_env(file: FileState) -> bool:
    """Whether it is one of the files that venv, uv or pixi make with an env, and that no package lists."""
    return file.state == STRAY and bool(_MADE_WITH_ENV.fullmatch(file.path))


def pristine(snapshot: Snapshot) -> Snapshot:
    """Without the damage to packaged files."""
    return snapshot._replace(
        files=[file for file in snapshot.files if file.state not in DAMAGE],
        links={},
        python=snapshot.python._replace(problem=""),
    )
