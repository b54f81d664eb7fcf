"""What a sync changes and what it leaves, with several real accounts."""

import os
import socket
import subprocess

from tests.support.needs import need_program
from tests.support.team import access, listing


def test_links_and_mounts_lead_nowhere(any_team):
    team = any_team
    secret = team.lead.write("private/notes", "x", 0o600)
    team.make("d/")
    for name, target in {"file": secret, "folder": secret.parent, "d/up": "..", "self": "self", "none": "/no"}.items():
        team.link(name, target)
    mounted = team.lab.tmpfs(team.area / "mount", owner=team.lead)
    team.shell("touch mount/f")
    (team.lead.home / "area").symlink_to(team.area)
    outside = listing(secret.parent, ctimes=True), listing(mounted, ctimes=True)

    result = team.run("perms", path="~/area")

    assert (result["scanned"], result["fixed"], result["skipped"]) == (8, 6, {"mount": 1})
    assert (listing(secret.parent, ctimes=True), listing(mounted, ctimes=True)) == outside
    assert team.wrong() == ["mount"]


def test_refuses_the_machine_homes_and_a_teammates_link(team):
    team.lead.write("private/notes", "x", 0o600)
    paths = ["/", "~", team.member.home, team.area / "none", team.link("l", team.lead.home / "private", team.member)]
    # In check mode, so that a guard that fails harms nothing.
    tasks = [{**team.task("perms", path=str(path)), "ignore_errors": True, "timeout": 5} for path in paths]
    said = [task["result"]["msg"] for task in team.play(tasks, "--json", "--check").only["tasks"]]
    reasons = ["whole machine", "is a home", "is a home", "does not exist", f"{team.member.name}'s link"]
    assert [reason in message for reason, message in zip(reasons, said, strict=True)] == [True] * 5


def test_writes_only_what_is_wrong(any_team):
    team = any_team
    right = [team.make("d/", 0o2770, gid=team.gid), team.make("d/right", 0o660, gid=team.gid)]
    wanted = {
        team.make("d/data"): 0o664,
        team.make("d/script", 0o744): 0o764,
        team.make("d/group only", 0o664): 0o664,
        team.make("d/\udcff é\n", 0o400, gid=team.gid): 0o460,
        team.make("d/sub/", 0o700): 0o2770,
    }
    ctimes = [path.stat().st_ctime_ns for path in right]

    result = team.run("perms")

    assert (result["status"], result["scanned"], result["fixed"]) == ("changed", 8, 5)
    assert {path: access(path) for path in wanted} == {path: (mode, team.gid) for path, mode in wanted.items()}
    assert [path.stat().st_ctime_ns for path in right] == ctimes
    settled = listing(team.area, ctimes=True)
    assert team.run("perms")["status"] == "ok"
    assert listing(team.area, ctimes=True) == settled


def test_each_owner_fixes_their_own(any_team):
    team = any_team
    leaver = team.lab.account()
    team.make("theirs/", owner=team.member)
    team.make("theirs/f", owner=team.member)
    team.make("theirs/mine")
    team.make("closed/", 0o700, owner=team.member)
    team.make("closed/f", owner=team.member)
    team.make("right", 0o664, owner=leaver, gid=team.gid)
    stray = team.make("stray", owner=leaver)

    result = team.run("perms", expect=3)

    assert (result["fixed"], result["unreadable"]) == (1, 1)
    assert result["foreign"] == {team.member.name: 3, leaver.name: 1}
    assert {"path": str(stray), "owner": leaver.name} in result["sample"]["foreign"]
    assert f"{team.member.name} (3), {leaver.name} (1)" in result["attention"][0]
    stray.unlink()
    assert team.run("perms", user=team.member)["fixed"] == 4
    assert team.wrong() == []


def test_my_closed_folder_is_reported_or_entered(any_team):
    team = any_team
    closed = [team.make("d/", 0), team.make("d/e/", 0o600)]
    team.make("d/e/f")

    result = team.run("perms", expect=3)
    assert result["sample"]["unreadable"] == [{"path": str(closed[0]), "reason": "Permission denied"}]

    before = listing(team.area)
    assert team.run("perms", dir_mode="ug+rwx,g+s")["fixed"] == 3
    assert team.wrong() == []
    team.provision("undo")
    assert listing(team.area) == before


def test_leaves_what_is_dangerous_to_open(any_team):
    team = any_team
    team.make(".ssh/", 0o700)
    keys = [team.make(name, 0o600) for name in (".ssh/config", "id_ed25519", "site.pem", ".netrc", "token")]
    programs = [team.make("suid", 0o4755), team.make("sgid", 0o2755)]
    private = team.lead.write("private", "x", 0o600)
    os.link(private, team.area / "planted")
    os.link(team.make("twin"), team.area / "other twin")
    team.make("cacert.pem")
    os.mkfifo(team.area / "pipe")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(team.area / "socket"))
    spared = [*keys, *programs, private, team.area / "pipe"]
    before = list(map(access, spared))

    result = team.run("perms")

    assert result["skipped"] == {"private": 5, "setid": 2, "hardlink": 1, "special": 2}
    assert (result["status"], result["fixed"]) == ("changed", 2)
    assert list(map(access, spared)) == before


def test_hard_links_may_span_roots(team):
    other = team.lab.folder(group="team")
    os.link(team.make("f"), other / "g")
    assert team.run("perms", path=[str(team.area), str(other)])["fixed"] == 1
    assert access(other / "g") == (0o664, team.gid)


