from provision.agent.fields import TEXT, ListOf, required
from provision.agent.module import Query
from provision.agent.protocol import Result
from provision.agent.view import View


class PathFacts(Query):
    """Resolve the links in paths, as a job that is submitted from such a folder sees them.

    Sets the fact `real_paths`, which maps each path, as given, to its real path, or to null if it is missing.

    Example:
        - path_facts: {paths: [~/Backups, ~/projects]}
    """

    gives_facts = True

    paths = required(ListOf(TEXT), "The paths; `~` and `$VAR` are expanded.")

    def read(self, view: View) -> Result:
        real = {path: view.resolve(view.expand(path)) for path in self.paths}
        return {"ansible_facts": {"real_paths": {path: to if view.entry(to) else None for path, to in real.items()}}}
