"""What one playbook has asked for on one target in this run, and which of its tasks gave no answer."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from weakref import WeakKeyDictionary

from provision.agent.prune.asked import Asked
from provision.engine.batch import Destination
from provision.errors import Place
from provision.playbook.model import Task

_MARKS: WeakKeyDictionary[Task, list[str]] = WeakKeyDictionary()


def marks_of(task: Task) -> list[str]:
    """What finds a task again in a later run: it keeps one mark if it is renamed, and another if it is edited."""
    return _MARKS.get(task) or _MARKS.setdefault(task, _marks(task))


def unsteady_marks_of(task: Task) -> list[str]:
    """For a task that read a variable which a later run may not set. That run can't tell that it held a result."""
    return [f"{mark}?" for mark in marks_of(task)]


def _marks(task: Task) -> list[str]:
    paths = [one[key] for one in task.arguments if isinstance(one, dict) for key in ("dest", "path") if key in one]
    titles = task.start_names[::2] if task.name else [repr((task.action, path)) for path in paths]
    texts = [*titles, repr((task.action, task.arguments, task.loop and task.loop.values))]
    return [hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:10] for text in texts]


class AccountClaims:
    def __init__(self, destination: Destination) -> None:
        self.destination = destination
        self.asked: list[Asked] = []


class ClaimLog:
    def __init__(self) -> None:
        self.unfinished_plays = 0
        self.accounts: dict[object, AccountClaims] = {}
        self._plays_begun = 0
        self._tasks: dict[Task, int] = {}  # with the number of the play
        self._is_decided: dict[Task, bool] = {}
        self._left_something_out: set[Task] = set()
        self._run_in_full: dict[tuple[int, Place], list[Task]] = {}

    def begin_play(self) -> None:
        self._plays_begun += 1
        self.unfinished_plays += 1

    def expect(self, tasks: Iterable[Task]) -> None:
        """A task that is never reached, such as a handler, keeps what it once made."""
        self._tasks.update(dict.fromkeys(tasks, self._plays_begun))

    def account(self, destination: Destination) -> AccountClaims:
        """Several connections can lead to one account, if tasks differ in a setting such as the umask."""
        route, become = destination.connection.route, destination.become
        login = (route.endpoint.connection == "local", route.endpoint.hosts, route.endpoint.port, route.endpoint.user)
        key = (login, route.via and route.via.user, become and become.user, route.settings.state_dir)
        return self.accounts.get(key) or self.accounts.setdefault(
            key, AccountClaims(destination._replace(job_request=None))
        )

    def note(self, task: Task, is_decided: bool, was_skipped: bool) -> None:
        """`is_decided`: the task asked for all that it wants."""
        self.expect([task])
        self._is_decided[task] = is_decided and self._is_decided.get(task, True)
        if was_skipped or task.loop or task.included:
            self._left_something_out.add(task)
        if is_decided and not was_skipped:
            self._run_in_full.setdefault((self._plays_begun, task.place), []).append(task)

    @property
    def undecided(self) -> list[list[str]]:
        """The marks of each task that may still want what it made."""
        tasks = [task for task in self._tasks if not self._is_decided.get(task) and not self._has_twin(task)]
        return [*map(marks_of, tasks), *map(unsteady_marks_of, self._left_something_out)]

    def _has_twin(self, task: Task) -> bool:
        """Whether it ran elsewhere in its play with the same variables, as in a role that is listed twice."""
        same = self._run_in_full.get((self._tasks[task], task.place), [])
        twins = (other.context for other in same if other is not task)
        own = (task.context.parameters, task.context.variables)
        return any((other.parameters, other.variables) == own for other in twins)
