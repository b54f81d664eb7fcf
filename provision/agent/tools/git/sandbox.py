"""Running git in a clone that teammates can write, without running any command from its config or hooks.

Overriding the dangerous settings one by one would miss those of newer gits, and lose a race with whoever edits them.
So git never sees the clone's config or hooks. It gets a private folder as GIT_COMMON_DIR, with links to the data and
a config of settings known to be safe. `safe_git`, for upkeep, also disables the network and the user's and the
system's config. `private_git_dir` alone keeps those, for fetching and checking out.

    clone = find_clone(path)                    # None if it isn't one; check `clone.owner` yourself
    with safe_git(clone, view.environment, heartbeat) as git:
        head = git.output("rev-parse", "HEAD")
"""

import contextlib
import os
import re
import shlex
import shutil
import stat
import sys
import tempfile
from typing import Any, Dict, Iterator, List, Mapping, NamedTuple, Optional, Sequence, Tuple

from provision.agent.failure import Failure
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.tools.git import lfs_filter
from provision.agent.tools.git.command import DirectGit

Setting = Tuple[str, str]

# Before 2.5, git ignores GIT_COMMON_DIR. Before 2.15, a remote's URL can name a command, and `status` writes the index.
OLDEST_GIT = (2, 15)

# For a clone that is just being made, where a teammate could add a hook meanwhile.
NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=")

