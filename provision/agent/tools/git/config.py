"""Reads and changes the text of a git config file, with git itself."""

import os
from typing import List, Optional

from provision.agent.failure import Failure
from provision.agent.steps import Run, StepGenerator
from provision.agent.system.program_errors import error_line

# git edits a private copy, so that the real file changes through the one writer, with preview and undo.
_ON_A_COPY = """d=$(mktemp -d) || exit; trap 'rm -rf "$d"' EXIT
cat > "$d/config" && git config --file "$d/config" "$@" && cat "$d/config"
"""


def config_values(config: Optional[bytes], name: str, path: str) -> StepGenerator[List[str]]:
    listed = yield from _git(["git", "config", "--file", "-", "-z", "--get-all", "--", name], config, path)
    return os.fsdecode(listed).split("\0")[:-1]


def changed_config(config: bytes, arguments: List[str], path: str) -> StepGenerator[bytes]:
    """What `git config ARGUMENTS` makes of the text."""
    return _git(["sh", "-c", _ON_A_COPY, "sh", *arguments], config, path)


def canonical_name(name: str) -> str:
    """Only the subsection, between the first dot and the last, is case-sensitive."""
    words = name.split(".")
    words[0], words[-1] = words[0].lower(), words[-1].lower()
    return ".".join(words)


def _git(argv: List[str], config: Optional[bytes], path: str) -> StepGenerator[bytes]:
    ran = yield from Run(argv, "/", config, reads=True)
    # A setting that isn't there gives 1, silently.
    if ran.rc and (ran.rc != 1 or ran.stderr or argv[0] != "git"):
        raise Failure(f"{path}: {error_line(ran)}", rc=ran.rc)
    return ran.stdout
