"""The modules and variables of a mixture."""

from typing import Dict, Iterable, Iterator, List, Optional

from provision.agent.apply.actions import ReadContext
from provision.agent.envs.activation import Variables, module_lines, variables_after
from provision.agent.envs.bisect.changes import BAD, GOOD, Change
from provision.agent.envs.capture import recorded_variables
from provision.agent.envs.diff import Difference
from provision.agent.envs.model import MODULE, VARIABLE, Snapshot
from provision.agent.envs.path_rewriting import PathRewriter
from provision.agent.failure import Failure
from provision.agent.system.redact import MARK


class TrialVariables:
    def __init__(self, snapshots: Dict[str, Snapshot], prefix: str, context: ReadContext) -> None:
        self._snapshots, self._prefix, self._context = snapshots, prefix, context
        self.module_problem = ""  # if there is one, the variables that the modules set stand in for them
        here = context.view.environment
        loaded, wanted = list(filter(None, here.get("LOADEDMODULES", "").split(":"))), snapshots[GOOD].modules
        unwanted = [name for name in reversed(loaded) if name not in wanted]
        start = self._tried(here, unwanted, [name for name in wanted if name not in loaded]) or here
        self._good = self._with_values(start, GOOD, {*recorded_variables(start), *snapshots[GOOD].variables})

    def changes(self, found: List[Difference]) -> Iterator[Change]:
        """A variable is left out if the modules alone give it its new value."""
        old, new = ({name.partition("/")[0]: name for name in self._snapshots[side].modules} for side in (GOOD, BAD))
        names = [one.name for one in found if one.kind == MODULE]
        modules = [
            Change(MODULE, name, old.get(name, ""), new.get(name, "")) for name in {**old, **new} if name in names
        ]
        loaded = None if self.module_problem else self._tried(self._good, *_swaps(modules))
        yield from [] if loaded is None else modules
        for name in (one.name for one in found if one.kind == VARIABLE):
            if loaded is None or self._with_values(loaded, BAD, [name]) != loaded:
                was, now = (self._snapshots[side].variables.get(name, "") for side in (GOOD, BAD))
                yield Change(VARIABLE, name, was, now)

    def of(self, made: List[Change]) -> Variables:
        loaded = self._with_modules(self._good, *_swaps([change for change in made if change.kind == MODULE]))
        return self._with_values(loaded, BAD, [change.name for change in made if change.kind == VARIABLE])

    def _tried(self, variables: Variables, unloaded: List[str], loaded: List[str]) -> Optional[Variables]:
        try:
            return self._with_modules(variables, unloaded, loaded)
        except Failure as failure:
            self.module_problem = failure.message.partition("\n")[0].rstrip(":")
            return None

    def _with_modules(self, variables: Variables, unloaded: List[str], loaded: List[str]) -> Variables:
        lines = module_lines(loaded, unloaded)
        return variables_after(lines, self._context.view, variables, self._context.heartbeat)

    def _with_values(self, variables: Variables, side: str, names: Iterable[str]) -> Variables:
        """A value whose credential was not stored stays as this account has it."""
        snapshot, variables = self._snapshots[side], dict(variables)
        places = PathRewriter(snapshot.places)
        for name in names:
            if name not in snapshot.variables:
                variables.pop(name, None)
            elif MARK not in snapshot.variables[name]:
                variables[name] = places.rewrite_text(snapshot.variables[name], self._prefix)
        return variables


def _swaps(modules: List[Change]) -> List[List[str]]:
    return [[one.old for one in reversed(modules) if one.old], [one.new for one in modules if one.new]]
