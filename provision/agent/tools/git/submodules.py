"""Bringing submodules to their commits, one at a time.

git's own recursion obeys the config and hooks of each submodule, so here each is entered like any other clone.
"""

import os
from typing import Dict, List, NamedTuple, Optional

from provision.agent import steps
from provision.agent.content import Content
from provision.agent.failure import Failure
from provision.agent.filesystem import FILE
from provision.agent.steps import StepGenerator
from provision.agent.tools.git.client import GitClient
from provision.agent.tools.git.sandbox import find_clone
from provision.agent.tools.git.shared_clone import enter_clone
from provision.agent.view import View


class _Submodule(NamedTuple):
    name: str
    path: str  # in its parent
    commit: str  # that its parent records
    branch: Optional[str]


def update_submodules(view: View, git: GitClient, git_dir: str, track: bool, saved: str) -> StepGenerator[bool]:
    """Says whether any moved. A commit that would be left on no branch gets the name `saved`."""
    changed = False
    for submodule in (yield from _submodules(view, git)):
        changed |= yield from _SubmoduleUpdate(view, git, git_dir, submodule, track, saved).run()
    return changed


def _submodules(view: View, git: GitClient) -> StepGenerator[List[_Submodule]]:
    if view.kind(os.path.join(git.folder or "", ".gitmodules"), follow=False) != FILE:
        return []
    listed = yield from git.text("config", "--file", ".gitmodules", "--no-includes", "--null", "--list")
    settings: Dict[str, str] = dict(entry.partition("\n")[::2] for entry in listed.split("\0"))
    paths = [key for key in settings if key.startswith("submodule.") and key.endswith(".path")]
    names = {settings[key]: key[len("submodule.") : -len(".path")] for key in paths}
    staged = (yield from git.text("--literal-pathspecs", "ls-files", "--stage", "-z", "--", *names)) if names else ""
    found = []
    for facts, _, path in (entry.partition("\t") for entry in staged.split("\0")):
        if facts.startswith("160000 ") and path in names:
            key = f"submodule.{names[path]}"
            if ".." in names[path].split("/") or names[path].startswith("/"):
                raise Failure(f"{git.folder}/.gitmodules: the name {names[path]!r} leads out of the repository")
            update = (yield from git.configured(f"{key}.update")) or settings.get(f"{key}.update")
            branch = (yield from git.configured(f"{key}.branch")) or settings.get(f"{key}.branch")
            if update != "none" and (yield from git.configured(f"{key}.active")) != "false":
                found.append(_Submodule(names[path], path, facts.split()[1], branch))
    return found


class _SubmoduleUpdate:
    def __init__(
        self, view: View, parent: GitClient, git_dir: str, submodule: _Submodule, track: bool, saved: str
    ) -> None:
        self._view, self._parent, self._submodule, self._track, self._saved = view, parent, submodule, track, saved
        self._folder = view.resolve(os.path.join(parent.folder or "", submodule.path), to_write=True)
        self._git_dir = view.resolve(os.path.join(git_dir, "modules", submodule.name), to_write=True)
        self._pathspec = f":(literal){submodule.path}"
        if self._folder != os.path.join(parent.folder or "", submodule.path):
            raise Failure(
                f"the submodule {submodule.path} of {parent.folder} is reached through a link; remove that link"
            )

    def run(self) -> StepGenerator[bool]:
        is_new = self._view.entry(os.path.join(self._folder, ".git"), follow=False) is None
        is_kept = is_new and self._view.entry(self._git_dir) is not None  # as `submodule deinit` leaves it
        if is_kept:
            yield from self._attach()
        elif is_new:
            yield from self._register()
            yield from self._let_git_update()
        with (yield from enter_clone(self._view, self._parent, self._folder)) as git:
            git.require_no_redirect(self._git_dir)
            before = yield from git.commit("HEAD")
            if is_kept or (not is_new and (self._track or before != self._submodule.commit)):
                yield from self._move(git, is_kept)
            clone = find_clone(self._folder)
            git_dir = clone.git_dir if clone else self._git_dir
            is_moved = before != (yield from git.commit("HEAD"))
            return (
                (yield from update_submodules(self._view, git, git_dir, self._track, self._saved)) or is_moved or is_new
            )

    def _attach(self) -> StepGenerator[None]:
        if self._view.entry(self._folder) and self._view.names(self._folder):
            raise Failure(f"{self._folder} holds files, but is not the submodule's clone; move them away")
        yield from self._register()
        yield steps.Directory(self._folder)
        pointer = f"gitdir: {os.path.relpath(self._git_dir, self._folder)}\n"
        yield steps.File(os.path.join(self._folder, ".git"), Content.of(os.fsencode(pointer)))

    def _register(self) -> StepGenerator[str]:
        """Note in the parent's config the URL that .gitmodules gives, and return it."""
        parent, key = self._parent, f"submodule.{self._submodule.name}"
        for verb in ("init",) if parent.is_sandboxed else ("init", "sync"):  # a private config holds no older URL
            yield from parent.do("submodule", "--quiet", verb, "--", self._pathspec)
        url = yield from parent.text("config", "--get", f"{key}.url")
        if parent.is_sandboxed:
            yield from parent.configure(f"{key}.url", url)
            yield from parent.configure(f"{key}.active", "true")
        return url

    def _let_git_update(self) -> StepGenerator[None]:
        options = ["--remote"] * self._track
        yield from self._parent.do("submodule", "update", *options, "--", self._pathspec)

    def _move(self, git: GitClient, is_empty: bool) -> StepGenerator[None]:
        # Commits made inside a submodule are usually on no branch.
        if (yield from git.text_or_none("rev-list", "-1", "HEAD", "--not", "--branches", "--remotes")):
            yield from git.do("update-ref", self._saved, "HEAD")
        yield from git.revalidate(self._view, None)
        url = yield from self._register()
        if not (git.is_sandboxed or is_empty):
            yield from self._let_git_update()
            return
        if url != (yield from git.configured("remote.origin.url")):
            yield from git.configure("remote.origin.url", url)
        if is_empty:
            yield from git.configure("core.worktree", os.path.relpath(self._folder, self._git_dir))
        commit = yield from self._fetch(git)
        yield from git.do("checkout", "--quiet", *["--force"] * is_empty, "--detach", commit, "--")
        yield from git.warn_of_ignored_settings()

    def _fetch(self, git: GitClient) -> StepGenerator[str]:
        def fetch(*names: str) -> StepGenerator[None]:
            yield from git.do("fetch", "--no-recurse-submodules", "--", "origin", *names)

        commit, branch = self._submodule.commit, self._submodule.branch
        git.variables = {**git.variables, "GIT_PROTOCOL_FROM_USER": "0"}  # as git has it for a URL from .gitmodules
        if self._track:
            branch = (yield from self._parent.text("symbolic-ref", "--short", "HEAD")) if branch == "." else branch
            yield from fetch()
            yield from fetch(f"refs/heads/{branch}" if branch else "HEAD")
            return (yield from git.text("rev-parse", "--verify", "FETCH_HEAD"))
        for wanted in ([], [commit]):
            if not (yield from git.commit(commit)):
                yield from fetch(*wanted)
        return commit
