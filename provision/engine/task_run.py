"""One task on one target: its loop, conditions and retries, and what its result does to the run."""

from __future__ import annotations

import contextlib
import functools
from typing import Any

from provision.agent.fields import INT
from provision.agent.module import Module
from provision.agent.protocol import Operation, Reply, Result
from provision.engine import calls, loops, results
from provision.engine.action_host import ActionHost
from provision.engine.batch import ConnectionLost, Destination
from provision.engine.events import Causes, ItemResult, Position, TaskFinished, Warned, status_of
from provision.engine.failure_causes import failure_causes
from provision.engine.host_state import HostPlayState, TaskFailed
from provision.engine.result_conditions import ResultConditions
from provision.engine.routes import converted, setting
from provision.engine.task_call import Call
from provision.engine.task_claims import TaskClaims
from provision.errors import InputError, UndefinedVariable
from provision.playbook.action import Action
from provision.playbook.arguments import RefusedArguments, parse_arguments, spec_of
from provision.playbook.catalog import bridged_name
from provision.playbook.keywords import SECONDS, as_list
from provision.playbook.model import Task
from provision.source.project import current_project
from provision.templating.scope import Scope
from provision.transport.session import OfferedFiles


class TaskRun:
    def __init__(self, host_state: HostPlayState, task: Task, position: Position, rescuable: bool) -> None:
        self.host_state, self.task, self.position, self._rescuable = host_state, task, position, rescuable
        self.calls: list[Call] = []
        self._batch, self._options = host_state.batch, host_state.pool.options
        self._number = host_state.next_number()
        self._name, self._is_loop, self._is_urgent = task.title, False, not host_state.looks_ahead
        self._ignores_errors = False
        self._no_log = bool(task.context.settings.get("no_log"))  # until it is rendered, assume the worst
        self._notify: list[str] = []
        self._destination: Destination | None = None
        self.claims = TaskClaims(host_state, task)
        self._conditions = ResultConditions(task, host_state.variables)

    def start(self) -> None:
        """Render the task and queue it. It is finished at once only if what comes next depends on it."""
        if self._is_needless_gathering():
            self.claims.finish(has_failed=False)
            return
        try:
            self._batch.retrying(self._render)
        except InputError as error:
            self.fail(error)
        else:
            self._queue_finish()

    def _is_needless_gathering(self) -> bool:
        is_gathering = self.task.implied and self.task.action == "setup"
        has_facts = self.host_state.variables.memory.has_gathered
        return is_gathering and has_facts and current_project().run_settings.gathers_once

    def fail(self, error: InputError) -> None:
        self._read_keywords_if_possible(self._scope())
        self._is_loop, self.calls = False, [Call({}, reply=Reply.failure(str(error)))]
        self._queue_finish()

    def _queue_finish(self) -> None:
        self.claims.mark_variables([call.reply for call in self.calls])
        is_unfinished = self._batch.is_waiting
        self._batch.then(self._finish)
        if is_unfinished:
            self._batch.may_notify |= bool(self._notify)
            self._promise()
        has_failed = any(call.reply and call.reply.result.get("failed") for call in self.calls)
        may_fail_here = has_failed or not self.host_state.surely_has_handlers(self._notify)
        if self._is_urgent or (may_fail_here and not self._ignores_errors):
            self._batch.flush()

    def _promise(self) -> None:
        if self.task.register and self._batch.is_waiting:
            self._batch.promised.add(self.task.register)

    def _scope(self, call: Call | None = None) -> Scope:
        scope = self.host_state.variables.scope(self.task.context)
        return scope.overlaid(call.variables) if call and call.variables else scope

    def _argument_scope(self, call: Call) -> Scope:
        return self.host_state.variables.scope(self.task.context, call.delegate).overlaid(call.variables)

    def _render(self) -> None:
        task, scope = self.task, self._scope()
        self._name = self.host_state.title_of(task, scope)
        if self.host_state.sink:
            self.host_state.sink.begin_task(task, self._name)
        if task.loop is None:
            self.calls = [Call({})]
            self._make(self.calls[0])
            return
        try:
            with self.claims.choosing_items(scope):
                values = loops.loop_values(task, task.loop, scope)
        except UndefinedVariable:
            # As in `loop: "{{ x }}"` with `when: x is defined`.
            try:
                condition = self.claims.first_false(scope)
            except UndefinedVariable:
                condition = None
            if condition is None:
                raise
            self.calls = [Call({}, reply=results.skipped(condition))]
            return
        self._is_loop = True
        for variables in list(loops.item_variables(task.loop, values, scope)):
            self.calls.append(call := Call(variables))
            try:
                self._batch.retrying(functools.partial(self._make_item, call))
            except InputError as error:
                call.reply = Reply.failure(str(error))
                continue
            try:
                if self._ends_loop(call):
                    break
            except InputError:
                self._batch.flush()  # the task fails as a whole, and no further item runs
                raise

    def _make_item(self, call: Call) -> None:
        assert self.task.loop
        call.label = loops.label_of(self.task.loop, call.variables, self._scope(call))
        if len(self.calls) > 1:
            self._pause(self.task.loop.control.get("pause"), self._scope(call))
        self._make(call)
        if name := self.task.register:  # the next item sees this one's result
            self._batch.then(lambda: self.host_state.variables.memory.assigned.update({name: call.registered}))
            self._promise()

    def _ends_loop(self, call: Call) -> bool:
        conditions = as_list(self.task.loop.control.get("break_when")) if self.task.loop else ()
        self.claims.is_decided &= not conditions
        return bool(conditions) and self._scope(call).first_false(conditions) is None

    def _pause(self, written: Any, scope: Scope) -> None:
        if seconds := converted(SECONDS, "the pause", written, scope, 0):
            self._batch.flush()
            self.host_state.pool.checkpoint(seconds)

    def _read_keywords(self, scope: Scope) -> None:
        keywords = self.task.context.settings
        self._no_log = setting(keywords, "no_log", scope, False) or (self._no_log and len(self.calls) > 1)
        ignores_errors = setting(keywords, "ignore_errors", scope, False)
        # The last item decides for a loop, and the agent has been told otherwise about those before it.
        self._is_urgent |= self._destination is not None and ignores_errors != self._ignores_errors
        self._ignores_errors = ignores_errors

    def _read_keywords_if_possible(self, scope: Scope) -> None:
        """For a task that has failed already, whose first error is the one to report."""
        with contextlib.suppress(InputError):
            self._read_keywords(scope)

    def _make(self, call: Call) -> None:
        task, scope = self.task, self._scope(call)
        try:
            condition = self.claims.first_false(scope)
        except InputError:
            self._read_keywords_if_possible(scope)
            raise
        if condition is not None:
            call.reply = results.skipped(condition)
            return
        self._read_keywords(scope)
        with contextlib.suppress(InputError):  # a task that reaches the delegate reports it
            call.delegate = str(setting(task.context.settings, "delegate_to", scope) or "") or None
        scope = self._argument_scope(call) if call.delegate else scope
        self.host_state.tasks_run += not task.is_silent
        self._notify += setting(task.context.settings, "notify", scope, [])
        attempts = 1 + converted(INT, "retries", task.retry.retries, scope, 3) if task.retry else 1
        if task.retry is None or attempts <= 1:  # with `retries: 0`, Ansible doesn't look at `until`
            self._attempt(call, scope)
            return
        for attempt in range(1, attempts + 1):
            self._attempt(call, self._argument_scope(call), attempt)
            assert call.reply
            result, until = call.reply.result, task.retry.until
            if result.get("skipped") is True or (
                self._conditions.all_true(until, call) if until else not result.get("failed")
            ):
                return
            if attempt < attempts:
                self._pause(task.retry.delay, scope)
        # As in Ansible, a false `failed_when` lets the play go on, though what is registered has failed.
        result.update(failed=result.get("failed_when_result") is not False, attempts=attempts - 1)
        call.has_no_tries_left = True
        result.setdefault("msg", f"`until` was still false after {attempts} tries")

    def _attempt(self, call: Call, scope: Scope, attempt: int = 0) -> None:
        task, spec = self.task, spec_of(self.task)
        has_conditions = any(not isinstance(condition, bool) for condition in task.changed_when + task.failed_when)
        if issubclass(spec, Module) and setting(task.context.settings, "ignore_unreachable", scope):
            self._send_ignoring_unreachable(call, spec, scope)
        elif issubclass(spec, Module):
            self._send(call, spec, scope, has_conditions or attempt > 0)
        elif issubclass(spec, Action):
            with self.claims.rendering_arguments():
                host = ActionHost(self.host_state, task)
                call.reply, call.always_shown, are_facts = calls.run_action(task, spec, scope, host)
            self._keep_variables(call, spec, scope, are_facts)
        else:
            with self.claims.rendering_arguments():
                call.arguments = parse_arguments(task, scope)
            call.reply = results.of_directive(call.arguments)
        if call.reply:
            call.reply.result.update({"attempts": attempt} if attempt else {})
            self._conditions.apply(call)

    def _send_ignoring_unreachable(self, call: Call, module: type[Module], scope: Scope) -> None:
        self._batch.flush()
        try:
            self._send(call, module, scope, needs_reply=True)
        except ConnectionLost as lost:
            call.reply, self._ignores_errors = Reply.failure(lost.error.message, unreachable=True), True

    def _send(self, call: Call, module: type[Module], scope: Scope, needs_reply: bool) -> None:
        self._destination, delegate = self.host_state.destination(
            self.task, self._scope(call) if call.delegate else scope
        )
        call.facts_for = delegate if setting(self.task.context.settings, "delegate_facts", scope) else None
        render = functools.partial(self._operation, module, scope)
        if sink := self.host_state.sink:
            call.reply = sink.take(self.task, None if self._no_log else call.label, self._destination, render)
            return
        self._batch.set_destination(self._destination)
        try:
            operation = render(self._batch.offers)
        except RefusedArguments as error:
            if not (self.task.failed_when or self.task.retry):
                raise
            call.reply = Reply.failure(str(error))
            return
        call.operation = operation if self.task.register else None
        # With `failed_when: true` the agent can't know that the task fails, and with `false` it doesn't.
        self._is_urgent |= (
            bool(delegate) or module.gives_facts or (bool(self.task.failed_when) and all(self.task.failed_when))
        )
        self._is_urgent |= module.delivers or not self.host_state.batches_to(self._destination)
        note_claims = self.claims.receiver(None if delegate else self._destination, operation, scope)

        def on_reply(reply: Reply) -> None:
            call.reply = reply
            call.invocation = reply.result.pop("invocation", None) if bridged_name(module) else None
            note_claims(reply)
            if self.task.context.settings.get("async") and not operation.background:
                reply.result.update(started=True, finished=True, ansible_job_id=f"j{self._number}")
            if not needs_reply and not is_sent_now:
                self._conditions.apply(call)

        is_sent_now = needs_reply or self._is_urgent
        call.reply = None
        self._batch.send(operation, on_reply)
        if is_sent_now:
            self._batch.flush()

    def _operation(self, module: type[Module], scope: Scope, offers: OfferedFiles) -> Operation:
        is_here = bool(self._destination and self._destination.is_controller)
        operation = calls.operation_of(self.task, module, scope, offers, self._options, is_here)
        if is_here:
            operation = operation._replace(folder=str(self.task.context.playbook_dir))
        halts = not self._ignores_errors and not self.task.failed_when
        return operation._replace(task=self._number, name=self._name, no_log=self._no_log, halts=halts)

    def _keep_variables(self, call: Call, spec: type[Action], scope: Scope, are_facts: bool) -> None:
        assert call.reply
        variables = call.reply.result.get("ansible_facts")
        if not spec.sets or not variables:
            return
        keywords, memory = self.task.context.settings, self.host_state.variables.memory
        if setting(keywords, "delegate_facts", scope) and (delegate := call.delegate):
            self._batch.flush()
            call.facts_for, memory = delegate, self.host_state.variables.known.memory(delegate)
        if are_facts or current_project().run_settings.merges_mappings:
            self._batch.flush()  # more changes than the variables that can be foreseen
        if are_facts:
            memory.learn(variables)
        if self._batch.is_waiting:
            self._batch.foreseen.update(variables)
        self._batch.then(lambda: memory.keep(str(spec.sets), variables))

    @property
    def result(self) -> Result:
        return results.of_loop([call.result for call in self.calls]) if self._is_loop else self.calls[0].result

    @property
    def _registered(self) -> Result:
        return results.of_loop([call.registered for call in self.calls]) if self._is_loop else self.calls[0].registered

    def _finish(self) -> None:
        result = self.result
        self.claims.finish(bool(result.get("failed")))
        self.remember(self.host_state)
        if result.get("changed") and not result.get("failed"):
            try:
                self._notify_handlers()
            except InputError as error:
                self.calls.append(Call({}, reply=Reply.failure(str(error))))
                result = {**result, "failed": True, "msg": str(error)}
        if self._destination and result.get("changed"):
            self._destination.connection.changed = True
        self._report(result)
        if result.get("failed") and not self._ignores_errors:
            raise TaskFailed(
                self.position, self.task, self._name, self._registered if self.result.get("failed") else result
            )

    def _notify_handlers(self) -> None:
        if current_project().run_settings.fails_on_missing_handler:
            self.host_state.notify(self._notify, self.task)
            return
        for name in dict.fromkeys(self._notify):
            try:
                self.host_state.notify([name], self.task)
            except InputError as error:
                self.host_state.pool.emit(Warned(self.host_state.name, str(error)))

    def remember(self, host_state: HostPlayState) -> None:
        """Give a target what this task registered and learned: its own, or another under run_once."""
        spec, variables = self.task.spec, host_state.variables
        for call in self.calls:
            facts = call.result.get("ansible_facts")
            memory = variables.known.memory(call.facts_for) if call.facts_for else variables.memory
            if spec and isinstance(facts, dict) and not call.result.get("failed"):
                if issubclass(spec, Module) and spec.gives_facts:
                    memory.learn(facts)
                elif issubclass(spec, Action) and spec.sets and host_state is not self.host_state:
                    memory.keep(spec.sets, facts)
        if self.task.register:
            variables.memory.assigned[self.task.register] = self._registered

    def _report(self, result: Result) -> None:
        status = status_of(result)
        # An include is reported once it has been read, and once for each item.
        is_silent = self.task.action == "meta" or self.task.is_silent
        if (is_silent and status != "failed") or (self.task.included and status in ("ok", "changed")):
            return
        items = [ItemResult(call.label, call.reply, call.always_shown) for call in self.calls if call.reply]
        if self._no_log:
            result, items = results.censored(result), [results.censored_item(item) for item in items]
        ignored = status == "failed" and self._ignores_errors
        self.host_state.pool.emit(
            TaskFinished(
                *(self.host_state.name, self.position, self._name, status, result, items, self.task.place),
                home=self._destination.connection.home if self._destination else "",
                ignored=ignored,
                bridged=bridged_name(self.task.spec),
                rescued=status == "failed" and not ignored and self._rescuable,
                causes=failure_causes(self.task, items, self.host_state) if status == "failed" else Causes(),
            )
        )
