"""A program on a real pty, as its controlling terminal."""

import os
import select
import subprocess
import termios
import time


class Terminal:
    def __init__(self, argv, env=None, cwd=None, timeout=60):
        self._master, self._slave = os.openpty()
        self._timeout, self._shown, self._expected_up_to = timeout, b"", 0
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *map(str, argv)],
            stdin=self._slave,
            stdout=self._slave,
            stderr=self._slave,
            env=env,
            cwd=cwd,
        )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        os.close(self._master)
        os.close(self._slave)

    @property
    def screen(self):
        return self._shown.decode(errors="replace").replace("\r", "")

    @property
    def echoes(self):
        return bool(termios.tcgetattr(self._slave)[3] & termios.ECHO)

    def type(self, text):
        os.write(self._master, text.encode())

    def expect(self, text):
        """Wait for `text` to be shown after whatever was expected before."""
        self._read_until(lambda: text in self.screen[self._expected_up_to :], repr(text))
        self._expected_up_to = self.screen.index(text, self._expected_up_to) + len(text)

    def answer_each(self, prompt, text):
        """Type `text` at each such prompt until the program ends, and say how many there were."""
        answered = 0
        while True:
            self._read_until(lambda: self.screen.count(prompt) > answered or self.process.poll() is not None, prompt)  # noqa: B023
            if self.screen.count(prompt) == answered:
                return answered
            self.type(text)
            answered += 1

    def wait(self):
        self._read_until(lambda: self.process.poll() is not None, "the end")
        while self._read(0):
            pass
        return self.process.returncode

    def _read(self, timeout):
        data = os.read(self._master, 65536) if select.select([self._master], [], [], timeout)[0] else b""
        self._shown += data
        return data

    def _read_until(self, condition, what):
        deadline = time.monotonic() + self._timeout
        while not condition():
            has_ended = self.process.poll() is not None
            if (not self._read(0.02) and has_ended and not condition()) or time.monotonic() > deadline:
                raise TimeoutError(f"{what} never came; the screen shows:\n{self.screen}")
