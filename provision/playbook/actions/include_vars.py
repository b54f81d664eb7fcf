from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from provision.agent.failure import Failure
from provision.agent.fields import BOOL, INT, PATH, TEXT, Choice, ListOf, default, optional
from provision.agent.protocol import Result
from provision.playbook.action import Action
from provision.playbook.files import load_variables
from provision.templating.filters.mappings import combine
from provision.templating.scope import Scope


class IncludeVars(Action):
    """Load variables from a file or folder on the controller.

    Example:
        - include_vars: "{{ ansible_os_family }}.yml"
    """

    file = optional(PATH, "The file, looked for in `vars/` and beside the role and the playbook.")
    dir = optional(PATH, "A folder whose files are loaded in name order.")
    name = optional(TEXT, "Put the variables under this one.")
    depth = default(INT, 0, "How many levels of `dir` to read; 0 means all.")
    files_matching = optional(TEXT, "Read only the files of `dir` whose names match this regular expression.")
    ignore_files = default(ListOf(TEXT), [], "Regular expressions for the ends of names to leave out.")
    extensions = default(ListOf(TEXT), ["json", "yaml", "yml"], "The extensions of the files to read.")
    ignore_unknown_extensions = default(BOOL, False, "Skip files with other extensions instead of failing.")
    hash_behaviour = default(
        Choice("merge", "replace"), "replace", "How a mapping is combined with an earlier one of the same name."
    )

    free_form = "file"
    exclusive = one_of = (("file", "dir"),)
    sets = "included"

    def run(self, scope: Scope) -> Result:
        scope.flush()
        files = [scope.find(self.file, "vars")] if self.file else self._files_in(scope.find(self.dir or "", "vars"))
        variables: dict[str, Any] = {}
        for file in files:
            variables.update(load_variables(file))
        variables = {self.name: variables} if self.name else variables
        if self.hash_behaviour == "merge":
            variables = combine({name: scope.written(name) for name in variables}, variables, recursive=True)
        return {"ansible_facts": variables, "ansible_included_var_files": [str(file.absolute()) for file in files]}

    def _files_in(self, folder: Path) -> list[Path]:
        files = []
        for file in sorted(folder.rglob("*"), key=lambda path: (path.parent, path.name)):
            too_deep = 0 < self.depth < len(file.relative_to(folder).parts)
            ignored = any(re.search(f"{pattern}$", file.name) for pattern in self.ignore_files)
            if file.is_dir() or too_deep or ignored or not re.search(self.files_matching or "", file.name):
                continue
            if file.suffix[1:] in self.extensions:
                files.append(file)
            elif not self.ignore_unknown_extensions:
                raise Failure(f"{file} has none of the extensions {', '.join(self.extensions)}; see ignore_files")
        return files
