from typing import ClassVar, Sequence

from provision.agent.modules.setup import Setup


class GatherFacts(Setup):
    """Another name for `setup`.

    Example:
        - gather_facts: {gather_subset: [hardware]}
    """

    idle: ClassVar[Sequence[str]] = ("parallel",)
