"""The targets of one play, advanced independently or in lock step."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from provision.engine.batch import ConnectionLost
from provision.engine.events import TargetDone
from provision.engine.host_state import HostPlayState, TaskFailed
from provision.engine.variables import RunVariables
from provision.engine.walker import NextTask, SharedPlayState, Walk, Walker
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
        self.shared = SharedPlayState()
        for handler in play.exports.handlers:
            self.shared.number(handler.place)
        self._active, self._active_in_batch = list[str](), list[str]()
        self._update_active()

    def _update_active(self) -> None:
        gone = self._pool.failed | self.shared.ended
        self._active[:] = [name for name in self._everyone if name not in gone]
        self._active_in_batch[:] = [name for name in self._names if name not in gone]

    def _walk(self, name: str, looks_ahead: bool) -> Walk:
        host_state = HostPlayState(self._known, name, self._play, looks_ahead)
        host_state.set_play_variables(self._everyone, self._active, self._active_in_batch)
        yield from Walker(host_state, self._loader, self.shared).walk()

    def _advance(self, name: str, walk: Iterator[NextTask]) -> NextTask | None:
        """Run the target's next task. Returns the one after it, or None at the end of the play."""
        try:
            self._pool.checkpoint()
            return next(walk)
        except (StopIteration, Interrupted):
            pass
        except TaskFailed:
            self._pool.failed.add(name)
        except ConnectionLost as lost:
            self._pool.lose(name, lost.error)
        except InputError as error:
            self._pool.lose(name, error)
        self._on_done(name)
        self._pool.emit(TargetDone(name))
        return None

    def run_independently(self) -> None:
        def run(name: str) -> None:
            walk = self._walk(name, looks_ahead=True)
            while self._advance(name, walk):
                pass

        self._pool.each(self._names, run)

    def run_in_step(self) -> None:
        walks = {name: self._walk(name, looks_ahead=False) for name in self._names}
        next_tasks: dict[str, NextTask] = {}

        def advance(name: str) -> None:
            next_tasks.pop(name, None)
            if next_task := self._advance(name, walks[name]):
                next_tasks[name] = next_task

        self._pool.each(self._names, advance)
        while next_tasks:
            position = min(next_task.position for next_task in next_tasks.values())
            due = [name for name in self._names if name in next_tasks and next_tasks[name].position == position]
            next_task = next_tasks[due[0]]
            self._pool.each(
                due[:1] if next_task.alone and position not in self.shared.ran_once else due,
                advance,
                next_task.throttle,
            )
            self._update_active()
            self.shared.has_ended |= self.has_lost_too_many()

    def has_lost_too_many(self) -> bool:
        lost, limit = sum(name in self._pool.failed for name in self._names), self._play.max_fail_percentage
        return (
            lost == len(self._names)
            or bool(self.shared.fatal and lost)
            or (limit is not None and lost * 100 > limit * len(self._names))
        )
