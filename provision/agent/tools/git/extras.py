"""Checking a commit's signature, and packing its tree."""

import os
import re
import subprocess
from typing import Dict, List, Optional, Sequence

from provision.agent.apply.actions import (
    Read,
    ReadContext,
)
from provision.agent.apply.programs import StepGenerator, failure_of
from provision.agent.content import CHUNK_BYTES, Content
from provision.agent.failure import Failure
from provision.agent.system.spool import Spool
from provision.agent.tools.git.client import Git, Version


def require_signature(git: Git, wanted: Version, commit: str, allowed: Sequence[str]) -> StepGenerator[None]:
    is_annotated = wanted.tag and (yield from git.maybe("cat-file", "-t", wanted.ref)) == "tag"
    if is_annotated and (yield from git.commit(wanted.ref)) != commit:
        raise Failure(f"the tag {wanted.tag} has moved on the remote; delete it in {git.folder} to accept that")
    verb, name = ("verify-tag", wanted.ref) if is_annotated else ("verify-commit", commit)
    ran = yield from git.ask(verb, "--raw", name)
    if ran.rc:
        raise failure_of(f"checking the GPG signature of {name}", ran)
    # The signing key's fingerprint comes first on that line, and its primary key's last.
    lines = re.findall(r"(?m)^\[GNUPG:\] VALIDSIG (.*)", os.fsdecode(ran.stderr))
    signers = {word for line in lines for word in (line.split()[0], line.split()[-1])}
    if allowed and not signers & {text.replace(" ", "").upper() for text in allowed}:
        raise Failure(f"{name} is signed by {', '.join(sorted(signers))}, which is not in gpg_allowlist")


class Archive(Read[Content]):
    """What `git archive` prints, which may be too large for a Run. `folder` has room for it."""

    def __init__(self, argv: List[str], cwd: str, folder: str, variables: Optional[Dict[str, str]] = None) -> None:
        self.argv, self.cwd, self.folder, self.variables = argv, cwd, folder, variables or {}

    def read(self, context: ReadContext) -> Content:
        environment, pipe = {**context.view.environment, **self.variables}, subprocess.PIPE
        spool = Spool(context.spool_folders(self.folder))
        with subprocess.Popen(self.argv, cwd=self.cwd, env=environment, stdout=pipe, stderr=pipe, bufsize=0) as process:
            output, errors = process.stdout, process.stderr
            assert output and errors
            for chunk in iter(lambda: output.read(CHUNK_BYTES), b""):
                context.heartbeat.checkpoint("git archive")
                spool.add(chunk)
            said = os.fsdecode(errors.read()).strip()
        if process.returncode:
            raise Failure(f"git archive failed: {said}")
        return spool.content()
