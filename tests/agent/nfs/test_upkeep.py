"""`perms` and `disk_usage` under NFS's caches, second mounts and automounts."""

import pytest

from tests.support.nfs_project import NfsProject, on_nfs


def results(target):
    return [task["result"] for task in target["tasks"]]


def access(nfs, folder):
    listed = nfs.server.run(None, rf"find {folder} -mindepth 1 -printf '%P %m %g\n'").stdout
    return {name: (mode, group) for name, mode, group in map(str.split, listed.splitlines())}


@on_nfs("4.2")
def test_perms_and_its_undo_see_what_other_nodes_have_just_done(nfs, tmp_path):
    a, b, *_ = nfs.nodes
    user = nfs.account()
    group, folder = nfs.team(user)
    names = [f"d{number % 2}/f{number}" for number in range(40)]
    nfs.write(user, {**dict.fromkeys(names, "data"), "d0/id_rsa": ("key", 0o600)}, folder)
    nfs.server.run(user, f"chgrp -R {user.name} {folder}/*")
    project, sync = NfsProject(tmp_path, nfs, user), {"perms": {"path": folder, "group": group}}
    # Both nodes have every entry in their caches, and then each changes something behind the other's back.
    a.run(user, f"ls -lR {folder}")
    holder = b.start(user, f"cd {folder}; ls -lR > /dev/null; exec 3< d0/id_rsa; rm d0/id_rsa; echo deleted; read")
    assert holder.stdout.readline() == "deleted\n"
    b.run(user, f"cd {folder}; chmod 600 d0/f0; touch new")
    start = access(nfs, folder)
    [deleted] = [name for name in start if ".nfs" in name]

    with a.counting("/area") as calls:
        first, second = results(project.run_tasks([a], [sync, sync])[a.name])
    assert (first["fixed"], first["skipped"], second["fixed"]) == (43, {"vanished": 1}, 0)
    assert calls["SETATTR"] <= 2 * 43 and calls.total() < 12 * 43
    assert access(nfs, folder) == {
        **dict.fromkeys([*names, "new"], ("664", group)),
        **dict.fromkeys(["d0", "d1"], ("2775", group)),
        "d0/f0": ("660", group),
        deleted: ("600", user.name),
    }

    a.run(user, f"chmod 600 {folder}/d1/f1")
    undone = project.provision("undo", "-l", b.name)
    assert undone.returncode == 3 and f"{folder}/d1/f1 (it was changed after the run)" in undone.stdout
    assert access(nfs, folder) == {**start, "d1/f1": ("600", group)}


@on_nfs("3")
@pytest.mark.thorough
def test_an_idle_automount_is_walked_and_a_second_mount_of_a_home_is_refused(nfs, tmp_path):
    node, user, other = nfs.nodes[0], nfs.account(), nfs.account()
    nfs.write(user, {"data": bytes(100_000)}, user.area)
    project = NfsProject(tmp_path, nfs, user)

    root = node.idle_automount(user.area)
    tasks = [{"disk_usage": {"path": path}} for path in (root.parent, root)]
    above, usage = results(project.run_tasks([node], tasks)[node.name])
    assert (above["inodes"], above["skipped"]) == (1, {"mount": 1})
    assert usage["inodes"] == 2 and usage["bytes"] > 100_000

    node.idle_automount(user.area)
    nfs.inner_export(user.area / "inner")
    nfs.write(user, {"notes": ("private", 0o600)}, f"/export{user.area}/inner")
    homes = [user.alias, user.alias.parent, other.alias]
    tasks = [{"perms": {"path": root}}, *({"perms": {"path": home}, "ignore_errors": True} for home in homes)]
    synced, *refused = results(project.run_tasks([node], tasks)[node.name])
    assert (synced["scanned"], synced["fixed"], synced["skipped"]) == (3, 2, {"mount": 1})
    assert access(nfs, f"/export{user.area}/inner")["notes"][0] == "600"
    assert ["it is a home, or contains one" in result.get("msg", "") for result in refused] == [True] * 3
    assert access(nfs, "/home")[user.name][0] == access(nfs, "/home")[other.name][0] == "755"
