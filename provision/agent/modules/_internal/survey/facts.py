"""The survey's answer. Every text in it is the target's."""

from typing import Dict, List, NamedTuple, Optional

# The links that onboarding makes in the home.
PERSONAL_LINKS = {"personal_work": "user", "personal_scratch": "user-scratch", "personal_store": "user-store"}


class Group(NamedTuple):
    name: str
    is_general: bool  # the system's, or one that most accounts are in


class Folder(NamedTuple):
    path: str
    group: str  # the group that shares it; empty for a personal folder
    variables: List[str]  # those that the site's own login files set to it
    is_roots: bool = True
    doubt: str = ""  # why it may not be the team's, as in "it is ..."; empty if it surely is


class Partition(NamedTuple):
    name: str
    is_default: bool
    has_gpus: bool
    time_limit: str


class Slurm(NamedTuple):
    accounts: List[str]
    default_account: str
    partitions: List[Partition]


class Trigger(NamedTuple):
    """A way to start a schedule."""

    name: str
    problem: str  # empty if the account may use it


class Python(NamedTuple):
    path: str
    version: str


class SiteFacts(NamedTuple):
    account: str
    python: Python  # the agent's
    has_login_env: bool  # a login shell answered
    is_home_local: bool
    groups: List[Group]  # without the account's personal group
    folders: List[Folder]
    personal_links: Dict[str, str]  # those of PERSONAL_LINKS that exist, and where each leads if it is a link
    has_backups: bool  # ~/Backups is on other storage
    slurm: Optional[Slurm]
    triggers: List[Trigger]
    conda: str  # the program
    conda_prefix: str  # its installation, if a shell can activate that
    team_pythons: List[Python]  # new enough for a release, and open to others
    notes: List[str]  # what could not be found out
