"""What the controller tells the agent of one run of a playbook. Importing this loads none of the agent's work."""

from typing import List, NamedTuple

from provision.agent.protocol import Claim


class Asked(NamedTuple):
    """A claim, with what the controller knows of its task."""

    claim: Claim
    tasks: List[str]  # marks of the task, and of the includes that led to it
    hidden: bool = False
    exempt: bool = False


class RunOfPlaybook(NamedTuple):
    run: str
    playbook: str
    target: str
    is_complete: bool
    asked: List[Asked]
    undecided: List[List[str]]  # the marks of each task that may still want what it made, though it did not ask
