"""Says which settings a fresh login didn't get, and what it has lost."""

from typing import Dict, Iterable, Iterator, List, NamedTuple, Optional, Sequence

from provision.agent.tools.shells.baseline import Baseline, Definition
from provision.agent.tools.shells.files import StartupFiles
from provision.agent.tools.shells.probes import COMMAND, LOGIN
from provision.agent.tools.shells.state import ShellState
from provision.agent.view import group_name

NAMES = {LOGIN: "a terminal", COMMAND: "`ssh HOST COMMAND`"}
_MAX_NAMES = 8


class ExpectedSettings(NamedTuple):
    variables: Dict[str, str]
    umask: Optional[int]
    gid: Optional[int]
    aliases: Dict[str, Optional[str]]  # None: any command will do
    functions: Sequence[str]


class Finding(NamedTuple):
    message: str
    is_fault: bool  # otherwise it is the person's own choice, or a known limit


def missing_settings(kind: str, state: ShellState, wanted: ExpectedSettings, files: StartupFiles) -> Iterator[Finding]:
    lacking = [Definition("variable", name) for name in wanted.variables if name not in state.variables]
    own = {**state.all("alias"), **state.all("function")}
    helpers = [Definition("function", name) for name in wanted.functions if name not in own]
    helpers += [Definition("alias", name) for name in wanted.aliases if name not in own and kind == LOGIN]
    if helpers and not state.inside and kind == LOGIN:
        known = state.shell in ("bash", "zsh")  # a prompt at login consumed our query
        said = "could not be checked for" if known else f"ends in {state.shell}, which doesn't get"
        yield Finding(f"{NAMES[kind]} {said} {_listed(helpers)}; those are for bash and zsh", False)
    aliases = state.all("alias") if kind == LOGIN else {}
    for name, command in wanted.aliases.items():
        if kind == LOGIN and name in own and command not in (None, aliases.get(name)):
            yield Finding(f"the start-up files define {name} themselves, which overrides the inventory's alias", False)
    parts = [_listed(lacking + (helpers if state.inside else []))]
    if wanted.umask not in (None, state.umask):
        places = "".join(f"; see {place}" for place in files.places_that_match(r"\bumask +[0-7ugoa]"))
        parts.append(f"the umask {wanted.umask:04o} (it has {state.umask:04o}{places})")
    if any(parts):
        remedy = "look for a start-up line that returns or exits before provision's blocks, or that undoes them"
        yield Finding(f"{NAMES[kind]} doesn't get {', '.join(filter(None, parts))}; {remedy}", True)
    if kind == LOGIN and wanted.gid not in (None, state.gid):
        group = group_name(wanted.gid or 0)
        yield Finding(
            f"{NAMES[kind]} has the group {group_name(state.gid)}, not {group}; "
            f"see whether `sg '{group}' -c id` works, and whether a start-up file switches to another group",
            True,
        )


def overridden(states: Dict[str, ShellState], wanted: ExpectedSettings, files: StartupFiles) -> Iterator[Finding]:
    for name, value in wanted.variables.items():
        if all(state.variables.get(name, value) == value for state in states.values()):
            continue
        places = files.places_that_set(name)
        cause = f"{' and '.join(places)} sets {name}" if places else f"a file of the site or of a tool sets {name}"
        remedy = "remove that line to use the team's" if places else "ask the site, or change the team's to match"
        if len({state.variables.get(name) for state in states.values()}) == 1:
            effect = "which overrides the team's value"
        else:
            effect = "so a terminal and `ssh HOST COMMAND` have different values, and so do the jobs that they submit"
        yield Finding(f"{cause}, {effect}; {remedy}", False)


def differences(kind: str, state: ShellState, before: Baseline) -> List[Definition]:
    digest = before.logins[kind]
    return [*digest.missing(state), *digest.changed(state)] if digest.shell == state.shell else []


def lost_definitions(kind: str, state: ShellState, again: ShellState, before: Baseline) -> Iterator[Finding]:
    """`again` is one more login. What differs between the two, such as an agent's socket, is new at every login."""
    digest, remedy = before.logins[kind], "`provision undo` reverts the run"
    if digest.fault:
        return
    if digest.shell != state.shell:
        yield Finding(
            f"{NAMES[kind]} now ends in {state.shell}, not in {digest.shell}; {remedy}", not before.is_upgrade
        )
        return
    missing = [item for item in digest.missing(state) if item.name not in again.all(item.kind)]
    if missing:
        yield Finding(f"{NAMES[kind]} has lost {_listed(missing)}; {remedy}", not before.is_upgrade)
    changed = [
        item for item in digest.changed(state) if state.all(item.kind)[item.name] == again.all(item.kind).get(item.name)
    ]
    if changed:
        yield Finding(f"this run changed {_listed(changed)} in {NAMES[kind]}", False)


def _listed(definitions: Iterable[Definition]) -> str:
    forms = {"variable": "${}", "tool": "a working `{}`", "setting": "the {}"}
    names = [forms.get(item.kind, f"the {item.kind} {{}}").format(item.name) for item in definitions]
    more = len(names) - _MAX_NAMES
    return ", ".join(names[:_MAX_NAMES]) + (f" and {more} more" if more > 0 else "")
