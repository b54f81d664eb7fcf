from __future__ import annotations

from provision.agent.fields import ANY, default
from provision.agent.protocol import Result
from provision.playbook.action import Action
from provision.templating.scope import Scope


class Fail(Action):
    """Fail the target with a message.

    Example:
        - fail: {msg: Ask the lead to add you to the team group}
          when: team_group not in ansible_user_groups
    """

    msg = default(ANY, "Failed as requested from task", "The message.")

    def run(self, scope: Scope) -> Result:
        return {"failed": True, "msg": self.msg}
