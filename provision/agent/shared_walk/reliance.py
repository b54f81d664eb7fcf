"""An account's private record of whose walks it has relied on. An empty list can't be told from a forged one, so
within each week a second person's walk, or the account's own, must have had its say."""

import hashlib
import os
from typing import Dict, Iterator, List, NamedTuple, Optional

from provision.agent.failure import Failure
from provision.agent.schedules.schedule import dumps, loads
from provision.agent.schedules.status_dir import replace_file
from provision.agent.shared_walk.area import SharedArea
from provision.agent.shared_walk.history import DAY
from provision.agent.system.disk import make_state_folder
from provision.agent.system.typed_json import Malformed, from_json, to_json
from provision.agent.view import View

FORMAT = 1
# Between the two, a night is left for a second walk that outlasts the others' patience.
WANTS_SECOND_WALK, NEEDS_SECOND_WALK = 5.5 * DAY, 6.5 * DAY
_KEPT_WALKERS = 8


class Reliance(NamedTuple):
    root: str
    key: str
    since: float  # when the account began to take part
    walks: Dict[str, float]  # by walker, the account included: when the newest one that it has acted on began
    run: str = ""  # the last one, whose later tasks read the same walks
    files: List[str] = []  # noqa: RUF012 - those walks, newest first
    waited: float = 0  # seconds, in that run; all its areas share one allowance, as a Slurm job has a time limit

    def with_walks(self, walks: Dict[str, float], me: str) -> "Reliance":
        ranked = sorted({**self.walks, **walks}.items(), key=lambda walk: (walk[0] != me, -walk[1]))
        return self._replace(walks=dict(ranked[:_KEPT_WALKERS]))

    def unconfirmed_for(self, me: str, now: float) -> float:
        """For how many seconds it has had only one teammate's word."""
        newest = sorted(self.walks.values(), reverse=True)
        # A clock that was set back must not put the next look off.
        return abs(now - max(self.since, self.walks.get(me, 0), *newest[1:2]))

    def is_own_walk_due(self, me: str, now: float, days: int) -> bool:
        """The first one comes up to half the time earlier, so that those who joined together don't walk together."""
        earlier = hashlib.sha1(dumps([me, self.key])).digest()[0] / 512 * days * DAY
        return days > 0 and abs(now - self.walks.get(me, self.since - earlier)) > (days - 0.5) * DAY


def _folder(view: View) -> str:
    return os.path.join(view.resolve(view.state_dir, to_write=True), "walks")


def _read(view: View, path: str) -> Optional[Reliance]:
    """None if there is none. Raises ValueError for one that can't be used."""
    entry = view.entry(path, follow=False)
    if entry is None:
        return None
    try:
        record = loads(view.read(path) or b"") if entry.uid == os.geteuid() and not entry.mode & 0o022 else None
        if isinstance(record, dict) and record.get("format") == FORMAT:
            return from_json(Reliance, record)
    except (Failure, Malformed, RecursionError):
        pass
    raise ValueError(path)


def load_reliance(view: View, area: SharedArea, now: float) -> Reliance:
    """It holds nothing that a walk doesn't renew, so one that can't be used is simply overdue."""
    try:
        found = _read(view, os.path.join(_folder(view), f"{area.key}.json"))
    except ValueError:
        return Reliance(area.root.path, area.key, 0, {})
    return (found or Reliance("", "", now, {}))._replace(root=area.root.path, key=area.key)


def save_reliance(view: View, reliance: Reliance) -> None:
    folder = _folder(view)
    make_state_folder(folder)
    replace_file(os.path.join(folder, f"{reliance.key}.json"), dumps({"format": FORMAT, **to_json(reliance)}), 0o600)


def used_in_run(view: View, run: str) -> Iterator[Reliance]:
    folder = _folder(view)
    for name in view.names(folder) if view.entry(folder) else ():
        try:
            reliance = _read(view, os.path.join(folder, name))
        except ValueError:
            continue
        yield from [reliance] if reliance and reliance.run == run else []
