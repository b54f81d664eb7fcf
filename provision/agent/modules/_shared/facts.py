"""Facts about the account and its machine. None starts a program, asks DNS or touches another filesystem."""

import contextlib
import os
import pwd
import re
import sys
import time
from importlib.machinery import PathFinder
from typing import Dict, List

from provision.agent.failure import Failure
from provision.agent.filesystem import my_groups
from provision.agent.protocol import Result
from provision.agent.view import View, group_name

# By the ID in os-release: the distribution's name and family, as playbooks test for them.
_DISTRIBUTIONS = {
    "debian": ("Debian", "Debian"),
    "ubuntu": ("Ubuntu", "Debian"),
    "linuxmint": ("Linux Mint", "Debian"),
    "rhel": ("RedHat", "RedHat"),
    "centos": ("CentOS", "RedHat"),
    "fedora": ("Fedora", "RedHat"),
    "rocky": ("Rocky", "RedHat"),
    "almalinux": ("AlmaLinux", "RedHat"),
    "ol": ("OracleLinux", "RedHat"),
    "amzn": ("Amazon", "RedHat"),
    "scientific": ("Scientific", "RedHat"),
    "sles": ("SLES", "Suse"),
    "sle_hpc": ("SLES", "Suse"),
    "suse": ("SuSE", "Suse"),
    "opensuse-leap": ("openSUSE Leap", "Suse"),
    "opensuse-tumbleweed": ("openSUSE Tumbleweed", "Suse"),
    "arch": ("Archlinux", "Archlinux"),
    "alpine": ("Alpine", "Alpine"),
    "gentoo": ("Gentoo", "Gentoo"),
}
# By distribution, or else by family: the kind of release file that Ansible reports, and where it is.
_RELEASE_FILES = {
    "OracleLinux": ("OracleLinux", "/etc/oracle-release"),
    "Amazon": ("Amazon", "/etc/os-release"),
    "RedHat": ("RedHat", "/etc/redhat-release"),
    "Debian": ("Debian", "/etc/os-release"),
    "Suse": ("SUSE", "/etc/os-release"),
    "Archlinux": ("Archlinux", "/etc/arch-release"),
    "Alpine": ("Alpine", "/etc/alpine-release"),
    "Gentoo": ("Gentoo", "/etc/gentoo-release"),
}
_PACKAGE_MANAGERS = (
    *(("/usr/bin/apt-get", "apt"), ("/usr/bin/dnf5", "dnf5"), ("/usr/bin/dnf", "dnf"), ("/usr/bin/yum", "yum")),
    *(("/usr/bin/zypper", "zypper"), ("/usr/bin/pacman", "pacman"), ("/sbin/apk", "apk")),
    *(("/opt/homebrew/bin/brew", "homebrew"), ("/usr/local/bin/brew", "homebrew")),
)
_LOCAL_TIMES = {
    "year": "%Y",
    "month": "%m",
    "weekday": "%A",
    "weekday_number": "%w",
    "weeknumber": "%W",
    "day": "%d",
    "hour": "%H",
    "minute": "%M",
    "second": "%S",
    "date": "%Y-%m-%d",
    "time": "%H:%M:%S",
    "iso8601_basic_short": "%Y%m%dT%H%M%S",
    "tz": "%Z",
    "tz_offset": "%z",
}


def text_of(view: View, path: str) -> str:
    """Empty if the file is missing or unreadable."""
    try:
        return os.fsdecode(view.read(path) or b"")
    except (OSError, Failure):
        return ""


def names_in(view: View, folder: str) -> List[str]:
    """Empty if the folder is missing or unreadable."""
    try:
        return view.names(folder)
    except OSError:
        return []


def platform(view: View) -> Result:
    system = os.uname()
    listed = (line.partition("#")[0].split()[1:] for line in text_of(view, "/etc/hosts").splitlines())
    aliases = [name for names in listed if system.nodename in names for name in names]
    fqdn = next((name for name in [system.nodename, *aliases] if "." in name), system.nodename)
    architecture = "i386" if re.fullmatch("i[3-6]86", system.machine) else system.machine
    facts = {"system": system.sysname, "kernel": system.release, "kernel_version": system.version}
    facts.update(machine=system.machine, architecture=architecture, userspace_architecture=architecture)
    facts.update(userspace_bits="64" if sys.maxsize > 2**32 else "32")
    facts.update(nodename=system.nodename, hostname=system.nodename.partition(".")[0])
    facts.update(fqdn=fqdn, domain=fqdn.partition(".")[2], python_version="{}.{}.{}".format(*sys.version_info))
    machine_id = (text_of(view, "/var/lib/dbus/machine-id") or text_of(view, "/etc/machine-id")).strip()
    return {**facts, "machine_id": machine_id} if machine_id else facts


