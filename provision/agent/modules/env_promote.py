import itertools
import os

from provision.agent.apply.actions import Action, PreviewContext, ReadContext, StepContext
from provision.agent.envs.check import last_check, run_check
from provision.agent.envs.layout import Env, kind_of
from provision.agent.envs.packages import InstalledPackages
from provision.agent.envs.references import open_env
from provision.agent.envs.restore.phases import progress_of
from provision.agent.failure import Failure
from provision.agent.fields import BOOL, PATH, TEXT, default, optional, required
from provision.agent.filesystem import DIRECTORY, LINK, is_within
from provision.agent.module import Module
from provision.agent.steps import Exclusive, Notice, Renamed, Steps, Symlink
from provision.agent.view import View, group_name

_DEFAULT_CHECK = "python -c pass"


class EnvPromote(Module):
    """Point a shared link at another env, in one step, once that env passes its check.

    The old env stays where it is, so jobs that run from it continue. Undo restores the link. A preview doesn't run the
    check. The result's `previous` is the path of the old env.

    Example:
        - env_promote: {prefix: $TEAM_WORK/conda/prod-fixed, as: $TEAM_WORK/conda/prod}
    """

    prefix = required(PATH, "The env to promote.")
    as_ = required(PATH, "The shared name, which is or becomes a link.")
    check_with = optional(
        TEXT,
        "A shell command that must pass. The default is the check of your last snapshot of `as`, or else a test that "
        "Python starts.",
    )
    move_aside = default(BOOL, False, "If `as` is a real folder, rename it. This breaks jobs that run from it.")

    def run(self, view: View) -> Steps:
        new, name = view.resolve(self.prefix), view.resolve(self.as_, follow=False, to_write=True)
        entry, old = view.entry(name, follow=False), view.resolve(name)
        if entry and entry.kind == LINK and view.is_same(old, new):
            return {"previous": None}
        if entry and entry.kind != LINK:
            self._require_movable(view, name, new, entry.kind)
        yield _VerifyEnv(self, name)
        yield Exclusive(name)
        entry = view.entry(name, follow=False)  # the check may have taken long
        previous = view.resolve(name) if entry else None
        if entry and entry.kind != LINK:
            self._require_movable(view, name, new, entry.kind)
            candidates = (f"{name}.old{number or ''}" for number in itertools.count())
            previous = next(path for path in candidates if view.entry(path, follow=False) is None)
            yield Renamed(name, previous)
            yield Notice(f"the old env is now {previous}; its files refer to {name}, so it works again only after undo")
        # A relative link also holds where the storage is mounted under another path.
        is_beside = is_within(new, os.path.dirname(name))
        yield Symlink(name, os.path.relpath(new, os.path.dirname(name)) if is_beside else new)
        return {"previous": previous}

    def _require_movable(self, view: View, name: str, new: str, kind: str) -> None:
        if kind != DIRECTORY or kind_of(name) is None:
            raise Failure(f"{self.as_} is neither a link nor an env; choose another name")
        if view.contains(name, new):
            raise Failure(
                f"{self.prefix} is the same as or inside {self.as_}; promote an env that has a path of its own"
            )
        if not self.move_aside:
            raise Failure(
                f"{self.as_} is a real folder, and moving it breaks the jobs that run from it; "
                "when no job does, use --move-aside (move_aside: true) to turn it into a link"
            )


class _VerifyEnv(Action[None]):
    """Fails unless the new env is complete, open to the team, and passes its check. A preview runs no check."""

    def __init__(self, task: EnvPromote, name: str) -> None:
        self.prefix, self.as_, self.check_with, self.name = task.prefix, task.as_, task.check_with, name

    def preview(self, context: PreviewContext) -> None:
        # An earlier task of this preview may be the one that makes it.
        if not context.is_uncertain or os.path.exists(context.view.resolve(self.prefix)):
            self._usable_env(context)

    def _usable_env(self, context: ReadContext) -> Env:
        env = open_env(self.prefix, context)
        progress = progress_of(env.prefix)
        if progress and not progress.finished:
            raise Failure(f"the restore into {self.prefix} is unfinished; restore again to continue")
        if os.path.isdir(self.name):
            old, new = os.stat(self.name), os.stat(env.prefix)
            allowed = new.st_mode >> 3 if new.st_gid == old.st_gid else new.st_mode
            if old.st_mode & 0o050 == 0o050 and allowed & 0o5 != 0o5:
                team = group_name(old.st_gid)
                raise Failure(
                    f"the group {team} can use {self.as_} but can't enter {self.prefix}; give the group access first"
                )
        return env

    def apply(self, context: StepContext) -> None:
        env = self._usable_env(context)
        python = InstalledPackages(env).interpreter()
        command = (
            self.check_with or last_check(self.name, context.view) or (_DEFAULT_CHECK if python.version else "true")
        )
        check = run_check(env, command, python.problem, context)
        if not check.passed:
            printed = "".join(f"\n  | {line}" for line in check.output.splitlines() if not line.startswith("Traceback"))
            raise Failure(f"{self.as_} was not switched, since `{check.command}` fails in {self.prefix}{printed}")
        if command == _DEFAULT_CHECK and not self.check_with:
            context.report.warnings.append("no check command is recorded, so the only check was that Python starts")
