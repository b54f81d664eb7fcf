"""From what was found to the team's group, its areas and Slurm's settings, each with its alternatives."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from provision.agent.modules._internal.survey.facts import Folder, Partition, SiteFacts
from provision.agent.modules._internal.survey.ownership import has_word

T = TypeVar("T")
# Takes a question and its answers, the best guess first. Gives the index of the chosen one.
Ask = Callable[[str, Sequence[str]], int]
Areas = dict[str, list[Folder]]  # by variable, such as team_work; the chosen folder comes first

MAX_OPTIONS = 12

_PURPOSES = {"flash": "flash|ssd|nvme|fast", "scratch": "scratch|nobackup", "store": "store|archive", "work": "work"}
_SLURM_NAME = re.compile(r"[\w@+][\w@+.:-]*", re.ASCII)


@dataclass(frozen=True)
class Choices:
    group: str  # empty for no team
    teams: dict[str, Areas]  # for each group that may be the team's
    doubtful: dict[str, Areas]  # for each group, the folders that are only offered
    personal: Areas
    accounts: list[str]  # the chosen one comes first
    partitions: list[Partition]
    left_out: list[str]  # names that an inventory can't hold


def best_guess(question: str, answers: Sequence[str]) -> int:
    return 0


def choose(facts: SiteFacts, ask: Ask = best_guess) -> Choices:
    def asked(question: str, options: list[T], label: Callable[[T], str]) -> list[T]:
        index = ask(question, [label(option) for option in options[:MAX_OPTIONS]]) if len(options) > 1 else 0
        return [*options[index : index + 1], *options[:index], *options[index + 1 :]]

    folders = [folder for folder in facts.folders if is_usable(folder.path)]
    found_accounts, found_partitions = (facts.slurm.accounts, facts.slurm.partitions) if facts.slurm else ([], [])
    accounts = [account for account in found_accounts if _SLURM_NAME.fullmatch(account)]
    partitions = [partition for partition in found_partitions if _SLURM_NAME.fullmatch(partition.name)]
    left_out = [folder.path for folder in facts.folders if folder not in folders]
    left_out += [
        name for name in (*found_accounts, *(one.name for one in found_partitions)) if not _SLURM_NAME.fullmatch(name)
    ]

    teams = _teams(facts, folders, accounts)
    doubtful = {name: _areas("team", [one for one in folders if one.group == name and one.doubt]) for name in teams}
    likely = [name for name in teams if _is_likely(name, facts, teams[name], accounts)]
    options = [*likely, "", *(name for name in teams if name not in likely)]
    is_clear = len(likely) == 1 and bool(teams[likely[0]])
    group = (
        likely[0]
        if is_clear
        else asked("Which group is your team's?", options, lambda name: _about(name, teams, doubtful))[0]
    )
    for variable, candidates in teams.get(group, {}).items():
        if len(candidates) > 1 and _rank(candidates[0])[:3] == _rank(candidates[1])[:3]:
            teams[group][variable] = asked(_which_folder(variable), candidates, _label)
    for variable, candidates in doubtful.get(group, {}).items():
        offered: list[Folder | None] = [None, *candidates]
        if variable not in teams[group] and (answer := asked(_which_folder(variable), offered, _label)[0]):
            teams[group][variable] = [answer]
            candidates.remove(answer)

    default = facts.slurm.default_account if facts.slurm else ""
    ours = [account for account in accounts if group and has_word(account, group)]
    # Builds and nightly jobs need no GPU.
    accounts.sort(key=lambda account: (account not in ours, "cpu" not in account, account != default))
    if len(ours) != 1:
        accounts = asked("Which Slurm account pays for builds and nightly jobs?", accounts, str)
    partitions.sort(key=lambda partition: (not partition.is_default, partition.has_gpus))
    if not any(partition.is_default for partition in partitions):
        partitions = asked("Which Slurm partition runs builds and nightly jobs?", partitions, lambda one: one.name)
    personal = _areas("personal", [folder for folder in folders if not folder.group], group)
    return Choices(group, teams, doubtful, personal, accounts, partitions, left_out)


def _which_folder(variable: str) -> str:
    purpose = variable.removeprefix("team_")
    return f"Which folder is the team's {purpose} area? Every member's files there will be opened to the group."


def _label(folder: Folder | None) -> str:
    if folder is None:
        return "none"
    return f"{folder.path}  ({folder.doubt})" if folder.doubt else folder.path


def is_usable(path: str) -> bool:
    """Every module expands `$NAME` in a path, and a colon would split the lists in which onboarding puts it."""
    return path.isprintable() and not re.search(r"\$[A-Za-z_{]|:", path)


def _teams(facts: SiteFacts, folders: list[Folder], accounts: list[str]) -> dict[str, Areas]:
    """The likeliest comes first. Of equals, that is the primary group. Doubtful folders are left out."""
    sure = [folder for folder in folders if not folder.doubt]

    def rank(name: str) -> tuple[bool, bool, bool, bool]:
        own, default = [one for one in sure if one.group == name], facts.slurm and facts.slurm.default_account
        has_account = any(has_word(account, name) for account in accounts)
        return not own, not any(one.variables for one in own), not has_word(default or "", name), not has_account

    shared = {folder.group for folder in folders}
    names = [one.name for one in facts.groups if one.name.isprintable() and (one.name in shared or not one.is_general)]
    return {name: _areas("team", [one for one in sure if one.group == name]) for name in sorted(names, key=rank)}


def _is_likely(name: str, facts: SiteFacts, areas: Areas, accounts: list[str]) -> bool:
    """Onboarding opens new files to the team's group, so a group needs more than its name to be chosen unasked."""
    is_general = any(group.is_general for group in facts.groups if group.name == name)
    return not is_general and (bool(areas) or any(has_word(account, name) for account in accounts))


def _about(name: str, teams: dict[str, Areas], doubtful: dict[str, Areas]) -> str:
    if not name:
        return "no team"
    paths = [folders[0].path for folders in teams[name].values()]
    paths = paths or [f"perhaps {folders[0].path}" for folders in doubtful[name].values()]
    return f"{name}  ({', '.join(paths) or 'no folder was found'})"


def _areas(kind: str, folders: list[Folder], team: str = "") -> Areas:
    purposes = ("work", "scratch", "store", *(["flash"] if kind == "team" else []))
    areas: Areas = {f"{kind}_{purpose}": [] for purpose in purposes}
    for folder in sorted(folders, key=lambda folder: _rank(folder, team)):
        areas.get(f"{kind}_{_purpose(folder)}", areas[f"{kind}_scratch"]).append(folder)
    return {variable: found for variable, found in areas.items() if found}


def _purpose(folder: Folder) -> str:
    for text in (" ".join(folder.variables), folder.path):
        for purpose, words in _PURPOSES.items():
            if re.search(words, text.replace(folder.group, ""), re.I):
                return purpose
    return "work"


def _rank(folder: Folder, team: str = "") -> tuple[bool, bool, bool, int, str]:
    group = folder.group or team
    is_named = bool(group) and has_word(" ".join([folder.path, *folder.variables]), group)
    is_a_persons = bool(folder.group) and not folder.is_roots
    return is_a_persons, not folder.variables, not is_named, folder.path.count("/"), folder.path


def variable_for(folder: Folder) -> str | None:
    """The site's name for it. One with the group's name comes first."""
    names = [name for name in folder.variables if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)]
    return min(names, key=lambda name: (not (folder.group and has_word(name, folder.group)), len(name)), default=None)
