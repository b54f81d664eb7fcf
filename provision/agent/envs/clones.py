"""Captures the source trees that packages were installed from. git runs without their hooks, filters or config."""

import os
import re
from typing import Dict, Iterator, List, NamedTuple, Tuple

from provision.agent.apply.actions import ReadContext
from provision.agent.envs import model
from provision.agent.envs.content_store import ContentStore
from provision.agent.envs.layout import read_text
from provision.agent.envs.model import CapturedClone, Commit, FileState, PipPackage
from provision.agent.envs.reflog import head_moves
from provision.agent.failure import Failure, explain
from provision.agent.filesystem import is_within
from provision.agent.system.process import MAX_OUTPUT_BYTES
from provision.agent.system.redact import redact_url
from provision.agent.system.removal import is_placeholder
from provision.agent.tools.git.command import DirectGit
from provision.agent.tools.git.sandbox import find_clone, safe_git

CLONES_FOLDER = "src"
MAX_FILES = 10000  # per clone
MAX_UNPUSHED = 1000
MAX_PATCH_BYTES = 256 * 1024
_RECENT_COMMITS, _FILES_OF_COMMIT = 50, 30

# Build products that git ignores, but that an editable install needs.
_BUILT = re.compile(r"\.(so(\.\d+)*|dylib|pyd|py)$|\.egg-info/")
_NOT_SOURCE = ("__pycache__", ".git")


class SourceTrees(NamedTuple):
    folders: Dict[str, str]  # real paths, by the name that each gets in a snapshot
    places: Dict[str, str]


def find_sources(packages: List[PipPackage], prefix: str, context: ReadContext) -> SourceTrees:
    sources = SourceTrees({}, {})
    for package in packages:
        if package.origin not in (model.EDITABLE, model.FOLDER) or not os.path.isdir(package.url):
            continue
        real = os.path.realpath(package.url)
        top = _top_of(real, context) or (real if package.origin == model.EDITABLE else "")
        if not top or top in (prefix, "/") or ".git" in top.lower().split("/"):
            continue
        name = next((name for name, folder in sources.folders.items() if folder == top), "")
        if not name:
            name = os.path.basename(top)
            name += f"-{package.name}" if name in sources.folders else ""
            sources.folders[name] = top
        sources.places[top] = f"{CLONES_FOLDER}/{name}"
        sources.places[package.url] = os.path.normpath(f"{CLONES_FOLDER}/{name}/{os.path.relpath(real, top)}")
    return sources


def _top_of(folder: str, context: ReadContext) -> str:
    """The clone that tracks this folder. An untracked folder in a home that is under git has none."""
    top = folder
    try:
        while top != "/":
            clone = find_clone(top)
            if clone and top == folder:
                return top
            if clone:
                with safe_git(clone, context.view.environment, context.heartbeat) as git:
                    return top if git.output("ls-files", "--", f":(literal){os.path.relpath(folder, top)}") else ""
            top = os.path.dirname(top)
    except (Failure, OSError):
        pass
    return ""


def _recent_commits(git: DirectGit) -> Iterator[Commit]:
    options = ["--first-parent", "-m", "--name-only", "--no-renames", "-z", "--format=%x01%H%x00%an%x00%s"]
    listed = os.fsdecode(git.run("log", f"-{_RECENT_COMMITS}", *options, "HEAD", "--").stdout)
    for fields in (entry.split("\0") for entry in f"\0{listed}".split("\0\1")[1:]):
        if len(fields) > 2 and re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", fields[0]):
            files = [name.lstrip("\n") for name in fields[3 : 3 + _FILES_OF_COMMIT] if name.strip()]
            yield Commit(fields[0], redact_url(fields[2])[:200], fields[1][:100], files)


