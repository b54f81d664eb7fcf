import os

import pytest

from provision.cli.upkeep_lines import UpkeepReport


def du(team, *arguments):
    """Bytes and inodes by path."""
    sizes, inodes = (
        team.shell(f"du -x {unit} {' '.join(map(str, arguments))}").splitlines() for unit in ("-B1", "--inodes")
    )
    return {a.split("\t")[1]: (int(a.split()[0]), int(b.split()[0])) for a, b in zip(sizes, inodes, strict=True)}


def test_agrees_with_du(any_team):
    team = any_team
    team.fill("many", 30, 200)
    team.make("big/", owner=team.member)
    team.make("big/data", owner=team.member).write_bytes(os.urandom(300_000))
    os.link(team.area / "big/data", team.area / "big/again")
    os.truncate(team.make("sparse"), 1 << 30)
    team.link("out", team.lead.home)
    team.lab.tmpfs(team.area / "mount").joinpath("f").write_bytes(bytes(100_000))

    result = team.run("disk_usage", depth=2, workers=2, max_rate=20000)

    rows = [result, *result["folders"]]
    assert {row["path"]: (row["bytes"], row["inodes"]) for row in rows} == du(team, "-d2", team.area)
    assert [row["bytes"] for row in rows] == sorted((row["bytes"] for row in rows), reverse=True)
    assert {row["owner"]: row["inodes"] for row in result["owners"]} == {
        team.member.name: 2,
        team.lead.name: 6033,
        "root": 1,
    }
    assert (result["status"], result["skipped"]) == ("ok", {"mount": 1})


def test_lists_only_the_largest_of_many_folders(team):
    team.fill("d", 400, 0)
    team.make("d/399/f").write_bytes(bytes(100_000))
    result = team.run("disk_usage", path=str(team.area / "d"))
    assert (len(result["folders"]), result["more_folders"]) == (100, 300)
    assert result["folders"][0]["path"].endswith("/399")


def test_shows_a_table_and_exits_with_3_over_a_limit(team):
    team.make("small/"), team.make("large\x1b[2J/"), team.make("closed/", 0o700, owner=team.member)
    team.make("large\x1b[2J/f").write_bytes(bytes(1 << 20))

    out = team.play([team.task("disk_usage", max_bytes="1M", max_inodes=5)], expect=3).out

    assert out.index("1.0 MiB ############") < out.index("large\\x1b[2J") < out.index("small")
    assert "over its limit of 1.0 MiB" in out
    assert "inodes, over" not in out
    assert "unreadable, so not counted: 1 entry" in out


@pytest.mark.parametrize(
    "result",
    [
        {"scanned": "many", "fixed": 0, "foreign": {}},
        {"scanned": 1, "fixed": 0, "foreign": []},
        {"collected": 3, "inodes_before": 1},
        {"path": "/", "bytes": 1, "inodes": 1, "more_folders": 0, "folders": [{"bytes": 10**400}], "owners": []},
    ],
)
def test_a_malformed_result_is_only_named(result):
    assert "malformed" in str(UpkeepReport(result, [], False, 0, str).lines())
