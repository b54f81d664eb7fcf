from __future__ import annotations

from pathlib import Path
from typing import Any

from provision.agent.fields import BOOL, INT, PATH, TEXT, Choice, ListOf, default, optional
from provision.agent.protocol import Result
from provision.errors import InputError
from provision.playbook.action import Action
from provision.playbook.files import load_variables
from provision.templating.filters.mappings import combine
from provision.templating.filters.text import compiled
from provision.templating.scope import Scope


class _Words(ListOf[str]):
    def parse(self, value: Any) -> list[Any]:
        return super().parse(value.split() if isinstance(value, str) else value)


class IncludeVars(Action):
    """Load variables from a file or folder on the controller.

    Example:
        - include_vars: "{{ ansible_os_family }}.yml"
    """

    file = optional(PATH, "The file, looked for in `vars/` and beside the role and the playbook.")
    dir = optional(PATH, "A folder whose files are loaded in name order.")
    name = optional(TEXT, "Put the loaded variables into a mapping with this name.")
    depth = default(INT, 0, "How many levels of `dir` to read; 0 means all.")
    files_matching = optional(TEXT, "Read only the files of `dir` whose names match this regular expression.")
    ignore_files = default(
        _Words(TEXT), [], "Leave out files whose names end in a match of one of these regular expressions."
    )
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
        files: list[Path] = []
        variables: dict[str, Any] = {}
        try:
            files = [scope.find(self.file, "vars")] if self.file else self._files_in(self._folder(scope))
            for file in files:
                variables.update(load_variables(file))
        except (InputError, ValueError) as error:
            nothing: dict[str, Any] = {self.name: {}} if self.name else {}
            fields = {"message": str(error), "ansible_facts": nothing, "ansible_included_var_files": []}
            return {"failed": True, "msg": str(error), **fields}
        variables = {self.name: variables} if self.name else variables
        if self.hash_behaviour == "merge":
            variables = combine({name: scope.written(name) for name in variables}, variables, recursive=True)
        return {"ansible_facts": variables, "ansible_included_var_files": [str(file.absolute()) for file in files]}

    def _folder(self, scope: Scope) -> Path:
        """A role looks in its `vars/` first, and a play beside itself."""
        name = self.dir or ""
        beside = [] if "role_path" in scope else [path for path in scope.candidates(name, "") if path.is_dir()]
        folder = beside[0] if beside else scope.find(name, "vars")
        if not folder.is_dir():
            raise ValueError(f"{folder} is not a folder; name it with `file`")
        return folder

    def _files_in(self, folder: Path) -> list[Path]:
        files, wanted = [], compiled(self.files_matching or "")
        unwanted = [compiled(f"{pattern}$") for pattern in self.ignore_files]
        for file in sorted(folder.rglob("*"), key=lambda path: (path.parent, path.name)):
            too_deep = 0 < self.depth < len(file.relative_to(folder).parts)
            ignored = any(pattern.search(file.name) for pattern in unwanted)
            if file.is_dir() or too_deep or ignored or not wanted.search(file.name):
                continue
            if file.suffix[1:] in self.extensions:
                files.append(file)
            elif not self.ignore_unknown_extensions:
                raise ValueError(f"{file} has none of the extensions {', '.join(self.extensions)}; see ignore_files")
        return files
