import json
import os
import time

import pytest

from provision.agent.envs.archive import unpack
from provision.agent.envs.hashes import HashCache
from provision.agent.system.heartbeat import Heartbeat
from tests.support.agent_driver import Agent, current_python
from tests.support.needs import need_python36
from tests.support.world import World

_RECORD = json.dumps({"files": ["lib/a"], "paths_data": {"paths": [{"_path": "lib/a", "sha256": "0" * 64}]}})


@pytest.fixture(params=["current", "3.6"])
def agent(request):
    world = World()
    world.build({"env/conda-meta/a-1-0.json": _RECORD, "env/lib/a": "0", "prod": {"link": "env"}})
    agent = Agent(world, *((current_python(), "C.UTF-8") if request.param == "current" else (need_python36(), "C")))
    yield agent
    agent.close()
    world.close()


def snapshot(agent, **arguments):
    [reply] = agent.run([{"env_snapshot": {"prefix": "~/prod", **arguments}}])
    assert not reply.result["failed"], reply.result
    return reply


def kept(agent):
    files = sorted(agent.world.state.glob("envs/*/*.snapshot"))
    return [b"".join(unpack(file.read_bytes(), "it").contents.values()).decode() for file in files]


def differences(agent, old):
    [reply] = agent.run([{"env_diff": {"old": old, "new": "~/env"}}])
    return reply.result.get("msg") or [found["name"] for found in reply.result["differences"]]


def test_pruning_never_drops_the_last_good_snapshot(agent):
    for text, check in [("0", "true"), ("1", "true"), ("2", "false"), ("3", None), ("4", "echo why; false")]:
        agent.world.path("env/lib/a").write_text(text)
        reply = snapshot(agent, check_with=check, keep=2)
    assert kept(agent) == ["1", "3", "4"]
    assert reply.attention == [f"{agent.world.home}/prod fails its check: why"]
    agent.world.path("env/lib/a").write_text("1")
    assert differences(agent, "~/prod@last-good") == differences(agent, "~/env@last-good") == []
    snapshot(agent, check_with="true")
    assert kept(agent) == ["4", "1"]


def test_an_unchanged_env_is_kept_once_unless_its_check_result_changes(agent):
    results = [snapshot(agent, check_with=check).result for check in (None, None, "true", "true", None, "false")]
    assert [result["changed"] for result in results] == [True, False, True, False, False, True]
    assert [result["good"] for result in results] == [None, None, True, True, True, False]
    assert kept(agent) == ["0", "0"] and agent.last_run is None


def test_a_date_gives_the_env_as_it_was_at_the_end_of_that_day(agent):
    for text in "012":
        agent.world.path("env/lib/a").write_text(text)
        snapshot(agent)
    [path] = agent.world.state.glob("envs/*/index.json")
    index = json.loads(path.read_text())
    for stored, seconds in zip(index["snapshots"], (0, 86399, 86400), strict=True):
        stored["time"] = 1893456000 + seconds  # from 2030-01-01
    path.write_text(json.dumps(index))
    agent.world.path("env/lib/a").write_text("1")
    assert differences(agent, "~/prod@2030-01-01") == []
    assert differences(agent, "~/prod@2030-01-01T12:00") == differences(agent, "~/prod@2030-01-02") == ["lib/a"]
    assert "the oldest is of 2030-01-01T00:00:00" in differences(agent, "~/prod@2029-12-31")
    assert "has passed a check" in differences(agent, "~/prod@last-good")


def test_only_files_whose_size_or_times_changed_are_hashed_again(tmp_path, mocker):
    paths = [tmp_path / name for name in "abcd"]
    for path in paths:
        path.write_bytes(b"x" * 200_000)

    def scan(cached, later):
        mocker.patch("time.time", return_value=paths[-1].stat().st_ctime + later)
        hashes = HashCache(Heartbeat(), cached)
        return hashes, hashes.of_all([(str(path), path.stat()) for path in paths])

    assert scan(scan(b"", 0)[0].serialized() or b"", 5)[0].hashed, "a file written just now may be written again unseen"
    first, digests = scan(b"damaged", 5)
    again, same = scan(first.serialized(), 5)
    assert (first.hashed, again.hashed, same, again.serialized()) == (4, 0, digests, None)
    old = paths[0].stat()
    while paths[0].stat().st_ctime_ns == old.st_ctime_ns:
        time.sleep(0.01)
        paths[0].write_bytes(b"y" * 200_000)
    os.utime(paths[0], ns=(old.st_atime_ns, old.st_mtime_ns))
    third, changed = scan(first.serialized(), 5)
    assert (third.hashed, [path for path in digests if digests[path] != changed[path]]) == (1, [str(paths[0])])
