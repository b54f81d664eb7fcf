"""The git module in a clone that teammates can write. tests/agent/modules/test_teammates.py holds it to the laws."""

import os
import subprocess

import pytest

from tests.support.local_target import tree
from tests.support.needs import need_program, need_root
from tests.support.packages import commit, git
from tests.support.traps import plant_commands


@pytest.fixture
def origin(tmp_path):
    commit(tmp_path / "origin", {"a": "1\n", "b": "1\n"})
    commit(tmp_path / "origin", {"a": "2\n"})
    return tmp_path / "origin"


@pytest.fixture
def team(target, tmp_path):
    (target.home / ".gitconfig").write_text('[protocol "file"]\nallow = always\n')
    (tmp_path / "team").mkdir()
    (tmp_path / "team").chmod(0o2770)
    return tmp_path / "team"


def test_no_command_of_the_clone_or_its_submodules_runs(target, team, origin, tmp_path):
    clone, part, mark = team / "c", tmp_path / "part", tmp_path / "ran"
    commit(part, {"p": "1"})
    git(origin, "-c", "protocol.file.allow=always", "submodule", "add", part, "part")
    commit(origin)
    task = {"repo": origin, "dest": clone, "archive": team / "c.tar", "force": True}
    target.does("git", **task)
    for git_dir in (clone / ".git", clone / ".git/modules/part"):
        plant_commands(git_dir, mark)
    commit(part, {"p": "2"})
    git(origin / "part", "pull", "-q")
    new = commit(origin, {"a": "3\n"})
    (clone / "b").write_text("mine\n")

    before = tree(team)
    assert target.does("git", check=True, **task).result["after"] == new
    assert tree(team) == before
    reply = target.does("git", **task)
    assert [(clone / name).read_text() for name in ("a", "b", "part/p")] == ["3\n", "1\n", "2"]
    assert any("git ran without its post-checkout hook, filter.trap.clean" in text for text in reply.warnings)
    target.does("git", changed=False, **task)
    assert not mark.exists()
    git(clone, "status")
    assert mark.exists()


def test_a_private_clone_keeps_its_hooks(target, origin, tmp_path):
    target.does("git", repo=origin, dest="c")
    hook = target.home / "c/.git/hooks/post-checkout"
    hook.write_text(f"#!/bin/sh\necho ran >> {tmp_path}/ran\n")
    for mode in (0o755, 0o757):
        hook.chmod(mode)
        commit(origin)
        target.does("git", repo=origin, dest="c")
        assert (tmp_path / "ran").read_text() == "ran\n"


def test_a_checkout_that_needs_a_filter_of_a_shared_clone_is_refused(target, team, origin):
    clone, rot13 = team / "c", "tr a-z n-za-m"
    commit(origin, {".gitattributes": "secret filter=crypt\n", "secret": "bar\n"})
    target.does("git", repo=origin, dest=clone)
    for side in ("clean", "smudge"):
        git(clone, "config", f"filter.crypt.{side}", rot13)
    (clone / "secret").write_text("one\n")
    commit(origin, {"secret": "gjb\n"})
    assert "needs its filter 'crypt'" in target.fails("git", repo=origin, dest=clone)
    assert (clone / "secret").read_text() == "one\n"

    for side in ("clean", "smudge"):
        target.shell("git", "config", "--global", f"filter.crypt.{side}", rot13)
    target.does("git", repo=origin, dest=clone, force=True)
    assert (clone / "secret").read_text() == "two\n"


def test_a_shared_clone_keeps_its_settings_and_can_get_its_whole_history(target, team, origin):
    clone, first = team / "c", git(origin, "rev-parse", "HEAD~")
    git(origin, "branch", "side")
    target.does("git", repo=origin, dest=clone, depth=1)
    target.does("git", repo=origin, dest=clone, version=first[:10])
    assert (git(clone, "rev-parse", "--is-shallow-repository"), (clone / "a").read_text()) == ("false", "1\n")
    moved = origin.rename(origin.with_name("moved"))
    target.does("git", repo=moved, dest=clone, version="side")
    assert git(clone, "config", "remote.origin.url") == str(moved)
    assert git(clone, "config", "branch.side.merge") == "refs/heads/side"
    git(clone, "fsck")


