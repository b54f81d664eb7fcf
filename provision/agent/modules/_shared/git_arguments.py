"""The git module's arguments, and the options and variables that they stand for."""

import os
import shlex
from typing import Any, ClassVar, Dict, List, Mapping, Sequence

from provision.agent.apply.programs import WORDS
from provision.agent.failure import BadArgument
from provision.agent.fields import BOOL, INT, PATH, TEXT, ListOf, UmaskKind, default, optional, required
from provision.agent.modules._shared.unused_arguments import LenientModule
from provision.agent.tools.git.client import GitRevision
from provision.agent.view import View

ARCHIVE_FORMATS = ("zip", "tar", "tar.gz", "tgz")


class GitArguments(LenientModule):
    may_be_empty: ClassVar[Sequence[str]] = ("key_file", "reference", "executable", "archive", "separate_git_dir")

    repo = required(TEXT, "The repository's URL, or its path on the target.", ["name"])
    dest = optional(PATH, "The clone's folder. Needed unless `clone` is false.")
    version = default(
        TEXT, "HEAD", "A branch, tag or commit. HEAD is the clone's branch, or else the remote's default."
    )
    remote = default(TEXT, "origin", "The remote's name.")
    refspec = optional(TEXT, "One more refspec to fetch, for a commit that is on no branch.")
    clone = default(BOOL, True, "Make the clone if it is missing. With false, only look `version` up.")
    update = default(BOOL, True, "Update a clone that exists.")
    force = default(BOOL, False, "Discard local commits and edits, after saving them as a ref and a patch.")
    depth = optional(INT, "Fetch only this many commits of history.")
    single_branch = default(BOOL, False, "Fetch only the history of `version`.")
    reference = optional(PATH, "A repository to borrow objects from.")
    bare = default(BOOL, False, "Make a bare repository.")
    separate_git_dir = optional(PATH, "Keep the repository in this folder, apart from the files.")
    recursive = default(BOOL, True, "Also check the submodules out.")
    track_submodules = default(BOOL, False, "Move submodules to the tips of their branches.")
    verify_commit = default(BOOL, False, "Check the GPG signature of the commit or tag before checking it out.")
    gpg_allowlist = default(ListOf(TEXT, commas=True), [], "The fingerprints that may have signed.", ["gpg_whitelist"])
    archive = optional(PATH, "Also write the tree to this zip, tar, tar.gz or tgz file.")
    archive_prefix = optional(TEXT, "What each name in `archive` starts with.")
    key_file = optional(PATH, "The only private key that ssh may use, on the target.")
    ssh_opts = default(WORDS, "", "More options for ssh.")
    accept_hostkey = default(BOOL, False, "Have ssh accept any host key, even a changed one.")
    accept_newhostkey = default(BOOL, False, "Have ssh accept the key of a host that it doesn't know.")
    executable = default(PATH, "git", "The git to run.")
    umask = optional(
        UmaskKind(), "The umask of this task. In a team's folder, the default umask takes no permission from the group."
    )

    @classmethod
    def check(cls, arguments: Mapping[str, Any]) -> None:
        if "dest" not in arguments and arguments["clone"] is True:
            raise BadArgument("missing required arguments: dest, unless `clone` is false")
        for name in ("repo", "version", "remote", "refspec"):
            value = arguments.get(name)
            if isinstance(value, str) and (value.startswith("-") or (not value and name != "refspec")):
                raise BadArgument(f"{name}: this can't be empty or start with '-'; got {value!r}", name)
        archive = arguments.get("archive")
        if isinstance(archive, str) and not archive.endswith(tuple("." + ending for ending in ARCHIVE_FORMATS)):
            raise BadArgument(f"archive: the name must end in one of {', '.join(ARCHIVE_FORMATS)}", "archive")
        if "archive_prefix" in arguments and archive is None:
            raise BadArgument("archive_prefix: this needs `archive`", "archive_prefix")
        if arguments["bare"] is True and isinstance(arguments.get("separate_git_dir"), str):
            raise BadArgument("'bare' and 'separate_git_dir' are mutually exclusive; keep one", "bare")

    def url(self, view: View) -> str:
        is_path = self.repo.startswith(("/", "~", "$", ".")) or ":" not in self.repo
        return os.path.normpath(os.path.join(view.folder, view.expand(self.repo))) if is_path else self.repo

    def variables(self, view: View) -> Dict[str, str]:
        options = shlex.split(self.ssh_opts)
        if self.accept_hostkey or self.accept_newhostkey:
            options += ["-o", "StrictHostKeyChecking=" + ("no" if self.accept_hostkey else "accept-new")]
        if self.key_file:
            options += ["-i", view.resolve(self.key_file), "-o", "IdentitiesOnly=yes"]
        if not options:  # the user's core.sshCommand stays in force; with no terminal, ssh can't prompt
            return {}
        ssh = view.environment.get("GIT_SSH_COMMAND") or shlex.quote(view.environment.get("GIT_SSH") or "ssh")
        return {"GIT_SSH_COMMAND": " ".join([ssh, *map(shlex.quote, options), "-o BatchMode=yes"])}

    @property
    def shallow_depth(self) -> int:
        return max(self.depth or 0, 0)

    def clone_options(self, view: View, wanted: GitRevision) -> List[str]:
        name = wanted.branch or wanted.tag
        options = ["--bare"] if self.bare else ["--no-checkout", f"--origin={self.remote}"]
        options += [f"--branch={name}"] if name else []
        # A commit that is named by its start can only be found in the whole history.
        if self.shallow_depth and (wanted.ref or len(wanted.commit) >= 40):
            options += [f"--depth={self.depth}", "--no-local"]
        options += ["--single-branch"] * (self.single_branch and bool(name))
        options += [f"--reference={view.resolve(self.reference)}"] if self.reference else []
        return options
