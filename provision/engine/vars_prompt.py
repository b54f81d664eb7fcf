"""A play's `vars_prompt`."""

from __future__ import annotations

from typing import Any

from provision.engine.events import RunNotice
from provision.engine.pool import ConnectionPool
from provision.errors import InputError
from provision.playbook.model import Question
from provision.templating.scope import Scope


def answers(questions: tuple[Question, ...], scope: Scope, pool: ConnectionPool) -> dict[str, Any]:
    """What is typed is data, never a template. A variable given with -e is not asked for."""
    given: dict[str, Any] = {}
    for question in questions:
        if question.name in pool.options.extra_vars:
            continue
        default = scope.overlaid(given).render(question.default)
        if pool.ask is None:
            pool.emit(RunNotice(f"there is no terminal to ask for '{question.name}' on, so it takes its default"))
        shown = f"{scope.overlaid(given).render(question.prompt)}{'' if default is None else f' [{default}]'}: "
        answer = _ask(question, shown, pool) or ("" if default is None else str(default))
        if question.encrypt:
            answer = scope.overlaid({"typed": answer, "how": question}).evaluate(
                "typed | password_hash(how.encrypt.removesuffix('_crypt'), how.salt, how.salt_size)"
            )
        given[question.name] = answer
    return given


def _ask(question: Question, prompt: str, pool: ConnectionPool) -> str | None:
    while True:
        answer = pool.asked(prompt, not question.private)
        if not question.confirm or answer == pool.asked(f"confirm {prompt}", not question.private):
            return answer
        pool.emit(RunNotice("the two answers differ; try again"))


def check_answerable(questions: tuple[Question, ...], pool: ConnectionPool) -> None:
    """Without a terminal, going on with an empty answer could do anything."""
    for question in questions:
        if pool.ask is None and question.default is None and question.name not in pool.options.extra_vars:
            raise InputError(f"there is no terminal to ask for '{question.name}' on; give it with -e", question.place)
