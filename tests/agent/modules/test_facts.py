import json
import os
import platform
import subprocess
import sys
from types import SimpleNamespace

import pytest

from provision.agent.modules._shared import facts as gathering
from provision.agent.modules._shared import machine_facts, network_facts
from provision.agent.system.disk import Disk
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.view import View, group_name
from tests.support.command import ROOT
from tests.support.needs import need_program, need_root
from tests.support.world import GID, TEAM, UID


class Machine(View):
    """Has only these files."""

    def __init__(self, files):
        super().__init__(Disk(Heartbeat()), "/", {}, 0o022)
        self.files = files

    def read(self, path):
        return self.files.get(path, "").encode() or None

    def entry(self, path, follow=True):
        return self.files.get(path)

    def names(self, path):
        return [os.path.basename(file) for file in self.files if os.path.dirname(file) == path]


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


DMI = "/sys/devices/virtual/dmi/id"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({f"{DMI}/sys_vendor": "Dell Inc.\n"}, ["NA", "NA", []]),
        ({"/sys/module/kvm": "x"}, ["kvm", "host", []]),
        ({f"{DMI}/product_name": "VMware7,1\n", "/sys/module/kvm": "x"}, ["VMware", "guest", ["VMware"]]),
        ({f"{DMI}/sys_vendor": "QEMU", "/run/.containerenv": "x"}, ["podman", "guest", ["podman", "kvm", "container"]]),
    ],
)
def test_virtualization(files, expected):
    facts = machine_facts.virtual(Machine(files))
    assert [facts[f"virtualization_{part}"] for part in ("type", "role", "tech_guest")] == expected


def test_firmware_selinux_and_name_servers():
    machine = Machine(
        {
            f"{DMI}/product_name": "PowerEdge R650\n",
            f"{DMI}/chassis_type": "23\n",
            "/sys/fs/selinux/enforce": "0",
            "/sys/fs/selinux/policyvers": "33\n",
            "/etc/selinux/config": "# SELINUX=disabled\nSELINUX=enforcing\nSELINUXTYPE=targeted\n",
            "/etc/resolv.conf": "; made\nsearch a.org b.org\nnameserver 10.0.0.1 # one\n\noptions ndots:2 rotate\n",
        }
    )
    dmi = machine_facts.dmi(machine)
    assert (dmi["product_name"], dmi["form_factor"], dmi["product_serial"]) == (
        "PowerEdge R650",
        "Rack Mount Chassis",
        "NA",
    )
    selinux = {
        "status": "enabled",
        "mode": "permissive",
        "config_mode": "enforcing",
        "type": "targeted",
        "policyvers": 33,
    }
    assert machine_facts.selinux(machine)["selinux"] == selinux
    dns = {"search": ["a.org", "b.org"], "nameservers": ["10.0.0.1"], "options": {"ndots": "2", "rotate": True}}
    assert network_facts.dns(machine) == {"dns": dns}


PRIVATE_NETWORK = """
ip link set lo up
ip link add name my-net address 02:00:00:00:00:01 mtu 1400 type veth peer name other
ip link set my-net up; ip link set other up
ip address add 10.9.0.5/22 broadcast + dev my-net; ip address add 10.8.0.5/24 dev my-net
ip address add fd09::5/64 dev my-net nodad; ip address add 10.7.0.5/24 dev other
ip route add default via 10.7.0.1 metric 200; ip route add default via 10.9.0.1 metric 100
exec "$0" -m provision run play.yml --json
"""


def test_network_facts_in_a_private_network(tmp_path):
    need_root()
    path = f"{os.path.dirname(need_program('ip', 'iproute2'))}:{os.defpath}"
    (tmp_path / "play.yml").write_text("- hosts: localhost\n")
    argv = ["unshare", "--net", "sh", "-ec", PRIVATE_NETWORK, sys.executable]
    environment = {"PATH": path, "HOME": str(tmp_path), "PYTHONPATH": str(ROOT)}
    ran = subprocess.run(argv, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    facts = json.loads(ran.stdout)["targets"]["localhost"]["tasks"][0]["result"]["ansible_facts"]
    first = {
        "address": "10.9.0.5",
        "broadcast": "10.9.3.255",
        "netmask": "255.255.252.0",
        "network": "10.9.0.0",
        "prefix": "22",
    }
    link = {"macaddress": "02:00:00:00:00:01", "mtu": 1400, "type": "ether"}
    assert facts["ansible_default_ipv4"] == {
        **first,
        **link,
        "gateway": "10.9.0.1",
        "interface": "my-net",
        "alias": "my-net",
    }
    assert facts["ansible_default_ipv6"] == {}
    assert sorted(facts["ansible_all_ipv4_addresses"]) == ["10.7.0.5", "10.8.0.5", "10.9.0.5"]
    assert {"lo", "my-net", "other"} <= set(facts["ansible_interfaces"])
    own = facts["ansible_my_net"]
    assert (own["ipv4"], own["ipv4_secondaries"][0]["address"]) == (first, "10.8.0.5")
    assert {"address": "fd09::5", "prefix": "64", "scope": "global"} in own["ipv6"]


IFCONFIG = """lo0: flags=8049<UP,LOOPBACK,RUNNING,MULTICAST> mtu 16384
\tinet 127.0.0.1 netmask 0xff000000
\tinet6 ::1 prefixlen 128
en0: flags=8863<UP,BROADCAST,SMART,RUNNING,SIMPLEX,MULTICAST> mtu 1500
\tether 02:00:00:00:00:01
\tinet6 fe80::1%en0 prefixlen 64 secured scopeid 0xb
\tinet 192.168.1.20 netmask 0xffffff00 broadcast 192.168.1.255
\tstatus: active
"""
NETSTAT = """Internet:
Destination        Gateway            Flags           Netif Expire
default            192.168.1.1        UGScg             en0

Internet6:
default            fe80::%utun0       UGcIg           utun0
"""


def test_a_mac_s_network_facts():
    facts = network_facts.facts_of(network_facts.parse_bsd(IFCONFIG, NETSTAT), Machine({}), in_lists=True)
    default = [facts["default_ipv4"][key] for key in ("address", "netmask", "gateway", "interface", "macaddress")]
    assert default == ["192.168.1.20", "255.255.255.0", "192.168.1.1", "en0", "02:00:00:00:00:01"]
    assert (facts["all_ipv4_addresses"], facts["all_ipv6_addresses"]) == (["192.168.1.20"], ["fe80::1"])
    assert (facts["interfaces"], facts["lo0"]["ipv4"][0]["address"], facts["default_ipv6"]) == (
        ["lo0", "en0"],
        "127.0.0.1",
        {},
    )


def test_a_dead_mount_is_listed_without_being_asked(site, lab):
    site = site()
    with lab.dead_mount(site.home / "storage"):
        [task] = site.run([{"setup": {"gather_timeout": 600}}], "--json").only["tasks"]
    sizes = {mount["mount"]: "size_total" in mount for mount in task["result"]["ansible_facts"]["ansible_mounts"]}
    assert sizes["/"] and not sizes[str(site.home / "storage")]
