"""Running git in a clone that teammates can write, without running any command that the clone names.

Overriding the dangerous settings one by one would miss those of newer gits, and lose a race with whoever edits them.
So git never sees the clone's config or hooks. It gets a private stand-in for the clone's common folder, with links to
the data and a config of settings known to be inert. The user's and the system's config are left out too: a filter
such as git-lfs would read the clone's config by itself.

    clone = find_clone(path)                    # None if it isn't one; `clone.owner` is yours to judge
    with safe_git(clone, view.environment, pulse) as git:
        head = git.output("rev-parse", "HEAD")
"""

import contextlib
import os
import re
import shutil
import stat
import tempfile
from typing import Dict, Iterator, List, Mapping, NamedTuple, Optional, Sequence, Tuple

from provision.agent.failure import Failure
from provision.agent.process import run_process
from provision.agent.pulse import Pulse
from provision.agent.steps import Ran

Setting = Tuple[str, str]

_INERT = re.compile(
    r"core\.(repositoryformatversion|filemode|symlinks|ignorecase|precomposeunicode|autocrlf|eol|sparsecheckout"
    r"|sparsecheckoutcone|sharedrepository|logallrefupdates)"
    r"|extensions\.(?!worktreeconfig$)\w+"  # git must refuse a format that it doesn't know
    r"|remote\..+\.(url|fetch|promisor|partialclonefilter)|branch\..+\.(remote|merge)"
    r"|gc\.(.+\.)?(reflogexpire|reflogexpireunreachable|pruneexpire|worktreepruneexpire)"
)
_DATA = ("HEAD", "index", "objects", "refs", "packed-refs", "reftable", "logs", "info", "shallow", "worktrees")
# These would start another git inside each submodule, which reads that submodule's own config.
_ENTER_SUBMODULES = ("status", "diff", "diff-index", "diff-files")


class Clone(NamedTuple):
    work_tree: Optional[str]  # None if bare
    git_dir: str
    common_dir: str  # differs from git_dir in a linked worktree
    owner: int  # another account's id, if any of these folders is another account's


def find_clone(path: str) -> Optional[Clone]:
    """The clone, worktree, submodule or bare repository whose top is `path`. Runs nothing."""
    dot_git = os.path.join(path, ".git")
    pointer = _first_line(dot_git)
    work_tree: Optional[str] = path
    if pointer.startswith("gitdir: "):
        git_dir = os.path.realpath(os.path.join(path, pointer[len("gitdir: ") :]))
    elif os.path.isdir(dot_git):
        git_dir = os.path.realpath(dot_git)
    else:
        work_tree, git_dir = None, os.path.realpath(path)
    if not os.path.lexists(os.path.join(git_dir, "HEAD")):
        return None
    common_dir = os.path.realpath(os.path.join(git_dir, _first_line(os.path.join(git_dir, "commondir"))))
    if not all(os.path.isdir(os.path.join(common_dir, name)) for name in ("objects", "refs")):
        return None
    owners = [os.stat(folder).st_uid for folder in (path, git_dir, common_dir)]
    return Clone(work_tree, git_dir, common_dir, next((uid for uid in owners if uid != os.geteuid()), os.geteuid()))


def _first_line(path: str) -> str:
    with contextlib.suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                return os.fsdecode(os.read(descriptor, 8192).partition(b"\n")[0].rstrip(b"\r"))
        finally:
            os.close(descriptor)
    return ""


class Git:
    """To stream output too large for `run`, start `argv(...)` yourself, in `cwd` and with `environment`."""

    def __init__(self, program: str, cwd: str, environment: Dict[str, str], pulse: Pulse) -> None:
        self._program, self.cwd, self.environment, self._pulse = program, cwd, environment, pulse

    def argv(self, command: str, *arguments: str) -> List[str]:
        guard = ["--ignore-submodules=dirty"] if command in _ENTER_SUBMODULES else []
        return [self._program, command, *guard, *arguments]

    def run(self, command: str, *arguments: str, stdin: Optional[bytes] = None) -> Ran:
        argv = self.argv(command, *arguments)
        return run_process(argv, self.cwd, self.environment, stdin, self._pulse, lambda line: None)

    def output(self, command: str, *arguments: str, stdin: Optional[bytes] = None) -> bytes:
        """Raises Failure, with git's own words, unless it succeeds."""
        ran = self.run(command, *arguments, stdin=stdin)
        if ran.rc:
            said = "; ".join(os.fsdecode(ran.stderr).strip().splitlines()[-3:])[:1000]
            raise Failure(f"git {command} failed: {said or f'exit {ran.rc}'}")
        return ran.stdout


@contextlib.contextmanager
def safe_git(
    clone: Clone, environment: Mapping[str, str], pulse: Pulse, settings: Sequence[Setting] = ()
) -> Iterator[Git]:
    """git for `clone`, with no hooks, filters or network. `settings` win over the clone's.

    Changes to the config are lost. Work inside a submodule needs a `safe_git` of its own.
    """
    program = shutil.which("git", path=environment.get("PATH", os.defpath)) or shutil.which("git", path=os.defpath)
    if program is None:
        raise Failure(f"git is not on the PATH on {os.uname().nodename}; install it, or load its module")
    with tempfile.TemporaryDirectory(prefix="provision-git-") as private:
        clean = {name: value for name, value in environment.items() if not name.startswith("GIT_")}
        clean.update({name: environment[name] for name in ["GIT_EXEC_PATH"] if name in environment})
        clean.update(HOME=private, XDG_CONFIG_HOME=private, GIT_CONFIG_NOSYSTEM="1", GIT_ATTR_NOSYSTEM="1", LC_ALL="C")
        clean.update(GIT_ALLOW_PROTOCOL="none", GIT_NO_LAZY_FETCH="1", GIT_OPTIONAL_LOCKS="0", GIT_PAGER="cat")
        stand_in = os.path.join(private, "common")
        theirs = _inert_settings(Git(program, private, {**clean, "GIT_DIR": stand_in}, pulse), clone)
        ours = [("core.bare", "false" if clone.work_tree else "true"), ("core.hookspath", os.devnull), ("gc.auto", "0")]
        os.mkdir(stand_in, 0o700)
        for name in _DATA:
            os.symlink(os.path.join(clone.common_dir, name), os.path.join(stand_in, name))
        with open(os.path.join(stand_in, "config"), "wb") as config:
            config.writelines(_spelt(*setting) for setting in [*theirs, *ours, *settings])
        clean.update(GIT_DIR=clone.git_dir, GIT_COMMON_DIR=stand_in)
        clean.update(GIT_OBJECT_DIRECTORY=os.path.join(clone.common_dir, "objects"))
        clean.update({"GIT_WORK_TREE": clone.work_tree} if clone.work_tree else {})
        yield Git(program, clone.work_tree or clone.git_dir, clean, pulse)


def _inert_settings(outside: Git, clone: Clone) -> List[Setting]:
    path = os.path.join(clone.common_dir, "config")
    if not os.path.isfile(path):
        return []
    listed = os.fsdecode(outside.output("config", "--file", path, "--no-includes", "--null", "--list"))
    entries = (entry.partition("\n") for entry in listed.split("\0"))
    return [(key, value if has_value else "true") for key, has_value, value in entries if _INERT.fullmatch(key)]


def _spelt(key: str, value: str) -> bytes:
    def quoted(text: str) -> str:
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

    section, _, rest = key.partition(".")
    subsection, _, name = rest.rpartition(".")
    heading = f"{section} {quoted(subsection)}" if subsection else section
    return os.fsencode(f"[{heading}]\n\t{name} = {quoted(value)}\n")
