"""The other tests here prove something only if the guest behaves as separate machines do."""

from tests.support.nfs_project import NfsProject, on_nfs


@on_nfs("4.2")
def test_nodes_are_separate_clients_of_one_home(nfs, tmp_path):
    a, b, *_ = nfs.nodes
    user = nfs.account()
    nfs.write(user, {"log": "one\n"})
    assert f"vers={nfs.version}," in a.run(user, "findmnt -no OPTIONS /home").stdout
    assert len(set(a.run(user, f"stat -c %d . {user.alias} {user.area} /local").stdout.split())) == 4

    holder = a.start(user, "exec 3>> log; flock 3; echo locked; read; cat log")
    assert holder.stdout.readline() == "locked\n"
    assert b.run(user, "flock -n -E 7 log true", check=False).returncode == 7
    with b.counting() as calls:
        NfsProject(tmp_path, nfs, user).run_tasks([b], [{"shell": "echo two >> ~/log"}])
    assert calls["WRITE"] >= 1
    assert holder.communicate("\n")[0].endswith("one\ntwo\n")
    assert nfs.picture(user.home) == {"log": ("-rw-r--r--", b"one\ntwo\n")}
