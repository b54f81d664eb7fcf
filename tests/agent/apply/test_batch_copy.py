"""A copied folder's new entries land together. With --diff they go one by one, which must leave the same."""

import subprocess

import pytest

from tests.support.needs import need_program
from tests.support.world import TEAM


@pytest.fixture
def sources(tmp_path):
    for name in ("top", "a/one", "a/deep/two", "b/three"):
        (tmp_path / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "tree" / name).write_text(name)
    (tmp_path / "tree/a/link").symlink_to("one")
    (tmp_path / "tree/empty").mkdir()
    return tmp_path


@pytest.mark.parametrize("dest", ["team/new", "team/"])
@pytest.mark.parametrize("arguments", [{}, {"mode": "u+x,o=", "directory_mode": "0750"}, {"group": TEAM}])
def test_both_ways_leave_the_same_tree_and_undo_removes_it(any_agent, world, sources, dest, arguments):
    left = []
    for diff in (False, True):
        world.build({"team/": {"mode": "2775", "group": "team"}, "team/b/mine": "kept"})
        subprocess.run([need_program("setfacl", "acl"), "-dm", "g::rwx,u:1:r", world.path("team")], check=True)
        start = world.snapshot()
        task = {"copy": {"src": "tree/", "dest": dest, "local_follow": False, **arguments}}
        [reply] = any_agent.run([task], diff=diff, sources=sources)
        left.append((world.snapshot(), sorted(change[:3] for change in reply.changes)))
        assert world.path(f"{dest}/a/deep/two").read_text() == "a/deep/two"
        assert not any_agent.undo(any_agent.last_run).attention
        assert world.snapshot() == start
    assert left[0] == left[1]