def test_acls_give_the_team_real_access_and_others_no_more(any_team):
    team = any_team
    need_program("setfacl", "acl")
    guest = team.lab.account()
    team.fill("bulk", 20, 200)
    team.make("looks-right", 0o600, gid=team.gid), team.make("masked", 0o600)
    team.shell(f"setfacl -m u:{guest.uid}:rw looks-right bulk/*/f7; setfacl -m u:{guest.uid}:rw,m::r masked")
    team.shell("chgrp team bulk/*/f7")
    rights = "for f in looks-right masked bulk/*/f7; do test -r $f && printf r; test -w $f && printf w; echo; done"
    before, guests = team.shell("getfacl -Rsn ."), team.shell(rights, guest)
    assert team.shell(rights, team.member).split() == []

    team.run("perms")

    assert team.shell(rights, team.member).split() == ["rw"] * 22
    assert team.shell(rights, guest) == guests == "rw\nr\n" + "rw\n" * 20
    team.provision("undo")
    assert team.shell("getfacl -Rsn .") == before


def test_a_preview_sees_what_earlier_tasks_would_make(team):
    team.fill("old", 2, 2)
    new = team.area / "new"
    tasks = [
        {"file": {"path": f"{new}/d", "state": "directory", "mode": "0700"}},
        {"copy": {"dest": f"{new}/d/f", "content": "x", "mode": "0600"}},
        {"file": {"path": f"{team.area}/old/0", "state": "absent"}},
        team.task("disk_usage", path=str(new)),
        team.task("git_gc", path=str(new)),
    ]
    before = listing(team.area, ctimes=True)
    only_new = team.play([*tasks, team.task("perms", path=str(new))], "--json", "--check").only["tasks"]
    preview = team.play([*tasks, team.task("perms")], "--json", "--check").only["tasks"]
    assert listing(team.area, ctimes=True) == before
    real = team.play([*tasks, team.task("perms")], "--json").only["tasks"]

    assert (only_new[-1]["result"]["fixed"], real[-1]["result"]["fixed"]) == (3, 7)
    assert preview[-1] == real[-1]
    assert preview[3]["result"]["inodes"] == real[3]["result"]["inodes"] == 3


def test_a_change_that_is_refused_fails_the_task(team):
    mounted = team.lab.tmpfs(team.area / "ro", owner=team.lead)
    subprocess.run(team.lab.inside("mount", "-o", "remount,ro", team.area / "ro"), check=True)
    result = team.run("perms", path=str(team.area / "ro"), expect=2)
    assert "could not change 1 entry" in result["msg"]
    assert "Read-only" in result["msg"]
    assert (result["fixed"], access(mounted)) == (0, (0o755, team.lead.gid))


def test_left_alone_entries_do_not_make_the_task_skipped(team):
    os.mkfifo(team.area / "pipe")
    tasks = [
        {**team.task("perms"), "register": "sync"},
        {"assert": {"that": ["sync is not skipped", "sync.skipped.special == 1"]}},
    ]
    assert "left alone: 1 special" in team.play(tasks).out


def test_the_outcome_names_the_folder_once_and_a_few_entries_below_it(team):
    team.fill("d", 1, 6)
    team.make("theirs", owner=team.member)
    lines = team.play([{**team.task("perms", path="{{ item }}"), "loop": [str(team.area)]}], expect=3).out.splitlines()
    assert [line[11:] for line in lines[2:13]] == [
        f"{team.area}: 10 scanned, 8 fixed",
        f"  group {team.lead.name} -> team, mode 0755 -> 2775",
        *("    d", "    d/0"),
        f"  group {team.lead.name} -> team, mode 0600 -> 0660",
        *("    d/0/f0", "    d/0/f1", "    d/0/f2"),
        "  and 3 more",
        "  1 for others to fix",
        f"    {team.member.name}: 1 in ., such as theirs",
    ]


def test_gits_read_only_objects_are_right_once_the_group_can_read_them(team):
    need_program("git")
    commit = "git -c user.name=t -c user.email=t@example.org commit -q --allow-empty -m"
    team.shell(f"umask 002; git init -q r; cd r; {commit} 1; git gc -q; {commit} 2", team.member)
    assert team.run("perms")["foreign"] == {}

    team.shell("chmod 400 r/.git/objects/??/*; touch r/data; chmod 444 r/data", team.member)
    [loose] = team.area.glob("r/.git/objects/??/*")
    assert team.run("perms", user=team.member)["fixed"] == 2
    assert (access(loose)[0], access(team.area / "r/data")[0]) == (0o440, 0o464)


def test_wrong_entries_are_grouped_by_owner_and_top_folder(team):
    count = team.fill("a", 3, 10)
    team.make("z/", owner=team.member), team.make("z/f"), team.make("z/g"), team.make("top")
    result = team.run("perms", user=team.member, expect=3)
    assert [tuple(row.values()) for row in result["groups"]["foreign"]] == [
        (team.lead.name, f"{team.area}/a", count, f"{team.area}/a"),
        (team.lead.name, f"{team.area}/z", 2, f"{team.area}/z/f"),
        (team.lead.name, str(team.area), 1, f"{team.area}/top"),
    ]
    assert [(row["owner"], row["entries"]) for row in result["groups"]["fixed"]] == [(team.member.name, 1)]
