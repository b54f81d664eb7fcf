"""Running git in one clone, and asking a remote what a version means."""

import os
import re
from typing import Dict, List, NamedTuple, Optional, Sequence

from provision.agent.failure import Failure
from provision.agent.protocol import Result
from provision.agent.steps import Ran, Run, Sleep, StepGenerator
from provision.agent.system.mounts import mount_of
from provision.agent.system.program_errors import output_fields
from provision.agent.system.redact import redact_url
from provision.agent.tools.git.command import GitCommand, subcommand
from provision.agent.view import View

_RETRY_SECONDS = (0.5, 2.0)
_TRANSIENT_ERROR = re.compile(
    rb"early EOF|unexpected disconnect|RPC failed|Connection (reset|timed out|closed by)|Operation timed out"
    rb"|Temporary failure in name resolution|Empty reply from server|returned error: (429|50[0234])"
)


class GitRevision(NamedTuple):
    commit: str  # may be abbreviated, if that is how the task names it
    ref: str = ""  # the remote's full name for it, if it has one

    @property
    def branch(self) -> str:
        return self.ref[len("refs/heads/") :] if self.ref.startswith("refs/heads/") else ""

    @property
    def tag(self) -> str:
        return self.ref[len("refs/tags/") :] if self.ref.startswith("refs/tags/") else ""


class GitClient(GitCommand):
    """Obeys the config and hooks of `folder`, so work in a clone must go through `enter_clone`."""

    def __init__(self, program: str, folder: Optional[str], variables: Dict[str, str]) -> None:
        # Outside a clone, git would still obey the config of a clone that contains the task's folder.
        super().__init__(program, folder, variables if folder else {**variables, "GIT_DIR": os.devnull})
        self._task_variables = variables
        self.preview: Result = {"changed": True}
        self.is_sandboxed = False

    def require_no_redirect(self, expected_git_dir: Optional[str] = None) -> None:
        """Fails if a teammate has pointed the folder at another repository."""

    def configure(self, key: str, value: str) -> StepGenerator[None]:
        yield from self.do("config", key, value)

    def configure_section(self, old: str, new: str) -> StepGenerator[None]:
        yield from self.do("config", "--rename-section", old, new)

    def configured(self, key: str) -> StepGenerator[Optional[str]]:
        return (yield from self.text_or_none("config", "--get", key))

    def require_filters(self, commit: str) -> StepGenerator[None]:
        """Fails if the files of `commit` need a filter that can't be run."""
        yield from ()

    def warn_of_ignored_settings(self) -> StepGenerator[None]:
        yield from ()

    def at(self, folder: Optional[str]) -> "GitClient":
        other = GitClient(self.program, folder, self._task_variables)
        other.preview = self.preview
        return other

    def ask(self, *arguments: str) -> StepGenerator[Ran]:
        """Something that only reads. Even `status` would otherwise rewrite the index."""
        return (yield from self._run_with_retries(arguments, reads=True))

    def text(self, *arguments: str) -> StepGenerator[str]:
        ran = yield from self.ask(*arguments)
        if ran.rc:
            raise self.failure(arguments, ran)
        return os.fsdecode(ran.stdout).rstrip("\n")

    def text_or_none(self, *arguments: str) -> StepGenerator[Optional[str]]:
        ran = yield from self.ask(*arguments)
        return None if ran.rc else os.fsdecode(ran.stdout).rstrip("\n")

    def commit(self, name: str) -> StepGenerator[Optional[str]]:
        return (yield from self.text_or_none("rev-parse", "--quiet", "--verify", name + "^{commit}"))

    def do(self, *arguments: str) -> StepGenerator[None]:
        ran = yield from self._run_with_retries(arguments, reads=False)
        if ran.rc:
            raise self.failure(arguments, ran)

    def _run_with_retries(self, arguments: Sequence[str], reads: bool) -> StepGenerator[Ran]:
        environment = {**self.variables, **({"GIT_OPTIONAL_LOCKS": "0"} if reads else {})}
        step = Run(self.argv(*arguments), self.folder, None, environment, reads, self.preview)
        ran = yield from step
        for pause in _RETRY_SECONDS:
            if ran.rc and _TRANSIENT_ERROR.search(ran.stderr):
                yield Sleep(pause, f"git {subcommand(arguments)} lost its connection; trying again", before_retry=True)
                ran = yield from step
        return ran

    def revalidate(self, view: View, commit: Optional[str]) -> StepGenerator[None]:
        """Before a checkout: git would trust the NFS client's cache, and overwrite another machine's recent edit.

        The view asks the server about each file that differs in `commit`, or without one about every tracked file.
        """
        mount = mount_of(self.folder or "/")
        if mount and mount.kind.startswith("nfs") and (yield from self.commit("HEAD")):
            listing = ["diff-tree", "-r", "-z", "--name-only", "HEAD", commit] if commit else ["ls-files", "-z"]
            for name in filter(None, (yield from self.text(*listing)).split("\0")):
                view.entry(os.path.join(self.folder or "", name), follow=False)

    def look_up(
        self, repo: str, version: str, remote: str = "origin", refspec: Optional[str] = None
    ) -> StepGenerator[Optional[GitRevision]]:
        """None for the HEAD of a repository without commits."""
        if re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", version):
            return GitRevision(version)
        names = [version] if version == "HEAD" or version.startswith("refs/") else []
        names = names or [f"refs/heads/{version}", f"refs/tags/{version}", f"refs/{version}"]
        names += _sources_of(version, [f"refs/heads/*:refs/remotes/{remote}/*", refspec or ""])
        listing = yield from self.text("ls-remote", "--symref", "--", repo, *names, *(name + "^{}" for name in names))
        rows: List[List[str]] = [line.split("\t") for line in listing.splitlines() if "\t" in line]
        commits = {name: value for value, name in rows if not value.startswith("ref: ")}
        pointers = {name: value[len("ref: ") :] for value, name in rows if value.startswith("ref: ")}
        for name in names:
            if name in commits:
                return GitRevision(commits.get(name + "^{}", commits[name]), pointers.get(name, name))
        if version != "HEAD" and not re.fullmatch("[0-9a-f]{4,63}", version):
            reason = f"{redact_url(repo)} has no branch or tag '{version}'"
            raise Failure(f"Failed to checkout {version}: {reason}", rc=1, **output_fields(b"", os.fsencode(reason)))
        return None if version == "HEAD" else GitRevision(version)


def _sources_of(version: str, refspecs: Sequence[str]) -> List[str]:
    """The remote's names for what these refspecs would call `version` here, as in origin/main."""
    found = []
    for source, _, here in (refspec.lstrip("+").partition(":") for refspec in refspecs):
        for name in (version, f"refs/{version}", f"refs/heads/{version}", f"refs/remotes/{version}"):
            match = re.fullmatch(re.escape(here).replace(r"\*", "(.+)"), name)
            if match:
                source = source.replace("*", "".join(match.groups()))
                found += [source] if source.startswith("refs/") else [f"refs/{source}", f"refs/heads/{source}"]
    return found
