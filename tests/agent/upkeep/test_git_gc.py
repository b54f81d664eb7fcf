import os

import pytest

from provision.agent.system.heartbeat import Heartbeat
from provision.agent.tools.git.sandbox import find_clone, safe_git
from tests.support.needs import need_program
from tests.support.team import listing

TOOLS = """
export GIT_AUTHOR_NAME=lead GIT_AUTHOR_EMAIL=lead@example.org
export GIT_COMMITTER_NAME=lead GIT_COMMITTER_EMAIL=lead@example.org
commit() { echo "$1 $2" > "$1/file$2"; git -C "$1" add .; git -C "$1" commit -qm "$2"; }
clone() { git init -qb main "$1"; for n in 1 2 3; do commit "$1" $n; done; }
age() { find "$1" -exec touch -h -d '1 year ago' {} +; }
"""


def git(team, script, user=None):
    need_program("git")
    return team.shell(TOOLS + script, user)


def test_packs_my_clones_once_and_names_a_colleagues(any_team):
    team = any_team
    git(
        team,
        "clone a; clone group/é; git clone -q --bare a bare.git; clone 1/2/3/too-deep; git -C a worktree add -q ../w",
    )
    git(team, "git -C a -c protocol.file.allow=always submodule -q add ../group/é sub; commit a/sub 4")
    git(team, "clone theirs; mkdir -m 700 closed", team.member)
    before, theirs = listing(team.area, ctimes=True), listing(team.area / "theirs", ctimes=True)

    preview = team.run("git_gc", "--check")
    assert listing(team.area, ctimes=True) == before
    result = team.run("git_gc")

    packed = [str(team.area / name) for name in ("a", "a/sub", "bare.git", "group/é")]
    assert result["collected"] == preview["collected"] == packed
    assert result["skipped"] == [
        {"path": str(team.area / "closed"), "reason": "this account can't read it"},
        {"path": str(team.area / "theirs"), "reason": f"it belongs to {team.member.name}"},
    ]
    assert result["inodes_before"] - result["inodes_after"] == len(before) - len(listing(team.area)) > 40
    assert result["bytes_after"] < result["bytes_before"]
    assert listing(team.area / "theirs", ctimes=True) == theirs
    git(team, "for c in a a/sub w bare.git group/é; do git -C $c fsck; done; test ! -e ~/.gitconfig")
    settled = listing(team.area, ctimes=True)
    shown = team.play([team.task("git_gc")]).out
    assert f"{team.area}: 4 clones, none needs packing" in shown
    assert f"skipped theirs: it belongs to {team.member.name}" in shown
    assert listing(team.area, ctimes=True) == settled


def test_keeps_what_a_borrower_needs_unless_told_to_prune(team):
    lost = git(
        team,
        """export GIT_COMMITTER_DATE='2001-01-01 00:00:00 +0000'
        clone a; git -C a checkout -qb gone; commit a 4; git clone -q --shared a borrower; commit borrower 5
        git -C a checkout -q main; git -C a branch -qD gone; git -C a worktree add -q ../unmounted; rm -r unmounted
        git -C a worktree add -q --detach ../w; commit w 6; echo staged > w/staged; git -C w add staged
        echo dangling | git -C a hash-object -w --stdin; age a/.git""",
    ).strip()
    kept = f"git -C a reflog; git -C a worktree list; git -C a cat-file -p {lost}; git -C borrower log -p"
    before = git(team, kept)

    assert len(team.run("git_gc")["collected"]) == 2
    assert git(team, kept) == before
    assert git(team, "git -C a count-objects").startswith("0 objects")

    git(team, "age a/.git")
    assert team.run("git_gc", path=str(team.area / "a"), prune=True)["changed"]
    git(team, f"if git -C a cat-file -e {lost}; then false; fi; git -C w fsck; git -C w diff --cached; git -C w log -p")
    assert "unmounted" not in git(team, "git -C a worktree list")
    assert not team.run("git_gc", path=str(team.area / "a"), prune=True)["changed"]


