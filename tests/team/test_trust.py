"""Whatever a teammate does to the team's storage, no code of theirs runs in a member's account.

`postdoc` has joined and follows. `student` is in the team's group, and does all that the group may.
"""

import hashlib
import re
import shutil
import stat
from pathlib import Path

import pytest

from provision.agent.protocol import MEMBER_FOLDER
from provision.agent.team.signature import is_signed
from provision.team.release_files import ProjectFile
from provision.team.signing import SigningKey, release_archive
from tests.support.packages import mirror_python, need_micromamba
from tests.support.release_site import ReleaseSite
from tests.support.schedule_site import tree

FOREIGN_PLAYBOOK = b"- hosts: all\n  tasks: [{copy: {dest: ~/motto, content: forged}}]\n"


def forged(team, revision, **manifest):
    """A well-formed release in the lead's name, with a teammate's playbook and key. Returns the teammate's file."""
    files = {"job.yml": ProjectFile(Path(), stat.S_IFREG | 0o644, FOREIGN_PLAYBOOK)}
    archive = release_archive(team.release(2).manifest._replace(revision=revision, **manifest), files)
    return team.accounts["student"].write("forged", SigningKey(b"").signed(archive))


@pytest.fixture(scope="module")
def joined(lab, sshd, tmp_path_factory):
    """At release 2. The lead's copy of the folder at release 1 lies in the team's area as `backup`."""
    team = ReleaseSite(lab, sshd, tmp_path_factory.mktemp("project"))
    team.publish()
    team.shell("lead", f"cp -a {team.releases} {team.area}/backup")
    team.publish(motto="two")
    team.shell("postdoc", f"{team.join} --yes --follow")
    team.shell("lead", f"cp -a {team.releases} ~/original")
    forged(team, 3)
    return team


@pytest.fixture
def team(joined):
    yield joined
    for path in (joined.releases, joined.area / "away"):
        path.unlink() if path.is_symlink() else shutil.rmtree(path, ignore_errors=True)
    joined.shell("lead", f"cp -a ~/original {joined.releases}")


def assert_refused(team, reason):
    """By night and by hand, with the home left as it was."""
    kept = ("logs", "notice", ".bash_history", "locks", "__pycache__")
    before = tree(team.home("postdoc"), leave_out=kept)
    assert reason in team.shell("postdoc", "provision update --yes", expect=2).err
    assert team.night("postdoc") == 2
    assert reason in team.home("postdoc", f"{MEMBER_FOLDER}/notice").read_text()
    assert tree(team.home("postdoc"), leave_out=kept) == before


def test_the_sync_leaves_releases_alone_and_no_teammate_can_change_one(team):
    before = tree(team.releases), team.releases.stat().st_mode
    team.provision("run", "perm-sync.yml", "-l", "lead")
    assert (tree(team.releases), team.releases.stat().st_mode) == before
    ways = ['echo x >> "$f"', 'mv "$f" other', 'rm -f "$f"', "cp ~/forged release-3", 'chmod g+w "$f"']
    script = "".join(f"({way}) 2>/dev/null && echo '{way}'; " for way in ways)
    tried = team.shell("student", f'cd {team.releases}; for f in * .p*; do {script} echo "tried $f"; done').out
    assert [line.split()[0] for line in tried.splitlines()] == ["tried"] * 5


