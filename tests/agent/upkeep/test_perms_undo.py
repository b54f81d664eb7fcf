import contextlib
import os

from tests.support.team import access


def test_undo_leaves_what_changed_since(team):
    same, edited, swapped, deleted = (team.make(name) for name in ("same", "edited", "swapped", "deleted"))
    private = team.lead.write("private", "x", 0o664)
    team.run("perms")
    edited.chmod(0o600)
    deleted.unlink()
    swapped.unlink()
    team.link("swapped", private, team.member)

    preview = team.provision("undo", "--check", "--diff", expect=3).out
    assert f"would restore 1 entry in {team.area}" in preview
    assert f"'{same}' group team -> {team.lead.name}, mode 0664 -> 0644" in preview
    assert access(same) == (0o664, team.gid)
    out = team.provision("undo", expect=3).out

    assert "not restored: 2 entries" in out
    assert "moved or deleted since the run: 1 entry" in out
    assert [access(path)[0] for path in (same, edited, private)] == [0o644, 0o600, 0o664]


def small_home(team, size):
    (team.lead.home / ".local").mkdir()
    return team.lab.tmpfs(team.lead.home / ".local", size, owner=team.lead)


def test_the_log_stops_before_it_fills_a_small_home(team):
    home, count = small_home(team, "200k"), team.fill("d", 100, 100)

    result = team.run("perms")

    assert result["fixed"] == count
    assert "the undo log was full" in result["warnings"][0]
    assert os.statvfs(home).f_bavail > 0.8 * os.statvfs(home).f_blocks
    assert "the undo log was full" in team.provision("undo", expect=3).out


def test_changes_nothing_that_it_cannot_log(team):
    home = small_home(team, "8k")
    with contextlib.suppress(OSError):
        (home / "filler").write_bytes(bytes(100_000))
    team.make("f")

    assert "--no-undo" in team.run("perms", expect=2)["msg"]
    assert team.wrong() == ["f"]
    assert team.run("perms", "--no-undo")["fixed"] == 1


def test_a_journal_inside_the_root_stays_private(team):
    team.make("local/", 0o2775, gid=team.gid)
    (team.lead.home / ".local").symlink_to(team.area / "local")
    team.make("f")
    team.run("perms")
    team.run("perms")
    assert access(team.area / "local/state/provision")[0] & 0o077 == 0