def test_large_files_arrive_in_a_shared_clone(target, team, origin, tmp_path):
    need_program("git-lfs")
    clone, mark = team / "c", tmp_path / "ran"
    target.shell("git", "lfs", "install", "--skip-repo")
    git(origin, "lfs", "install", "--local")
    commit(origin, {".gitattributes": "*.bin filter=lfs -text\n", "w.bin": "one"})
    target.does("git", repo=origin.as_uri(), dest=clone)
    for key in ("lfs.extension.x.clean", "lfs.extension.x.smudge", "lfs.customtransfer.x.path"):
        git(clone, "config", key, f"touch {mark}")
    git(clone, "config", "lfs.standalonetransferagent", "x")
    commit(origin, {"w.bin": "two"})
    target.does("git", repo=origin.as_uri(), dest=clone)
    assert ((clone / "w.bin").read_text(), mark.exists()) == ("two", False)
    assert sorted(path.read_text() for path in clone.glob(".git/lfs/objects/*/*/*")) == ["one", "two"]
    assert sorted(os.listdir(clone)) == [".git", ".gitattributes", "a", "b", "w.bin"]


def test_a_teammate_cannot_send_gits_writes_elsewhere(target, team, origin):
    need_root()
    clone, private = team / "c", target.home / "private"
    target.does("git", repo=origin, dest=clone)
    target.does("git", repo=origin.as_uri(), dest=private)  # a path would hard-link objects whose times git renews
    commit(origin, {"a": "3\n"})
    before = tree(private)

    git(clone, "config", "core.worktree", private)
    target.does("git", repo=origin, dest=clone)
    commit(origin, {"a": "4\n"})
    (clone / ".git/FETCH_HEAD").unlink()
    (clone / ".git/FETCH_HEAD").symlink_to(private / "a")
    subprocess.run(["chown", "-h", "daemon", clone / ".git/FETCH_HEAD"], check=True)
    assert "FETCH_HEAD: it is daemon's link" in target.fails("git", repo=origin, dest=clone)

    (team / "d").mkdir()
    (team / "d/.git").write_text(f"gitdir: {private}/.git\n")
    (team / "d/.git").chmod(0o664)
    assert "others can write that file" in target.fails("git", repo=origin, dest=team / "d", force=True)
    assert "others can write that file" in target.fails(
        "git_config", name="a.b", value="c", scope="local", repo=team / "d"
    )
    assert tree(private) == before


def test_a_git_too_old_to_ignore_the_clones_config_is_refused(make_target, origin, tmp_path):
    old = tmp_path / "old/git"
    old.parent.mkdir()
    old.write_text(
        f'#!/bin/sh\n[ "$1" = --version ] && exec echo git version 1.8.3.1\n'
        f'unset GIT_COMMON_DIR\nexec {need_program("git")} "$@"\n'
    )
    old.chmod(0o755)
    target = make_target()
    target.does("git", repo=origin, dest="c", executable=old)
    clone, mark = target.home / "c", tmp_path / "ran"
    plant_commands(clone / ".git", mark)
    commit(origin)
    refusal = "is version 1.8.3.1, which can't be stopped from running commands from a clone's config; "
    refusal += "load or install git 2.15 or newer"
    assert refusal in target.fails("git", repo=origin, dest="c", executable=old)
    tasks = [{"git_unpushed": {"path": "~"}}, {"git_gc": {"path": "~"}}]
    outcome = target.play(
        [{**task, "environment": {"PATH": f"{old.parent}:/usr/bin:/bin"}} for task in tasks], expect=2
    )
    assert refusal in outcome.only["attention"][0] and refusal in outcome.only["tasks"][1]["result"]["msg"]
    assert not mark.exists()


def test_a_failed_clone_removes_nothing_that_it_did_not_make(target, team, origin):
    """A wrapper acts as the other machine, or the teammate, at the moment when the product runs git."""
    need_root()
    clone, wrapper = team / "c", target.home / "git"
    wrapper.touch(0o755)
    wrapper.write_text(f'#!/bin/sh\n[ $1 = ls-remote ] && mkdir {clone} && echo x > {clone}/thesis\nexec git "$@"\n')
    assert "was filled by someone else just now" in target.fails("git", repo=origin, dest=clone, executable=wrapper)
    assert os.listdir(clone) == ["thesis"]

    clone = team / "d"
    wrapper.write_text(
        f'#!/bin/sh\n[ $1 = checkout ] && install -o daemon /dev/null {clone}/theirs && exit 1\nexec git "$@"\n'
    )
    assert "git checkout failed" in target.fails("git", repo=origin, dest=clone, executable=wrapper)
    assert os.listdir(clone) == ["theirs"]
    assert "unfinished; it was moved to" in target.does("git", repo=origin, dest=clone).warnings[0]
    assert len(list(team.glob("d.unfinished-*/theirs"))) == 1
