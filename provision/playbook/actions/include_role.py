from provision.agent.fields import BOOL, MAPPING, default, optional
from provision.playbook.actions.import_role import ImportRole


class IncludeRole(ImportRole):
    """Run a role when this task is reached. The task may loop, and the role's name may differ by target.

    Example:
        - include_role: {name: "{{ item }}"}
          loop: [links, caches]
    """

    apply = optional(MAPPING, "Keywords, such as tags, for the role's tasks.")
    public = default(BOOL, False, "Let the play's later tasks see its variables and defaults.")

    as_written = ("apply",)
