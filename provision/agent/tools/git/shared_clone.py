"""Fetching and checking out in a clone whose config or hooks others can write."""

import contextlib
import os
import re
from typing import ContextManager, Iterator, List, Optional, Sequence

from provision.agent.apply.actions import Read, ReadContext
from provision.agent.failure import Failure
from provision.agent.filesystem import FILE
from provision.agent.steps import Notice, Ran, StepGenerator
from provision.agent.system.redact import redact_url
from provision.agent.tools.git.client import GitClient
from provision.agent.tools.git.sandbox import ClonePaths, PrivateGitDir, find_clone, private_git_dir
from provision.agent.tools.git.trust import hooks_of, others_can_configure, require_no_foreign_link, require_no_redirect
from provision.agent.view import View

# What `git lfs install --local` writes. These run nothing from the clone.
_LFS_FILTER = re.compile(
    r"filter\.lfs\.((clean|smudge|process)=git-lfs (clean|smudge|filter-process)( --skip)?( -- %f)?|required=true)"
)
_IGNORED = re.compile(r"filter\..+|credential\..+|http\..+|url\..+|include.*|core\.(sshcommand|hookspath|askpass)")


def enter_clone(
    view: View, git: GitClient, folder: str, is_bare: bool = False
) -> StepGenerator[ContextManager[GitClient]]:
    """`with (yield from enter(...)) as git:` around all work in a clone. One that only we can write keeps its hooks."""
    clone = find_clone(folder)
    if clone is None:
        raise Failure(f"{folder} is not a complete git clone; move it away, or choose another path")
    clone = clone._replace(work_tree=None) if is_bare else clone
    return (yield from _EnterClone(git.at(folder), clone, others_can_configure(view, clone, folder)))


class _SandboxedGitClient(GitClient):
    """In a clone that others can write. Of its config, git sees only the safe settings, and it runs no hooks."""

    def __init__(self, plain: GitClient, view: View, clone: ClonePaths, private: PrivateGitDir) -> None:
        super().__init__(plain.program, plain.folder, plain._task_variables)
        self._view, self._clone, self._private, self._links_checked = view, clone, private, False
        self.preview, self.variables, self.is_sandboxed = plain.preview, {**plain.variables, **private.variables}, True
        lfs = [(key, value) for key, value in private.configured.items() if _LFS_FILTER.fullmatch(f"{key}={value}")]
        private.add(lfs)
        self._ignored = [key for key in private.configured if _IGNORED.fullmatch(key) and key not in dict(lfs)]

    def require_no_redirect(self, expected_git_dir: Optional[str] = None) -> None:
        require_no_redirect(self._view, self._clone, self.folder or "", expected_git_dir)

    def do(self, *arguments: str) -> StepGenerator[None]:
        if not self._links_checked:
            require_no_foreign_link(self._clone.common_dir, self._clone.git_dir)
            self._links_checked = True
        yield from super().do(*arguments)

    def configure(self, key: str, value: str) -> StepGenerator[None]:
        yield from self._edit_configs(key, value)

    def configure_section(self, old: str, new: str) -> StepGenerator[None]:
        yield from self._edit_configs("--rename-section", old, new)

    def _edit_configs(self, *arguments: str) -> StepGenerator[None]:
        yield from self.do("config", "--file", os.path.join(self._clone.common_dir, "config"), *arguments)
        yield from self.text("config", *arguments)  # and the private config

    def configured(self, key: str) -> StepGenerator[Optional[str]]:
        yield from ()
        return self._private.configured.get(key)

    def failure(self, arguments: Sequence[str], ran: Ran) -> Failure:
        failure = super().failure(arguments, ran)
        if not self._ignored:
            return failure
        remedy = "put the settings that you need in ~/.gitconfig"
        return Failure(f"{failure.message}\n{self._ran_without(self._ignored)}; {remedy}", **failure.fields)

    def require_filters(self, commit: str) -> StepGenerator[None]:
        for key in self._ignored:
            name = re.fullmatch(r"filter\.(.+)\.(smudge|process)", key)
            if name is None or (yield from self.text_or_none("config", "--get", key)):  # the user's own config has it
                continue
            search = ("-qFw", "-e", f"filter={name.group(1)}", commit, "--", ".gitattributes", "*/.gitattributes")
            if (yield from self.ask("grep", *search)).rc == 0:
                raise Failure(
                    f"{self.folder} needs its filter '{name.group(1)}', which we don't run because others can write "
                    "the clone; put the filter in ~/.gitconfig, or run `chmod -R go-w` on the clone and its folder"
                )

    def warn_of_ignored_settings(self) -> StepGenerator[None]:
        """Only of those that affect a checkout. git-lfs's own hook only manages locks."""
        hooks = hooks_of(self._view, os.path.join(self._clone.common_dir, "hooks"))
        hooks = [hook for hook in hooks if hook.endswith("/post-checkout") and self._view.kind(hook) == FILE]
        names = ["post-checkout hook" for hook in hooks if b"git lfs post-checkout" not in _start_of(self._view, hook)]
        names += [key for key in self._ignored if key.startswith(("filter.", "core.hookspath"))]
        if names:
            yield Notice(self._ran_without(names))

    def _ran_without(self, names: List[str]) -> str:
        return redact_url(f"others can write the clone {self.folder}, so git ran without its {', '.join(names)}")


def _start_of(view: View, path: str) -> bytes:
    return next(view.content(path).chunks(), b"") if view.may(path, os.R_OK) else b""


class _EnterClone(Read[ContextManager[GitClient]]):
    def __init__(self, git: GitClient, clone: ClonePaths, is_shared: bool) -> None:
        self.git, self.clone, self.is_shared = git, clone, is_shared

    @contextlib.contextmanager
    def read(self, context: ReadContext) -> Iterator[GitClient]:
        if not self.is_shared:
            yield self.git
            return
        view = context.view
        with private_git_dir(self.clone, self.git.program, view.environment, context.heartbeat) as private:
            yield _SandboxedGitClient(self.git, view, self.clone, private)