class CloneCapturer:
    def __init__(self, prefix: str, store: ContentStore, context: ReadContext) -> None:
        self._prefix, self._store, self._context = prefix, store, context

    def capture(self, name: str, path: str) -> Iterator[CapturedClone]:
        """The clone, then its submodules."""
        clone = CapturedClone(name, path)
        try:
            repository = find_clone(path)
            if repository is None:
                os.listdir(path)
                clone = self._with_files(clone, [(file, model.UNTRACKED) for file in self._files_under(path, "")])
            else:
                with safe_git(repository, self._context.view.environment, self._context.heartbeat) as git:
                    clone = self._with_work(self._with_history(clone, git), git)
        except (Failure, OSError) as error:
            problem = error.message if isinstance(error, Failure) else explain(error)
            clone = clone._replace(problem=redact_url(problem).replace("\n", " "))
        yield clone
        for inner in re.findall(r"^\s*path\s*=\s*(.+?)\s*$", read_text(f"{path}/.gitmodules"), re.MULTILINE):
            full = f"{path}/{inner}"
            if os.path.realpath(full) == full and os.path.lexists(f"{full}/.git") and ".git" not in inner.split("/"):
                yield from self.capture(f"{name}/{inner}", full)

    def _with_history(self, clone: CapturedClone, git: DirectGit) -> CapturedClone:
        def answer(*arguments: str) -> str:
            return os.fsdecode(git.run(*arguments).stdout).strip()

        settings = dict(line.partition("\n")[::2] for line in answer("config", "--null", "--list").split("\0"))
        branch = answer("symbolic-ref", "--quiet", "--short", "HEAD")
        urls = [settings.get(f"remote.{name}.url") for name in (settings.get(f"branch.{branch}.remote"), "origin")]
        urls += [url for key, url in settings.items() if re.fullmatch(r"remote\..+\.url", key)]
        remote = next(filter(None, urls), "")
        remote = os.path.normpath(os.path.join(clone.path, remote)) if remote.startswith(".") else remote
        clone = clone._replace(remote=redact_url(remote).lstrip("-"), branch=branch.lstrip("-"))
        commit, _, subject = answer("log", "-1", "--format=%H %s", "HEAD", "--").partition(" ")
        if not commit:
            return clone
        unpushed = ["HEAD", "--not", "--remotes", "--"]
        listed = os.fsdecode(git.output("log", "--boundary", f"-{MAX_UNPUSHED + 1}", "--format=%m%H %s", *unpushed))
        lines = redact_url(listed).split("\n")
        ahead = [line[1:] for line in lines if line.startswith(">")]
        clone = clone._replace(
            commit=commit, subject=redact_url(subject), unpushed=ahead[:MAX_UNPUSHED], bases=[commit]
        )
        moves = [move for move in head_moves(clone.path) if move.new == commit]
        clone = clone._replace(recent=list(_recent_commits(git)))
        clone = clone._replace(moved_by=moves[-1].by, moved_at=moves[-1].time) if moves else clone
        if not 0 < len(ahead) <= MAX_UNPUSHED:
            return clone
        bundle = git.run("bundle", "create", "-", *unpushed[:-1])
        if bundle.rc or len(bundle.stdout) >= min(MAX_OUTPUT_BYTES, self._store.room):
            return clone
        bases = [line[1:].partition(" ")[0] for line in lines if line.startswith("-")]
        return clone._replace(bases=bases, bundle=self._store.keep(bundle.stdout))

    def _with_work(self, clone: CapturedClone, git: DirectGit) -> CapturedClone:
        def paths(*arguments: str) -> List[str]:
            return list(filter(None, os.fsdecode(git.output(*arguments)).split("\0")))

        files: Dict[str, str] = {}
        for line in paths("status", "--porcelain", "-z", "--untracked-files=all", "--no-renames"):
            path = line[3:]
            full = os.path.join(clone.path, path)
            if not os.path.lexists(full):
                files.update({path: model.MISSING} if line[0] != "A" else {})
            elif os.path.islink(full) or not os.path.isdir(full):
                files.setdefault(path, model.UNTRACKED if "?" in line[:2] or "A" in line[:2] else model.EDITED)
        for path in paths("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"):
            beside_code = os.path.exists(os.path.join(clone.path, os.path.dirname(path.rstrip("/")), "__init__.py"))
            is_entered = path.endswith("/") and (beside_code or path.endswith(".egg-info/"))
            inside = self._files_under(clone.path, path) if is_entered else [path]
            files.update({name: model.BUILT for name in inside if _BUILT.search(name) and name not in files})
        # Unlike `git diff`, this never refreshes the index.
        patch = git.output("diff-index", "--patch", "--no-ext-diff", "--no-textconv", "HEAD") if clone.commit else b""
        clone = clone._replace(patch=redact_url(patch[:MAX_PATCH_BYTES].decode("utf-8", "replace")))
        return self._with_files(clone, list(files.items()))

    def _files_under(self, top: str, inner: str) -> Iterator[str]:
        count = 0
        for folder, folders, names in os.walk(os.path.join(top, inner)):
            self._context.heartbeat.checkpoint(folder)
            links = [name for name in folders if os.path.islink(os.path.join(folder, name))]
            folders[:] = sorted(name for name in folders if name not in _NOT_SOURCE)
            count += len(names)
            yield from (os.path.relpath(os.path.join(folder, name), top) for name in [*names, *links])
            if count > 2 * MAX_FILES:
                return

    def _with_files(self, clone: CapturedClone, listed: List[Tuple[str, str]]) -> CapturedClone:
        holds_env = is_within(self._prefix, clone.path)
        listed = [
            (path, state)
            for path, state in listed
            if set(_NOT_SOURCE).isdisjoint(path.lower().split("/"))
            if not is_placeholder(os.path.basename(path))
            if not (holds_env and is_within(os.path.join(clone.path, path), self._prefix))
        ]
        listed.sort(key=lambda file: (file[1] == model.UNTRACKED, not _BUILT.search(file[0]), file[0]))
        files = []
        for path, state in listed[:MAX_FILES]:
            self._context.heartbeat.checkpoint(path)
            if state == model.MISSING:
                files.append(FileState(path, model.MISSING))
            else:  # untracked checkpoints and data can be terabytes
                files.append(self._store.describe(clone.path, path, state, hashed=state != model.UNTRACKED))
        problem = f"only {MAX_FILES:,} of its untracked files are listed" if len(listed) > MAX_FILES else ""
        return clone._replace(files=sorted(files), problem=problem)
