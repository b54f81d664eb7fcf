"""Lists the changes, with their files and what they need, once both ends are restored."""

import os
from typing import Dict, Iterator, List

from provision.agent.envs import model
from provision.agent.envs.bisect.changes import BAD, GOOD, Change, file_changes, files_of, package_changes
from provision.agent.envs.bisect.clone_files import ScratchClone
from provision.agent.envs.bisect.env_files import RestoredTree
from provision.agent.envs.bisect.requirements import Side, file_pairs, package_pairs
from provision.agent.envs.bisect.scratch import Plan, Scratch
from provision.agent.envs.bisect.variables import TrialVariables
from provision.agent.envs.clones import CLONES_FOLDER
from provision.agent.envs.diff import differences
from provision.agent.envs.findings import first_few
from provision.agent.envs.layout import Env
from provision.agent.envs.model import FILE, PACKAGE, Snapshot
from provision.agent.envs.packages import InstalledPackages


def plan_trials(
    scratch: Scratch, snapshots: Dict[str, Snapshot], clones: List[ScratchClone], variables: TrialVariables
) -> Plan:
    good, bad = snapshots[GOOD], snapshots[BAD]
    found = differences(good, bad)
    commits = [change for clone in clones for change in clone.commits(scratch.stores[BAD])]
    changes = [*package_changes(good, bad, found), *commits, *file_changes(good, bad, found), *variables.changes(found)]
    _add_new_clones(scratch, good, bad)
    restored = {GOOD: InstalledPackages(Env(scratch.prefix)), BAD: InstalledPackages(Env(scratch.stores[BAD]))}
    trees = {side: RestoredTree(restored[side], snapshots[side]) for side in restored}
    paths = {side: [tree.of_change(change) for change in changes] for side, tree in trees.items()}
    covered = [_covered(change, trees) for change in changes]
    moving = {path for by_change in (*paths.values(), covered) for files in by_change for path in files}
    stored = {GOOD: sorted(trees[GOOD].below(moving, False)), BAD: sorted({p for files in paths[BAD] for p in files})}
    # Such a file stays when the changed package goes.
    shared = trees[GOOD].of_others({change.name for change in changes if change.kind == PACKAGE})
    paths[GOOD] = [
        [path for path in files if path not in shared] if change.kind == PACKAGE else files
        for change, files in zip(changes, paths[GOOD])
    ]
    sides = {side: Side(snapshots[side], restored[side]) for side in restored}
    pairs = sorted({*package_pairs(changes, sides), *file_pairs(changes, sides, paths)})
    notes = list(_untried(changes, snapshots, variables))
    return Plan(
        changes, [list(pair) for pair in pairs], paths, stored, covered, notes, [clone.untracked() for clone in clones]
    )


def _covered(change: Change, trees: Dict[str, RestoredTree]) -> List[str]:
    paths = change.paths if change.kind == FILE and not change.clone else []
    return sorted({*paths, *trees[GOOD].below(paths), *trees[BAD].below(paths)})


def _add_new_clones(scratch: Scratch, good: Snapshot, bad: Snapshot) -> None:
    """One does nothing until the package that leads to it is there."""
    for name in sorted({clone.name for clone in bad.clones} - {clone.name for clone in good.clones}):
        source, target = (f"{top}/{CLONES_FOLDER}/{name}" for top in (scratch.stores[BAD], scratch.prefix))
        if os.path.isdir(source) and not os.path.isdir(os.path.join(target, ".git")):
            os.makedirs(os.path.dirname(target), exist_ok=True)
            os.rename(source, target)


def _untried(changes: List[Change], snapshots: Dict[str, Snapshot], variables: TrialVariables) -> Iterator[str]:
    files = {
        (side, clone): files_of(snapshots[side], clone) for side in snapshots for clone in {c.clone for c in changes}
    }
    lost = [
        change.name
        for change in changes
        for file in filter(None, (files[side, change.clone].get(path) for side in snapshots for path in change.paths))
        if file.kind == FILE and not file.kept and file.state not in (model.MISSING, model.NOT_EXECUTABLE)
    ]
    if lost:
        yield f"the trials lack {first_few(sorted(set(lost)))}, as the snapshots don't hold the content"
    if variables.module_problem:
        yield f"modules can't be tried, so only the variables that they set are: {variables.module_problem}"
