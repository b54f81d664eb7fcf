"""The agent's end of the pipe: a thread that always reads, and one that sends heartbeats while there is work."""

import contextlib
import itertools
import os
import queue
import threading
import time
from typing import Callable, Dict, List, Optional

from provision.agent.failure import Cancelled
from provision.agent.protocol import BEAT_SECONDS
from provision.agent.runtime import frames
from provision.agent.runtime.frames import Message
from provision.agent.runtime.watchdog import PATIENCE_SECONDS, Watchdog
from provision.agent.system.disk import write_all
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.system.wire_text import from_wire, to_wire

GAVE_UP = 200  # above 128, so that the bootstrap does not go on to the next Python

_IDLE_SECONDS = 10
_LOOK_SECONDS = 0.2


class Link:
    def __init__(self, incoming: int, outgoing: int, watchdog: Watchdog) -> None:
        self._incoming, self._outgoing, self._watchdog = incoming, outgoing, watchdog
        self._inbox: queue.Queue[Optional[Message]] = queue.Queue()
        self._decoder = frames.Decoder()
        self._sending = threading.Lock()
        self.heartbeat = Heartbeat(lambda text: self.send({"type": "progress", "text": text}))
        self._refreshing = threading.Thread()
        self.busy = False
        self.heard = time.monotonic()  # when the controller last sent anything
        self._has_news = threading.Event()  # since the start: a message, or the end of the link
        self.dependents: List[Callable[[], None]] = []  # each waits for a relayed program to end, once cancelled
        self.when_stuck: Callable[[], None] = lambda: None  # what must still be done if the working thread can't
        self.at_once: Dict[str, Callable[[Message], None]] = {}  # handled by the reading thread, ahead of the queue

    def start(self, already_read: bytes = b"") -> None:
        self._decoder.feed(already_read)
        for work in (self._read, self._beat):
            try:
                threading.Thread(target=work, daemon=True).start()
            except RuntimeError:  # at the limit of processes, the run matters more than its watchdog
                self._watchdog.stop()
                threading.Thread(target=work, daemon=True).start()

    def cancel(self) -> None:
        self.heartbeat.cancelled = True
        # From a thread of its own: a signal handler may have interrupted the queue's owner.
        threading.Thread(target=self._inbox.put, args=(None,), daemon=True).start()

    def receive(self, when_idle: Callable[[], None] = lambda: None) -> Message:
        try:
            message = self._inbox.get(timeout=_IDLE_SECONDS)
        except queue.Empty:
            when_idle()
            message = self._inbox.get()
        if message is None or self.heartbeat.cancelled:
            self._inbox.put(None)
            raise Cancelled()
        return message

    def stays_silent(self, seconds: float) -> bool:
        """Whether the first message has not come, even after waiting so long."""
        return not self._has_news.wait(seconds)

    def send(self, message: Message) -> None:
        frame = frames.encode(to_wire(message))
        try:
            with self._sending:
                write_all(self._outgoing, frame)
        except OSError:
            self.heartbeat.cancelled = True

    def _read(self) -> None:
        with contextlib.suppress(OSError, frames.FrameError):
            for data in itertools.chain([b""], iter(lambda: os.read(self._incoming, 1 << 18), b"")):
                self.heard = time.monotonic()
                self._decoder.feed(data)
                for message in iter(self._decoder.next, None):
                    self.at_once.get(message["type"], self._inbox.put)(from_wire(message))
                    self._has_news.set()
        self.cancel()
        self._has_news.set()
        # The working thread may be stuck in a dead mount, and nobody is left to wait for it.
        self._await_while_it_progresses(threading.main_thread())
        stand_in = threading.Thread(target=self.when_stuck, daemon=True)
        with contextlib.suppress(RuntimeError):  # at the limit of threads
            stand_in.start()
        self._await_while_it_progresses(stand_in)
        self.exit(GAVE_UP)

    def _await_while_it_progresses(self, thread: threading.Thread) -> None:
        ticks, moved = self.heartbeat.ticks, time.monotonic()
        while thread.is_alive() and time.monotonic() - moved < PATIENCE_SECONDS:
            self._watchdog.reset()
            time.sleep(_LOOK_SECONDS)
            if ticks != self.heartbeat.ticks:
                ticks, moved = self.heartbeat.ticks, time.monotonic()

    def exit(self, status: int) -> None:
        self._watchdog.stop()
        os._exit(status)

    def _beat(self) -> None:
        while True:
            time.sleep(BEAT_SECONDS)
            if self.busy:
                ticks, doing, computing = self.heartbeat.ticks, self.heartbeat.doing, self.heartbeat.is_computing
                self.send({"type": "beat", "ticks": ticks, "doing": doing, "computing": computing})
                self._refresh_locks()

    def _refresh_locks(self) -> None:
        """In a thread, since it blocks when a file server stops, and the beats must go on to say so."""

        def refresh_all() -> None:
            for refresh in list(self.heartbeat.on_beat):
                refresh()

        if self.heartbeat.on_beat and not self._refreshing.is_alive():
            self._refreshing = threading.Thread(target=refresh_all, daemon=True)
            try:
                self._refreshing.start()
            except RuntimeError:  # at the limit of threads
                refresh_all()
