"""Drives a headless Chromium through its DevTools pipe. It runs in a network namespace of its own, with no way out."""

import base64
import contextlib
import json
import os
import select
import signal
import subprocess
import tempfile

_FLAGS = """--headless --no-sandbox --no-zygote --disable-gpu --disable-dev-shm-usage --no-first-run --hide-scrollbars
--disable-background-networking --disable-component-update --disable-extensions --disable-sync --disable-breakpad
--disable-smooth-scrolling --disable-lcd-text --remote-debugging-pipe"""
_KEYS = {"Tab": 9, "Enter": 13, "Escape": 27}
_PATIENCE = 60


@contextlib.contextmanager
def chromium(program="chromium"):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home, open(f"{home}/log", "w+") as log:
        # Chromium reads from descriptor 3 and writes to 4.
        argv = [
            "unshare",
            "--map-root-user",
            "--net",
            "sh",
            "-c",
            'exec "$@" 3<&0 4>&1 <&- >&2 </dev/null',
            "-",
            program,
        ]
        with subprocess.Popen(
            [*argv, *_FLAGS.split(), f"--user-data-dir={home}", "about:blank"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env={"PATH": os.environ["PATH"], "HOME": home, "TMPDIR": home},
            start_new_session=True,
        ) as process:
            try:
                yield Browser(process, log)
            finally:
                os.killpg(process.pid, signal.SIGKILL)


class Browser:
    """One tab."""

    def __init__(self, process, log):
        self._process, self._log = process, log
        self._unread, self._calls, self._events, self._session = b"", 0, [], {}
        tab = self.call("Target.createTarget", url="about:blank")
        self.call("Browser.grantPermissions", permissions=["clipboardReadWrite", "clipboardSanitizedWrite"])
        self._session = self.call("Target.attachToTarget", **tab, flatten=True)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def _receive(self):
        while b"\0" not in self._unread:
            is_ready = select.select([self._process.stdout], [], [], _PATIENCE)[0]
            data = os.read(self._process.stdout.fileno(), 1 << 20) if is_ready else b""
            assert data, f"Chromium does not answer: {os.pread(self._log.fileno(), 4000, 0).decode(errors='replace')}"
            self._unread += data
        message, _, self._unread = self._unread.partition(b"\0")
        message = json.loads(message)
        if "method" in message:
            self._events.append(message)
        return message

    def _seen(self, method):
        return [event["params"] for event in self._events if event["method"] == method]

    def call(self, method, **params):
        self._calls += 1
        message = {"id": self._calls, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        while (reply := self._receive()).get("id") != self._calls:
            pass
        assert "error" not in reply, f"{method}: {reply['error']}"
        return reply["result"]

    def open(self, path, width=1280, height=900, is_dark=False, has_scripts=True):
        self.resize(width, height)
        self.set_dark(is_dark)
        self.call("Emulation.setScriptExecutionDisabled", value=not has_scripts)
        self._events.clear()
        # With a query that is new, this is never a reload, which would bring back the last view.
        self.url = f"{path.as_uri()}?{self._calls}"
        self.call("Page.navigate", url=self.url)
        while not self._seen("Page.loadEventFired"):
            self._receive()
        if has_scripts:
            self.value("new Promise(drawn => requestAnimationFrame(() => setTimeout(drawn)))")

    def resize(self, width, height=900):
        self.call(
            "Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=width < 500
        )

    def set_dark(self, is_dark):
        scheme = {"name": "prefers-color-scheme", "value": "dark" if is_dark else "light"}
        self.call("Emulation.setEmulatedMedia", features=[scheme])

    def value(self, expression):
        """Works even where the page's own scripts are off."""
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in reply, reply["exceptionDetails"]
        return reply["result"].get("value")

    def each(self, selector, expression):
        """`expression` of each element `e` that can be seen."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.value(f"{found}.filter(e => e.checkVisibility()).map(e => {expression})")

    def texts(self, selector):
        return self.each(selector, "e.innerText.trim()")

    def click(self, selector, text=""):
        """With the mouse, on the first such element that has the text."""
        x, y = self.value(f"""{{
            const all = [...document.querySelectorAll({json.dumps(selector)})];
            const found = all.find(e => e.textContent.includes({json.dumps(text)}));
            found.scrollIntoView({{block: "center"}});
            const box = found.getBoundingClientRect();
            [box.x + box.width / 2, box.y + box.height / 2];
        }}""")
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def press(self, key):
        for kind in ("keyDown", "keyUp"):
            text = "\r" * (key == "Enter")
            self.call("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=_KEYS[key], text=text)

    def back(self):
        self.value("new Promise(done => { addEventListener('popstate', () => done(), {once: true}); history.back(); })")

    def screenshot(self, top, height):
        """As PNG."""
        clip = {"x": 0, "y": top, "width": self.value("innerWidth"), "height": height, "scale": 1}
        return base64.b64decode(self.call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)["data"])

    @property
    def requests(self):
        return [event["request"]["url"] for event in self._seen("Network.requestWillBeSent")]

    @property
    def errors(self):
        """Exceptions, and whatever the page's policy has refused."""
        logged = [event["entry"] for event in self._seen("Log.entryAdded")]
        return self._seen("Runtime.exceptionThrown") + [entry for entry in logged if entry["level"] == "error"]
