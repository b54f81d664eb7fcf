import contextlib
import fnmatch
import json
import os
import re
import threading
import time
from typing import Any, List, Set

from provision.agent.failure import BadArgument, did_you_mean, explain
from provision.agent.fields import INT, PATH, TEXT, Kind, ListOf, default
from provision.agent.filesystem import DIRECTORY, FILE
from provision.agent.module import Module
from provision.agent.modules._shared import facts, machine_facts, network_facts
from provision.agent.protocol import Result
from provision.agent.steps import Notice, Run, StepGenerator, Steps
from provision.agent.view import View

_MINIMAL_GATHERERS = (
    *(facts.platform, facts.distribution, facts.user, facts.env, facts.date_time, facts.python, facts.pkg_mgr),
    *(facts.service_mgr, network_facts.dns, machine_facts.selinux, machine_facts.apparmor, machine_facts.fips),
    *(machine_facts.cmdline, machine_facts.ssh_pub_keys),
)
_FURTHER_GATHERERS = (
    *(facts.hardware, machine_facts.virtual, machine_facts.chroot, machine_facts.loadavg, machine_facts.iscsi),
    *(machine_facts.nvme, machine_facts.fibre_channel_wwn),
)
_GATHERERS = {gather.__name__: gather for gather in (*_MINIMAL_GATHERERS, *_FURTHER_GATHERERS, machine_facts.devices)}
_MINIMUM = {*(gather.__name__ for gather in _MINIMAL_GATHERERS), "local"}
_GROUPS = (*_GATHERERS, "network", "local", "mounts")
# Ansible also takes the name of a fact for the group that holds it.
_FACT_NAMES = {
    "platform": ("architecture", "kernel", "kernel_version", "machine", "machine_id", "system", "python_version"),
    "distribution": ("distribution_major_version", "distribution_release", "distribution_version", "os_family", "lsb"),
    "hardware": ("processor", "processor_cores", "processor_count"),
    "user": (
        *("user_dir", "user_gecos", "user_gid", "user_id", "user_shell", "user_uid"),
        *("real_user_id", "effective_user_id", "effective_group_ids"),
    ),
    "network": ("all_ipv4_addresses", "all_ipv6_addresses", "default_ipv4", "default_ipv6", "interfaces"),
    "virtual": tuple(f"virtualization_{part}" for part in ("role", "type", "tech_guest", "tech_host")),
    "ssh_pub_keys": (
        "ssh_host_pub_keys",
        *(f"ssh_host_key_{kind}_public" for kind in ("dsa", "rsa", "ecdsa", "ed25519")),
    ),
    "chroot": ("is_chroot",),
}
_NOT_GATHERED = ("facter", "ohai", "systemd", "caps", "system_capabilities", "system_capabilities_enforced")
_SUBSETS = {
    **{name: {name} for name in (*_GROUPS, *_NOT_GATHERED)},
    **{name: {group} for group, names in _FACT_NAMES.items() for name in names},
    "min": _MINIMUM,
    "all": {*_GROUPS} - {"mounts", "devices"},
}
# The groups that come with another.
_NEEDS = {
    "mounts": {"hardware", "platform"},
    "devices": {"hardware", "platform"},
    "hardware": {"platform"},
    "network": {"platform", "distribution"},
    "pkg_mgr": {"distribution"},
    "service_mgr": {"platform", "distribution"},
}


class _Subset(Kind[str]):
    name = "text"

    def parse(self, value: Any) -> str:
        # Leaving out what we never gather is not an error.
        if not str(value).startswith("!") and str(value) not in _SUBSETS:
            hint = did_you_mean(value, _SUBSETS) or f"; there are all, min, {', '.join(_GROUPS)}"
            raise BadArgument(f"there is no subset '{value}'{hint}")
        return str(value)


