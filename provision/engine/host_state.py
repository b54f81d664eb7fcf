"""One target's state during one play."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from provision.agent.protocol import Result
from provision.engine.batch import Batch, Destination, reaching_target
from provision.engine.events import Activity, JobQueued, Position
from provision.engine.route_cache import RouteCache
from provision.engine.routes import become_of, setting
from provision.engine.sink import OperationSink
from provision.engine.variables import PlayVariables, RunVariables
from provision.errors import InputError
from provision.inventory.model import Target
from provision.playbook.handlers import handler_names, no_such_handler, notified_by
from provision.playbook.model import Exports, Play, Task
from provision.templating.markers import is_template
from provision.templating.scope import Scope


@dataclass
class TaskFailed(BaseException):
    """Unwinds to the nearest rescue. Not an Exception, since it may have to pass through a later task's template."""

    position: Position
    task: Task
    name: str
    result: Result


class HostPlayState:
    def __init__(
        self, known: RunVariables, name: str, play: Play, looks_ahead: bool, sink: OperationSink | None = None
    ) -> None:
        self.pool, self.name, self.play, self.sink = known.pool, name, play, sink
        self.looks_ahead = looks_ahead and self.pool.options.look_ahead is not False
        self.batch = Batch(lambda doing, output: self.pool.emit(Activity(name, doing, output)))
        self.exports = Exports(list(play.exports.roles), list(play.exports.handlers))
        self.variables = PlayVariables(
            known, name, play.context, play.variables, self.exports.roles, sink or self.batch
        )
        self.notified: set[Task] = set()
        self.claim_log = known.claim_logs.get(name)
        self.include_marks: Sequence[str] = ()  # of the includes that the walk is in
        self.is_reached_by_results = False  # as in a handler, or in a block with a rescue
        self._job_holders: list[Destination] = []  # may hold Slurm jobs
        self._routes = RouteCache(self.pool.options)
        self.tasks_run = 0  # not counting those skipped by a condition
        self.next_number = itertools.count().__next__

    def set_play_variables(self, everyone: Sequence[str], active: list[str], active_in_batch: list[str]) -> None:
        magic = self.variables.magic
        magic.update(ansible_play_name=self.play.name, ansible_play_hosts_all=everyone, ansible_play_hosts=active)
        magic.update(ansible_play_batch=active_in_batch, play_hosts=active_in_batch)

    def title_of(self, task: Task, scope: Scope) -> str:
        try:
            return task.titled(task.name and str(scope.render(task.name)))
        except InputError:
            return task.title

    def destination(self, task: Task, scope: Scope) -> tuple[Destination, str | None]:
        """Where the task runs, and the target that it is delegated to, if any."""
        keywords, inventory, options = task.context.settings, self.pool.inventory, self.pool.options
        delegate = setting(keywords, "delegate_to", scope)
        delegate = None if delegate in ("", self.name) else delegate and str(delegate)
        if delegate is None:
            target, layers = inventory.target(self.name), self.variables.layers(task.context)
        elif delegate in self.variables.hostvars:
            target, layers = inventory.target(delegate), self.variables.layers(task.context, delegate)
        else:
            target, layers = Target(delegate, []), [options.extra_vars, *task.context.variables]
        route = self._routes.route(target, layers, task.context.search_path, keywords)
        become = become_of(scope if delegate is None else Scope([*layers, scope]), keywords, options)
        if become and "ansible_become_method" not in (scope if delegate is None else Scope([*layers, scope])):
            setting(keywords, "become_method", scope)  # refuses all but sudo
        is_controller = route.endpoint.connection == "local" and not target.cluster
        destination = Destination(self.pool.connection(route), become, None, is_controller)
        if "slurm" in keywords:
            destination = self._with_job(destination, task, scope, scope if delegate is None else Scope(layers))
        return destination, delegate

    def _with_job(self, destination: Destination, task: Task, scope: Scope, target: Scope) -> Destination:
        from provision.engine.placement import job_request_of

        title = self.title_of(task, scope)
        job_request = job_request_of(
            task, scope, target, self.pool.options.check, lambda why: self.pool.emit(JobQueued(self.name, title, why))
        )
        destination = destination._replace(job_request=job_request)
        if job_request and not job_request.is_preview:
            others = [holder for holder in self._job_holders if holder.connection is not destination.connection]
            self._job_holders = [*others, destination]
        return destination

    def leave_blocks(self, task: Task | None) -> None:
        """Release the Slurm jobs of the blocks that `task` is not in."""
        inside = task and task.context.settings.get("slurm")
        for holder in list(self._job_holders):
            if not (inside and holder.job_request and inside.is_within(holder.job_request.placement)):
                self.batch.flush()
                self._job_holders.remove(holder)
                with reaching_target():
                    holder.connection.release()

    def batches_to(self, destination: Destination) -> bool:
        """A local agent costs no round trip, and its tasks change the same files that rendering reads."""
        return bool(self.pool.options.look_ahead) or destination.connection.route.endpoint.connection != "local"

    def surely_has_handlers(self, names: Sequence[str]) -> bool:
        """Whether `notify` will find them, whatever the variables are by then."""
        return all(
            any(
                name in handler_names(handler, None if is_template(handler.name) else handler.name)
                for handler in self.exports.handlers
            )
            for name in set(names)
        )

    def notify(self, names: Sequence[str], task: Task) -> None:
        if not names:
            return
        answers = []
        for handler in self.exports.handlers:
            try:
                name = handler.name and str(self.variables.scope(handler.context).render(handler.name))
            except InputError:
                name = handler.name
            answers.append((handler, name))
        for wanted in names:
            if not (found := notified_by(wanted, answers)):
                raise no_such_handler(wanted, answers, task)
            self.notified.update(found)
