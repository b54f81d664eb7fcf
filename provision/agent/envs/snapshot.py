"""Takes a snapshot, runs its check, and adds it to the env's history."""

from typing import NamedTuple, Optional

from provision.agent.apply.actions import StepContext
from provision.agent.envs.capture import capture
from provision.agent.envs.check import run_check
from provision.agent.envs.history import History
from provision.agent.envs.model import Archive
from provision.agent.envs.packages import Packages
from provision.agent.envs.references import open_env
from provision.agent.failure import explain


class Taken(NamedTuple):
    archive: Archive
    file: str
    good: Optional[bool]
    hashed: int


def take(
    name: str,
    store: Optional[str],
    check: Optional[str],
    keep: Optional[int],
    context: StepContext,
    must_store: bool = True,
) -> Taken:
    env = open_env(name, context)
    history = History.of(env.name, store, context)
    hashes = history.hashes()
    archive = capture(Packages(env), hashes, context)
    if check and not context.is_preview:
        checked = run_check(env, check, archive.snapshot.python.problem, context)
        archive = archive._replace(snapshot=archive.snapshot._replace(check=checked))
    try:
        stored = history.add(archive, hashes, keep)
    except OSError as error:
        if must_store:
            raise
        context.writer.report.warnings.append(f"the snapshot is not in the target's history: {explain(error)}")
        return Taken(archive, "", None, hashes.hashed)
    return Taken(archive, history.file(stored), stored.good, hashes.hashed)
