from provision.agent.fields import BOOL, TEXT, default, required
from provision.playbook.action import Directive


class ImportRole(Directive):
    """Put a role's tasks here when the playbook is read. This task's keywords apply to each of them.

    Example:
        - import_role: {name: links}
    """

    name = required(TEXT, "The role.", aliases=["role"])
    tasks_from = default(TEXT, "main", "The file to read in its `tasks/`.")
    vars_from = default(TEXT, "main", "The file to read in its `vars/`.")
    defaults_from = default(TEXT, "main", "The file to read in its `defaults/`.")
    handlers_from = default(TEXT, "main", "The file to read in its `handlers/`.")
    allow_duplicates = default(BOOL, True, "Run it even if it has run in this play with the same parameters.")
    rolespec_validate = default(BOOL, True, "Check its variables against its `meta/argument_specs.yml`.")
    public = default(BOOL, True, "Let the play's other tasks see its variables and defaults.")
