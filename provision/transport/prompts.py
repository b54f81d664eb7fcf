"""Questions for the person at the terminal, one at a time however many logins are under way."""

from __future__ import annotations

import contextlib
import termios
import threading
from collections.abc import Callable, Iterator
from typing import TypeVar

from provision.errors import Interrupted

T = TypeVar("T")

POLL_SECONDS = 0.05


def call_in_thread(work: Callable[[], T], while_waiting: Callable[[], None]) -> T:
    """For a call that blocks and can't be interrupted. If `while_waiting` raises, the call is abandoned."""
    outcome: list[T | BaseException] = []

    def run() -> None:
        try:
            outcome.append(work())
        except BaseException as error:
            outcome.append(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    while not outcome:
        thread.join(POLL_SECONDS)
        while_waiting()
    if isinstance(outcome[0], BaseException):
        raise outcome[0]
    return outcome[0]


def printable(text: str) -> str:
    """A server chooses its prompts and error messages, so they must not contain terminal escapes."""
    return "".join(letter if letter.isprintable() or letter == "\n" else "?" for letter in text.replace("\r", ""))


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))[-300:]


@contextlib.contextmanager
def _terminal_restored_on_interrupt() -> Iterator[None]:
    """An abandoned read never turns echo back on, and half a secret would go to the user's shell."""
    with contextlib.ExitStack() as stack:
        terminal = modes = None
        with contextlib.suppress(OSError, termios.error):
            terminal = stack.enter_context(open("/dev/tty", "rb", buffering=0))
            modes = termios.tcgetattr(terminal)
        try:
            yield
        except Interrupted:
            if terminal and modes:
                with contextlib.suppress(termios.error):
                    termios.tcsetattr(terminal, termios.TCSAFLUSH, modes)
            raise


class Operator:
    def __init__(self, ask: Callable[[str, bool], str] | None, notify: Callable[[str], None]) -> None:
        self._ask, self._notify = ask, notify
        self._prompt_lock = threading.RLock()
        self._quoting = threading.Lock()
        self._noticed: dict[str, object] = {}
        self.cancelled = threading.Event()
        self.is_present = ask is not None
        self.is_early = False  # the command is still loading, and nothing may be asked yet
        self.is_withdrawn = False  # a login that has begun may finish, and no other begins

    def checkpoint(self) -> None:
        if self.cancelled.is_set():
            raise Interrupted()

    def dismiss(self) -> None:
        """Cancel, and wait for an open prompt to give the terminal back."""
        self.cancelled.set()
        if self._prompt_lock.acquire(timeout=1):
            self._prompt_lock.release()

    def notify(self, text: str) -> None:
        self._notify(printable(" ".join(text.split())))

    def notify_once(self, text: str) -> None:
        if self._is_new(text):
            self.notify(text)

    def quote_once(self, speaker: str, text: str) -> None:
        """Line by line, as it may be a menu or a QR code."""
        if self._is_new(text):
            with self._quoting:
                for line in printable(text.expandtabs()).splitlines():
                    self._notify(f"{speaker}: {line}".rstrip())

    def _is_new(self, text: str) -> bool:
        mine = object()
        return self._noticed.setdefault(text, mine) is mine

    @contextlib.contextmanager
    def exclusive(self) -> Iterator[None]:
        """Keep other logins from asking, for instance while finding out whether there is still a need to."""
        while not self._prompt_lock.acquire(timeout=POLL_SECONDS):
            self.checkpoint()
        try:
            self.checkpoint()
            yield
        finally:
            self._prompt_lock.release()

    def ask(self, prompt: str, echo: bool) -> str | None:
        """None if nobody is there to answer."""
        if ask := self._ask:
            with self.exclusive(), _terminal_restored_on_interrupt(), contextlib.suppress(EOFError):
                return call_in_thread(lambda: ask(printable(prompt), echo), self.checkpoint)
        return None
