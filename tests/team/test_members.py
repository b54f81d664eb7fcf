"""Joining and updating, in real accounts that the lead can't log in to."""

import shutil
import subprocess

import pytest

from provision.agent.protocol import MEMBER_FOLDER
from tests.lab.cron import Cron
from tests.support.needs import need_python36
from tests.support.release_site import MOTTO, ReleaseSite
from tests.support.schedule_site import tree
from tests.support.waiting import wait_until


def make_python36_the_systems(lab):
    """As on RHEL 8, where a newer Python has a name of its own."""
    links = lab.folder(mode=0o755)
    (links / "python3").symlink_to(need_python36())
    subprocess.run(
        lab.inside("mount", "-t", "overlay", "-o", f"lowerdir={links}:/usr/bin", "lab", "/usr/bin"), check=True
    )


def test_joining_with_python_36_on_a_terminal_and_following_by_cron(own_lab, tmp_path):
    make_python36_the_systems(own_lab)
    team = ReleaseSite(own_lab, own_lab.sshd(), tmp_path)
    team.provision("exec", "-l", "postdoc", "--", "true", expect=4)
    assert f"each member runs:  {team.join}\n" in team.publish("-m", "Hello \x1b[2J").out
    files = list(team.releases.iterdir())
    assert len(files) == 4 and sum(path.stat().st_size for path in files) < 10_000_000

    with team.terminal("postdoc") as terminal:
        terminal.type(f"python3 -V; {team.join} --follow; exit\n")
        for text in ("Python 3.6", f"published by lead ({team.me.name})", "would create", "~/motto", "[y/N]"):
            terminal.expect(text)
        assert not team.home("postdoc", ".local").exists()
        terminal.type("y\n")
        assert terminal.wait() == 0
        assert "Hello \\x1b[2J" in terminal.screen
    assert (team.motto("postdoc"), team.greeting("postdoc")) == ("one", [])

    team.publish(motto="two")
    assert team.rollout() == {"lead": ("never", None), "postdoc": ("behind", 1), "student": ("never", None)}
    with Cron(own_lab, "02:00"):
        assert wait_until(lambda: team.last(team.accounts["postdoc"], "team-update"), 120)["exit"] == 0
    assert (team.motto("postdoc"), team.rollout()["postdoc"]) == ("two", ("current", 2))

    own = team.shell("postdoc", "cd /; provision history; provision status", expect=3).out
    assert "job.yml (release 2)" in own and "Release 2 by lead" in own
    team.shell("postdoc", "cd /; provision undo")
    assert (team.motto("postdoc"), team.rollout()["postdoc"]) == ("one", ("behind", 1))

    assert len(team.greeting("postdoc")) == 1
    team.shell("postdoc", "provision run offboarding.yml", expect=None)
    assert (team.greeting("postdoc"), team.shell("postdoc", "crontab -l", expect=None).out) == ([], "")


@pytest.mark.thorough
def test_a_login_tells_of_a_release_and_each_finding_clears_with_its_command(team):
    def act():
        [command] = team.members()["postdoc"]["commands"]
        team.shell("postdoc", command, stdin="y\n")

    team.publish()
    act()
    team.publish(motto="two")
    assert (team.night("postdoc"), team.motto("postdoc")) == (0, "one")
    with team.lab.dead_mount(team.area):
        assert team.greeting("postdoc") == [
            "provision: the team's release 2 is not applied here yet; run: provision update"
        ]
        assert team.shell("postdoc", "echo quiet").out == "quiet\n"
        subprocess.run(team.lab.inside("umount", "-l", "--no-canonicalize", team.area), check=True)

    before = tree(team.home("postdoc"))
    assert team.shell("postdoc", "provision update --check --json").json["release"]["revision"] == 2
    assert tree(team.home("postdoc")) == before
    assert "add --yes" in team.shell("postdoc", "provision update", expect=1).err
    assert "No space left on device" in team.shell("postdoc", "provision update --check >/dev/full", expect=2).err
    team.shell("postdoc", "provision update", stdin="n\n", expect=3)
    assert team.motto("postdoc") == "one"
    act()
    assert (team.motto("postdoc"), team.greeting("postdoc"), team.rollout()["postdoc"]) == ("two", [], ("current", 2))

    team.shell("postdoc", "echo mine > motto")
    team.night("postdoc")
    drifted = team.members()["postdoc"]
    assert (drifted["rollout"], drifted["detail"], team.motto("postdoc")) == ("drifted", "'Write the motto'", "mine\n")
    act()
    assert team.rollout()["postdoc"] == ("current", 2)

    team.playbook([*MOTTO, {"name": "Need a folder", "copy": {"dest": "~/notes/a", "content": ""}}])
    team.publish()
    team.shell("postdoc", "provision update --yes", expect=2)
    failed = team.members()["postdoc"]
    assert (failed["rollout"], failed["revision"], failed["detail"]) == ("failed", 2, "'Need a folder'")
    team.shell("postdoc", "mkdir notes")
    act()
    assert (team.rollout()["postdoc"], team.members()["postdoc"]["commands"]) == (("current", 3), [])


