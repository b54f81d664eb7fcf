"""Facts about the firmware, the kernel, security modules and virtualization. All come from small local files."""

import os
import re
from typing import Any, Dict, List

from provision.agent.modules._shared.facts import names_in, text_of
from provision.agent.protocol import Result
from provision.agent.view import View

_DMI_FOLDER = "/sys/devices/virtual/dmi/id"
_DMI_FILES = (
    *("bios_date", "bios_vendor", "bios_version", "product_name", "product_serial", "product_uuid", "product_version"),
    *("board_asset_tag", "board_name", "board_serial", "board_vendor", "board_version"),
    *("chassis_asset_tag", "chassis_serial", "chassis_vendor", "chassis_version"),
)
# By SMBIOS's number for the chassis.
_FORM_FACTORS = (
    *("Unknown", "Other", "Unknown", "Desktop", "Low Profile Desktop", "Pizza Box", "Mini Tower", "Tower", "Portable"),
    *("Laptop", "Notebook", "Hand Held", "Docking Station", "All In One", "Sub Notebook", "Space-saving", "Lunch Box"),
    *("Main Server Chassis", "Expansion Chassis", "Sub Chassis", "Bus Expansion Chassis", "Peripheral Chassis"),
    *("RAID Chassis", "Rack Mount Chassis", "Sealed-case PC", "Multi-system", "CompactPCI", "AdvancedTCA", "Blade"),
    *("Blade Enclosure", "Tablet", "Convertible", "Detachable", "IoT Gateway", "Embedded PC", "Mini PC", "Stick PC"),
)
# Words in the firmware's vendor and product, by the name that playbooks test for. The first match counts.
_HYPERVISORS = (
    ("openstack", ("OpenStack",)),
    ("VMware", ("VMware",)),
    ("virtualbox", ("innotek", "VirtualBox")),
    ("xen", ("Xen", "HVM domU")),
    ("parallels", ("Parallels",)),
    ("VirtualPC", ("Microsoft Corporation Virtual Machine",)),
    ("kvm", ("KVM", "QEMU", "Bochs", "Amazon EC2", "Google Compute", "DigitalOcean", "Hetzner vServer", "Nutanix")),
)
_HOST_MODULES = {"kvm": "kvm", "vboxdrv": "virtualbox"}


def _value(view: View, path: str) -> str:
    return text_of(view, path).strip()


def _exists(view: View, path: str) -> bool:
    try:
        return view.entry(path) is not None
    except OSError:
        return False


def dmi(view: View) -> Result:
    """Only root can read the serial numbers."""
    present = names_in(view, _DMI_FOLDER)
    facts = {name: (name in present and _value(view, f"{_DMI_FOLDER}/{name}")) or "NA" for name in _DMI_FILES}
    chassis = _value(view, f"{_DMI_FOLDER}/chassis_type")
    form = dict(enumerate(_FORM_FACTORS)).get(int(chassis), "Unknown") if chassis.isdigit() else "NA"
    return {**facts, "form_factor": form, "system_vendor": _value(view, f"{_DMI_FOLDER}/sys_vendor") or "NA"}


def virtual(view: View) -> Result:
    containers = _containers(view)
    firmware = " ".join(_value(view, f"{_DMI_FOLDER}/{name}") for name in ("sys_vendor", "product_name"))
    guest = [*containers, *[name for name, words in _HYPERVISORS if any(word in firmware for word in words)][:1]]
    host = [name for module, name in _HOST_MODULES.items() if _exists(view, f"/sys/module/{module}")]
    if _value(view, "/sys/hypervisor/type") == "xen" and "xen" not in guest:
        (host if "control_d" in text_of(view, "/proc/xen/capabilities") else guest).append("xen")
    return {
        "virtualization_type": [*guest, *host, "NA"][0],
        "virtualization_role": "guest" if guest else "host" if host else "NA",
        "virtualization_tech_guest": list(dict.fromkeys([*guest, *["container"] * bool(containers)])),
        "virtualization_tech_host": host,
    }


def _containers(view: View) -> List[str]:
    groups = text_of(view, "/proc/1/cgroup")
    signs = (
        ("docker", _exists(view, "/.dockerenv") or "/docker/" in groups or "/docker-" in groups),
        ("podman", _exists(view, "/run/.containerenv")),
        ("lxc", "/lxc/" in groups),
        (_value(view, "/run/systemd/container"), True),
    )
    return [name for name, is_seen in signs if name and is_seen]