@pytest.mark.one_in(3)
@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        ({"student": "mv .provision away"}, "can't open the team's releases"),
        (
            {"student": "mv .provision away; cp -r away .provision; cp ~/forged .provision/release-3"},
            "who is not a maintainer",
        ),
        ({"student": "mv .provision away; ln -s away .provision"}, "replaced by a link"),
        ({"lead": "cp -a backup older", "student": "mv .provision away; mv older .provision"}, "rolled back"),
        (
            {
                "lead": "mkdir -m 2775 data; cp .provision/* data; echo notes > data/notes; chmod g+w data/*",
                "student": "cat ~/forged > data/notes; mv data/notes data/release-3; "
                "mv .provision away; mv data .provision",
            },
            "teammates can remove releases",
        ),
        (
            {
                "lead": "chmod g+w .provision; echo notes > notes; chmod g+w notes",
                "student": "cat ~/forged > notes; ln notes .provision/release-3; rm notes",
            },
            "release-3 is damaged, or was changed",
        ),
        ({"lead": "cp {forged} .provision/release-3"}, "not with the key that you pinned"),
        ({"lead": "cp backup/release-1 .provision/release-3"}, "is release 1 of"),
        (
            {"lead": "chmod g+w .provision/release-2", "student": "cat ~/forged > .provision/release-2"},
            "is release 3 of",
        ),
        ({"lead": "chmod g+w .provision/release-2", "student": "echo >> .provision/release-2"}, "is damaged"),
        ({"lead": "head -c 2000 .provision/release-2 > .provision/release-3"}, "release-3 is damaged"),
        ({"lead": "echo provision release 2 > .provision/release-3"}, "has format 2, and this provision reads 1"),
    ],
    ids=[
        "renamed",
        "replaced",
        "linked",
        "rolled back",
        "a maintainer's open folder",
        "a maintainer's open file",
        "copied by a maintainer",
        "an old one under a new number",
        "overwritten",
        "edited",
        "cut short",
        "a newer format",
    ],
)
def test_a_release_that_is_not_as_published_is_refused(team, steps, reason):
    for user, script in steps.items():
        team.shell(user, f"set -e; cd {team.area}; " + script.format(forged=team.home("student", "forged")))
    assert_refused(team, reason)


def test_a_members_command_reads_nothing_from_a_teammates_folder(team):
    student, trap = team.accounts["student"], "open('/tmp/../' + __import__('os').environ['HOME'] + '/ran', 'w')\n"
    for name in ("json.py", "provision/__init__.py", "filter_plugins/a.py", "sitecustomize.py", "inventory/hosts.py"):
        student.write(f"project/{name}", f"#!/usr/bin/python3\n{trap}", 0o755)
    student.write("project/ansible.cfg", "[defaults]\nfilter_plugins = filter_plugins\ninventory = inventory\n")
    student.write("project/job.yml", FOREIGN_PLAYBOOK)
    commands = "provision history; provision run job.yml; provision update --yes"
    team.shell("postdoc", f"set -e; cd {student.home}/project; export PYTHONPATH=$PWD; {commands}")
    assert (team.motto("postdoc"), team.home("postdoc", "ran").exists()) == ("two", False)


@pytest.mark.thorough
def test_maintainers_are_named_by_maintainers_and_keys_are_pinned(lab, sshd, tmp_path):
    team = ReleaseSite(lab, sshd, tmp_path, users=("lead", "postdoc", "student", "deputy"))
    team.publish()
    team.shell("postdoc", f"{team.join} --yes --follow")
    assert "who is not one of your `maintainers`" in team.publish(user="student", motto="mine", expect=2).err
    team.configure(maintainers=["lead", "student"])
    assert "members accept only releases by lead" in team.publish(user="student", expect=2).err

    team.configure(maintainers=["lead", "deputy"])
    team.publish(motto="two")
    team.shell("student", f"cp {forged(team, 3)} {team.releases}/release-3")  # the folder is now open to the group
    assert "published release 4" in team.publish(user="deputy", motto="four").out
    assert (team.night("postdoc"), team.motto("postdoc")) == (2, "one")
    assert "whose key you have not pinned yet" in team.members()["postdoc"]["detail"]
    team.shell("postdoc", "provision update", stdin="y\ny\n")
    assert (team.motto("postdoc"), len(team.pinned("postdoc")["keys"])) == ("four", 2)

    team.state("publishing/key.pem").unlink()
    assert "--new-key" in team.publish(motto="five", expect=2).err
    [command] = re.findall(r"provision update --trust \w+", team.publish("--new-key").out)
    assert_refused(team, "not with the key that you pinned")
    team.shell("postdoc", f"{command} --yes")
    assert team.motto("postdoc") == "five"


