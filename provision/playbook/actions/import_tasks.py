from provision.agent.fields import PATH, required
from provision.playbook.action import Directive


class ImportTasks(Directive):
    """Put a file's tasks here when the playbook is read. This task's keywords apply to each of them.

    Example:
        - import_tasks: links.yml
    """

    file = required(PATH, "The file of tasks. Its name can use extra, play and role variables, but not a target's.")

    free_form = "file"
