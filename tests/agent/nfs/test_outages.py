"""A home that is over its quota, and a server that stops."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.nfs_project import NfsProject, on_nfs
from tests.support.project import tasks


def failure(target):
    [result] = tasks(target, "failed").values()
    return result["msg"]


@pytest.mark.one_in(2)
def test_a_quota_loses_nothing_and_adopt_is_the_cure(nfs, tmp_path):
    node, user = nfs.nodes[0], nfs.account()
    data = random.Random(0).randbytes(900_000)
    nfs.write(user, {"notes": "old\n", "data/big": data})
    project, start = NfsProject(tmp_path, nfs, user), nfs.picture(user.home)
    (project.folder / "new").write_bytes(data[:400_000])
    write = {"copy": {"src": "new", "dest": "~/notes"}}

    nfs.quota(user, spare_kb=100)
    message = failure(project.run_tasks([node], [write], exits=2)[node.name])
    assert f"{user.home}/notes" in message and "quota exceeded; free some space" in message
    assert nfs.picture(user.home) == start

    nfs.quota(user, spare_kb=-4)
    message = failure(project.run_tasks([node], [{"file": {"path": "~/notes", "mode": "0600"}}], exits=2)[node.name])
    assert "journal" in message and "quota exceeded" in message
    assert nfs.picture(user.home) == start

    project.run_tasks([node], [{"adopt": {"path": "~/data", "to": user.area / "data"}}, write])
    assert nfs.picture(user.home) == {
        "data": ("lrwxrwxrwx", f"{user.area}/data"),
        "notes": ("-rw-r--r--", data[:400_000]),
    }
    assert nfs.picture(user.area)["data/big"] == start["data/big"]


@on_nfs("3")
@pytest.mark.thorough
def test_a_server_that_stops_during_a_move_holds_up_only_its_clients(nfs, tmp_path):
    node, other, *_ = nfs.nodes
    user, chance = nfs.account(), random.Random(0)
    nfs.write(user, {f"data/{number}": chance.randbytes(5000) for number in range(40)})
    project, start = NfsProject(tmp_path, nfs, user), nfs.picture(user.home)
    move = {"adopt": {"path": "~/data", "to": user.area / "data"}, "when": "inventory_hostname != 'server'"}
    # On the server the same paths are a local disk.
    wait = {"shell": "until [ -e /tmp/$USER.stopped ]; do sleep 0.2; done", "when": "inventory_hostname == 'server'"}
    mark = {"copy": {"content": "done", "dest": "~/{{ inventory_hostname }}"}}

    with ThreadPoolExecutor() as pool:
        run = pool.submit(project.run_tasks, [node, nfs.server], [move, wait, mark], exits=2, provision_stall_timeout=8)
        with nfs.stopped_server(once=f"compgen -G '{user.area}/.[!.]*/1'"):
            nfs.server.run(user, "touch /tmp/$USER.stopped")
            targets = run.result()
            assert "is its filesystem down?" in failure(targets[node.name])
            assert nfs.picture(user.home) == {**start, "server": ("-rw-r--r--", b"done")}

    project.run_tasks([other], [move, mark])
    assert nfs.picture(user.area) == start
    assert sorted(nfs.picture(user.home)) == sorted(["data", "server", other.name])
