import os
import stat
import subprocess
import tarfile

import pytest

from tests.support.local_target import tree
from tests.support.needs import need_program, need_root
from tests.support.packages import commit, git


@pytest.fixture
def origin(tmp_path):
    folder = tmp_path / "origin"
    commit(folder, {"a": "1\n", ".gitignore": "*.log\n"})
    git(folder, "tag", "-a", "v1", "-m", "First")
    git(folder, "branch", "side")
    commit(folder, {"a": "2\n"})
    return folder


@pytest.fixture
def clone(target, origin):
    target.does("git", repo=origin, dest="c")
    return target.home / "c"


def head(folder, name="HEAD"):
    return git(folder, "rev-parse", f"{name}^{{commit}}")


@pytest.mark.parametrize("depth", [0, 1])
def test_it_clones_and_follows_branches_tags_and_commits(target, origin, depth):
    clone, task = target.home / "c", {"repo": origin, "dest": "c", "depth": depth}
    first = target.converges("git", **task).result
    assert (first["before"], first["after"], git(clone, "status", "-sb")) == (
        None,
        head(origin),
        "## main...origin/main",
    )
    assert git(clone, "rev-list", "--count", "HEAD") == ("1" if depth else "2")
    new = commit(origin, {"a": "3\n"})
    second = target.converges("git", **task).result
    assert (second["before"], second["after"], (clone / "a").read_text()) == (first["after"], new, "3\n")
    for version, branch in (("v1", ""), (first["after"], ""), ("side", "side"), (new[:9], ""), ("main", "main")):
        assert target.does("git", **task, version=version).result["after"] == head(origin, version) == head(clone)
        assert git(clone, "branch", "--show-current") == branch
        target.does("git", changed=False, **task, version=version)


def make_work(clone, origin, kind):
    if kind in ("ahead", "diverged", "rebase", "detached"):
        if kind == "detached":
            git(clone, "checkout", "-q", "--detach")
        commit(clone, {"a": "mine\n"})
    if kind != "ahead":
        commit(origin, {"a": "theirs\n", "b": "theirs\n"})
    if kind == "ignored":
        (origin / "b.log").write_text("theirs\n")
        git(origin, "add", "-f", "b.log")
        commit(origin)
    if kind in ("dirty", "untracked", "ignored", "staged"):
        (clone / {"untracked": "b", "ignored": "b.log"}.get(kind, "a")).write_text("mine\n")
    if kind == "staged":
        git(clone, "add", "a")
        (clone / "a").write_text("later\n")
    if kind == "rebase":
        with pytest.raises(AssertionError, match="could not apply"):
            git(clone, "pull", "--rebase")


@pytest.mark.parametrize(
    ("kind", "explanation"),
    [
        ("ahead", "is 1 commit(s) ahead"),
        ("diverged", "has diverged"),
        ("detached", "commits on no branch"),
        ("dirty", "Local modifications exist"),
        ("staged", "Local modifications exist"),
        ("rebase", "in the middle of a rebase"),
        ("untracked", "would be overwritten"),
        ("ignored", "would be overwritten"),
    ],
)
@pytest.mark.one_in(2)
def test_work_stops_an_update_and_force_saves_it_first(target, origin, clone, kind, explanation):
    make_work(clone, origin, kind)
    was, files = head(clone), {path: path.read_text() for path in clone.iterdir() if path.is_file()}
    assert explanation in target.fails("git", repo=origin, dest="c")
    assert (head(clone), {path: path.read_text() for path in files}) == (was, files)

    reply = target.does("git", repo=origin, dest="c", force=True)
    assert (head(clone), git(clone, "status", "-sb")) == (head(origin), "## main...origin/main")
    assert "rebase" not in git(clone, "status")
    saved = reply.result["saved"]
    assert saved[0].startswith("refs/") and all(name in reply.warnings[0] for name in saved)
    kept = [
        git(clone, "show", f"{name}:a") if name.startswith("refs/") else (clone / name).read_text() for name in saved
    ]
    assert any("mine" in text for text in kept)
    git(clone, "checkout", "-q", saved[0])
    if saved[-1].endswith(".patch"):
        git(clone, "apply", saved[-1])
    assert {path: path.read_text() for path in files} == files


def test_edits_are_no_obstacle_when_there_is_nothing_to_update(target, origin, clone):
    (clone / "a").write_text("patched\n")
    target.does("git", changed=False, repo=origin, dest="c")
    commit(origin)
    target.does("git", changed=False, repo=origin, dest="c", update=False)
    assert (clone / "a").read_text() == "patched\n"


def test_head_keeps_a_clone_on_its_branch(target, origin, clone):
    git(clone, "checkout", "-q", "side")
    target.does("git", changed=False, repo=origin, dest="c")
    git(clone, "checkout", "-qb", "unpushed")
    assert "has no branch or tag 'refs/heads/unpushed'" in target.fails("git", repo=origin, dest="c")


def test_a_colleagues_clone_is_skipped_and_its_owner_named(target, origin, clone):
    need_root()
    subprocess.run(["chown", "-R", "daemon", clone], check=True)
    commit(origin)
    before = tree(target.home)
    reply = target.task("git", repo=origin, dest="c", force=True)
    assert reply.result["skipped"] and "is daemon's clone" in reply.attention[0]
    assert tree(target.home) == before


