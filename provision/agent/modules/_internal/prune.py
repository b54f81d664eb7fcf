"""Follows `UpdatePruneRecord` after a complete run, if the playbook has dropped something."""

from typing import List

from provision.agent.fields import ANY, BOOL, TEXT, required
from provision.agent.module import Module
from provision.agent.protocol import Claim
from provision.agent.prune.pruner import Pruner
from provision.agent.steps import Steps
from provision.agent.system.typed_json import from_json
from provision.agent.view import View


class Prune(Module):
    """Gives `removed` and `left_over`, as lists of descriptions."""

    run_id = required(TEXT, "This run.")
    playbook = required(TEXT, "Its name in the record.")
    target = required(TEXT, "The target's name.")
    used = required(ANY, "The run's claims that are not recorded.")
    remove = required(BOOL, "With false, only mention what is left over.")

    def run(self, view: View) -> Steps:
        return Pruner(view, self.run_id, self.playbook, self.target, self.remove).steps(
            from_json(List[Claim], self.used)
        )
