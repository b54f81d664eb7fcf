"""Real accounts' jobs share one walk."""

import json
import os
import signal
import subprocess
import time
import zlib

import pytest

from tests.agent.shared_walk.test_formats import whole
from tests.support.needs import need_program, need_python36
from tests.support.nightly_site import NightlySite
from tests.support.team import access, listing
from tests.support.waiting import wait_until

COMMIT = "git -c user.name=t -c user.email=t@example.org commit -q --allow-empty -m"


def shell(site, user, script):
    command = f"export PATH=/usr/bin:/bin; cd {site.area} && umask 002 && {script}"
    return subprocess.check_output(site.as_account(command, site.accounts[user]), text=True)


def wrong(site):
    tests = f"! -gid {site.gid} -o -type d ! -perm -g+rwxs -o -type f ! -perm -g+rw ! -path */objects/*"
    command = ["find", site.area, "-name", ".provision-status", "-prune", "-o", "(", *tests.split(), ")"]
    return sorted(os.fsdecode(subprocess.check_output([*command, "-printf", r"%P\0"])).split("\0")[:-1])


def everything_published(site):
    """With every compressed block unpacked."""
    text = b""
    for data in (path.read_bytes() for path in site.status_dir.iterdir() if not path.is_symlink()):
        text += data
        for start in (index for index, byte in enumerate(data) if byte == 0x78):
            try:
                text += zlib.decompressobj().decompress(data[start:])
            except zlib.error:
                continue
    return text


def test_one_walks_and_the_others_fix_their_lists(lab, sshd, tmp_path):
    need_program("git")
    site = NightlySite(lab, sshd, tmp_path, python=need_python36())
    lead, member, intern = site.accounts.values()
    site.make_right("lead", "data/")
    for number in range(300):
        site.make_right("intern", f"data/right-{number}")
    site.make("lead", "data/mine"), site.make("member", "data/\udcff é\n"), site.make("intern", "data/theirs")
    site.make("lead", "opened/", 0o700), site.make("lead", "opened/f", size=50_000)
    site.make("member", "closed/", 0o700), site.make("member", "closed/sub/"), site.make("member", "closed/sub/f")
    os.link(site.make("member", "twin"), site.area / "data/twin")
    os.link(member.write("private", "x", 0o600), site.area / "planted")
    shell(site, "member", f"git init -q clone && cd clone && {COMMIT} one && {COMMIT} two")
    shell(site, "lead", "git init -q --bare bare.git")
    site.add_jobs("lead", "member", disk_limits=[{"path": f"{site.area}/data", "max_inodes": 500}])
    before = listing(site.area / "closed")

    sync, gc, limited, usage = site.run_job("lead")
    assert (sync["fixed"], sync["foreign"], sync["attention"]) == (3, {member.name: 3, intern.name: 1}, [])
    assert (gc["clones"], limited["inodes"], limited["walk"]["by"]) == (1, 304, lead.name)
    assert {row["path"]: row["bytes"] for row in usage["folders"]}[f"{site.area}/opened"] > 50_000
    entries = ["closed", "data/twin", "data/\udcff é\n", "twin"]
    assert site.read_walk("lead")[2][member.name] == (entries, ["closed"], [], ["clone"])

    sync, gc, _, own_usage = site.run_job("member")
    assert (sync["scanned"], sync["fixed"], sync["walk"]["by"]) == (6, 5, lead.name)
    assert gc["collected"] == [f"{site.area}/clone"]
    assert (own_usage["inodes"], own_usage["walk"]["by"]) == (usage["inodes"] + 2, lead.name)
    assert wrong(site) == ["data/theirs", "planted"]

    team = site.status()
    assert team["findings"] == [f"{intern.name} owns 1 wrong entries in {site.area}"]
    assert [(area["scanned_by"], area["fixed"]) for area in team["areas"]] == [(lead.name, 8)]
    assert f"(seen by {lead.name}): 1 in data" in site.provision("status", "-l", "lead", expect=3).out

    site.provision("undo", "-l", "member", expect=3)  # it can't unpack the clone
    assert listing(site.area / "closed") == before


