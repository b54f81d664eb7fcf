from provision.agent.fields import TEXT, ListOf, required
from provision.agent.module import Query
from provision.agent.protocol import Result
from provision.agent.system.storage_identity import storage_id
from provision.agent.view import View


class AreaFacts(Query):
    """Find out which folders are the same storage, so that only one of the targets that share a folder works on it.

    Sets the fact `area_ids`, which maps each path, as given, to an id. A folder has the same id under all its names,
    and on all machines that mount it from one server.

    Example:
        - area_facts: {paths: [$TEAM_WORK, $TEAM_SCRATCH]}
    """

    gives_facts = True

    paths = required(ListOf(TEXT), "The folders; `~` and `$VAR` are expanded. They need not exist.")

    def read(self, view: View) -> Result:
        return {"ansible_facts": {"area_ids": {path: _id_of(view, path) for path in self.paths}}}


def _id_of(view: View, path: str) -> str:
    real = view.resolve(view.expand(path))
    entry = view.entry(real)
    return storage_id(real, entry.inode if entry else None)
