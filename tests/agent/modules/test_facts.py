import os
import platform
from types import SimpleNamespace

import pytest

from provision.agent.modules._shared import facts as gathering
from provision.agent.system.disk import Disk
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.view import View, group_name
from tests.support.world import GID, TEAM, UID


class Machine(View):
    """Has only these files."""

    def __init__(self, files):
        super().__init__(Disk(Heartbeat()), "/", {}, 0o022)
        self.files = files

    def read(self, path):
        return self.files.get(path, "").encode() or None


def test_facts_describe_this_machine_and_account(any_agent):
    [reply] = any_agent.run([{"setup": {"gather_subset": ["all", "mounts"]}}])
    facts = reply.result["ansible_facts"]
    assert (facts["ansible_system"], facts["ansible_nodename"]) == (platform.system(), platform.node())
    assert (facts["ansible_user_uid"], facts["ansible_processor_vcpus"]) == (UID, os.cpu_count())
    assert {group_name(GID), group_name(TEAM or GID)} <= set(facts["ansible_user_groups"])
    assert facts["ansible_memtotal_mb"] == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
    sizes = [mount["block_size"] for mount in facts["ansible_mounts"] if mount["mount"] == "/"]
    assert platform.system() != "Linux" or os.statvfs("/").f_bsize in sizes


@pytest.mark.parametrize(
    ("release", "expected"),
    [
        ('ID="rhel"\nVERSION="8.10 (Ootpa)"\nVERSION_ID="8.10"', ["RedHat", "RedHat", "8", "8.10", "Ootpa"]),
        ('ID=ubuntu\nVERSION_ID="22.04"\nVERSION_CODENAME=jammy', ["Ubuntu", "Debian", "22", "22.04", "jammy"]),
        ("ID=debian\nVERSION_ID=12\nVERSION_CODENAME=bookworm", ["Debian", "Debian", "12", "12.5", "bookworm"]),
        ('NAME="Site OS"\nID=site\nID_LIKE="rhel fedora"\nVERSION_ID=4', ["Site OS", "RedHat", "4", "4", "NA"]),
    ],
)
def test_distributions_have_the_names_that_playbooks_test_for(mocker, release, expected):
    mocker.patch("os.uname", return_value=SimpleNamespace(sysname="Linux"))
    facts = gathering.distribution(Machine({"/etc/os-release": release, "/etc/debian_version": "12.5\n"}))
    parts = ["distribution", "os_family", *(f"distribution_{part}" for part in ("major_version", "version", "release"))]
    assert [facts[part] for part in parts] == expected


def test_a_mac_has_facts_without_proc(mocker):
    mocker.patch("os.uname", return_value=SimpleNamespace(sysname="Darwin", release="23.4.0"))
    listing = "<key>ProductVersion</key>\n\t<string>14.4.1</string>"
    mac = Machine({"/System/Library/CoreServices/SystemVersion.plist": listing})
    facts = {**gathering.distribution(mac), **gathering.hardware(mac)}
    assert (facts["distribution"], facts["os_family"], facts["distribution_version"]) == ("MacOSX", "Darwin", "14.4.1")
    assert facts["processor_vcpus"] == os.cpu_count()
    assert facts["memtotal_mb"] > 0
