"""The live lines at the bottom of a terminal: what each target is doing now, and its latest output.

A terminal that can't redraw its lines gets one plain line for each slow task.
"""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from provision.cli.terminal import Line, Terminal, escape_controls
from provision.engine import events
from provision.inventory.ranges import fold

_FRAME_SECONDS = 0.125
_DELAY_SECONDS = 0.3  # most runs are over by then, and never pay for importing Rich
_PLAIN_SECONDS = 2.0
_SHOWN = 6
_SPINNER = "|/-\\"


class _Busy(NamedTuple):
    where: str
    since: float
    output: str


class Progress:
    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal
        self._doing: dict[str, tuple[events.Activity, float]] = {}
        self._total = self._done = 0
        self._play = ("", 0.0)  # its name, and when it started
        self._announced: set[str] = set()
        self._failed: set[str] = set()
        self._live: Any = None
        self._drawing = threading.RLock()
        self._pauses = 0
        self._stopped = threading.Event()
        threading.Thread(target=self._keep_showing, daemon=True).start()

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.PlayStarted():
                self._total, self._done, self._doing, self._failed = len(event.targets), 0, {}, set()
                self._play, self._announced = (event.name, time.monotonic()), set()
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

    def _keep_showing(self) -> None:
        self._stopped.wait(_DELAY_SECONDS)
        while not self._stopped.wait(_FRAME_SECONDS):
            with self._drawing:
                if self._pauses or self._stopped.is_set():
                    continue
                if not self._terminal.is_live:
                    self._announce_slow()
                elif self._live is None:
                    self._start_live()
                else:
                    self._live.refresh()

    def _announce_slow(self) -> None:
        for doing, busy in self._busy().items():
            if doing not in self._announced and time.monotonic() - busy.since > _PLAIN_SECONDS:
                self._announced.add(doing)
                self._terminal.line("  running  ", doing, "  ", busy.where)

    def _busy(self) -> dict[str, _Busy]:
        groups: dict[str, list[tuple[events.Activity, float]]] = {}
        for activity, since in list(self._doing.values()):
            groups.setdefault(activity.doing, []).append((activity, since))
        if not groups and self._done < self._total:  # the work is on the controller, as in a slow lookup
            return {self._play[0]: _Busy("", self._play[1], "")}
        return {
            doing: _Busy(
                fold(sorted(activity.target for activity, _ in group)),
                min(since for _, since in group),
                next((activity.output for activity, _ in reversed(group) if activity.output), ""),
            )
            for doing, group in list(groups.items())[:_SHOWN]
        }

    def _start_live(self) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.text import Text

        console = Console(file=self._terminal.stream, no_color=not self._terminal.has_colour)

        def print_above(text: str) -> None:
            # Rich erases as many lines as it last drew. A redraw in between would make it erase one of the run's.
            with self._drawing:
                console.print(Text.from_ansi(text.removesuffix("\n")), soft_wrap=True)

        self._live = Live(
            console=console,
            get_renderable=self._render,
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._terminal.divert = print_above
        self._live.start()

    def _render(self) -> Any:
        from rich.text import Text

        now, rows = time.monotonic(), list[Line]()
        spinner = _SPINNER[int(now / _FRAME_SECONDS) % len(_SPINNER)]
        for doing, (where, since, output) in self._busy().items():
            rows.append([f"  {spinner} ", (doing, "bold"), "  ", (where, "cyan"), (f"  {now - since:.0f} s", "dim")])
            if output:
                rows.append([(f"      {escape_controls(output)}", "dim")])
        if self._total > 1:
            failed = f", {len(self._failed)} failed" if self._failed else ""
            rows.append([(f"  {self._done} of {self._total} targets done", "dim"), (failed, "red")])
        return Text.from_ansi("\n".join(self._terminal.styled(row) for row in rows), no_wrap=True, overflow="ellipsis")

    def stop(self) -> None:
        self._stopped.set()
        self._hide()

    def _hide(self) -> None:
        with self._drawing:
            if self._live:
                self._live.stop()
                self._terminal.divert = self._live = None

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Hides the live lines during a prompt."""
        with self._drawing:
            self._pauses += 1
            self._hide()
        try:
            yield
        finally:
            with self._drawing:
                self._pauses -= 1
