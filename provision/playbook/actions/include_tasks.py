from provision.agent.fields import MAPPING, PATH, optional, required
from provision.playbook.action import Directive


class IncludeTasks(Directive):
    """Run a file's tasks when this task is reached. The task may loop, and the file's name may differ by target.

    Example:
        - include_tasks: "{{ shell }}.yml"
    """

    file = required(PATH, "The file of tasks.")
    apply = optional(MAPPING, "Keywords, such as tags, for the included tasks.")

    free_form = "file"
    as_written = ("apply",)
