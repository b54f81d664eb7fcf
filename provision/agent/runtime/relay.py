"""Runs a program, such as sudo or srun with a second agent behind it, and forwards its streams over our own link."""

import contextlib
import os
import queue
import select
import subprocess
import threading
import time
from typing import Any, Dict, Optional

from provision.agent.runtime.frames import Message
from provision.agent.runtime.link import Link
from provision.agent.system.disk import write_all

CLEAN_UP_SECONDS = 100

_POLL_SECONDS = 0.2


class Relay:
    """All the work is in threads of its own: the link's reader calls in here, and must never block."""

    def __init__(self, link: Link, message: Message) -> None:
        self._link, self._channel = link, message["channel"]
        self._unsent: queue.Queue[Optional[bytes]] = queue.Queue()
        self._thread = threading.Thread(target=self._run, args=(message,), daemon=True)
        self._thread.start()

    def write(self, data: Optional[bytes]) -> None:
        """None closes the program's stdin."""
        self._unsent.put(data)

    def wind_down(self) -> None:
        """The controller has gone. Close the program's input, and let it clean up before our own session ends."""
        self.write(None)
        deadline = time.monotonic() + CLEAN_UP_SECONDS
        while self._thread.is_alive() and time.monotonic() < deadline:
            self._link.heartbeat.tick("waiting for the relayed agent")  # which exits by itself if it is stuck
            self._thread.join(_POLL_SECONDS)

    def _tell(self, **news: Any) -> None:
        self._link.send({"type": "relayed", "channel": self._channel, **news})

    def _run(self, message: Message) -> None:
        try:
            process = subprocess.Popen(
                message["argv"],
                env={**os.environ, **message["environment"]},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,  # with no terminal to prompt on, and out of reach of our signals
                bufsize=0,
            )
        except (OSError, ValueError) as error:
            self._tell(failure=getattr(error, "strerror", None) or str(error))
            return
        assert process.stdout and process.stderr
        threading.Thread(target=self._feed, args=(process,), daemon=True).start()
        with process.stdout, process.stderr:
            self._carry(process, {process.stdout.fileno(): "stdout", process.stderr.fileno(): "stderr"})
        self._tell(status=process.wait())
        self.write(None)

    def _feed(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin
        with contextlib.suppress(OSError), process.stdin:
            for data in iter(self._unsent.get, None):
                write_all(process.stdin.fileno(), data)

    def _carry(self, process: "subprocess.Popen[bytes]", streams: Dict[int, str]) -> None:
        while streams:
            has_ended = process.poll() is not None
            readable = select.select(list(streams), [], [], _POLL_SECONDS)[0]
            if has_ended and not readable:  # a daemon that it left behind holds the pipes
                return
            for descriptor in readable:
                data = os.read(descriptor, 1 << 18)
                if data:
                    self._tell(**{streams[descriptor]: data})
                else:
                    del streams[descriptor]


def spawn(link: Link, message: Message) -> None:
    """Start a relay. From then on, this module handles the link's messages for all relays."""
    relays: Dict[int, Relay] = {}

    def start(request: Message) -> None:
        relays[request["channel"]] = relay = Relay(link, request)
        link.dependents.append(relay.wind_down)

    link.at_once["spawn"] = start
    link.at_once["write"] = lambda request: relays[request["channel"]].write(request["data"])
    link.at_once["hang_up"] = lambda request: relays[request["channel"]].write(None)
    start(message)
