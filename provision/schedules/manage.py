"""Adding, removing, running and listing schedules on the chosen targets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from provision.agent.protocol import MALFORMED_MESSAGE, Operation, Reply, Result
from provision.agent.system.typed_json import to_json
from provision.engine import results
from provision.engine.events import Activity, ItemResult, PlayStarted, TaskFinished, status_of
from provision.engine.pool import ConnectionPool
from provision.engine.runner import PlannedPlay
from provision.engine.variables import RunVariables
from provision.errors import AgentError, Place
from provision.playbook.loader import Loader
from provision.playbook.model import Context, Exports, Play
from provision.playbook.tasks import read_task
from provision.playbook.validation import PlayAnalysis
from provision.schedules import settings
from provision.schedules.area_question import area_question, has_left
from provision.schedules.inspection import ScheduleListing, answer_of, listing_of
from provision.source.values import Map, Text

_REQUESTS = "provision.agent.modules._internal"
LISTED_ENTRIES = 100  # of each person who has left, unless all are asked for


def schedule_play(title: str, names: Sequence[str], folder: Path, arguments: Mapping[str, Any]) -> PlannedPlay:
    """A play of one `schedule` task, so that the command previews, journals and reports like any run."""
    place, context = Place("provision schedule"), Context(folder)
    given, written = Map(place), Map(place)
    given.update({name: value for name, value in arguments.items() if value is not None})
    written.update({"name": title, Text("schedule", place): given})
    play = Play(place, "Schedule", "all", context, {}, (), (read_task(written, context),), Exports())
    return PlannedPlay(play, Loader({}, []), PlayAnalysis(), list(names), in_step=False)


class Schedules:
    def __init__(self, pool: ConnectionPool, names: Sequence[str]) -> None:
        """Raises InputError, before any login, if a target's connection variables are wrong."""
        self._pool, self._names, self._known = pool, names, RunVariables(pool)
        self._destinations = {name: self._known.destination(name) for name in names}

    def _ask(self, name: str, request: str, doing: str, **arguments: Any) -> Reply:
        given = {key: value for key, value in arguments.items() if value is not None}
        operation = Operation(f"{_REQUESTS}.{request}", given, name=doing)
        return self._destinations[name].run_one(
            operation, lambda output: self._pool.emit(Activity(name, doing, output))
        )

    def _read(self, name: str, request: str, doing: str, **arguments: Any) -> Result:
        result = self._ask(name, request, doing, **arguments).result
        if result.get("failed"):
            raise AgentError(str(result.get("msg")))
        return result

    def survey(self, with_team: bool, max_entries: int = LISTED_ENTRIES) -> dict[str, ScheduleListing]:
        found: dict[str, ScheduleListing] = {}
        inventory, asked = self._pool.inventory, dict[object, str]()
        gone = [name for name in inventory.targets if has_left(inventory, name)] if with_team else []

        def look(name: str) -> None:
            scope, cluster = self._known.of_target(name, None, {}), inventory.target(name).cluster
            folder, releases = (
                (settings.status_dir(scope), settings.release_folder(scope)) if with_team else (None, None)
            )
            result = self._read(
                name, "schedules:ListSchedules", "reading schedules", status_dir=folder, releases=releases
            )
            listing = listing_of(result, folder)
            # One reader of a status folder is enough, and all of a large team may have been chosen.
            if folder and not listing.board_error and asked.setdefault((cluster or name, folder), name) == name:
                logins = [inventory.login(one) for one in gone if inventory.target(one).cluster == cluster]
                question, problem = area_question(listing, scope, list(filter(None, logins)), max_entries)
                result = self._read(name, "areas:ReportAreas", "reading usage", question=to_json(question))
                listing = listing._replace(walks=answer_of(result), limits_error=problem)
            found[name] = listing

        self._pool.each_target(self._names, look, finish=True)
        return {name: found[name] for name in self._names if name in found}

    def run(self, schedule: str) -> None:
        def run(name: str) -> None:
            title = f"Run the schedule {schedule}"
            reply = self._ask(name, "schedules:RunNow", title, run_id=self._pool.options.run, schedule=schedule)
            steps = [_step_of(sent) for sent in reply.result.pop("steps", [])]
            steps += [(title, reply, False)] if reply.result.get("failed") else []
            home = self._destinations[name].connection.home
            for index, (task, told, ignored) in enumerate(steps):
                result = results.with_notices(told)
                event = TaskFinished(
                    name, (index,), task, status_of(result), result, [ItemResult(None, told)], home=home
                )
                self._pool.emit(event._replace(ignored=ignored))

        self._pool.emit(PlayStarted(f"Schedule {schedule}", list(self._names)))
        self._pool.each_target(self._names, run, finish=True)


def _step_of(sent: Any) -> tuple[str, Reply, bool]:
    try:
        return str(sent["name"]), Reply.parse(sent["reply"]), sent["status"] == "ignored"
    except MALFORMED_MESSAGE:
        raise AgentError("the job's report is invalid; add the schedule again") from None
