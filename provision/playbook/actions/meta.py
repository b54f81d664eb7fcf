from provision.agent.fields import Choice, required
from provision.playbook.action import Directive


class Meta(Directive):
    """Control the run itself.

    Example:
        - meta: flush_handlers
    """

    action = required(
        Choice(
            "flush_handlers", "noop", "end_host", "end_play", "end_batch", "end_role", "clear_facts", "reset_connection"
        ),
        "What to do.",
    )

    free_form = "action"
