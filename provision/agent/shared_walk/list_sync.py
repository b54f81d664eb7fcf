"""The part of those who don't walk: syncing what a teammate's walk has listed for them."""

import functools
import itertools
import unicodedata
from typing import Any, Iterable, Iterator, List

from provision.agent.apply.actions import ReadContext
from provision.agent.shared_walk.list_job import LOOK, ListJob
from provision.agent.shared_walk.owner_lists import OwnerList, is_under
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.tools.walk.coordinator import Walk, root_orders
from provision.agent.tools.walk.folders import Opener
from provision.agent.tools.walk.job import ACT, Order
from provision.agent.tools.walk.overlay_walk import require_roots
from provision.agent.upkeep.fix import Fix, in_batches
from provision.agent.upkeep.perms_job import Policy
from provision.agent.upkeep.perms_sync import FixCollector, SyncPerms
from provision.agent.upkeep.ranking import parent_of

_NAMES_AT_ONCE = 200


class ListSync(SyncPerms):
    def __init__(self, sync: SyncPerms, listed: OwnerList) -> None:
        super().__init__(sync.roots, sync.policy, sync.all_links, sync.limits)
        self._listed = listed

    def _new_walk(self, policy: Policy, heartbeat: Heartbeat) -> Walk:
        return Walk(ListJob, policy, self.roots, self.limits, heartbeat)

    def _cover(self, walk: Walk, collector: FixCollector, context: ReadContext) -> None:
        collector.count_names = functools.partial(_count_names, walk.job.opener)
        trees = self._listed.to_walk()
        covered = set(trees)
        entries = (path for path in self._listed.entries if not (covered and is_under(path, covered)))
        walk.run(root_orders(0) if trees == [""] else itertools.chain(_orders(entries, False), _orders(trees, True)))
        require_roots(walk, context.view)
        collector.finish()


def _count_names(opener: Opener, names: List[Fix]) -> int:
    """Where case is ignored, one name in two spellings must not pass for all the names of a file."""
    paths = {fix.path for fix in names}
    if len({unicodedata.normalize("NFKD", path.casefold()) for path in paths}) == len(paths):
        return len(paths)
    return sum(_is_spelt_so(opener, path) for path in paths)


def _is_spelt_so(opener: Opener, path: str) -> bool:
    try:
        while path and path.rpartition("/")[2] in opener.by_path(0, parent_of(path)).names():
            path = parent_of(path)
    except OSError:
        return False
    return not path


def _orders(paths: Iterable[str], descends: bool) -> Iterator[Order]:
    items: List[Any] = []
    size = 0
    for folder, alike in itertools.groupby(paths, parent_of):
        for names in in_batches([path.rpartition("/")[2] or "." for path in alike], _NAMES_AT_ONCE):
            items.append([LOOK, folder, list(names), descends])
            size += len(names)
            if size >= _NAMES_AT_ONCE:
                yield [ACT, items]
                items, size = [], 0
    yield from [[ACT, items]] if items else []
