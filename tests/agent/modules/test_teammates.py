"""Holds every case to two more laws: never through a teammate's link, and never a teammate's command."""

import os
import subprocess

import pytest

from provision.agent.module import Query
from tests.support.agent_driver import module_named
from tests.support.case_files import CASES, MODULES, changes_the_tree, for_cases, prepare, run_case
from tests.support.needs import need_root
from tests.support.traps import plant_commands, plant_imports
from tests.support.world import GID, OTHER, UID, remove, walk

# What the user's own command does is the user's affair.
RUN_WHAT_THEY_ARE_GIVEN = {"command", "raw", "script", "shell"}
# These write nothing at a path that a task names, or only with a server or daemon, through the same steps as `copy`.
WRITE_NO_PATH = {"async_status", "disk_usage", "env_diff", "env_doctor", "env_imports", "fetch", "git_unpushed"}
WRITE_NO_PATH |= {"area_facts", "path_facts", "gather_facts", "setup", "getent", "stat", "find", "wait_for"}
WRITE_NO_PATH |= {"env_drift", "env_lock", "notice"}
WRITE_NO_PATH |= {"login_check", "login_facts", "schedule", "systemd", "systemd_service", "uri"}


@pytest.mark.parametrize("module", sorted({*MODULES} - RUN_WHAT_THEY_ARE_GIVEN - WRITE_NO_PATH))
def test_every_module_that_writes_has_a_case_that_does(module):
    assert issubclass(module_named(module), Query) or any(map(changes_the_tree, CASES[module].values()))


def ways_in(agent, world, module, case):
    """Each entry that the case changes and each folder above one, with whether it is or becomes a folder."""
    prepare(world, case)
    start = world.snapshot()
    run_case(agent, module, case)
    end, own = world.snapshot(), [world.path(name) for name in case.get("own", [])]
    changed = {world.path(name) for name in {*start, *end} if start.get(name) != end.get(name)}
    tops = [world.path(name) for name in case.get("writes", [])]
    # Of a whole clone or env, the first level will do.
    paths = {path for one in changed for path in (one, *one.parents) if not {*tops} & {*path.parent.parents}}
    places = {*world.places.values()}
    return {path: path.is_dir() for path in sorted(paths) if places & {*path.parents} and path not in own}


def links_written_through(agent, world, module, case):
    """Put a teammate's link to a private folder at each way in, one at a time."""
    need_root()
    private, broken = world.root / "private", []
    for path, is_folder in ways_in(agent, world, module, case).items():
        prepare(world, case)
        if not path.parent.is_dir() or path.parent.resolve() != path.parent:
            continue
        remove(private)
        private_folder(private)
        if os.path.lexists(path):
            subprocess.run(["mv", path, private / "mine"], check=True)  # which keeps owners across filesystems
        elif is_folder:
            private_folder(private / "mine")
        path.symlink_to(private / "mine")
        os.lchown(path, OTHER, -1)
        path.parent.chmod(path.parent.stat().st_mode | 0o070)
        # A file with another hard link may be changed by that name.
        shared = [file for file in walk(private) if file.is_file() and file.lstat().st_nlink > 1]
        before = fingerprint(private, shared)
        run_case(agent, module, case)
        broken += [str(path)] if fingerprint(private, shared) != before else []
    return broken


def private_folder(path):
    path.mkdir(0o700)
    os.chown(path, UID, GID)


def fingerprint(folder, shared):
    found = {path: path.lstat() for path in walk(folder)}
    return {
        path: (status.st_ino, status.st_mode, status.st_gid, status.st_mtime_ns)
        for path, status in found.items()
        if path not in shared
    }


@for_cases(lambda module, case: module not in RUN_WHAT_THEY_ARE_GIVEN and changes_the_tree(case))
def test_never_through_a_teammates_link(agent, world, module, case):
    assert links_written_through(agent, world, module, case) == []


def commands_run(agent, world, module, case):
    """Make all the places part of a shared clone, and plant commands there, in each clone and in each shared folder."""
    prepare(world, case)
    mark, around = world.root / "ran", world.root / ".git"
    folders = [
        path for place in world.places.values() for path in walk(place) if path.is_dir() and not path.is_symlink()
    ]
    for folder in ("objects", "refs"):
        (around / folder).mkdir(parents=True)
    (around / "HEAD").write_text("ref: refs/heads/main\n")
    try:
        for git_dir in (around, *(folder for folder in folders if (folder / "objects").is_dir())):
            plant_commands(git_dir, mark)
            for path in walk(git_dir):
                os.lchown(path, UID, GID)
        for folder in folders:
            if (
                folder.stat().st_mode & 0o020
                and folder.stat().st_uid == UID
                and any(folder.iterdir())
                and ".git" not in folder.parts
            ):
                plant_imports(folder, mark, UID)
        run_case(agent, module, case, check=True)
        result = run_case(agent, module, case).result
        ran = mark.read_text() if mark.exists() else ""
        assert ran or "error" in case or not result["failed"], result
        return ran
    finally:
        remove(around)
        remove(mark)


@for_cases(lambda module, case: module not in RUN_WHAT_THEY_ARE_GIVEN)
def test_never_a_teammates_command(agent, world, module, case):
    assert commands_run(agent, world, module, case) == ""


def test_the_laws_catch_a_task_that_breaks_them(agent, world):
    writes = {"before": {"d/f": "old"}, "task": "echo new > d/f"}
    assert links_written_through(agent, world, "shell", writes) == [str(world.home / name) for name in ("d", "d/f")]
    assert "hooks/trap" in commands_run(agent, world, "command", {"task": "git ls-remote host.invalid:r"})
    shared = {"before": {"d/": {"mode": "775"}, "d/f": ""}, "task": "cd d; python3 -Bm pip"}
    assert "pip.py" in commands_run(agent, world, "shell", shared)
