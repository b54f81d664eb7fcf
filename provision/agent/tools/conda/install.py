"""Bringing a conda prefix to a description. conda-meta decides whether the solver has to start at all."""

import json
import os
from typing import Dict, List, NamedTuple, Optional, Sequence
from urllib.parse import unquote

from provision.agent.apply.programs import missing
from provision.agent.failure import Failure
from provision.agent.steps import Notice, Run, StepGenerator
from provision.agent.system.program_errors import failure_of
from provision.agent.system.redact import redact_url
from provision.agent.tools.conda.locations import TOOLS, config_argv, config_values, find_tool, is_conda_env
from provision.agent.tools.conda.preferred import PreferredBuilds
from provision.agent.tools.conda.specs import name_in, parse_spec
from provision.agent.tools.conda.terms import REFUSAL, awaits_acceptance, has_terms, terms_message
from provision.agent.tools.pip.preferred import HELD_HINT
from provision.agent.tools.pip.venvs import require_own_links
from provision.agent.view import View

# Neither a prompt, nor notices, nor a progress bar.
_QUIET = {"CONDA_NOTIFY_OUTDATED_CONDA": "false", "CONDA_NUMBER_CHANNEL_NOTICES": "0", "NO_COLOR": "1"}


class CondaBuild(NamedTuple):
    name: str
    version: str
    build: str


class _Conflict(Exception):
    """Some preferred builds have given way, so the solver can try again."""


class CondaClient:
    def __init__(self, view: View, prefix: str, executable: Optional[str] = None) -> None:
        self._view, self._executable, self._given_prefix = view, executable, prefix
        self.prefix = view.resolve(prefix)  # files hold this path, so it must not lead through a link that may change

    def installed(self) -> Dict[str, CondaBuild]:
        names = self._view.names(self._meta()) if is_conda_env(self._view, self.prefix) else []
        parts = (name[: -len(".json")].rsplit("-", 2) for name in names if name.endswith(".json"))
        return {found[0]: CondaBuild(*found) for found in parts if len(found) == 3}

    def _meta(self, name: str = "") -> str:
        return os.path.join(self.prefix, "conda-meta", name)

    def _record(self, package: CondaBuild) -> Dict[str, str]:
        try:
            return dict(json.loads((self._view.read(self._meta("-".join(package) + ".json")) or b"").decode("utf-8")))
        except (ValueError, TypeError):
            return {}

    def meets(self, specs: Sequence[str]) -> bool:
        installed = self.installed()
        for spec in map(parse_spec, specs):
            package = installed.get(spec.name) if spec else None
            if spec is None or package is None or not spec.admits(package.version, package.build):
                return False
            if spec.channel and not _is_from(self._record(package), spec.channel):
                return False
        return True

    def holds(self, urls: Sequence[str]) -> bool:
        """Whether exactly these files, each URL or URL#HASH, are installed."""
        installed = {"-".join(package): package for package in self.installed().values()}
        for url, _, digest in (url.partition("#") for url in urls):
            file = unquote(os.path.basename(url))
            package = installed.get(file[: -len(".conda" if file.endswith(".conda") else ".tar.bz2")])
            if package is None:
                return False
            digest = digest.rpartition(":")[2].lower()
            recorded = digest and self._record(package).get("md5" if len(digest) == 32 else "sha256")
            if recorded and recorded != digest:
                return False
        return True

    def install(
        self, specs: Sequence[str], channels: Sequence[str] = (), prefer: Sequence[str] = ()
    ) -> StepGenerator[None]:
        """Makes the prefix if need be, as do the others."""
        yield from self._warn_of_terms(channels)
        preferred = PreferredBuilds(prefer, specs, self.installed())
        while True:
            try:
                yield from self._run(self._verb(), [*specs, *_channel_options(channels)], preferred)
                break
            except _Conflict:
                continue
        for message in preferred.given_up(self.installed()):
            yield Notice(message)

    def install_explicit(self, file: str) -> StepGenerator[None]:
        yield from self._run(self._verb(), ["--file", self._view.resolve(file)])

    def update(self, specs: Sequence[str], channels: Sequence[str] = ()) -> StepGenerator[None]:
        """To the newest that the specs allow, or all packages if there are none."""
        tool = os.path.basename(find_tool(self._view, self._executable) or "")
        # conda's `update` takes only bare names.
        verb, more = ("install", ["--update-specs"]) if specs and tool == "conda" else ("update", [])
        yield from self._run(verb, [*(specs or ["--all"]), *more, *_channel_options(channels)])

    def remove(self, specs: Sequence[str]) -> StepGenerator[None]:
        names = [name for name in map(name_in, specs) if name in self.installed()]
        if names:
            yield from self._run("remove", [*names, "--offline"])

    def _verb(self) -> str:
        return "install" if is_conda_env(self._view, self.prefix) else "create"

    def require_tool(self) -> StepGenerator[str]:
        tool = find_tool(self._view, self._executable)
        if tool is None:
            none = (
                f"{self._executable} is not a program" if self._executable else f"none of {', '.join(TOOLS)} is on PATH"
            )
            remedy = "load its module with `activate`, name it as `executable`, or use conda_install"
            raise (yield from missing(f"{none}; {remedy}", self._executable or "conda", "create", "-p", self.prefix))
        return os.path.join(self._view.folder, tool)

    def _run(self, verb: str, arguments: List[str], preferred: Optional[PreferredBuilds] = None) -> StepGenerator[None]:
        tool = yield from self.require_tool()
        argv = [tool, verb, "--yes", "--prefix", self.prefix, *arguments]
        require_own_links(self._view, self._given_prefix)
        pins = preferred.variables() if preferred else {}
        ran = yield from Run(argv, environment={**_QUIET, **pins}, preview={"prefix": self.prefix, "changed": True})
        if not ran.rc:
            return
        if preferred and preferred.give_way(os.fsdecode(ran.stdout + b"\n" + ran.stderr)):
            raise _Conflict
        failure = failure_of(f"{os.path.basename(tool)} {verb}", ran, cmd=[redact_url(word) for word in argv])
        terms = [terms_message(tool)] if REFUSAL.search(failure.message) else []
        raise Failure("\n".join([*terms, failure.message, *[HELD_HINT] * bool(pins)]), **failure.fields)

    def _warn_of_terms(self, channels: Sequence[str]) -> StepGenerator[None]:
        """Only a warning: conda also counts a login to Anaconda, or a setting, as acceptance."""
        tool = yield from self.require_tool()
        if awaits_acceptance(self._view, tool):
            named = [channel for channel in channels if channel != "nodefaults"]
            if has_terms(named or (yield from ask_setting(self._view, tool, "channels")) or ["defaults"]):
                yield Notice(terms_message(tool))


def ask_setting(view: View, tool: Optional[str], setting: str) -> StepGenerator[List[str]]:
    if tool is None:
        return []
    ran = yield from Run(config_argv(view, tool, setting), environment=_QUIET, reads=True)
    return config_values(ran.stdout, setting)


def _channel_options(channels: Sequence[str]) -> List[str]:
    named = [word for channel in channels if channel != "nodefaults" for word in ("--channel", channel)]
    return ["--override-channels", *named] if named else []


def _is_from(record: Dict[str, str], channel: str) -> bool:
    folder = os.path.dirname(record.get("url") or "")
    places = (record.get("channel") or "", folder, os.path.dirname(folder))
    wanted = ("pkgs/main", "pkgs/r") if channel == "defaults" else (channel.rstrip("/"),)
    return any(place == name or place.endswith("/" + name) for place in places for name in wanted)