@pytest.mark.thorough
def test_a_maintainer_carries_nothing_over_from_a_teammates_release(lab, sshd, tmp_path):
    team = ReleaseSite(lab, sshd, tmp_path, maintainers=["student", "lead"])
    team.publish(user="student")
    team.configure(maintainers=["lead"])
    assert "otherwise move it away" in team.publish(expect=2).err

    team.configure(maintainers=["student", "lead"])
    team.publish(motto="two")
    theirs = team.release(2).manifest.maintainers[0]._replace(user="a forger", login="forger")
    planted = forged(team, 3, maintainers=[theirs, team.release(2).manifest.publisher])
    team.shell("lead", f"cp {planted} {team.releases}/release-3")
    del team.cluster["maintainers"]
    team.publish(motto="four")
    assert [one.user for one in team.release(4).manifest.maintainers] == ["student", "lead"]

    team.configure(maintainers=["lead"])
    assert "no longer a maintainer can change what newcomers run" in team.publish().err


@pytest.mark.thorough
def test_a_python_that_a_teammate_could_change_is_not_run(lab, sshd, tmp_path):
    team, python = ReleaseSite(lab, sshd, tmp_path), Path("/usr/bin/python3").resolve()
    safe = lab.folder(mode=0o755) / "bin/python3"
    team.me.write(safe, python.read_bytes(), 0o755)
    for user, place in (("lead", team.area), ("student", team.home("student"))):
        team.accounts[user].write(place / "python3", f'#!/bin/sh\ntouch ~/ran\nexec {python} "$@"\n', 0o755)
    assert f"others can write {team.area}" in team.publish("--python", team.area / "python3", expect=2).err
    assert "belongs to" in team.publish("--python", team.home("student", "python3"), expect=2).err
    assert not team.home("lead", "ran").exists()

    team.publish("--python", safe)
    team.shell("postdoc", f"{team.join} --yes --follow")
    team.shell("lead", f"chgrp team {safe.parent}; chmod g+w {safe.parent}")
    team.shell("student", f"mv -f ~/python3 {safe}")
    assert "so nothing was run" in team.shell("postdoc", "provision update --yes", expect=2).err
    assert "a teammate could change the team's Python" in team.shell("postdoc", f"{team.join} --yes", expect=2).err
    assert team.night("postdoc") == 2
    shown = team.provision("status", "-l", "lead", expect=3).out
    assert shown.count("unattended updates are refused") == 1 and "; run: provision publish" in shown

    team.publish(motto="two")  # which finds another
    team.shell("postdoc", team.members()["postdoc"]["commands"][0], stdin="y\n")
    assert (team.motto("postdoc"), team.home("postdoc", "ran").exists()) == ("two", False)


@pytest.mark.thorough
def test_a_python_from_conda_is_checked_and_unpacked_in_each_home(lab, sshd, tmp_path):
    team = ReleaseSite(lab, sshd, tmp_path)
    team.me.write(".bashrc", "PATH=~/bin:/usr/bin:/bin\n")
    assert "put conda or micromamba on your PATH" in team.publish("--python", "conda", expect=2).err
    team.me.write("bin/micromamba", Path(need_micromamba()).read_bytes(), 0o755)
    mirror_python(mirror := lab.folder(mode=0o755))
    team.me.write(".condarc", f"channel_alias: {mirror.as_uri()}\n")
    assert "Python: packed with the release" in team.publish("--python", "conda").out

    for kind in ("python", "engine"):
        [archive] = team.releases.glob(f"{kind}-*.zip")
        whole = archive.read_bytes()
        archive.write_bytes(whole + b"more")
        assert f"{archive} is damaged" in team.shell("postdoc", f"{team.join} --yes", expect=2).err
        assert not team.home("postdoc", "motto").exists()
        archive.write_bytes(whole)
    shutil.rmtree(team.home("lead", "bin"))
    team.shell("postdoc", f"{team.join} --yes")
    assert (
        f"python={team.home('postdoc', MEMBER_FOLDER)}/python-"
        in team.home("postdoc", ".local/bin/provision").read_text()
    )
    assert team.motto("postdoc") == "one"


def test_signatures_agree_with_openssls():
    key = SigningKey(b"")
    first, public, signature, archive = key.signed(b"archive").split(b"\n")
    data, signature = first + b"\n" + archive, signature.decode()
    assert public.decode() == key.public and is_signed(data, key.public, signature)
    assert not is_signed(data + b"x", key.public, signature)
    assert not is_signed(data, SigningKey(b"").public, signature)
    assert not is_signed(data, key.public, f"{int(signature, 16) + int(key.public, 16):x}")
    assert not is_signed(data, "1", hashlib.sha256(data).hexdigest())
