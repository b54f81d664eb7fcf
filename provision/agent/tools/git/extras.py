"""Checking a commit's signature, and packing its tree."""

import os
import re
from typing import List, Sequence

from provision.agent.apply.actions import Read, ReadContext
from provision.agent.content import Content
from provision.agent.failure import Failure
from provision.agent.steps import StepGenerator
from provision.agent.system.process import run_process
from provision.agent.system.program_errors import require_success
from provision.agent.system.spool import Spool
from provision.agent.tools.git.client import GitClient, GitRevision


def require_signature(git: GitClient, wanted: GitRevision, commit: str, allowed: Sequence[str]) -> StepGenerator[None]:
    is_annotated = wanted.tag and (yield from git.text_or_none("cat-file", "-t", wanted.ref)) == "tag"
    if is_annotated and (yield from git.commit(wanted.ref)) != commit:
        raise Failure(f"the tag {wanted.tag} has moved on the remote; delete it in {git.folder} to accept that")
    verb, name = ("verify-tag", wanted.ref) if is_annotated else ("verify-commit", commit)
    ran = require_success(f"checking the GPG signature of {name}", (yield from git.ask(verb, "--raw", name)))
    # The signing key's fingerprint comes first on that line, and its primary key's last.
    lines = re.findall(r"(?m)^\[GNUPG:\] VALIDSIG (.*)", os.fsdecode(ran.stderr))
    signers = {word for line in lines for word in (line.split()[0], line.split()[-1])}
    if allowed and not signers & {text.replace(" ", "").upper() for text in allowed}:
        raise Failure(f"{name} is signed by {', '.join(sorted(signers))}, which is not in gpg_allowlist")


class GitArchive(Read[Content]):
    """What `git archive` prints, which may be too large for a Run. `folder` has room for it."""

    def __init__(self, git: GitClient, arguments: List[str], folder: str) -> None:
        self.git, self.arguments, self.folder = git, arguments, folder

    def read(self, context: ReadContext) -> Content:
        argv, environment = self.git.argv(*self.arguments), {**context.view.environment, **self.git.variables}
        spool = Spool(context.spool_folders(self.folder))
        ran = run_process(argv, self.git.folder or "/", environment, None, context.heartbeat, sink=spool.add)
        require_success("git archive", ran)
        return spool.content()