def test_nothing_is_published_from_inside_a_folder_that_the_group_cant_list(site, lab):
    need_program("setfacl", "acl")
    lead, member, _ = site.accounts.values()
    site.make("lead", "excluded/", 0o700), site.make("lead", ".ssh/", 0o700), site.make("lead", "unfixed/", 0o700)
    site.make("member", "by-acl/", 0o700, gid=site.gid)
    site.make_right("lead", "open/"), site.make("lead", "open/excluded/")
    site.make("lead", "open/excluded/deep/", 0o711)
    subprocess.run(["setfacl", "-m", f"u:{lead.uid}:rwx", site.area / "by-acl"], check=True)
    folders = ["excluded", ".ssh", "unfixed", "by-acl", "open/excluded/deep"]
    for folder in folders:
        site.make("lead", f"{folder}/secret-folder/"), site.make("lead", f"{folder}/secret-file", size=300_000)
        site.make("member", f"{folder}/secret-theirs")
    site.make("member", "open/public-name"), site.make("lead", "open/excluded/public-file", size=100_000)
    site.add_jobs("lead", perms_exclude=["excluded"], perms_dir_mode="g+s")

    sync, _, usage = site.run_job("lead")

    header, published, _ = site.read_walk("lead")
    text = everything_published(site)
    assert b"public-name" in text and b"public-file" in text and b"secret" not in text
    assert (published.closed, header.foreign) == (5, {member.name: 2})
    assert published.folders[0].bytes < 300_000 < 4 * 300_000 < usage["bytes"]  # the account's own result has its own
    assert access(site.area / "unfixed/secret-file") == (0o664, site.gid)
    assert access(site.area / "excluded/secret-file") == (0o644, lead.gid)
    assert (sync["attention"], access(site.published("lead"))) == ([], (0o640, site.gid))


def test_an_area_that_the_group_cant_reach_is_not_shared(site):
    private = site.me.write("private/area/f", "").parent
    private.parent.chmod(0o750)  # for the account's own group
    site.add_jobs("lead", team_areas=[str(site.area), str(private)])
    _, sync, *_ = site.run_job("lead")
    assert f"not shared with the team: the group team can't enter {private.parent}" in sync["warnings"][0]
    assert (sync["fixed"], len(list(site.status_dir.glob("*.walk")))) == (2, 1)


def test_entries_in_an_absent_members_closed_folder_and_links_that_differ_in_case_are_fixed(site):
    need_program("setfacl", "acl")
    lead, member, _ = site.accounts.values()
    folder = site.make("intern", "ours/", 0o700, gid=site.gid)
    subprocess.run(["setfacl", "-m", f"u:{lead.uid}:rwx,u:{member.uid}:rwx", folder], check=True)
    site.make("lead", "ours/secret-a"), site.make("member", "ours/secret-b")
    os.link(site.make("member", "Makefile"), site.area / "makefile")
    site.add_jobs("lead", "member")
    assert [site.walks(user) for user in ("lead", "member")] == [True, False]
    assert wrong(site) == ["ours"] and b"secret" not in everything_published(site)


@pytest.mark.thorough
def test_the_areas_of_one_run_share_the_time_for_waiting(site, lab):
    areas = [str(site.area), str(lab.folder(group="team"))]
    site.add_jobs("lead", "member", walk_wait=1, team_areas=areas)
    site.run_job("lead"), site.run_job("member")
    for path in site.status_dir.glob("*.walk"):
        claim = f".walking.{path.name.split('.')[1]}.{whole(path)[0].rules}.far@1@0"
        site.accounts["intern"].write(site.status_dir / claim, "")
    site.speed = 30
    assert [sync["skipped"] for sync in site.run_job("member")[:2]] == [True, True]
    records = site.state("walks", site.accounts["member"]).iterdir()
    first, second = sorted((json.loads(path.read_text())["waited"] for path in records), reverse=True)
    assert first >= 60 > 2 * second