def test_shallow_and_partial_clones_settle(team):
    git(
        team,
        """clone ~/origin; git -C ~/origin config uploadpack.allowFilter true
        git clone -q --depth 1 file://$HOME/origin shallow; git clone -qn --filter=blob:none file://$HOME/origin partial
        commit ~/origin 4; git -C partial fetch -q; commit shallow 5; echo x | git -C partial hash-object -w --stdin""",
    )
    assert len(team.run("git_gc")["collected"]) == 2
    git(team, "git -C shallow fsck; git -C partial fsck; git -C partial checkout -q origin/main -- file2")
    team.run("git_gc")
    settled = listing(team.area, ctimes=True)
    assert not team.run("git_gc")["changed"]
    assert listing(team.area, ctimes=True) == settled


def booby_trap(team):
    """A clone of the lead's in which everything that can run a command leaves a mark."""
    git(team, "umask 002; clone a; clone a/sub; git -C a add sub 2>/dev/null; commit a 4")
    git(
        team,
        "echo changed | tee a/file1 a/sub/file1",
    )
    git(
        team,
        f"""printf '#!/bin/sh\\ntouch {team.area}/ran\\n' > trap; chmod 755 trap
        for clone in a a/sub; do
            for hook in pre-auto-gc reference-transaction post-index-change; do cp trap $clone/.git/hooks/$hook; done
            echo '* filter=x diff=x' > $clone/.git/info/attributes
            for key in core.fsmonitor core.alternateRefsCommand gc.recentObjectsHook filter.x.clean diff.x.textconv; do
                git config -f $clone/.git/config $key {team.area}/trap
            done
        done""",
        team.member,
    )


@pytest.mark.parametrize("prune", [False, True])
def test_runs_nothing_that_a_teammate_planted(team, prune):
    booby_trap(team)
    assert len(team.run("git_gc", prune=prune)["collected"]) == 2
    assert not (team.area / "ran").exists()
    git(team, "commit a 5; git -C a gc -q; test -e ran")


def test_reading_a_clone_runs_nothing_either(team):
    booby_trap(team)
    with safe_git(find_clone(str(team.area / "a")), os.environ, Heartbeat()) as safe:
        assert safe.output("status", "--porcelain") == b" M file1\n"
        assert b"+changed" in safe.output("diff", "--binary", "HEAD")
    assert not (team.area / "ran").exists()


def test_writes_through_no_teammates_link_and_waits_for_no_other_gc(team):
    git(team, "umask 002; clone a; clone busy; clone ~/private; mkdir pointer; echo '1 elsewhere' > busy/.git/gc.pid")
    git(team, f"ln -s {team.lead.home}/.profile a/.git/packed-refs", team.member)
    git(team, f"echo 'gitdir: {team.lead.home}/private/.git' > pointer/.git", team.member)
    result = team.run("git_gc")
    assert [clone["reason"] for clone in result["skipped"]] == [
        f"its packed-refs is a link that {team.member.name} made",
        "another gc is running in it",
        f"won't write through {team.area}/pointer/.git: others can write that file, and it leads to "
        f"{team.lead.home}/private/.git, which they can't; if you made it, protect it with `chmod go-w`",
    ]
    assert (result["collected"], (team.lead.home / ".profile").exists()) == ([], False)


@pytest.mark.parametrize("prune", [False, True])
def test_the_result_is_group_writable(team, prune):
    git(team, "clone a")
    team.run("perms")
    team.lead.write(".bashrc", "umask 077\n")
    assert team.run("git_gc", prune=prune)["changed"]
    assert team.wrong() == []


def test_a_broken_clone_fails_the_task_but_not_the_others(team):
    git(team, "clone broken; clone whole; for f in broken/.git/objects/??/*; do chmod u+w $f; echo x > $f; done")
    result = team.run("git_gc", expect=2)
    assert result["msg"].startswith(f"{team.area}/broken: git ")
    assert result["collected"] == [str(team.area / "whole")]
    assert not (team.area / "broken/.git/gc.pid").exists()
