"""An HTTP server on loopback that misbehaves to order."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Answer(NamedTuple):
    body: bytes = b""
    status: int = 200
    headers: tuple = ()
    cut: int | None = None  # hang up after this many bytes


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        answers = self.server.answers.get(self.path) or [Answer(status=404)]
        body, status, headers, cut = answers.pop(0) if len(answers) > 1 else answers[0]
        if self.headers["Range"] and self.headers["If-Range"] == dict(headers).get("ETag"):
            start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
            headers += (("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}"),)
            body, status = body[start:], 206
        self.send_response(status)
        for name, value in (*headers, ("Content-Length", len(body))):
            self.send_header(name, value)
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            self.wfile.write(body[:cut])

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.answers, self.requests = {}, []
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def serve(self, path, *answers):
        """They are given in turn, and the last one from then on."""
        self.answers[path] = [Answer(answer) if isinstance(answer, bytes) else answer for answer in answers]
        return self.url + path
