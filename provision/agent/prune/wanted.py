"""Whether something that a playbook has dropped is still wanted under another name, or by another kind of task."""

import contextlib
from typing import Dict, Iterable, List, Optional

from provision.agent.failure import Failure
from provision.agent.filesystem import FILE, is_within
from provision.agent.journal import claims
from provision.agent.protocol import Claim
from provision.agent.prune import file_parts
from provision.agent.prune.record import Item
from provision.agent.system.lines import Lines
from provision.agent.view import View


class StillWanted:
    def __init__(self, view: View, items: Iterable[Item], used: List[Claim]) -> None:
        """`used` is what this run touched besides its recorded claims."""
        self._view = view
        self._trees = [self._real(claim.path) for claim in used if claim.kind == claims.TREE]
        unrecorded = [Item(claim.kind, claim.path, claim.name, [claim.digest], []) for claim in used]
        self._by_place: Dict[str, List[Item]] = {}
        for item in [*(item for item in items if item.is_wanted), *unrecorded]:
            if item.kind not in claims.CRON_ENTRIES:
                for place in {self._real(item.path), self._real(item.path, follow=False)}:
                    self._by_place.setdefault(place, []).append(item)

    def _real(self, path: str, follow: bool = True) -> str:
        with contextlib.suppress(Failure, OSError):
            return self._view.resolve(path, follow)
        return path

    def _place(self, item: Item) -> str:
        return self._real(item.path, follow=item.kind in claims.FILE_PARTS)

    def twin(self, item: Item) -> Optional[Item]:
        """The same thing by another path, as after its file was moved and a link put in its place."""
        place = self._place(item)
        alike = (other for other in self._by_place.get(place, []) if other.askers and self._place(other) == place)
        return next((other for other in alike if other._replace(path=item.path).key == item.key), None)

    def needs(self, item: Item) -> bool:
        if item.kind in claims.CRON_ENTRIES:
            return False
        place = self._place(item)
        here = self._by_place.get(place, [])
        if any(is_within(place, tree) for tree in self._trees):
            return True
        if item.kind == claims.LINK:
            paths = {other.path for others in self._by_place.values() for other in others}
            return any(self._leads_through(path, place) for path in paths)
        if item.kind == claims.FOLDER:
            return any(is_within(other, place) for other in self._by_place)
        if item.kind not in claims.FILE_PARTS or not here:
            return bool(here)
        if self._view.kind(place) != FILE:
            return False
        content = self._view.content(place)
        if any(other.kind == claims.FILE and content.sha1 in other.digests for other in here):
            return True  # a task writes the whole file, with this in it
        if any(other._replace(path=item.path).key == item.key for other in here):
            return True
        return file_parts.overlaps(item, here, Lines(content.read()))

    def _leads_through(self, path: str, link: str) -> bool:
        with contextlib.suppress(Failure, OSError):
            return self._view.leads_through(path, link)
        return False