class Setup(Module):
    """Gather facts about the account and its machine. A play does this first, unless `gather_facts` is false.

    `ansible_user_dir` is $HOME, and `ansible_user_groups` names the account's groups.

    Example:
        - setup: {gather_subset: [mounts], filter: ansible_mounts}
    """

    gives_facts = True

    gather_subset = default(
        ListOf(_Subset(), commas=True),
        "all",
        "Which facts to gather besides `min`: `all`, or subsets such as `hardware`, `network` and `virtual`. `all` "
        "leaves out `devices` and the sizes of network filesystems. Add `mounts` for those sizes. `!name` leaves a "
        "subset out.",
    )
    filter = default(ListOf(TEXT, commas=True), [], "Keep only the facts whose names match one of these globs.")
    fact_path = default(PATH, "/etc/ansible/facts.d", "A folder of *.fact files or programs, for `ansible_local`.")
    gather_timeout = default(INT, 10, "Seconds to wait for the sizes of `mounts`.")

    def run(self, view: View) -> Steps:
        chosen, facts = self._chosen(), {}
        for name in sorted(chosen.intersection(_NOT_GATHERED)):
            yield Notice(f"gather_subset: '{name}' facts are not gathered")
        if "network" in chosen:  # first, so that no interface's name hides another fact
            facts.update((yield from network_facts.network(view)))
        for name, gather in _GATHERERS.items():
            facts.update(gather(view) if name in chosen else {})
        if "hardware" in chosen:
            facts.update((yield from _firmware(view)))
        if "local" in chosen:
            facts["local"] = yield from self._local(view)
        if "hardware" in chosen:
            facts["mounts"] = _mounts(view, self.gather_timeout, only_disks="mounts" not in chosen)
        named = {f"ansible_{name}": value for name, value in facts.items()}
        named.update(gather_subset=self.gather_subset, module_setup=True)
        patterns = [prefix + pattern for pattern in self.filter if pattern for prefix in ("", "ansible_")] or ["*"]
        kept = {name for pattern in patterns for name in fnmatch.filter(named, pattern)}
        return {"ansible_facts": {name: value for name, value in named.items() if name in kept}}

    def _chosen(self) -> Set[str]:
        asked = [name for name in self.gather_subset if not name.startswith("!")]
        dropped = [name[1:] for name in self.gather_subset if name.startswith("!")]
        chosen = set(_SUBSETS["all" if "all" in asked or not self.gather_subset else "min"])
        chosen |= set() if asked else {"hardware"}  # unlike Ansible, as we have always gathered it then
        for name in dropped:
            chosen -= _SUBSETS["all"] - _MINIMUM if name == "all" else _MINIMUM if name == "min" else {name}
        chosen = chosen.union(*(_SUBSETS[name] for name in asked if name not in ("all", "min")))
        return chosen.union(*(_NEEDS.get(name, ()) for name in chosen))

    def _local(self, view: View) -> StepGenerator[Result]:
        found = {}
        is_open = view.kind(self.fact_path) == DIRECTORY and view.may(self.fact_path, os.R_OK | os.X_OK)
        for name in fnmatch.filter(view.names(self.fact_path), "[!.]*.fact") if is_open else []:
            path, key = view.resolve(os.path.join(self.fact_path, name)), name[: -len(".fact")]
            try:
                if view.kind(path) != FILE:
                    continue
                ran = (yield from Run([path], reads=True)) if view.may(path, os.X_OK) else None
                if ran and ran.rc:
                    raise ValueError(f"it exited with {ran.rc}: {os.fsdecode(ran.stderr).strip()}")
                found[key] = _parse_fact(ran.stdout if ran else view.content(path).read())
            except (OSError, ValueError) as error:
                found[key] = (
                    f"error loading facts from {path}: {explain(error) if isinstance(error, OSError) else error}"
                )
                yield Notice(found[key])
        return found


def _firmware(view: View) -> StepGenerator[Result]:
    found = machine_facts.dmi(view)
    if os.uname().sysname == "Darwin":
        model = os.fsdecode((yield from Run(["/usr/sbin/sysctl", "-n", "hw.model"], reads=True)).stdout).strip()
        found.update(model=model, product_name=model)
    return found


def _parse_fact(data: bytes) -> Any:
    import configparser

    with contextlib.suppress(ValueError):
        # Unescaped and parsed again, so that text has the same form as everywhere else in the agent.
        plain = json.dumps(json.loads(data.decode("utf-8")), ensure_ascii=False)
        return json.loads(os.fsdecode(plain.encode("utf-8")))
    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read_string(os.fsdecode(data))
    except configparser.Error:
        raise ValueError("it is neither JSON nor INI") from None
    return {section: dict(parser[section]) for section in parser.sections()}


def _mounts(view: View, timeout: int, only_disks: bool) -> List[Result]:
    """A mount that doesn't answer in time is listed without its sizes. With `only_disks`, no server is asked."""
    mounts: List[Result] = []
    for line in facts.text_of(view, "/proc/mounts").splitlines():
        fields = [re.sub(r"\\([0-7]{3})", lambda code: chr(int(code.group(1), 8)), field) for field in line.split(" ")]
        if "/" in fields[0] or fields[1] == "/" or fields[2] in ("gpfs", "beegfs", "zfs"):
            mounts.append(dict(zip(("device", "mount", "fstype", "options"), fields)))
    sizes: List[Result] = [{} for _ in mounts]
    threads = [
        threading.Thread(target=_measure, args=(mount["mount"], size), daemon=True)
        for mount, size in zip(mounts, sizes)
        if not only_disks or _is_on_disk(mount)
    ]
    deadline = time.monotonic() + timeout
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    return [{**mount, **size} for mount, size in zip(mounts, sizes)]


def _is_on_disk(mount: Result) -> bool:
    is_device = mount["device"].startswith("/dev/") and not mount["fstype"].startswith(("fuse", "gpfs"))
    return is_device or mount["fstype"] in ("overlay", "zfs")


def _measure(path: str, sizes: Result) -> None:
    with contextlib.suppress(OSError):
        found = os.statvfs(path)
        sizes.update(size_total=found.f_frsize * found.f_blocks, size_available=found.f_frsize * found.f_bavail)
        sizes.update(block_size=found.f_bsize, block_total=found.f_blocks, block_available=found.f_bavail)
        sizes.update(block_used=found.f_blocks - found.f_bavail, inode_used=found.f_files - found.f_favail)
        sizes.update(inode_total=found.f_files, inode_available=found.f_favail)
