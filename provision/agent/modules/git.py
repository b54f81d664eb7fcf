import os
import re
import stat
from typing import Optional

from provision.agent import steps
from provision.agent.apply.new_folder import NewFolder, is_unfinished, lock_new_folder, require_empty
from provision.agent.apply.programs import missing, require_program
from provision.agent.failure import Failure
from provision.agent.filesystem import DIRECTORY
from provision.agent.modules._shared.failure_fields import adding_to_failures
from provision.agent.modules._shared.git_arguments import ARCHIVE_FORMATS, GitArguments
from provision.agent.protocol import Result
from provision.agent.steps import Notice, StepGenerator, Steps, Umask
from provision.agent.system.program_errors import output_fields, require_success
from provision.agent.system.shared_access import others_can_write
from provision.agent.tools.git.client import GitClient, GitRevision
from provision.agent.tools.git.extras import GitArchive, require_signature
from provision.agent.tools.git.sandbox import NO_HOOKS
from provision.agent.tools.git.shared_clone import enter_clone
from provision.agent.tools.git.trust import require_no_foreign_link
from provision.agent.tools.git.update import Checkout, FetchOptions
from provision.agent.view import View, user_name

_TEAM_FOLDER = stat.S_ISGID | stat.S_IWGRP


class Git(GitArguments):
    """Clone a repository, or update a clone to a version.

    An update is a fast-forward. If that is not possible, the task fails and says why.

    Example:
        - git: {repo: "https://example.org/team/transformers.git", dest: $WORK/code/transformers, version: main}
    """

    def run(self, view: View) -> Steps:
        url, dest = self.url(view), view.resolve(self.dest) if self.dest else None
        program = yield from require_program(view, self.executable, "clone", url)
        # Without the ceiling, git would take a broken clone for part of a repository above it.
        ceiling = {"GIT_CEILING_DIRECTORIES": os.path.dirname(dest)} if dest else {}
        git = GitClient(program, None, {**self.variables(view), **ceiling})
        is_shared = bool(dest and self.umask is None and _is_in_team_folder(view, dest))
        yield Umask(view.umask & ~(0o070 * is_shared) if self.umask is None else self.umask)
        if dest and _is_clone(view, dest):
            return (yield from self._existing(view, git.at(dest), dest))
        if url.startswith("/") and not view.entry(url) and not view.entry(url + ".git"):
            absence = yield from missing(f"there is no repository {url}", "git", "clone", url)
            try:
                yield from git.text("ls-remote", "--", url)
            except Failure as failure:  # playbooks test git's own words and exit status
                raise Failure(f"{absence.message}: {failure.message}", **failure.fields) from None
        if self.dest and self.clone:
            said = f"fatal: destination path '{self.dest}' already exists and is not an empty directory.\n"
            try:
                require_empty(view, self.dest, "a git clone")
            except Failure as failure:  # with the words and the exit status of `git clone`, which playbooks test
                message = f"{failure.message} (it already exists and is not an empty directory)"
                raise Failure(message, rc=128, **output_fields(b"", os.fsencode(said))) from None
        wanted = yield from git.look_up(url, self.version, self.remote, self.refspec)
        git.preview.update(before=None, after=wanted and wanted.commit)
        if not (self.dest and dest and self.clone):
            return {**git.preview, "changed": False}
        for path in filter(None, (self.separate_git_dir, self.archive)):
            view.resolve(path, to_write=True)
        yield from lock_new_folder(view, self.dest)
        if _is_clone(view, dest):
            return (yield from self._existing(view, git.at(dest), dest))
        with (yield from NewFolder(self.dest)):
            yield from self._clone(view, git, dest, wanted, is_shared)
        extras = yield from self._extras(view, git, dest, os.path.join(dest, ".git"))
        return {"before": None, **extras, "changed": True}

    def _checkout(self, view: View, git: GitClient, git_dir: str) -> Checkout:
        fetch_options = FetchOptions(self.remote, self.shallow_depth, self.refspec, self.single_branch)
        return Checkout(view, git, git_dir, fetch_options, self.force)

    def _clone(
        self, view: View, git: GitClient, dest: str, wanted: Optional[GitRevision], is_shared: bool
    ) -> StepGenerator[None]:
        options = self.clone_options(view, wanted or GitRevision(""))
        # Hard links to a local repository's objects would keep that one's group and modes.
        options += ["--config=core.sharedRepository=group", "--no-hardlinks"] * is_shared
        no_hooks = NO_HOOKS if others_can_write(view, dest) else ()
        yield from git.do(*no_hooks, "clone", *options, "--", self.url(view), dest)
        with (yield from enter_clone(view, git, dest, self.bare)) as git:
            yield from self._fill(view, git, dest, wanted)

    def _fill(self, view: View, git: GitClient, dest: str, wanted: Optional[GitRevision]) -> StepGenerator[None]:
        if self.bare and self.remote != "origin":
            yield from git.configure_section("remote.origin", f"remote.{self.remote}")
        if self.refspec:
            depth = [f"--depth={self.depth}"] if view.entry(os.path.join(dest, ".git/shallow")) else []
            yield from git.do("fetch", *depth, "--", self.remote, self.refspec)
        if wanted is None:
            return
        checkout = self._checkout(view, git, dest if self.bare else os.path.join(dest, ".git"))
        commit = (yield from git.commit(wanted.commit)) or (yield from checkout.fetch(wanted, self.bare))
        if self.verify_commit:
            yield from require_signature(git, wanted, commit, self.gpg_allowlist)
        if not self.bare:
            yield from checkout.move(wanted, commit, is_new=True)
            if self.recursive:
                yield from checkout.update_submodules(self.track_submodules)

    def _existing(self, view: View, git: GitClient, dest: str) -> Steps:
        # This runs no command from the clone, and lets git say whether it accepts the clone's owner.
        ran = yield from git.ask("rev-parse", "--git-dir", "--is-bare-repository")
        if ran.rc and re.search(b"dubious ownership|unsafe repository", ran.stderr):
            entries = filter(None, (view.entry(dest), view.entry(os.path.join(dest, ".git"))))
            owner = user_name(next((entry.uid for entry in entries if entry.uid != os.geteuid()), os.geteuid()))
            message = f"{dest} is {owner}'s clone, so it was skipped; ask them to run this, or use another dest"
            yield Notice(message, attention=True)
            return {"skipped": True, "msg": message, "owner": owner}
        require_success(f"git in {dest}", ran)
        git_dir, _, is_bare = os.fsdecode(ran.stdout).rstrip("\n").rpartition("\n")
        git_dir = view.resolve(os.path.join(dest, git_dir))
        if (is_bare == "true") != self.bare:
            raise Failure(
                f"{dest} is {'not ' * self.bare}a bare repository; set `bare: {is_bare}`, or use another dest"
            )
        with (yield from enter_clone(view, git, dest, self.bare)) as inside:
            before = yield from inside.commit("HEAD")
            result: Result = {"before": before, "remote_url_changed": False}
            git.preview.update(result, after=before)
            if self.update or self.separate_git_dir:
                view.resolve(self.dest or dest, to_write=True)
                inside.require_no_redirect(self.separate_git_dir and view.resolve(self.separate_git_dir))
            if self.update:
                with adding_to_failures(lambda: {"before": before}):
                    result.update((yield from self._update(view, inside, git_dir)))
        extras = yield from self._extras(view, git, dest, git_dir)
        return {**result, **extras, "changed": bool(result.get("changed") or extras.get("changed"))}

    def _update(self, view: View, git: GitClient, git_dir: str) -> Steps:
        url, checkout = self.url(view), self._checkout(view, git, git_dir)
        wanted = yield from git.look_up(url, (yield from self._version_for(git)), self.remote, self.refspec)
        old_url = yield from git.text_or_none("config", "--get", f"remote.{self.remote}.url")
        is_moved = _normalized_url(old_url or "") != _normalized_url(url)
        git.preview.update(remote_url_changed=is_moved, **({"after": wanted.commit} if wanted else {}))
        is_behind = wanted is not None and not (yield from self._is_at(git, checkout, wanted, url))
        result: Result = {"remote_url_changed": is_moved, "changed": is_moved or is_behind}
        if is_behind or is_moved:
            yield steps.Exclusive(os.path.join(git_dir, "update"))
        if is_behind and not self.bare:
            yield from checkout.require_clean()
        if is_moved:
            yield from git.configure(f"remote.{self.remote}.url", url)
        if is_moved and not old_url:
            yield from git.configure(f"remote.{self.remote}.fetch", f"+refs/heads/*:refs/remotes/{self.remote}/*")
        commit = wanted and ((yield from checkout.fetch(wanted, self.bare)) if is_behind else wanted.commit)
        if wanted and commit and self.verify_commit:
            yield from require_signature(git, wanted, commit, self.gpg_allowlist)
        if wanted and commit and is_behind and not self.bare:
            yield from checkout.move(wanted, commit)
        if self.recursive and not self.bare and (yield from checkout.update_submodules(self.track_submodules)):
            result.update(changed=True, submodules_changed=True)
        return {**result, **({"saved": checkout.saved} if checkout.saved else {})}

    def _version_for(self, git: GitClient) -> StepGenerator[str]:
        """As in Ansible, HEAD keeps a clone on the branch that it is on."""
        if self.version != "HEAD" or self.bare or not (yield from git.commit("HEAD")):
            return self.version
        return (yield from git.text_or_none("symbolic-ref", "--quiet", "HEAD")) or self.version

    def _is_at(self, git: GitClient, checkout: Checkout, wanted: GitRevision, url: str) -> StepGenerator[bool]:
        if not self.bare:
            return (yield from checkout.is_at(wanted))
        if wanted.branch and not self.shallow_depth and not self.single_branch:
            theirs = yield from git.text("ls-remote", "--heads", "--", url)
            ours = yield from git.text("for-each-ref", "--format=%(objectname)%09%(refname)", "refs/heads")
            return set(theirs.splitlines()) <= set(ours.splitlines())
        found = yield from git.commit(wanted.ref if wanted.branch or wanted.tag else wanted.commit)
        return bool(found and found.startswith(wanted.commit))

    def _extras(self, view: View, git: GitClient, dest: str, git_dir: str) -> Steps:
        result: Result = {}
        wanted = self.separate_git_dir and view.resolve(self.separate_git_dir, to_write=True)
        if wanted and not view.is_same(wanted, git_dir):
            if view.entry(wanted):
                raise Failure(f"separate_git_dir: {wanted} exists already; choose another path")
            require_no_foreign_link(git_dir)
            yield from git.at(dest).do("init", "--quiet", f"--separate-git-dir={wanted}")  # runs no hook or filter
            result.update(changed=True, git_dir_before=git_dir, git_dir_now=wanted)
        with (yield from enter_clone(view, git, dest, self.bare)) as git:
            if self.archive and (yield from self._write_archive(view, git, self.archive)):
                result["changed"] = True
            return {**result, "after": (yield from git.commit("HEAD"))}

    def _write_archive(self, view: View, git: GitClient, path: str) -> StepGenerator[bool]:
        ending = next(ending for ending in ARCHIVE_FORMATS if path.endswith("." + ending))
        name = self.version if self.bare else "HEAD"
        arguments = ["archive", f"--format={ending}", f"--prefix={self.archive_prefix or ''}", name]
        folder = os.path.dirname(view.resolve(path, to_write=True))
        content = yield from GitArchive(git, arguments, folder)
        return (yield from steps.File(path, content)).changed


def _is_clone(view: View, path: str) -> bool:
    is_bare = view.entry(os.path.join(path, "HEAD")) and view.kind(os.path.join(path, "objects")) == DIRECTORY
    return bool(view.entry(os.path.join(path, ".git")) or is_bare) and not is_unfinished(view, path)


def _is_in_team_folder(view: View, path: str) -> bool:
    entry = view.entry(path)
    while entry is None:
        path = os.path.dirname(path)
        entry = view.entry(path)
    return entry.mode & _TEAM_FOLDER == _TEAM_FOLDER


def _normalized_url(url: str) -> str:
    return re.sub(r"^file://|/+$", "", url)
