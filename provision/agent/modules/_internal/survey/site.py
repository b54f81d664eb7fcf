"""The module that `provision init --from` runs."""

import copy
import os
import sys
from functools import partial
from typing import Callable, Dict, List, Optional, Tuple, TypeVar

from provision.agent.apply.actions import Read, ReadContext
from provision.agent.fields import INT, required
from provision.agent.module import Module
from provision.agent.modules._internal.survey import programs, storage
from provision.agent.modules._internal.survey.facts import PERSONAL_LINKS, Group, Python, SiteFacts, Slurm, Trigger
from provision.agent.modules._internal.survey.probes import Probe, Probes
from provision.agent.steps import Steps
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.system.login import login_environment, login_shell
from provision.agent.system.mounts import mount_of
from provision.agent.system.shared_access import is_private_group
from provision.agent.system.stray_processes import StrayProcesses
from provision.agent.system.typed_json import to_json
from provision.agent.view import View, group_name, user_name

T = TypeVar("T")

_LOGIN_SECONDS, _PROGRAM_SECONDS, _FOLDER_SECONDS = 8, 4, 2
_FIRST_ORDINARY_GID = 500
_GENERAL_GROUPS = ("users", "staff", "everyone", "domain users", "nogroup", "nobody", "docker", "sudo", "wheel", "lxd")
_LOCAL_DISKS = ("ext2", "ext3", "ext4", "xfs", "btrfs", "zfs")


class SurveySite(Module):
    """What an inventory for this account needs to say."""

    oldest_minor = required(INT, "10 if a release needs Python 3.10.")

    def run(self, view: View) -> Steps:
        return {"facts": to_json((yield from _ReadSite(self.oldest_minor)))}


class _ReadSite(Read[SiteFacts]):
    def __init__(self, oldest_minor: int) -> None:
        self._oldest_minor = oldest_minor

    def read(self, context: ReadContext) -> SiteFacts:
        strays = StrayProcesses()
        try:
            with strays.tagging():
                return _Survey(context, strays).facts(self._oldest_minor)
        finally:
            strays.end()


