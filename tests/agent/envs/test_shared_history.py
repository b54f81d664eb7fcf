import json
import shutil

import pytest

from provision.agent.envs.archive import unpack
from tests.support.env_sites import Site, bare_env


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
