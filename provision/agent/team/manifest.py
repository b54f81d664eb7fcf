"""What a release says about itself. docs/developers/formats.md describes it."""

# ruff: noqa: RUF012 - the defaults of these tuples are never changed

import hashlib
import json
from typing import Any, Dict, List, NamedTuple, Optional

DEFAULT_PLAYBOOK = "onboarding.yml"


class Maintainer(NamedTuple):
    user: str
    login: str
    uid: int


class Variable(NamedTuple):
    value: Any  # as provision/team/inventory_copy.py writes it
    file: str
    line: int


class VariableLayer(NamedTuple):
    origin: str
    variables: Dict[str, Variable]


class Member(NamedTuple):
    """One target of the inventory."""

    target: str
    user: str
    login: str
    machine: str  # empty unless each machine has its own home
    left: bool
    groups: List[str]
    layers: List[int]  # weakest first


class Archive(NamedTuple):
    """A zip file beside the release. Releases share those that have not changed."""

    file: str
    sha256: str


class Interpreter(NamedTuple):
    """The Python that runs the engine: one that stays where it is, or an `archive` that each member unpacks."""

    path: str  # with an archive, within it
    archive: Optional[Archive] = None
    owners: List[int] = []  # of `places` and of all in `library`
    places: List[str] = []  # whoever can write one of these can change what it runs
    prefix: str = ""  # above it, a sticky folder may be open to all
    library: str = ""


class JobInputs(NamedTuple):
    """What a scheduled job was rendered from."""

    variables: List[str]
    paths: List[str]  # in the project; each stands for all that start with it


class Manifest(NamedTuple):
    revision: int
    time: float
    publisher: Maintainer
    message: str
    folder: str
    cluster: str
    is_sandbox: bool
    status_dir: str
    maintainers: List[Maintainer]
    engine: Archive
    python: Interpreter
    playbook: str
    files: Dict[str, str]  # the project's, each with a hash of its mode and bytes
    members: List[Member]
    layers: List[VariableLayer]
    extra_vars: Dict[str, Variable]
    gathers_facts: bool
    ansible_managed: str

    def member(self, target: str) -> Optional[Member]:
        return next((member for member in self.members if member.target == target), None)

    def variables_of(self, member: Member) -> Dict[str, Any]:
        layers = [*(self.layers[index].variables for index in member.layers), self.extra_vars]
        return {name: variable.value for layer in layers for name, variable in layer.items()}

    def digest_of(self, target: str, inputs: JobInputs) -> str:
        """Equal in two releases if they give the target's job the same settings."""
        member = self.member(target)
        if member is None or member.left:
            return ""
        known = self.variables_of(member)
        variables = {name: known[name] for name in inputs.variables if name in known}
        files = {path: digest for path, digest in self.files.items() if path.startswith(tuple(inputs.paths))}
        return hashlib.sha256(json.dumps([member.groups, variables, files], sort_keys=True).encode()).hexdigest()
