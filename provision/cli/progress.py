"""The live lines at the bottom of a terminal: what each target is doing now, and its latest output."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterator
from typing import Any

from provision.cli.terminal import Line, Terminal, escape_controls
from provision.engine import events
from provision.inventory.ranges import fold

_DELAY_SECONDS = 0.4  # most runs are over by then, and never pay for importing Rich
_SHOWN = 6
_SPINNER = "|/-\\"


class Progress:
    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal
        self._doing: dict[str, tuple[events.Activity, float]] = {}
        self._total = self._done = 0
        self._failed: set[str] = set()
        self._live: Any = None
        self._switching = threading.RLock()
        self._is_wanted = True
        self._timer = threading.Timer(_DELAY_SECONDS, self._show)
        self._timer.daemon = True
        self._timer.start()

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.PlayStarted():
                self._total, self._done, self._doing, self._failed = len(event.targets), 0, {}, set()
            case events.Activity():
                before, since = self._doing.get(event.target, (None, 0.0))
                self._doing[event.target] = (
                    event,
                    since if before and before.doing == event.doing else time.monotonic(),
                )
            case events.TaskFinished() if event.status == "failed" and not event.ignored and not event.rescued:
                self._failed.add(event.target)
            case events.TargetLost():
                self._failed.add(event.target)
            case events.TargetDone():
                self._done += 1
                self._doing.pop(event.target, None)

    def _show(self) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.text import Text

        with self._switching:
            if self._is_wanted and self._live is None:
                console = Console(file=self._terminal.stream, no_color=not self._terminal.has_colour)
                self._live = Live(
                    console=console,
                    get_renderable=self._render,
                    transient=True,
                    refresh_per_second=8,
                    redirect_stdout=False,
                    redirect_stderr=False,
                )
                self._terminal.divert = lambda text: console.print(
                    Text.from_ansi(text.removesuffix("\n")), soft_wrap=True
                )
                self._live.start()

    def _render(self) -> Any:
        from rich.text import Text

        groups: dict[str, list[tuple[events.Activity, float]]] = {}
        for activity, since in list(self._doing.values()):
            groups.setdefault(activity.doing, []).append((activity, since))
        now, rows = time.monotonic(), list[Line]()
        spinner = _SPINNER[int(now * 8) % len(_SPINNER)]
        for doing, busy in list(groups.items())[:_SHOWN]:
            seconds = now - min(since for _, since in busy)
            where = fold(sorted(activity.target for activity, _ in busy))
            rows.append([f"  {spinner} ", (doing, "bold"), "  ", (where, "cyan"), (f"  {seconds:.0f} s", "dim")])
            if output := next((activity.output for activity, _ in reversed(busy) if activity.output), ""):
                rows.append([(f"      {escape_controls(output)}", "dim")])
        if self._total > 1:
            failed = f", {len(self._failed)} failed" if self._failed else ""
            rows.append([(f"  {self._done} of {self._total} targets done", "dim"), (failed, "red")])
        return Text.from_ansi("\n".join(self._terminal.styled(row) for row in rows), no_wrap=True, overflow="ellipsis")

    def stop(self) -> None:
        with self._switching:
            self._is_wanted = False
            self._timer.cancel()
            if self._live:
                self._terminal.divert = None
                self._live.stop()
                self._live = None

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Hides the live lines during a prompt."""
        self.stop()
        try:
            yield
        finally:
            self._is_wanted = True
            self._show()
