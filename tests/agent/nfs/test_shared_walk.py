"""The team's one walk, when each member's node has its own NFS caches."""

import pytest

from tests.support.nfs_project import NfsProject, on_nfs


@pytest.mark.thorough
@on_nfs("3")
def test_a_walk_is_seen_at_once_from_another_node(nfs, tmp_path):
    members = [nfs.account(), nfs.account()]
    group, area = nfs.team(*members)
    sync = {"perms": {"path": area, "group": group, "status_dir": area / ".provision-status"}}
    projects = []
    for member in members:
        nfs.write(member, {f"{member.name}/f{number}": "data" for number in range(20)}, area)
        (tmp_path / member.name).mkdir()
        projects.append(NfsProject(tmp_path / member.name, nfs, member))

    def night():
        for project, node in zip(projects, nfs.nodes, strict=False):
            [task] = project.run_tasks([node], [sync], exits=None)[node.name]["tasks"]
            yield task["result"]["walk"]["by"], task["result"]["fixed"]

    assert list(night()) == [(members[0].name, 21)] * 2
    # The second node now has yesterday's list, and the entry's old mode, in its caches.
    nfs.nodes[1].run(members[1], f"ls -laR {area}; cat {area}/.provision-status/*.walk > /dev/null")
    nfs.server.run(members[1], f"chmod 644 {area}/{members[1].name}/f7")
    assert list(night()) == [(members[0].name, 0), (members[0].name, 1)]
    assert nfs.server.run(None, f"find {area}/* ! -perm -g+rw").stdout == ""