def test_a_clone_in_a_team_folder_is_group_writable(target, origin):
    team = target.home / "team"
    team.mkdir()
    team.chmod(0o2770)
    target.does("git", repo=origin, dest=team / "code/c")
    commit(origin, {"d/new": "x"})
    target.does("git", repo=origin, dest=team / "code/c")
    for path, (mode, *_) in tree(team).items():
        is_object = "/objects/" in path and stat.S_ISREG(mode)  # which git keeps read-only for everyone
        assert mode & (stat.S_IRGRP if is_object else stat.S_IWGRP), path


@pytest.mark.parametrize("version", ["nowhere", "abcdef12", "1" * 40])
def test_a_failed_clone_leaves_nothing(target, origin, version):
    assert version in target.fails("git", repo=origin, dest="c", version=version)
    assert os.listdir(target.home) == []


def test_a_lost_connection_is_tried_again(target, origin):
    flaky = target.home / "flaky"
    flaky.write_text(
        '#!/bin/sh\n[ "$1" = clone ] && mkdir ~/tried && echo fatal: early EOF >&2 && exit 128\nexec git "$@"'
    )
    flaky.chmod(0o755)
    assert target.does("git", repo=origin, dest="c", executable=flaky).result["after"] == head(origin)
    assert (target.home / "tried").exists()


def test_submodules_follow_and_keep_commits_made_in_them(target, origin, tmp_path):
    (target.home / ".gitconfig").write_text('[protocol "file"]\nallow = always\n')
    commit(tmp_path / "part", {"p": "1"})
    git(origin, "-c", "protocol.file.allow=always", "submodule", "add", tmp_path / "part", "part")
    commit(origin)
    target.converges("git", repo=origin, dest="c")
    part = target.home / "c/part"
    git(part, "checkout", "-q", "--detach")
    mine = commit(part, {"p": "mine"})
    commit(tmp_path / "part", {"p": "2"})
    target.does("git", repo=origin, dest="c", track_submodules=True)
    assert (part / "p").read_text() == "2"
    assert mine in git(part, "for-each-ref", "refs/provision/saved")


def test_the_other_arguments(target, origin, tmp_path):
    home = target.home
    target.converges("git", repo=origin, dest="bare.git", bare=True)
    git(origin, "branch", "later")
    target.converges("git", repo=origin, dest="bare.git", bare=True)
    assert head(home / "bare.git", "later") == head(origin)

    hidden = git(origin, "commit-tree", "HEAD^{tree}", "-m", "Hidden")
    git(origin, "update-ref", "refs/pull/1", hidden)
    task = {"dest": "c", "remote": "up", "separate_git_dir": "apart", "archive": "c.tgz", "archive_prefix": "p/"}
    target.converges("git", repo=origin.as_uri(), **task, version=hidden, refspec="+refs/pull/*:refs/pull/*")
    assert (head(home / "c"), git(home / "apart", "remote")) == (hidden, "up")
    with tarfile.open(home / "c.tgz") as archive:
        assert "p/a" in archive.getnames()
    for version, found in (("pr/1", hidden), ("origin/side", head(origin, "side"))):
        result = target.does(
            "git", repo=origin, dest="pr", version=version, refspec="+refs/pull/*:refs/heads/pr/*"
        ).result
        assert result["after"] == found
    result = target.does("git", repo=home / "bare.git", **task).result
    assert (result["remote_url_changed"], result["after"]) == (True, head(origin))

    target.does("git", repo=origin.as_uri(), dest="one", version="side", single_branch=True, reference=origin)
    assert git(home / "one", "branch", "-r").split() == ["origin/side"]
    assert (home / "one/.git/objects/info/alternates").exists()


def test_ssh_gets_the_key_and_the_options(make_target, tmp_path):
    ssh = tmp_path / "ssh"
    ssh.write_text('#!/bin/sh\necho "$@" >&2; exit 255\n')
    ssh.chmod(0o755)
    task = {"repo": "example.invalid:r", "dest": "c", "key_file": "/a key", "accept_newhostkey": True, "ssh_opts": "-4"}
    said = make_target(GIT_SSH=str(ssh)).fails("git", **task)
    assert "-4 -o StrictHostKeyChecking=accept-new -i /a key -o IdentitiesOnly=yes -o BatchMode=yes" in said


def test_only_an_allowed_signature_is_checked_out(target, origin):
    gpg = need_program("gpg", "gnupg")
    try:
        target.shell(gpg, "--batch", "--passphrase=", "--quick-gen-key", "lead <lead@example.org>", "ed25519")
        fingerprint = target.shell(gpg, "--with-colons", "-K").partition("fpr")[2].split(":")[9]
        assert "GPG signature" in target.fails("git", repo=origin, dest="c", verify_commit=True)
        who = ["-c", "user.name=lead", "-c", "user.email=lead@example.org"]
        target.shell("git", "-C", origin, *who, "commit", "-S", "--allow-empty", "-m", "Signed")
        task = {"repo": origin, "dest": "c", "verify_commit": True}
        assert "not in gpg_allowlist" in target.fails("git", **task, gpg_allowlist=["0" * 40])
        assert not (target.home / "c").exists()
        target.does("git", **task, gpg_allowlist=[fingerprint])
    finally:
        target.shell("gpgconf", "--kill", "gpg-agent")  # the one of this throwaway home
