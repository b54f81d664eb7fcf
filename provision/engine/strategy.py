"""The targets of one play, advanced independently or in lock step."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from provision.engine.batch import Lost
from provision.engine.events import TargetDone
from provision.engine.host_state import HostPlayState, TaskFailed
from provision.engine.variables import RunVariables
from provision.engine.walker import Board, Turn, Walk, Walker
from provision.errors import InputError, Interrupted
from provision.playbook.loader import Loader
from provision.playbook.model import Play


class PlayStrategy:
    def __init__(
        self,
        known: RunVariables,
        play: Play,
        loader: Loader,
        names: Sequence[str],
        everyone: Sequence[str],
        on_done: Callable[[str], None],
    ) -> None:
        """`names` is one `serial` batch of `everyone`."""
        self._known, self._pool, self._play, self._loader = known, known.pool, play, loader
        self._names, self._everyone, self._on_done = names, everyone, on_done
        self.board = Board()
        for handler in play.exports.handlers:
            self.board.number(handler.place)
        self._standing, self._standing_here = list[str](), list[str]()
        self._count_standing()

    def _count_standing(self) -> None:
        self._standing[:] = [name for name in self._everyone if name not in self._pool.failed]
        self._standing_here[:] = [name for name in self._names if name not in self._pool.failed]

    def _walk(self, name: str, looks_ahead: bool) -> Walk:
        host_state = HostPlayState(self._known, name, self._play, looks_ahead)
        host_state.set_play_variables(self._everyone, self._standing, self._standing_here)
        yield from Walker(host_state, self._loader, self.board).walk()

    def _advance(self, name: str, walk: Iterator[Turn]) -> Turn | None:
        """Run the target's next task. Returns the one after it, or None at the end of the play."""
        try:
            if self._pool.interrupted.is_set():
                raise Interrupted()
            return next(walk)
        except (StopIteration, Interrupted):
            pass
        except TaskFailed:
            self._pool.failed.add(name)
        except Lost as lost:
            self._pool.lose(name, lost.error)
        except InputError as error:
            self._pool.lose(name, error)
        self._on_done(name)
        self._pool.emit(TargetDone(name))
        return None

    def run_freely(self) -> None:
        def run(name: str) -> None:
            walk = self._walk(name, looks_ahead=True)
            while self._advance(name, walk):
                pass

        self._pool.each(self._names, run)

    def run_in_step(self) -> None:
        walks = {name: self._walk(name, looks_ahead=False) for name in self._names}
        turns: dict[str, Turn] = {}

        def advance(name: str) -> None:
            turns.pop(name, None)
            if turn := self._advance(name, walks[name]):
                turns[name] = turn

        self._pool.each(self._names, advance)
        while turns:
            position = min(turn.position for turn in turns.values())
            due = [name for name in self._names if name in turns and turns[name].position == position]
            turn = turns[due[0]]
            self._pool.each(
                due[:1] if turn.alone and position not in self.board.ran_once else due, advance, turn.throttle
            )
            self._count_standing()
            self.board.has_ended |= self.has_lost_too_many()

    def has_lost_too_many(self) -> bool:
        lost, limit = sum(name in self._pool.failed for name in self._names), self._play.max_fail_percentage
        return (
            lost == len(self._names)
            or bool(self.board.fatal and lost)
            or (limit is not None and lost * 100 > limit * len(self._names))
        )
