"""What the upkeep steps share: checking a root, and turning a tally into messages."""

import os
import re
from typing import Dict, List

from provision.agent.failure import Failure
from provision.agent.filesystem import DIRECTORY
from provision.agent.tools.walk.folders import Root
from provision.agent.tools.walk.tally import SAMPLE_SIZE, Tally
from provision.agent.view import View, group_name


def find_root(view: View, path: str, to_write: bool) -> Root:
    resolved = view.resolve(path, to_write=to_write)
    entry = view.fresh_entry(resolved)
    if entry is None:
        raise Failure(f"{path} does not exist; check the path, and that its storage is mounted")
    if entry.kind != DIRECTORY:
        raise Failure(f"{path} is not a folder")
    if not view.may(resolved, os.R_OK | os.X_OK):
        raise Failure(f"this account can't read {path}; ask its owner for access")
    return Root(resolved, entry.inode)


def entries(count: int) -> str:
    return "1 entry" if count == 1 else f"{count:,} entries"


def examples(tally: Tally, field: str, *kinds: str) -> List[Dict[str, str]]:
    found = sorted(example for kind in kinds for example in tally.samples.get(kind, []))
    return [{"path": path, field: detail} for path, detail in found[:SAMPLE_SIZE]]


def such_as(tally: Tally, *kinds: str) -> str:
    first = examples(tally, "detail", *kinds)[0]
    return f"{':' if sum(tally[kind] for kind in kinds) == 1 else ', such as'} {first['path']} ({first['detail']})"


def with_group_names(detail: str) -> str:
    return re.sub(
        r"^group (\d+) -> (\d+)", lambda ids: "group " + " -> ".join(group_name(int(n)) for n in ids.groups()), detail
    )
