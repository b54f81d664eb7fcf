"""git, gc and envs under NFS's caches, second mounts and open files."""

import pytest

from tests.support.nfs_project import NfsProject

GIT = "git -c user.name=me -c user.email=me@example.org"


def results(project, node, *tasks):
    ran = project.run_tasks([node], [{**task, "ignore_errors": True} for task in tasks], exits=None)
    return [task["result"] for task in ran[node.name]["tasks"]]


@pytest.mark.parametrize("nfs", ["3"], indirect=True)
def test_an_update_sees_an_edit_that_another_node_has_just_made(nfs, tmp_path):
    a, b, *_ = nfs.nodes
    user = nfs.account()
    nfs.server.run(
        user,
        f"""set -e; git init -q --template= r; echo 1 > r/f; git -C r add f; {GIT} -C r commit -qm 1
        git clone -q --template= r c; touch -d yesterday c/f; git -C c status
        echo 2 > r/f; {GIT} -C r commit -qam 2""",
    )
    # The emulated node is so slow that a cache of the usual length would run out by itself.
    options = f"vers={nfs.version},actimeo=3600,nosharecache"
    a.run(None, f'mkdir -p /local/home; mount -t nfs -o {options} "$(findmnt -no SOURCE /home)" /local/home')
    nfs.cleanup.callback(a.run, None, "umount -l /local/home")
    clone = f"/local/home/{user.name}/c"
    a.run(user, f"cat {clone}/f")
    b.run(user, "echo mine >> c/f")
    assert a.run(user, f"stat -c %s {clone}/f").stdout == "2\n"
    [result] = results(NfsProject(tmp_path, nfs, user), a, {"git": {"repo": "~/r", "dest": clone}})
    assert nfs.server.run(user, "cat c/f").stdout == "1\nmine\n"
    assert "Local modifications exist" in result["msg"]


@pytest.mark.parametrize("nfs", ["4.2"], indirect=True)
@pytest.mark.thorough
def test_a_second_name_an_idle_automount_and_an_open_file(nfs, tmp_path):
    node, user = nfs.nodes[0], nfs.account()
    nfs.write(user, {"env/conda-meta/history": "", "env/in-use": "x"})
    nfs.write(user, {"empty/conda-meta/history": ""}, user.area)
    nfs.server.run(user, f"git init -q --template= {user.area}/c; {GIT} -C {user.area}/c commit -q --allow-empty -m 1")
    holder = node.start(user, "exec 3< env/in-use; rm env/in-use; echo removed; read")
    assert holder.stdout.readline() == "removed\n"
    before = nfs.picture(user.home)
    unpushed, promoted, restored, compared = results(
        NfsProject(tmp_path, nfs, user),
        node,
        {"git_unpushed": {"path": [node.idle_automount(user.area), user.area]}},
        {"env_promote": {"prefix": f"{user.alias}/env", "as": "~/env", "move_aside": True}},
        {"env_restore": {"snapshot": "~/env", "to": f"{user.alias}/env/copy"}},
        {"env_diff": {"old": "~/env", "new": user.area / "empty"}},
    )
    assert [clone["commits"] for clone in unpushed["clones"]] == [1]
    assert "promote an env that has a path of its own" in promoted["msg"]
    assert "which must not be changed" in restored["msg"]
    assert compared["differences"] == []
    assert nfs.picture(user.home) == before
