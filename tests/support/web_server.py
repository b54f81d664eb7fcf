"""A web server on loopback: a folder's files, and a few paths that answer by rule."""

import contextlib
import gzip
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_ECHOED = ("Content-Type", "Authorization", "X-Note", "Cache-Control")


class _Handler(BaseHTTPRequestHandler):
    def version_string(self):
        return "test"

    def log_message(self, *arguments):
        pass

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        file = self.server.folder / self.path.lstrip("/")
        if match := re.fullmatch(r"/(30\d)(/.*)", self.path):
            self.send(int(match.group(1)), b"", {"Location": match.group(2)})
        elif self.path == "/private" and "Authorization" not in self.headers:
            self.send(401, b"who?", {"WWW-Authenticate": 'Basic realm="test"'})
        elif self.path in ("/echo", "/private"):
            heard = {name: self.headers[name] for name in _ECHOED if name in self.headers}
            echo = json.dumps({"method": self.command, "body": body, "heard": heard})
            self.send(200, echo.encode(), {"Content-Type": "application/json"})
        elif self.path == "/cookie":
            self.send(201, b"", {"Set-Cookie": "id=7; Path=/", "X-Rate-Limit": "3"})
        elif self.path == "/packed":
            self.send(200, gzip.compress(b"unpacked", 0, mtime=0), {"Content-Encoding": "gzip"})
        elif file.is_file():
            self.send(200, file.read_bytes(), {"Content-Type": "text/plain; charset=utf-8"})
        else:
            self.send(404, b"nothing here", {})

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = answer

    def send(self, status, body, headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)


@contextlib.contextmanager
def serving(folder):
    """Gives the port."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.folder = folder
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
