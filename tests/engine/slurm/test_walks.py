"""`perms` and `disk_usage` on all nodes of a job."""

import os

from tests.support.waiting import wait_until

SLOWLY = 1500  # entries a second, so that the other nodes' workers are there in time


def plant(area, owner, colleague):
    for folder in range(60):
        for name in range(50):
            path = area / f"d{folder}" / f"f{name}"
            path.parent.mkdir(exist_ok=True)
            path.write_text("x" * name * 100)
            os.chown(path, (colleague if name == 7 else owner).uid, owner.gid)
        os.chown(path.parent, owner.uid, owner.gid)
        if folder:
            os.link(area / "d0/f0", path.parent / "linked")


def access(area):
    return {path: (path.stat().st_mode, path.stat().st_gid) for path in area.rglob("*")}


def nodes_inside(cluster):
    """Those on which a process has a folder of the area open."""
    found = set()
    for process, variables in cluster.processes("marshal").items():
        try:
            opened = [os.readlink(entry) for entry in os.scandir(f"/proc/{process}/fd")]
        except OSError:
            continue
        if any(path.startswith(str(cluster.area)) for path in opened):
            found.add(variables["SLURMD_NODENAME"])
    return found


def test_three_nodes_share_a_sync_and_leave_what_one_would(cluster):
    plant(cluster.area, cluster.me, cluster.lab.account(groups=["team"]))
    start, sync = access(cluster.area), {"path": str(cluster.area), "group": "team"}
    [on_one] = cluster.results([{"perms": sync}], expect=3)
    synced = access(cluster.area)
    cluster.provision("undo")
    assert access(cluster.area) == start != synced

    spread = {"perms": {**sync, "max_rate": SLOWLY}, "slurm": {"nodes": 3}, "register": "synced"}
    same = {"assert": {"that": ["synced.fixed == fixed", "synced.sample == sample", "synced.foreign == foreign"]}}
    busy = set()
    with cluster.running([spread, {**same, "vars": on_one}]) as run:
        wait_until(lambda: busy.update(nodes_inside(cluster)) or run.poll() is not None, 60)
    assert (run.returncode, busy) == (3, {"n1", "n2", "n3"}), cluster.shown
    assert access(cluster.area) == synced
    assert cluster.jobs() == []
    cluster.provision("undo")
    assert access(cluster.area) == start


def test_usage_is_the_same_on_three_nodes_as_on_one(cluster):
    plant(cluster.area, cluster.me, cluster.lab.account(groups=["team"]))
    measure = {"path": str(cluster.area)}
    tasks = [{"disk_usage": measure}, {"disk_usage": {**measure, "max_rate": SLOWLY}, "slurm": {"nodes": 3, "cpus": 2}}]
    outcome = cluster.play(tasks, "--json").only
    on_one, on_three = (task["result"] for task in outcome["tasks"])
    assert (on_three, outcome["warnings"]) == (on_one, [])
    assert on_one["inodes"] == 3061


def test_a_node_with_another_disk_at_that_path_is_left_out(cluster):
    own = cluster.slurm.folder / "own-disk"
    fill = {"shell": f"cd {own}; seq 3000 | xargs touch"}
    block = [fill, {"disk_usage": {"path": str(own), "max_rate": SLOWLY}}]
    outcome = cluster.play([{"slurm": {"nodes": 2}, "block": block}], "--json").only
    assert outcome["tasks"][1]["result"]["inodes"] == 3001
    assert outcome["warnings"] == [f"node n2 took no part in the walk: it doesn't share {own}"]