@pytest.mark.thorough
def test_a_job_that_is_behind_on_its_own_settings_holds_back(team):
    postdoc = team.accounts["postdoc"]
    team.playbook([*MOTTO, {"schedule": {"playbook": "perm-sync.yml", "at": "03:00"}}])
    team.publish()
    team.shell("postdoc", f"{team.join} --yes")

    team.publish(motto="a change that is none of the job's")
    shared = postdoc.write(team.area / "shared", "", 0o600)
    assert (team.night("postdoc"), shared.stat().st_mode & 0o777) == (0, 0o660)

    team.publish(perms_exclude=["patients"])
    private, later = (postdoc.write(team.area / name, "", 0o600) for name in ("patients/list", "later"))
    assert team.night("postdoc") == 3
    assert [path.stat().st_mode & 0o777 for path in (private, later)] == [0o600, 0o600]
    said = "your job perm-sync holds back its changes, as release 3 changes its settings"
    assert team.greeting("postdoc") == [f"provision: {said}; run: provision update"]
    assert team.members()["postdoc"]["detail"] == said

    team.shell("postdoc", "provision update --yes")
    assert team.night("postdoc") == 0
    assert [path.stat().st_mode & 0o777 for path in (private, later)] == [0o600, 0o660]


@pytest.mark.thorough
def test_who_may_join_and_from_which_home(team):
    stranger = team.accounts.pop("student")
    team.configure()
    inventory = team.folder / "inventory/site.yml"
    team.publish()
    team.accounts["student"] = stranger
    ask = f"ask lead ({team.me.name}) to add you"
    assert f"{stranger.name} is not in the team's inventory; {ask}" in team.shell("student", team.join, expect=2).err
    assert not team.home("student", ".local").exists()

    team.shell("postdoc", f"mkdir -m 700 {team.area}/mine; ln -s {team.area}/mine .local")
    assert "leads out of your home" in team.shell("postdoc", f"{team.join} --yes", expect=2).err
    team.shell("postdoc", "rm .local; umask 002; mkdir -p .local/bin .local/share; chgrp -R team .local")
    remedy = team.shell("postdoc", f"{team.join} --yes", expect=2).err.partition("; run: ")[2]
    assert list(team.home("postdoc", ".local/share").iterdir()) == []

    inventory.write_text(inventory.read_text().replace("  postdoc:\n", "  postdoc:\n    left: true\n"))
    assert "removed  member postdoc@alpha" in team.provision("publish", "job.yml", "-l", "lead").out
    team.shell("postdoc", remedy)
    assert (team.rollout()["postdoc"], team.members()["postdoc"]["commands"]) == (("left", None), [])
    assert "is marked as having left" in team.shell("postdoc", f"{team.join} --yes", expect=2).err


@pytest.mark.thorough
def test_join_mends_a_first_failure_and_a_damaged_copy(team):
    team.publish()
    team.shell("postdoc", "mkdir -p .local/bin; ln -s /gone/bin/provision .local/bin; mkdir motto; chmod 0 motto")
    assert "run: ~/.local/bin/provision update" in team.shell("postdoc", f"{team.join} --yes", expect=2).err
    team.shell("postdoc", f"rmdir motto; {team.members()['postdoc']['commands'][0]} --yes")
    folder = team.home("postdoc", MEMBER_FOLDER)
    (folder / "release/manifest.json").write_text("{")
    assert "is damaged; run: provision update" in team.shell("postdoc", "provision status", expect=1).err
    team.shell("postdoc", "provision update --yes")
    for engine in folder.glob("engine-*"):
        shutil.rmtree(engine)
    assert f"run {team.join}" in team.shell("postdoc", "provision history", expect=2).err
    team.shell("postdoc", f"{team.join} --yes")
    assert "job.yml (release 1)" in team.shell("postdoc", "provision history").out
    env = "/usr/bin/python3 -m venv --without-pip v; cd /; provision env snapshot ~/v && provision env doctor ~/v"
    assert "No findings" in team.shell("postdoc", env).out
