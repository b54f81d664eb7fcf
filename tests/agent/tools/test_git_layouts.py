"""Every way in which git lays a clone out, as the offboarding report and gc see it."""

import os
import shutil
import subprocess

import pytest

from tests.support.local_target import tree
from tests.support.needs import need_program, need_root
from tests.support.packages import commit, git


@pytest.fixture
def origin(tmp_path):
    commit(tmp_path / "origin", {"a": "1\n"})
    return tmp_path / "origin"


def unpushed(target, *paths, **arguments):
    """Each checkout's commits and edited files, by its path from the home; and what could not be told."""
    reply = target.does("git_unpushed", changed=False, path=list(paths) or "~/code", **arguments)
    found = {
        os.path.relpath(clone["path"], target.home): (clone["commits"], clone["edited"])
        for clone in reply.result["clones"]
    }
    return found, [text for text in reply.attention if text.startswith("can't tell")]


def test_work_is_found_and_packed_in_every_layout(target, origin):
    home, code = target.home, target.home / "code"
    code.mkdir()
    git(code, "clone", origin, "main")
    git(home, "clone", origin, "far")
    for clone, name in (
        ("code/main", "code/near"),
        ("code/main", "away"),
        ("code/main", "lost"),
        ("far", "code/of-far"),
    ):
        git(home / clone, "worktree", "add", "--detach", home / name)
    git(code, "clone", f"--separate-git-dir={home}/apart.git", origin, "apart")
    git(code, "clone", "--bare", origin, "hub/.bare")
    (code / "hub/.git").write_text("gitdir: ./.bare\n")
    git(code / "hub", "worktree", "add", "--detach", "topic")
    git(code, "clone", origin, "linked")
    (code / "linked/.git").rename(home / "linked.git")
    (code / "linked/.git").symlink_to(home / "linked.git")
    git(code, "clone", origin, "elsewhere")
    (home / "files").mkdir()
    (code / "elsewhere/a").rename(home / "files/a")
    git(code / "elsewhere", "config", "core.worktree", home / "files")
    git(code / "near", "-c", "protocol.file.allow=always", "submodule", "add", origin, "1/2/3/sub")
    names = ["code/near", "away", "code/of-far", "code/apart", "code/hub/topic", "code/linked", "code/near/1/2/3/sub"]
    for name in [*names[::-1], "lost"]:
        commit(home / name, message=name)
        (home / name / "a").write_text("edited\n")
    (home / "files/a").write_text("edited\n")
    shutil.rmtree(home / "lost")
    (home / "away").rename(code / "moved")
    git(code / "main", "worktree", "add", "--detach", home / "outside")
    (home / "outside/a").write_text("edited\n")

    before = tree(home)
    expected = dict.fromkeys({*names, "code/moved"} - {"away"}, (1, 1))
    expected.update({"outside": (0, 1), "code/elsewhere": (0, 1), "code/main/.git/worktrees/lost": (1, 0)})
    no_record = f"can't tell whether {code}/hub is pushed: it keeps no record of the remote's branches"
    assert unpushed(target) == (expected, [no_record])
    assert tree(home) == before

    result = target.does("git_gc", path="~/code").result
    packed = ["apart", "elsewhere", "hub", "linked", "main", "near/1/2/3/sub", "of-far"]
    assert (result["collected"], result["skipped"]) == ([str(code / name) for name in packed], [])
    assert unpushed(target) == (expected, [no_record])


def test_my_worktree_of_a_colleagues_clone_is_mine(target, origin):
    need_root()
    git(target.home, "clone", origin, "code/theirs")
    commit(target.home / "code/theirs", message="Their own")
    git(target.home / "code/theirs", "worktree", "add", "-b", "idea", "../mine", "origin/main")
    commit(target.home / "code/mine")
    subprocess.run(["chown", "-R", "daemon", target.home / "code/theirs"], check=True)
    assert unpushed(target) == ({"code/mine": (1, 0)}, [])


def test_a_clean_git_lfs_clone_has_no_edits(target, origin):
    need_program("git-lfs")
    git(origin, "lfs", "install", "--local")
    large = {"large.bin": "x" * 200_000, "same size.bin": "one", "empty.bin": "", "skipped.bin": "not fetched"}
    commit(origin, {".gitattributes": "*.bin filter=lfs -text\n", **large})
    target.shell("git", "lfs", "install", "--skip-repo")
    target.shell("git", "clone", "-c", "lfs.fetchexclude=skipped.bin", origin.as_uri(), "code/c")
    clone = target.home / "code/c"
    for name in large:
        os.utime(clone / name, (1, 1))  # as after a copy, so that git compares the content
    before = tree(clone)
    assert unpushed(target) == ({}, [])
    assert tree(clone) == before
    (clone / "same size.bin").write_text("two")
    assert unpushed(target) == ({"code/c": (0, 1)}, [])


def test_gc_leaves_the_lock_of_a_gc_that_is_just_starting(target, origin):
    (origin / ".git/gc.pid.lock").touch()
    before = tree(origin)
    [skipped] = target.does("git_gc", changed=False, path=origin).result["skipped"]
    assert "another gc is starting" in skipped["reason"] and tree(origin) == before
