"""A project whose targets are one account on the NFS guest's nodes."""

import json
import os

import pytest

from tests.support.project import Project


def on_nfs(version):
    """Emulation is slow, so such a test takes one version, unless PROVISION_TEST_BOTH_NFS is set."""
    versions = ["3", "4.2"] if os.environ.get("PROVISION_TEST_BOTH_NFS") else [version]
    return pytest.mark.parametrize("nfs", versions, indirect=True, ids="nfs{}".format)


class NfsProject(Project):
    """Each node is a target under its own name, in the group `new_user`. `server` is one too, outside the group."""

    def __init__(self, folder, nfs, account, **variables):
        super().__init__(folder)
        inventory = {
            "all": {
                "vars": {"ansible_user": account.name, **variables},
                "hosts": {"server": None},
                "children": {"new_user": {"hosts": {node.name: None for node in nfs.nodes}}},
            }
        }
        (self.folder / "inventory/site.yml").write_text(json.dumps(inventory, default=str))
        self.flags = ["--ssh-config", nfs.ssh_config]

    def run_tasks(self, nodes, tasks, *arguments, **settings):
        """The targets of the JSON report of one play on these nodes."""
        play = {"hosts": [node.name for node in nodes], "gather_facts": False, "tasks": tasks}
        play["vars"] = {"provision_prune": False}  # each call's tasks stand alone
        (self.folder / "play.yml").write_text(json.dumps([play], default=str))
        return self.play("play.yml", *arguments, **settings)