_SAFE_SETTINGS = re.compile(
    r"core\.(repositoryformatversion|filemode|symlinks|ignorecase|precomposeunicode|autocrlf|eol|sparsecheckout"
    r"|sparsecheckoutcone|sharedrepository|logallrefupdates)|index\.sparse"
    r"|extensions\.(?!worktreeconfig$)\w+"  # git must refuse a format that it doesn't know
    r"|remote\..+\.(url|fetch|tagopt|promisor|partialclonefilter|lfsurl)|branch\..+\.(remote|merge)"
    r"|gc\.(.+\.)?(reflogexpire|reflogexpireunreachable|pruneexpire|worktreepruneexpire)"
    r"|submodule\.(active|.+\.(active|branch))|lfs\.(url|fetchinclude|fetchexclude)"
)
# These override the user's config too. Otherwise git could run the clone's code, enter a submodule, or keep running.
_FORCED_SETTINGS = (
    ("core.hookspath", os.devnull),
    ("core.fsmonitor", ""),
    ("protocol.ext.allow", "never"),
    ("submodule.recurse", "false"),
    ("fetch.recursesubmodules", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
)
_DATA = ("HEAD", "index", "objects", "refs", "packed-refs", "reftable", "logs", "info", "shallow", "worktrees")


class ClonePaths(NamedTuple):
    work_tree: Optional[str]  # None if bare
    git_dir: str
    common_dir: str  # differs from git_dir in a linked worktree
    owner: int  # another account's id, if any of these folders is another account's


def find_clone(path: str) -> Optional[ClonePaths]:
    """The clone, worktree, submodule or bare repository whose top is `path`. Runs nothing."""
    dot_git = os.path.join(path, ".git")
    pointer = first_line(dot_git)
    work_tree: Optional[str] = path
    if pointer.startswith("gitdir: "):
        git_dir = os.path.realpath(os.path.join(path, pointer[len("gitdir: ") :]))
    elif os.path.isdir(dot_git):
        git_dir = os.path.realpath(dot_git)
    else:
        work_tree, git_dir = None, os.path.realpath(path)
    if not os.path.lexists(os.path.join(git_dir, "HEAD")):
        return None
    common_dir = os.path.realpath(os.path.join(git_dir, first_line(os.path.join(git_dir, "commondir"))))
    if not all(os.path.isdir(os.path.join(common_dir, name)) for name in ("objects", "refs")):
        return None
    owners = [os.stat(folder).st_uid for folder in (path, git_dir, common_dir)]
    owner = next((uid for uid in owners if uid != os.geteuid()), os.geteuid())
    return ClonePaths(work_tree, git_dir, common_dir, owner)


def first_line(path: str) -> str:
    with contextlib.suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                return os.fsdecode(os.read(descriptor, 8192).partition(b"\n")[0].rstrip(b"\r"))
        finally:
            os.close(descriptor)
    return ""


@contextlib.contextmanager
def safe_git(
    clone: ClonePaths, environment: Mapping[str, str], heartbeat: Heartbeat, settings: Sequence[Setting] = ()
) -> Iterator[DirectGit]:
    """git for `clone`, with no hooks or network, and no filter but ours for git-lfs. `settings` win over the clone's.

    Changes to the config are lost. Work inside a submodule needs a `safe_git` of its own.
    """
    program = shutil.which("git", path=environment.get("PATH", os.defpath)) or shutil.which("git", path=os.defpath)
    if program is None:
        raise Failure(f"git is not on the PATH on {os.uname().nodename}; install it, or load its module")
    with private_git_dir(clone, program, environment, heartbeat) as private:
        private.add(settings)
        environment = {**_isolated(environment, os.path.dirname(private.folder)), **private.variables}
        git = DirectGit(program, clone.work_tree or clone.git_dir, environment, heartbeat)
        git.clone_config = private.configured
        has_large_files = os.path.isdir(os.path.join(clone.common_dir, "lfs"))
        if has_large_files or any(key.startswith(("lfs.", "filter.lfs.")) for key in private.configured):
            loader: Any = lfs_filter.__loader__
            command = [sys.executable, "-I", "-S", "-c", loader.get_source(lfs_filter.__name__)]
            private.add([("filter.lfs.process", " ".join(map(shlex.quote, command)))])
        yield git


class PrivateGitDir(NamedTuple):
    folder: str
    variables: Dict[str, str]  # with which git, and git-lfs below it, take that for the clone's common folder
    configured: Dict[str, str]

    def add(self, settings: Sequence[Setting]) -> None:
        with open(os.path.join(self.folder, "config"), "ab") as config:
            config.writelines(_config_entry(*setting) for setting in settings)


@contextlib.contextmanager
def private_git_dir(
    clone: ClonePaths, program: str, environment: Mapping[str, str], heartbeat: Heartbeat
) -> Iterator[PrivateGitDir]:
    """Fails if `program` is too old to ignore the clone's config."""
    with tempfile.TemporaryDirectory(prefix="provision-git-") as home:
        folder = os.path.join(home, "common")
        outside = DirectGit(program, home, {**_isolated(environment, home), "GIT_DIR": folder}, heartbeat)
        _require_recent(outside)
        configured = _settings_in(outside, os.path.join(clone.common_dir, "config"))
        if is_true(dict(configured).get("extensions.worktreeconfig")):
            configured += _settings_in(outside, os.path.join(clone.git_dir, "config.worktree"))
        os.mkdir(folder, 0o700)
        for name in _DATA:
            os.symlink(os.path.join(clone.common_dir, name), os.path.join(folder, name))
        variables = {"GIT_DIR": clone.git_dir, "GIT_COMMON_DIR": folder}
        variables.update(GIT_OBJECT_DIRECTORY=os.path.join(clone.common_dir, "objects"))
        variables.update({"GIT_WORK_TREE": clone.work_tree} if clone.work_tree else {})
        private = PrivateGitDir(folder, variables, dict(configured))
        private.add([setting for setting in configured if _SAFE_SETTINGS.fullmatch(setting[0])])
        private.add([("core.bare", "false" if clone.work_tree else "true"), *_FORCED_SETTINGS])
        shallow = os.path.join(clone.common_dir, "shallow")
        was_shallow = bool(first_line(shallow))
        try:
            yield private
        finally:
            # When git has fetched the whole history it removes `shallow`, but here that is only our link.
            if was_shallow and os.path.lexists(f"{folder}/HEAD") and not os.path.lexists(f"{folder}/shallow"):
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(shallow)


def is_true(value: Optional[str]) -> bool:
    return (value or "").lower() in ("true", "yes", "on", "1")


def _isolated(environment: Mapping[str, str], home: str) -> Dict[str, str]:
    clean = {name: value for name, value in environment.items() if not name.startswith("GIT_")}
    clean.update({name: environment[name] for name in ["GIT_EXEC_PATH"] if name in environment})
    clean.update(HOME=home, XDG_CONFIG_HOME=home, GIT_CONFIG_NOSYSTEM="1", GIT_ATTR_NOSYSTEM="1")
    clean.update(GIT_ALLOW_PROTOCOL="none", GIT_NO_LAZY_FETCH="1", GIT_OPTIONAL_LOCKS="0", GIT_PAGER="cat")
    return clean


def _require_recent(outside: DirectGit) -> None:
    found = re.search(r"git version ((\d+)\.(\d+)\S*)", os.fsdecode(outside.output("--version")))
    if found is None or (int(found.group(2)), int(found.group(3))) < OLDEST_GIT:
        raise Failure(
            f"{outside.program} is version {found.group(1) if found else 'unknown'}, which can't be stopped from "
            f"running commands from a clone's config; load or install git {OLDEST_GIT[0]}.{OLDEST_GIT[1]} or newer"
        )


def _settings_in(outside: DirectGit, path: str) -> List[Setting]:
    if not os.path.isfile(path):
        return []
    listed = os.fsdecode(outside.output("config", "--file", path, "--no-includes", "--null", "--list"))
    entries = (entry.partition("\n") for entry in listed.split("\0") if entry)
    return [(key, value if has_value else "true") for key, has_value, value in entries]


def _config_entry(key: str, value: str) -> bytes:
    def quoted(text: str) -> str:
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

    section, _, rest = key.partition(".")
    subsection, _, name = rest.rpartition(".")
    heading = f"{section} {quoted(subsection)}" if subsection else section
    return os.fsencode(f"[{heading}]\n\t{name} = {quoted(value)}\n")
