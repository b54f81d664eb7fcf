"""How a module says what it asks for, so that pruning can tell what a playbook no longer does."""

import os
from typing import Sequence

from provision.agent.content import Content
from provision.agent.protocol import Claim
from provision.agent.steps import Step

# The kinds that go into the prune record. docs/developers/formats.md says what each one's name and digest are.
FILE, LINK, FOLDER, EDITED_FILE = "file", "link", "folder", "edited file"
BLOCK, LINE, INI_OPTION, GIT_SETTING = "block", "line", "ini option", "git setting"
CRON_JOB, CRON_VARIABLE, SCHEDULE = "cron job", "cron variable", "schedule"
# These only protect during one run: a path that some step used, and everything in a folder.
PATH, TREE = "path", "tree"

WHOLE_ENTRIES = (FILE, EDITED_FILE, LINK, FOLDER)
FILE_PARTS = (BLOCK, LINE, INI_OPTION, GIT_SETTING)
CRON_ENTRIES = (CRON_JOB, CRON_VARIABLE)
BY_VALUE = (LINE, INI_OPTION, GIT_SETTING)  # a file can hold several of one name

MAX_PER_CALL = 1000


class Claimed(Step[None]):
    """The task asks for these things."""

    def __init__(self, *claims: Claim) -> None:
        self.claims = claims


def digest_of(*texts: bytes) -> str:
    return Content.of(b"\n".join(texts)).sha1


def text_digest(text: str) -> str:
    return digest_of(os.fsencode(text))


def value_claims(
    kind: str, path: str, name: str, wanted: Sequence[bytes], before: Sequence[bytes], replaces: bool
) -> Sequence[Claim]:
    """For a setting that had the values `before`. A value that `replaces` another is ours only if that one was."""
    lost = [value for value in before if value not in wanted] if replaces else []
    claims = [Claim(kind, path, name, digest_of(value), made=value not in before and not lost) for value in wanted]
    heir = digest_of(lost[0]) if lost else ""
    return [claim if value in before else claim._replace(replaces=heir) for claim, value in zip(claims, wanted)]
