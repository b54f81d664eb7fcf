"""Shared libraries that are missing, too old, or lack a symbol."""

import os
import re
import shlex
from typing import Dict, Iterator, List, Optional, Tuple

from provision.agent.envs.diagnosis.changes import Changes
from provision.agent.envs.diagnosis.owners import CONDA, Owner, Owners
from provision.agent.envs.diagnosis.tracebacks import FailureText, paths_in
from provision.agent.envs.findings import EnvFinding, module_hint
from provision.agent.envs.model import Snapshot, is_inside
from provision.agent.envs.outside.libraries import is_extension, version_of
from provision.agent.envs.outside.search_settings import SearchSettings
from provision.agent.tools.elf.loader import LIBRARY_PATH, PRELOAD, SYSTEM, Link, Loader, Process, newest
from provision.agent.tools.elf.reading import defines_symbol

_SYMBOL = re.compile(r"([^\s:][^:\n]*): undefined symbol: ([\w.$@]+)")
_CONDA_PROVIDERS = {"libstdc++.so.6": "libstdcxx-ng", "libgcc_s.so.1": "libgcc-ng", "libgomp.so.1": "libgomp"}


class LibraryFaults:
    def __init__(self, snapshot: Snapshot, owners: Owners, changes: Changes, settings: SearchSettings) -> None:
        self._snapshot, self._owners, self._changes, self._settings = snapshot, owners, changes, settings
        self._loader = Loader(settings.variables)

    def recorded(self) -> Iterator[EnvFinding]:
        """Healthy envs have optional modules whose libraries are absent, so only one that went missing counts."""
        for library in self._snapshot.libraries or []:
            link = Link(*library[:4])
            if library.lacks:
                yield self._too_old(link, library.lacks)
            elif not library.path and is_extension(library.needed_by) and self._owners.of_file(library.needed_by):
                good = self._changes.last_good()
                places = [one.path for one in (good.libraries or [] if good else []) if one.name == library.name]
                if good and good.host == self._snapshot.host and places and all(places):
                    yield self._missing(link)

    def behind(self, failure: FailureText, suspects: List[Owner], mapped: List[str]) -> Iterator[EnvFinding]:
        """The output only says where to look: a fault counts if the files have it, and the output names it."""
        named = [path for path in paths_in(failure.text) if self._loader.elf(path)]
        if not named and ".so" not in failure.text:
            return
        process, links = self._process(mapped)
        files = [path for owner in suspects[:3] for path in self._owners.files(owner) if ".so" in path]
        for path in [*named, *sorted(files, key=lambda path: not is_extension(path))]:
            links += self._loader.load(path, process)
        program = re.search(r"^([^:\n]+): error while loading shared libraries", failure.text, re.MULTILINE)
        links += self._loader.start(os.path.join(self._snapshot.prefix, "bin", program.group(1)))[1] if program else []
        faults: Dict[str, EnvFinding] = {}
        for link in dict.fromkeys(links):
            if link.name not in faults and link.name in failure.text:
                lacks = self._loader.lacking(link)
                if lacks and os.path.basename(link.needed_by) in failure.text:
                    faults[link.name] = self._too_old(link, lacks)
                elif not link.path and f"{link.name}: " in failure.text:
                    faults[link.name] = self._missing(link)
        yield from faults.values()
        for path, symbol in _SYMBOL.findall(failure.text)[-1:]:
            if not faults and self._loader.elf(path):
                yield self._undefined(path, symbol, self._loader.load(path, process))

    def _process(self, mapped: List[str]) -> Tuple[Process, List[Link]]:
        """With the libraries that the check's Python had loaded when it failed."""
        process, links = self._loader.start(self._snapshot.python.path)
        for path in (path for path in mapped if ".so" in path):
            elf = self._loader.elf(path)
            if elf and elf.soname:
                copies = self._loader.copies(elf.soname, elf.machine, process.rpath)
                found = next((one for one in copies if os.path.realpath(one[0]) == path), (path, "an earlier import"))
                process.loaded.setdefault(elf.soname, Link(elf.soname, *found, ""))
        return process, links

    def _user(self, path: str) -> str:
        owner = self._owners.of_file(path)
        return f"{owner} ({os.path.basename(path)})" if owner else path

    def _place(self, link: Link) -> str:
        if link.via not in (LIBRARY_PATH, PRELOAD):
            return f"{link.path} ({'the system' if link.via == SYSTEM else f'through {link.via}'})"
        script = self._settings.set_by.get(self._entry(link))
        origin = f", which {script} sets" if script else module_hint(self._settings.variables)
        return f"{link.path} through {link.via}{origin}"

    def _entry(self, link: Link) -> str:
        """As the variable spells it."""
        wanted = os.path.realpath(link.path if link.via == PRELOAD else os.path.dirname(link.path))
        entries = re.split("[: ]" if link.via == PRELOAD else "[:;]", self._settings.variables.get(link.via, ""))
        return next((one for one in entries if os.path.realpath(one) == wanted), os.path.basename(link.path))

    def _without(self, link: Link) -> str:
        entry = self._entry(link)
        if entry in self._settings.set_by:
            return f"take {entry} out of {self._settings.set_by[entry]}"
        entries = re.split("[: ]" if link.via == PRELOAD else "[:;]", self._settings.variables.get(link.via, ""))
        rest = ":".join(one for one in entries if one not in ("", entry))
        return f"export {link.via}={shlex.quote(rest)}" if rest else f"unset {link.via}"

    def _too_old(self, link: Link, lacks: str) -> EnvFinding:
        elf, family = self._loader.elf(link.path), lacks.rpartition("_")[0]
        has = newest([one for one in (elf.versions if elf else ()) if one.rpartition("_")[0] == family])
        cause = f"{self._user(link.needed_by)} needs {lacks} of {link.name}, which loads from {self._place(link)}"
        cause += f" and goes up to {has}" if has else " and lacks it"
        user, provider = self._owners.of_file(link.needed_by), self._owners.of_file(link.path)
        if link.via in (LIBRARY_PATH, PRELOAD) and not provider:
            return EnvFinding("library version", cause, self._without(link), (link.name,))
        if family == "GLIBC":
            rebuild = f"install a build for {version_of(link.path, self._loader)}, such as conda-forge's"
        elif provider and provider.layer == CONDA:
            rebuild = self._changes.commands.conda("update", provider.name)
        elif self._snapshot.conda and link.name in _CONDA_PROVIDERS:
            rebuild = self._changes.commands.conda("install", _CONDA_PROVIDERS[link.name])
        else:
            rebuild = f"put a {link.name} that has {lacks} first on {LIBRARY_PATH}, as by loading its module"
        return self._blamed("library version", cause, [provider, user], rebuild, link.name)

    def _missing(self, link: Link) -> EnvFinding:
        cause = f"{self._user(link.needed_by)} needs {link.name}, which is not on the library path"
        good = self._changes.last_good()
        for was in (one for one in (good.libraries or [] if good else []) if one.name == link.name and one.path):
            cause += f"; in the last good snapshot it was {was.path}"
            if os.path.exists(was.path):
                folder = shlex.quote(os.path.dirname(was.path))
                fix = f'export {LIBRARY_PATH}={folder}"${{{LIBRARY_PATH}:+:${LIBRARY_PATH}}}"'
                return EnvFinding("missing library", cause, fix, (link.name,))
            break
        stem = link.name.partition(".so")[0]
        owners = [self._owners.named(name) for name in (stem, stem[len("lib") :])]
        owners += map(self._owners.of_file, self._other_versions(stem))
        removal = None if any(owners) else self._changes.removal(stem) or self._changes.removal(stem[len("lib") :])
        if removal:
            return EnvFinding("missing library", f"{cause}; {removal.sentence}", removal.undo, (link.name,))
        fix = f"install what provides {link.name}, or load its module"
        return self._blamed("missing library", cause, [*owners, self._owners.of_file(link.needed_by)], fix, link.name)

    def _other_versions(self, stem: str) -> List[str]:
        paths = (library.path for library in self._snapshot.libraries or [] if library.name.startswith(f"{stem}.so"))
        return [path for path in paths if is_inside(path, self._snapshot)]

    def _undefined(self, path: str, symbol: str, links: List[Link]) -> EnvFinding:
        user = self._owners.of_file(path)
        cause, rebuild = f"{self._user(path)} needs the symbol {symbol}", self._rebuild(user, path)
        if re.match("_?Py", symbol):
            cause += f", which Python {self._snapshot.python.version} lacks, so it was built for another Python"
            return self._blamed("missing symbol", cause, [user, self._owners.conda.get("python")], rebuild, symbol)
        for link in (link for link in links if link.via in (LIBRARY_PATH, PRELOAD)):
            for copy in self._loader.alternatives(link, f"{self._snapshot.prefix}/lib"):
                if defines_symbol(copy, symbol):
                    cause += f", which {copy} has, but {link.name} loads from {self._place(link)}"
                    return EnvFinding("missing symbol", cause, self._without(link), (link.name,))
        direct = [link for link in links if link.needed_by == path and link.via != SYSTEM]
        providers = [(self._owners.of_file(link.path), link) for link in direct if link.path]
        others_own = [owner for owner, _ in providers if owner and owner != user]
        culprit = self._changes.culprit(others_own) if others_own else None
        places = [self._place(link) for owner, link in providers if owner == culprit]
        cause += f", which is not in {' or '.join(places[:2]) or 'any library that it loads'}"
        cause += f", so it was built for another version of {culprit.name}" if culprit else ""
        return self._blamed("missing symbol", cause, [culprit, user], rebuild, symbol)

    def _rebuild(self, owner: Optional[Owner], path: str) -> str:
        commands = self._changes.commands
        for package in (one for one in self._snapshot.pip if owner and one.name == owner.name and not owner.folder):
            return commands.pip_rebuild(package)
        return commands.conda("update", owner.name) if owner and owner.layer == CONDA else f"build {path} again"

    def _blamed(self, kind: str, cause: str, suspects: List[Optional[Owner]], fix: str, name: str) -> EnvFinding:
        known = [owner for owner in suspects if owner]
        if not known:
            return EnvFinding(kind, cause, fix, (name,))
        change = self._changes.of(self._changes.culprit(known))
        return EnvFinding(kind, f"{cause}; {change.sentence}", change.undo or fix, (name,))
