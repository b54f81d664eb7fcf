"""A list is a teammate's word: it can cause nothing that a whole walk wouldn't, and hide nothing for long."""

import os
import subprocess

import pytest

from provision.agent.shared_walk.list_job import ListJob
from provision.agent.shared_walk.owner_lists import CLONE, CLOSED, ENTRY, TREE
from provision.agent.tools.walk.folders import Folder, Opener
from provision.agent.tools.walk.job import Throttle
from provision.agent.tools.walk.tally import Tally
from provision.agent.upkeep.perms_job import Policy
from tests.support.needs import need_program
from tests.support.team import access, listing


def test_a_forged_list_changes_only_what_a_whole_walk_would(site, lab):
    need_program("git")
    member = site.accounts["member"]
    secret = member.write("private/notes", "x", 0o600)
    (site.area / "link").symlink_to(secret.parent)
    (site.area / "file-link").symlink_to(secret)
    for link in ("link", "file-link"):
        os.lchown(site.area / link, site.accounts["intern"].uid, site.gid)
    os.link(secret, site.area / "planted")
    for folder, mode in ((".ssh/", 0o700), ("patients/", 0o700), ("patients/sub/", 0o700), ("releases/", 0o1755)):
        site.make("member", folder, mode)
    hidden = [".ssh/config", "patients/sub/list", "releases/.provision-releases", "id_rsa", "suid"]
    for name in hidden:
        site.make("member", name, 0o4700 if name == "suid" else 0o600)
    mounted = lab.tmpfs(site.area / "mount", owner=member)
    member.write(mounted / "f", "x" * 300_000, 0o600)
    site.make_right("member", "a/"), site.make_right("member", "a/b/")
    commit = "git -c user.name=t -c user.email=t@example.org commit -q --allow-empty -m one"
    places = f"{secret.parent}/clone {site.area}/a/b/deep"
    script = f"PATH=/usr/bin; umask 002; for at in {places}; do git init -q $at; cd $at; {commit}; done"
    subprocess.run(site.as_account(script, member), check=True)
    site.add_jobs("member", "intern", perms_exclude=["patients"], git_gc_depth=2)
    site.run_job("member"), site.run_job("intern"), site.run_job("intern")
    honest = site.make("member", "honest")
    paths = [*hidden, "link/notes", "file-link", "planted", "planted", "mount/f", "mount", "link", "patients/sub"]
    paths += [f".provision-status/{site.published('member').name}", "honest", "gone", "x" * 300, "planted/x"]
    before = [listing(folder, ctimes=True) for folder in (secret.parent, mounted)]
    modes = {name: access(site.area / name) for name in (*hidden, ".ssh", "patients", "patients/sub", "releases")}

    for kinds in ([ENTRY], [ENTRY, CLOSED, TREE]):
        clones = [("member", CLONE, path) for path in ("link/clone", "a/b/deep")]
        site.forge("intern", [*(("member", kind, path) for path in paths for kind in kinds), *clones])
        honest.chmod(0o600)
        sync, gc, usage = site.run_job("member")
        assert usage["bytes"] < 300_000
        assert (sync["walk"]["from_list"], sync["fixed"], access(honest)[0], gc["clones"]) == (True, 1, 0o660, 0)
        assert [listing(folder, ctimes=True) for folder in (secret.parent, mounted)] == before
        assert {name: access(site.area / name) for name in modes} == modes

    site.forge("intern", [("member", ENTRY, f"../home/{member.name}/private/notes")])
    sync = site.run_job("member", expect=3)[0]
    assert (sync["walk"]["from_list"], access(secret)[0]) == (False, 0o600)
    assert "is ignored: it is damaged; this account walked the area itself" in sync["attention"][0]


@pytest.mark.thorough
def test_empty_lists_delay_a_repair_by_under_a_week_and_one_second_walk_serves_all(site):
    site.add_jobs()
    site.run_job("intern")
    hidden = [site.make(user, user) for user in ("lead", "member")]
    walked = {}
    for site.day in (0, 5, 6, 7):
        site.forge("intern", [])
        walked[site.day] = [site.walks(user) for user in ("lead", "member")], [access(path)[0] for path in hidden]
    assert walked == {
        0: ([False, False], [0o644, 0o644]),
        5: ([False, False], [0o644, 0o644]),
        6: ([True, False], [0o664, 0o664]),
        7: ([False, False], [0o664, 0o664]),
    }


def test_a_damaged_walk_or_history_is_refused_with_a_finding(site):
    lead, member, _ = site.accounts.values()
    site.make("lead", "f")
    site.add_jobs("lead", "member")
    site.run_job("member")
    walk, history = site.published("member"), site.published("member", ".usage")
    os.truncate(walk, 1 << 30)
    history.write_bytes(history.read_bytes()[:-3])

    sync = site.run_job("lead", expect=3)[0]
    assert (sync["walk"]["from_list"], sync["fixed"]) == (False, 1)
    team = site.status()
    assert [area["walked_by"] for area in team["usage"]] == [lead.name]
    assert f"{member.name}'s {walk.name} is ignored: it is too large" in team["findings"]
    assert f"{member.name}'s {history.name} is ignored: it is damaged" in team["findings"]

    damaged = history.read_bytes()
    site.write("inventory/group_vars/member.yml", {"provision_left": True})
    assert f"{member.name}'s {history.name} is ignored: it is damaged" in site.status()["for_maintainers"]
    (site.folder / "inventory/group_vars/member.yml").unlink()
    os.utime(walk, (1e9, 1e9))  # by now it is no loss
    sync = site.run_job("member")[0]
    assert sync["walk"]["from_list"] and f"it is kept as {history.name}.refused" in sync["warnings"][-1]
    assert history.with_name(f"{history.name}.refused").read_bytes() == damaged
    assert not any("ignored" in text for text in site.status()["findings"] if "needs attention" not in text)


def test_where_case_is_ignored_another_spelling_gets_past_no_rule(tmp_path, monkeypatch):
    for name in ("id_rsa", "patients", "ID_list"):
        (tmp_path / name).touch(0o600)
    opener = Opener([(str(tmp_path), tmp_path.stat().st_ino)])
    job = ListJob(Policy(None, "g+w", "g+rw", 0, ["patients"], [], [False]), opener, Tally(), Throttle(0))
    real, init = os.lstat, Folder.__init__

    def ignoring_case(folder, *arguments):
        init(folder, *arguments)
        folder.lstat = lambda name: real(next(path for path in tmp_path.iterdir() if path.name.lower() == name.lower()))

    monkeypatch.setattr(Folder, "__init__", ignoring_case)
    job.act([["look", "", ["ID_RSA", "Patients", "ID_list"], False]])
    assert [fix.name for fix in job.tally.findings] == ["ID_list"]
