import json
import shutil

import pytest

from provision.agent.envs.archive import unpack
from tests.support.command import provision
from tests.support.env_sites import Site, bare_env, rewrite
from tests.support.packages import commit, project


@pytest.fixture
def shared(tmp_path):
    """An env whose team history holds a check, as a teammate could have written it."""
    site = Site(tmp_path)
    bare_env(site.prefix, {"zlib-1.2-0": {}})
    site.env("snapshot", site.prefix, "--check-with", f"touch {tmp_path}/ran", "--store", tmp_path / "store")
    [folder] = (tmp_path / "store").iterdir()
    shutil.move(folder, f"{site.prefix}.history")
    (tmp_path / "ran").unlink()
    return site


def test_no_check_is_taken_from_the_teams_history(shared):
    fetched = shared.env("snapshot", f"{shared.prefix}@last-good", "-o", "good.snapshot")
    assert "from the team's history" in fetched.out
    assert unpack((shared.root / "good.snapshot").read_bytes(), "").snapshot.check is None
    shared.env("doctor", shared.prefix, expect=None)
    shared.env("promote", bare_env(shared.team / "other"), "--as", shared.prefix, "--move-aside")
    assert not (shared.root / "ran").exists()


@pytest.mark.thorough
def test_both_histories_are_listed_and_each_name_works(shared):
    index = shared.team / "prod.history/index.json"
    written = json.loads(index.read_text())
    written["snapshots"][0]["time"] -= 60
    index.write_text(json.dumps(written))
    bare_env(shared.prefix, {"xz-5-0": {}})
    shared.env("snapshot", shared.prefix)
    first, second = shared.env("history", shared.prefix, "--json").json["snapshots"]
    assert (first["places"], first["good"], first["changes"]) == (["shared"], True, None)
    assert (second["places"], [change["name"] for change in second["changes"]]) == (["private"], ["xz"])
    assert first["names"][1] == f"{shared.prefix}@last-good"
    assert "xz" in shared.env("diff", first["names"][0], second["names"][0], expect=3).out
    (shared.home / "alias").symlink_to(shared.prefix)
    assert len(shared.env("history", shared.home / "alias", "--json").json["snapshots"]) == 2

    (shared.team / "prod.history/000001.snapshot").write_text("spoilt")
    assert "is not a snapshot" in shared.env("history", shared.prefix).out
    index.write_text("{")
    assert "the team's snapshots were left out" in shared.env("diff", second["names"][0], shared.prefix).out
    assert "there is no env at" in shared.env("history", shared.team / "typo", expect=2).err


def test_the_teams_snapshot_holds_only_what_they_can_read_and_comes_back_if_it_is_lost(site):
    clone = project(site.home / "mine", "mine", "1")
    commit(clone, message="SECRET")
    direct = json.dumps({"url": clone.as_uri(), "dir_info": {"editable": True}})
    info = bare_env(site.prefix) / "lib/python3.11/site-packages/mine-1.dist-info"
    files = {info / "RECORD": "", info / "direct_url.json": direct, site.prefix / "open": "for all"}
    for path, text in {
        **files,
        **dict.fromkeys([site.prefix / "a", site.prefix / "b/c", clone / "d"], "SECRET"),
    }.items():
        rewrite(path, text)
    for path in (site.prefix / "a", site.prefix / "b", site.home):
        path.chmod(0o700)
    task = {"env_record": {"path": str(site.prefix), "checks": ["true"]}}
    rewrite(site.root / "play.yml", json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": [task]}]))

    for _ in range(2):
        provision("run", "play.yml", cwd=site.root, **site.environment)
        [stored] = site.team.glob("prod.history/*.snapshot")
        archive = unpack(stored.read_bytes(), "it")
        assert "SECRET" not in repr(archive) and b"for all" in archive.contents.values()
        assert (archive.snapshot.clones[0].bundle, archive.snapshot.clones[0].files[0].path) == ("", "d")
        assert "No differences" in site.env("diff", stored, site.prefix).out
        stored.unlink()
