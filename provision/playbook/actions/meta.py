from provision.agent.fields import Choice, required
from provision.playbook.action import Directive

# These act on all of a play's targets, so the first one judges their condition.
FOR_ALL_TARGETS = ("end_play", "end_batch", "clear_host_errors", "refresh_inventory")


class Meta(Directive):
    """Control the run itself.

    Example:
        - meta: flush_handlers
    """

    action = required(
        Choice(
            *("flush_handlers", "noop", "end_host", "end_play", "end_batch", "end_role"),
            *("clear_facts", "clear_host_errors", "refresh_inventory", "reset_connection"),
        ),
        "What to do.",
    )

    free_form = "action"