def distribution(view: View) -> Result:
    system = os.uname()
    if system.sysname == "Darwin":
        listing = text_of(view, "/System/Library/CoreServices/SystemVersion.plist")
        match = re.search(r"<key>ProductVersion</key>\s*<string>([^<]*)", listing)
        return {**_release("MacOSX", "Darwin", match.group(1) if match else "NA", system.release), "lsb": {}}
    text = text_of(view, "/etc/os-release") or text_of(view, "/usr/lib/os-release")
    fields = {name: value.strip("\"'") for name, value in re.findall(r"^(\w+)=(.*)", text, re.MULTILINE)}
    own = fields.get("ID", "")
    known = [_DISTRIBUTIONS[key] for key in [own, *fields.get("ID_LIKE", "").split()] if key in _DISTRIBUTIONS]
    name = known[0][0] if own in _DISTRIBUTIONS else fields.get("NAME", system.sysname)
    version = fields.get("VERSION_ID", "NA")
    # These two keep their minor version elsewhere.
    fuller = {"debian": "/etc/debian_version", "centos": "/etc/centos-release"}.get(own)
    exact = re.search(r"\d+\.\d+", text_of(view, fuller)) if fuller else None
    bracketed = re.search(r"\((.*)\)", fields.get("VERSION", ""))
    codename = fields.get("VERSION_CODENAME") or (bracketed.group(1) if bracketed else "NA")
    lsb = {"id": name, "description": fields.get("PRETTY_NAME", name), "codename": codename, "release": version}
    facts = _release(name, known[0][1] if known else name, exact.group() if exact else version, codename)
    variety, path = _RELEASE_FILES.get(name) or _RELEASE_FILES.get(facts["os_family"], ("NA", "/etc/os-release"))
    facts.update(distribution_file_variety=variety, distribution_file_path=path, distribution_file_parsed=bool(text))
    return {**facts, "lsb": {**lsb, "major_release": version.partition(".")[0]}}


def _release(name: str, family: str, version: str, codename: str) -> Result:
    facts = {"distribution": name, "os_family": family, "distribution_release": codename}
    parts = dict(zip(("distribution_major_version", "distribution_minor_version"), version.split(".")))
    return {**facts, "distribution_version": version, **parts}


def user(view: View) -> Result:
    name, gecos, shell = view.environment.get("USER", str(os.geteuid())), "", view.environment.get("SHELL", "/bin/sh")
    gid = os.getegid()
    with contextlib.suppress(KeyError):
        name, _, _, gid, gecos, _, shell = pwd.getpwuid(os.geteuid())
    facts: Result = {"user_id": name, "user_uid": os.geteuid(), "user_gid": gid, "user_gecos": gecos}
    facts.update(user_dir=view.home, user_shell=shell, user_groups=list(map(group_name, dict.fromkeys(my_groups()))))
    facts.update(real_user_id=os.getuid(), effective_user_id=os.geteuid())
    return {**facts, "real_group_id": os.getgid(), "effective_group_id": os.getegid()}


def env(view: View) -> Result:
    return {"env": dict(view.environment)}


def date_time(view: View) -> Result:
    seconds, micro = divmod(int(time.time() * 1e6), 10**6)
    facts = {name: time.strftime(layout, time.localtime(seconds)) for name, layout in _LOCAL_TIMES.items()}
    utc = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))
    facts.update(epoch=str(seconds), epoch_int=str(seconds), iso8601=f"{utc}Z", iso8601_micro=f"{utc}.{micro:06d}Z")
    facts.update(iso8601_basic=f"{facts['iso8601_basic_short']}{micro:06d}", tz_dst=time.tzname[1])
    return {"date_time": facts}


def python(view: View) -> Result:
    version = dict(zip(("major", "minor", "micro", "releaselevel", "serial"), sys.version_info))
    facts = {"version": version, "version_info": list(sys.version_info), "executable": sys.executable}
    has_ssl = "_ssl" in sys.builtin_module_names or PathFinder.find_spec("_ssl") is not None
    return {"python": {**facts, "type": sys.implementation.name, "has_sslcontext": has_ssl}}


def pkg_mgr(view: View) -> Result:
    return {"pkg_mgr": next((name for path, name in _PACKAGE_MANAGERS if view.which(path)), "unknown")}


def service_mgr(view: View) -> Result:
    if os.uname().sysname == "Darwin":
        return {"service_mgr": "launchd"}
    return {"service_mgr": "systemd" if view.entry("/run/systemd/system") else "service"}


def hardware(view: View) -> Result:
    uptime = text_of(view, "/proc/uptime").partition(".")[0]
    return {**_memory(view), **_processors(view), **({"uptime_seconds": int(uptime)} if uptime else {})}


def _memory(view: View) -> Result:
    listed = re.findall(r"^(\w+):\s*(\d+)", text_of(view, "/proc/meminfo"), re.MULTILINE)
    sizes = {name: int(kilobytes) // 1024 for name, kilobytes in listed}
    if not sizes:
        return {"memtotal_mb": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20}
    total, free, swap, swap_free = (sizes.get(name, 0) for name in ("MemTotal", "MemFree", "SwapTotal", "SwapFree"))
    available = free + sizes.get("Cached", 0) + sizes.get("Buffers", 0)
    detail = {
        "real": {"total": total, "used": total - free, "free": free},
        "nocache": {"free": available, "used": total - available},
        "swap": {"total": swap, "free": swap_free, "used": swap - swap_free, "cached": sizes.get("SwapCached", 0)},
    }
    return {
        "memtotal_mb": total,
        "memfree_mb": free,
        "swaptotal_mb": swap,
        "swapfree_mb": swap_free,
        "memory_mb": detail,
    }


def _processors(view: View) -> Result:
    listing = text_of(view, "/proc/cpuinfo")
    pairs = re.findall(r"^(processor|vendor_id|model name|physical id|cpu cores)\s*: (.*)", listing, re.MULTILINE)
    last: Dict[str, str] = dict(pairs)
    threads = sum(name == "processor" for name, _ in pairs) or os.cpu_count() or 1
    sockets = len({value for name, value in pairs if name == "physical id"}) or threads
    cores = int(last.get("cpu cores", 1)) or 1
    flags = re.search(r"^flags\s*: (.*)", listing, re.MULTILINE)
    return {
        **({"flags": flags.group(1).split()} if flags else {}),
        "processor": [value for name, value in pairs if name in ("processor", "vendor_id", "model name")],
        "processor_count": sockets,
        "processor_cores": cores,
        "processor_threads_per_core": max(1, threads // (sockets * cores)),
        "processor_vcpus": threads,
        "processor_nproc": len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else threads,
    }