class _Survey:
    def __init__(self, context: ReadContext, strays: StrayProcesses) -> None:
        self._context, self._strays, self._probes = context, strays, Probes(context.heartbeat)
        self._view, self._account = copy.copy(context.view), user_name(os.geteuid())
        self._notes: List[str] = []

    def facts(self, oldest_minor: int) -> SiteFacts:
        view, groups = self._view, self._groups()
        login, the_sites = self._logins()
        view.environment = dict(login or view.environment)
        has_slurm = self._find_slurm()
        search = storage.StorageSearch(self._account, view, groups)
        conda = self._start(lambda context: programs.conda(view))
        pythons = self._start(lambda context: programs.team_pythons(view, oldest_minor))
        triggers = {"cron": self._start(programs.require_cron)}
        if has_slurm:
            partitions = self._start(programs.partitions)
            accounts = self._start(lambda context: programs.accounts(context, self._account))
            triggers["scrontab"] = self._start(programs.require_scrontab)
        backups = self._probes.start(lambda heartbeat: self._backups(), _FOLDER_SECONDS)
        places = self._search(search, {**the_sites, **view.environment}, the_sites if login else {})
        self._probes.wait()
        silent = [name for name, probe in places.items() if not probe.has_ended]
        if silent:
            self._notes.append(f"Storage may be missing, since these did not answer in time: {', '.join(silent[:10])}")
        slurm = None
        if has_slurm:
            known, default = self._value(accounts, "Slurm's accounts (sacctmgr)") or ([], "")
            slurm = Slurm(known, default, self._value(partitions, "Slurm's partitions (sinfo)") or [])
        program, prefix = self._value(conda, "conda") or ("", "")
        mount = mount_of(os.path.realpath(view.home))
        return SiteFacts(
            account=self._account,
            python=Python(sys.executable, "{}.{}".format(*sys.version_info)),
            has_login_env=bool(login),
            is_home_local=mount is not None and mount.kind in _LOCAL_DISKS,
            groups=[Group(name, _is_general(gid, name)) for gid, name in groups.items()],
            folders=search.folders(without=backups.value or ""),
            personal_links=self._personal_links(),
            has_backups=bool(backups.value),
            slurm=slurm,
            triggers=[Trigger(name, probe.problem) for name, probe in triggers.items()],
            conda=program,
            conda_prefix=prefix,
            team_pythons=self._value(pythons, "the Pythons on PATH") or [],
            notes=self._notes,
        )

    def _start(self, work: Callable[[ReadContext], T]) -> Probe[T]:
        report, settings = self._context.report, self._context.settings
        return self._probes.start(
            lambda heartbeat: work(ReadContext(self._view, report, heartbeat, settings, False)), _PROGRAM_SECONDS
        )

    def _value(self, probe: Probe[T], what: str) -> Optional[T]:
        if probe.problem:
            self._notes.append(f"Could not look up {what}: {probe.problem}")
        return probe.value

    def _groups(self) -> Dict[int, str]:
        """The primary group comes first."""
        names = {gid: group_name(gid) for gid in [os.getegid(), *os.getgroups()] if not is_private_group(gid)}
        return {gid: name for gid, name in names.items() if name not in (self._account, str(gid))}

    def _logins(self) -> Tuple[Dict[str, str], Dict[str, str]]:
        """The variables of a login shell, and of one that reads only the site's files, as it has no home."""
        own = self._view.environment
        bare: Dict[str, str] = {name: own[name] for name in ("USER", "LOGNAME", "LANG", "SLURM_CONF") if name in own}
        bare.update(HOME="/", SHELL=login_shell(own), PATH=os.defpath.lstrip(":"))

        def start(environment: Dict[str, str]) -> Probe[Dict[str, str]]:
            return self._probes.start(
                lambda heartbeat: login_environment(environment, sys.executable, heartbeat, self._strays),
                _LOGIN_SECONDS,
            )

        login, the_sites = start(own), start(bare)
        self._probes.wait()
        if login.problem:  # what it printed may hold secrets
            what = "ended without running a command" if login.has_ended else f"took over {_LOGIN_SECONDS} s"
            self._notes.append(f"A login shell {what}, so login_env is off; check your start-up files")
        return login.value or {}, the_sites.value or {}

    def _find_slurm(self) -> bool:
        """Also takes dead folders off PATH, since one would stop every later search for a program."""
        environment = self._view.environment

        def look(folder: str) -> Probe[bool]:
            return self._probes.start(lambda heartbeat: os.access(f"{folder}/sinfo", os.X_OK), _FOLDER_SECONDS)

        looks = {folder: look(folder) for folder in environment.get("PATH", "").split(":") if os.path.isabs(folder)}
        self._probes.wait()
        dead = [folder for folder, probe in looks.items() if not probe.has_ended]
        if dead:
            self._notes.append(f"These folders on PATH did not answer in time: {', '.join(dead)}")
        environment["PATH"] = ":".join(folder for folder in looks if folder not in dead)
        return any(probe.value for probe in looks.values())

    def _search(
        self, search: storage.StorageSearch, variables: Dict[str, str], the_sites: Dict[str, str]
    ) -> Dict[str, Probe[None]]:
        """A probe for each starting point, by a name that shows no variable's value."""
        work: Dict[str, Callable[[Heartbeat], None]] = {}
        for name, value in sorted(storage.path_variables(variables).items()):
            is_the_sites = the_sites.get(name) == value == self._view.environment.get(name)
            work[f"${name}"] = partial(search.variable, name, value, is_the_sites)
        work.update((link, partial(search.link, link)) for link in storage.home_links(self._view.home))
        work.update((top, partial(search.below, top, storage.SEARCH_DEPTH)) for top in storage.search_tops())
        return {name: self._probes.start(one, _FOLDER_SECONDS) for name, one in work.items()}

    def _backups(self) -> str:
        """The real path of ~/Backups, if that is on other storage."""
        home = self._view.home
        path = os.path.join(home, "Backups")
        is_elsewhere = os.path.isdir(path) and (os.path.islink(path) or os.stat(path).st_dev != os.stat(home).st_dev)
        return os.path.realpath(path) if is_elsewhere else ""

    def _personal_links(self) -> Dict[str, str]:
        view = self._view
        entries = {name: view.entry(os.path.join(view.home, name), follow=False) for name in PERSONAL_LINKS.values()}
        return {name: entry.target for name, entry in entries.items() if entry}


def _is_general(gid: int, name: str) -> bool:
    return gid < _FIRST_ORDINARY_GID or name.lower() in _GENERAL_GROUPS
