"""Arguments that Ansible passes over, whatever their value."""

from typing import Any, ClassVar, Dict, Mapping, Sequence

from provision.agent.module import UNKNOWN, Module


class LenientModule(Module):
    may_be_empty: ClassVar[Sequence[str]] = ()  # for these, "" is the same as leaving them out
    unused_if_absent: ClassVar[Sequence[str]] = ()  # with `state: absent`, these are not even checked

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Dict[str, Any]:
        state = given.get("state")
        unused = cls.unused_if_absent if state == "absent" or state is UNKNOWN else ()
        used = {
            name: value
            for name, value in given.items()
            if name not in unused and not (name in cls.may_be_empty and value == "")
        }
        return super().parse(used)