def claims(site):
    return list(site.status_dir.glob(".walking.*"))


def test_jobs_that_start_together_walk_once_and_a_dead_walker_is_replaced(site):
    site.make_right("lead", "d/")
    for number in range(90):
        site.make(list(site.accounts)[number % 3], f"d/{number}")
    site.add_jobs()
    syncs = [site.finish_job(job)[0] for job in [site.start_job(user) for user in site.accounts]]
    assert sorted(sync["walk"]["from_list"] for sync in syncs) == [False, True, True]
    assert (wrong(site), claims(site)) == ([], [])

    site.make("member", "later")
    site.add_jobs("lead", walk_max_rate=1)
    slow = site.start_job("lead")
    [claim] = wait_until(lambda: claims(site))
    waiting = site.start_job("member")
    assert b"waiting for the walk by " + site.me.name.encode() in waiting.stdout.readline()
    os.kill(int(claim.name.split("@")[1]), signal.SIGKILL)
    slow.terminate()
    slow.communicate()
    sync = site.finish_job(waiting)[0]
    assert (sync["walk"]["from_list"], sync["fixed"], claims(site)) == (False, 1, [])


def test_a_long_walk_is_left_to_finish_and_a_claim_that_leads_nowhere_is_passed_over(site):
    site.add_jobs("lead", "member", walk_wait=0)
    site.run_job("lead"), site.run_job("member")
    header = site.read_walk("lead")[0]
    claim = site.accounts["intern"].write(site.status_dir / f".walking.{header.key}.{header.rules}.far@1@0", "")
    site.status_dir.chmod(0o3770)

    sync, _, usage = site.run_job("member")
    assert sync["skipped"] is True and f"{site.accounts['intern'].name} is still walking" in sync["msg"]
    assert usage["walk"]["by"] == site.me.name
    site.day = 3  # nothing has come of it
    assert site.walks("member")
    for age in (300, -300):
        os.utime(claim, (time.time() - age,) * 2)
        assert site.walks("member")


@pytest.mark.thorough
def test_other_rules_mean_a_walk_of_ones_own_but_another_umask_does_not(site):
    site.accounts["member"].write(".bashrc", "umask 077\n")
    site.add_jobs("lead", "member")
    site.add_jobs("intern", perms_exclude=["x"])
    assert [site.walks(user) for user in site.accounts] == [True, False, True]


def test_a_preview_takes_a_list_and_writes_nothing(site):
    site.make("member", "f")
    site.provision("run", "nightly.yml", "-l", "lead", expect=3)  # by hand, others' entries still need attention
    before = listing(site.area, ctimes=True), listing(site.accounts["member"].home)
    out = site.provision("run", "nightly.yml", "-l", "member", "--check").out
    assert f"1 scanned, 1 to fix, from the walk by {site.me.name}" in out
    assert (listing(site.area, ctimes=True), listing(site.accounts["member"].home)) == before


@pytest.mark.thorough
def test_a_full_or_dead_status_folder_stops_no_sync(site, lab):
    full, dead = lab.folder(), lab.folder()
    inside = lab.tmpfs(full, size="8k", owner=site.me)
    (inside / "filler").write_bytes(bytes(8192))
    site.make("lead", "f")
    site.add_jobs("lead", schedule_status_dir=f"{full}/status")
    sync, _, usage, _ = site.run_job("lead", expect=3)
    assert (sync["fixed"], usage["inodes"], "walk" in usage) == (1, 2, False)
    assert "No space left on device), so the others have to walk it too" in sync["attention"][0]

    site.make("lead", "g")
    site.playbook([{"perms": {"path": str(site.area), "group": "team", "status_dir": f"{dead}/status"}}])
    with lab.dead_mount(dead):
        assert "does not answer" in site.provision("run", "job.yml", "-l", "lead").out
    assert wrong(site) == []
