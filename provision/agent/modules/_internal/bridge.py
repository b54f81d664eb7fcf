from typing import Any, Mapping, Type

from provision.agent.failure import Failure
from provision.agent.fields import FileTransfer
from provision.agent.module import M, Module
from provision.agent.modules._shared import facts
from provision.agent.sources import FILES
from provision.agent.steps import Steps
from provision.agent.tools.ansible.call import CallModule
from provision.agent.tools.ansible.program import Program
from provision.agent.view import View

_FACTS = {"pkg_mgr": facts.pkg_mgr, "service_mgr": facts.service_mgr}


class Bridge(Module):
    """Run a module that was written for Ansible. For `package` and the like, a fact chooses among several."""

    gives_facts = True

    @classmethod
    def load(cls: Type[M], sent: Mapping[str, Any], view: View, supply: FileTransfer) -> M:
        fact = sent["chosen_by"]
        manager = _FACTS[fact](view)[fact] if fact else ""
        chosen = sent["candidates"].get(manager) or sent["candidates"].get("")
        if chosen is None:
            raise Failure(f"this machine's package manager is {manager}, not {' or '.join(sent['candidates'])}")
        if "problem" in chosen:
            raise Failure(chosen["problem"])
        given = {**chosen.get("defaults", {}), **sent["given"]}
        arguments = {name: value for name, value in given.items() if name not in chosen.get("without", ())}
        sources = {name: FILES.load(source, view, supply).items[0] for name, source in sent["uploads"].items()}
        uploads = {name: item.content for name, item in sources.items() if item.content}
        return cls({"call": CallModule(Program.load(chosen["program"], supply), arguments, uploads, supply)})

    def run(self, view: View) -> Steps:
        call: CallModule = self.values["call"]
        return (yield from call)