def selinux(view: View) -> Result:
    facts: Result = {"status": "disabled"}
    enforces = _value(view, "/sys/fs/selinux/enforce")
    if enforces:
        config = dict(re.findall(r"^(\w+)=(\w+)", text_of(view, "/etc/selinux/config"), re.MULTILINE))
        version = _value(view, "/sys/fs/selinux/policyvers")
        facts.update(status="enabled", mode="enforcing" if enforces == "1" else "permissive")
        facts.update(config_mode=config.get("SELINUX", "unknown"), type=config.get("SELINUXTYPE", "unknown"))
        facts.update(policyvers=int(version) if version.isdigit() else "unknown")
    # Playbooks read the second to learn whether they can rely on the first, which here needs no library.
    return {"selinux": facts, "selinux_python_present": True}


def apparmor(view: View) -> Result:
    return {"apparmor": {"status": "enabled" if _exists(view, "/sys/kernel/security/apparmor") else "disabled"}}


def fips(view: View) -> Result:
    return {"fips": _value(view, "/proc/sys/crypto/fips_enabled") == "1"}


def chroot(view: View) -> Result:
    """The kernel lists only the mounts within a process's root, so a chroot into a plain folder has no `/`."""
    mounts = text_of(view, "/proc/self/mountinfo")
    lacks_root = bool(mounts) and all(line.split(" ")[4:5] != ["/"] for line in mounts.splitlines())
    return {"is_chroot": lacks_root or bool(view.environment.get("debian_chroot"))}


def cmdline(view: View) -> Result:
    text = text_of(view, "/proc/cmdline")
    words = re.findall(r'(?:"[^"]*"|\S)+', text) if '"' in text else text.split()
    values: Dict[str, List[Any]] = {}
    for name, equals, value in (word.partition("=") for word in words):
        values.setdefault(name, []).append(value if equals else True)
    every = {name: given if len(given) > 1 else given[0] for name, given in values.items()}
    return {"cmdline": {name: given[-1] for name, given in values.items()}, "proc_cmdline": every} if text else {}


def loadavg(view: View) -> Result:
    try:
        return {"loadavg": dict(zip(("1m", "5m", "15m"), os.getloadavg()))}
    except OSError:
        return {}


def ssh_pub_keys(view: View) -> Result:
    facts: Result = {}
    for kind in ("dsa", "rsa", "ecdsa", "ed25519"):
        words = text_of(view, f"/etc/ssh/ssh_host_{kind}_key.pub").split()
        facts.update(zip((f"ssh_host_key_{kind}_public_keytype", f"ssh_host_key_{kind}_public"), words))
    return facts


def iscsi(view: View) -> Result:
    lines = (line.partition("=") for line in text_of(view, "/etc/iscsi/initiatorname.iscsi").splitlines())
    return {"iscsi_iqn": next((value for name, _, value in lines if name == "InitiatorName"), "")}


def nvme(view: View) -> Result:
    return {"hostnqn": _value(view, "/etc/nvme/hostnqn")}


def fibre_channel_wwn(view: View) -> Result:
    ports = (f"/sys/class/fc_host/{name}/port_name" for name in names_in(view, "/sys/class/fc_host"))
    return {"fibre_channel_wwn": [_value(view, port)[len("0x") :] for port in ports]}


def devices(view: View) -> Result:
    return {"devices": {name: _device(view, name) for name in names_in(view, "/sys/block")}}


def _device(view: View, name: str) -> Result:
    folder = f"/sys/block/{name}"
    sector_size = _value(view, f"{folder}/queue/logical_block_size") or "512"

    def extent(path: str) -> Result:
        sectors = int(_value(view, f"{path}/size") or 0)  # of 512 bytes, whatever the device's own are
        return {"sectors": sectors, "size": _size(sectors * 512), "holders": names_in(view, f"{path}/holders")}

    parts = (part for part in names_in(view, folder) if part.startswith(name))
    partitions = {
        part: {**extent(f"{folder}/{part}"), "start": _value(view, f"{folder}/{part}/start")} for part in parts
    }
    facts = {**extent(folder), "partitions": partitions, "sectorsize": sector_size}
    facts.update({key: _value(view, f"{folder}/device/{key}") or None for key in ("vendor", "model")})
    facts.update(removable=_value(view, f"{folder}/removable"), rotational=_value(view, f"{folder}/queue/rotational"))
    return facts


def _size(size: int) -> str:
    power = min(5, max(0, size.bit_length() - 1) // 10)
    return "{:.2f} {}".format(size / 1024**power, ("Bytes", "KB", "MB", "GB", "TB", "PB")[power])
