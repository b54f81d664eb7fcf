"""Makes sure that a job never outlives the run that wanted it."""

import contextlib
import os
import threading
import time
from typing import Callable

from provision.agent.runtime.link import Link
from provision.agent.system.process import start_watchdog
from provision.agent.tools.slurm.clients import SlurmClients

_RELEASE_SECONDS = 30

# A process of its own, so that it also acts if we are killed. An agent in the job gets a few seconds to end by itself.
# Without a line from `release`, srun may not have submitted the job yet, so it checks twice.
_WATCHDOG = """
trap '' HUP
read -r word
ids() {
    rows=$(squeue --noheader --all --user="$user" --name="$name" --states="$1" --format=job=%A) &&
        printf '%s\\n' "$rows" | sed -n 's/^job=//p'
}
user=$1 name=$2
for try in 1 2 3 4 5; do
    live=$(ids PD,CF,R,S) && [ -z "$live" ] && [ -n "$word" ] && exit
    waiting=$(ids PD,CF) && [ -n "$waiting" ] && scancel $waiting && [ -n "$word" ] && exit
    word=again
    sleep 1
done
live=$(ids PD,CF,R,S) && [ -n "$live" ] && scancel $live
"""


def when_silent(link: Link, seconds: float, act: Callable[[], None], is_over: threading.Event) -> None:
    """A link can die without ever closing, so the controller sends `alive` for as long as it needs a job."""

    def watch() -> None:
        while not is_over.wait(min(1.0, seconds / 4)):
            if time.monotonic() - link.heard > seconds:
                act()
                return

    link.at_once["alive"] = lambda message: None
    threading.Thread(target=watch, daemon=True).start()


class SlurmWatchdog:
    """On the login node. Cancels the job of this name on `release`, or once we or the controller are gone."""

    def __init__(self, link: Link, clients: SlurmClients, name: str, patience: float) -> None:
        self._heartbeat, self._is_over = link.heartbeat, threading.Event()
        self._watchdog = start_watchdog(_WATCHDOG, [str(os.getuid()), name], clients.environment)
        link.dependents.insert(0, self._trigger)  # ahead of the wait for srun, which a queued job would never end
        when_silent(link, patience, self._trigger, self._is_over)

    def _trigger(self, line: bytes = b"") -> None:
        assert self._watchdog.stdin
        self._is_over.set()
        with contextlib.suppress(OSError, ValueError), self._watchdog.stdin as pipe:
            pipe.write(line)

    def release(self) -> None:
        self._trigger(b"now\n")
        deadline = time.monotonic() + _RELEASE_SECONDS
        while self._watchdog.poll() is None and time.monotonic() < deadline:
            self._heartbeat.checkpoint("scancel")
            time.sleep(0.005)
