import contextlib
import json
import os
import re
import time
from typing import Any, ClassVar, Mapping, Optional, Sequence
from urllib.parse import unquote, urljoin, urlsplit

from provision.agent import steps
from provision.agent.content import Content
from provision.agent.failure import BadArgument, Failure
from provision.agent.fields import BOOL, INT, PATH, TEXT, Choice, ListOf, default, optional, required
from provision.agent.filesystem import DIRECTORY
from provision.agent.modules._shared.failure_fields import adding_to_failures
from provision.agent.modules._shared.files import describe
from provision.agent.modules._shared.http_arguments import WebModule
from provision.agent.modules._shared.http_bodies import BODY, CONTENT_TYPES
from provision.agent.modules._shared.http_request import Response, SendRequest
from provision.agent.protocol import Result
from provision.agent.sources import FILES
from provision.agent.steps import Steps
from provision.agent.system.heartbeat import TimedOut
from provision.agent.system.redact import redact_url
from provision.agent.tools.http.request import RequestOptions
from provision.agent.tools.http.response import file_name
from provision.agent.view import View

MAX_CONTENT_BYTES = 16 * 1024 * 1024
# Headers become fields, but a server must not be able to set the task's status.
_RESERVED = re.compile("changed|failed.*|skipped|undoable|results|exception|json|content|rc|ansible.*|_.*")


class _Redirects(Choice):
    def parse(self, value: Any) -> str:
        return super().parse(
            {"true": "all", "yes": "all", "false": "none", "no": "none"}.get(str(value).lower(), value)
        )


class Uri(WebModule):
    """Send an HTTP request from the target. The result has `status`, each header, and `json`. A preview skips it.

    Example:
        - uri: {url: "https://chat.example.org/hook", method: POST, body_format: json, body: {text: done}}
    """

    exclusive: ClassVar[Sequence[Sequence[str]]] = [("body", "src")]

    url = required(TEXT, "An http or https URL.")
    method = default(TEXT, "GET", "Such as POST or DELETE.")
    body = optional(BODY, "What to send: text, or data for `body_format` to encode.")
    body_format = default(Choice("form-multipart", "form-urlencoded", "json", "raw"), "raw", "How to encode `body`.")
    src = optional(FILES, "A file to send as the body, looked for in `files/`.")
    remote_src = default(BOOL, False, "`src` is on the target.")
    status_code = default(ListOf(INT, commas=True), [200], "The statuses that count as success.")
    return_content = default(BOOL, False, "Give the response's text as `content`.")
    dest = optional(
        PATH, "Save the response in this file. If this is a folder, the file gets the name that the server gives."
    )
    creates = optional(PATH, "Send nothing if this path exists.")
    removes = optional(PATH, "Send only if this path exists.")
    follow_redirects = default(
        _Redirects("all", "none", "safe", "urllib2"),
        "safe",
        "Which redirects to follow. `safe` follows them only for GET and HEAD.",
    )
    force = default(BOOL, False, "Ask caches for a fresh response.")
    timeout = default(INT, 30, "Seconds to wait for data from the server.")
    unix_socket = optional(PATH, "Send an http request to this socket, not to the URL's host.")
    ca_path = optional(PATH, "A PEM file with the certificate authorities to trust.")

    @classmethod
    def check(cls, arguments: Mapping[str, Any]) -> None:
        super().check(arguments)
        if isinstance(arguments["method"], str) and not re.fullmatch("[A-Za-z]+", arguments["method"]):
            raise BadArgument("method: expected one word, such as GET", "method")
        if "unix_socket" in arguments and str(arguments["url"]).startswith("https:"):
            raise BadArgument("unix_socket works with http URLs only", "unix_socket")
        if arguments["body_format"] == "form-multipart" and arguments["remote_src"] is True:
            raise BadArgument("a form's files come from the controller; run `curl -F` in a command task", "remote_src")

    def converge(self, view: View) -> Steps:
        for path, wanted, state in ((self.creates, False, "exists"), (self.removes, True, "does not exist")):
            if path and bool(view.entry(path)) != wanted:
                said = f"skipped, since '{path}' {state}"
                return {"stdout": said, "stdout_lines": [said]}
        started, options = time.monotonic(), self._options()
        try:
            reply = yield from SendRequest(self.url, options, self.dest and os.path.dirname(view.resolve(self.dest)))
        except (Failure, TimedOut) as failure:
            result = {"status": -1, "url": redact_url(self.url), "redirected": False}
            result.update(elapsed=int(time.monotonic() - started), **({"content": ""} if self.return_content else {}))
            if -1 in self.status_code and isinstance(failure, Failure):
                return {**result, "msg": failure.message}
            failure.message = f"Status code was -1 and not {self.status_code}: {failure.message}"
            failure.fields.update(result)
            raise
        result = {**self._result_fields(reply), "elapsed": int(time.monotonic() - started)}
        if self.dest:
            is_folder = view.kind(self.dest) == DIRECTORY
            path = os.path.join(self.dest, file_name(reply.headers, reply.url)) if is_folder else self.dest
            if reply.status in self.status_code and reply.status != 304:
                with adding_to_failures(lambda: result):
                    yield from self.write(view, steps.File(path, reply.content, self.attrs))
            result.update(describe(view, path, follow=True), path=path)
        if reply.status not in self.status_code:
            raise _failure(f"Status code was {reply.status} and not {self.status_code}: {result.pop('msg')}", result)
        return result

    def _options(self) -> RequestOptions:
        body = Content.of(self.body.data) if self.body else None
        if self.src:
            body = self.src.items[0].content if self.src.items else None
            if body is None:
                raise Failure(f"src: {self.src.path} is not a file")
        options, method, following = self.options, self.method.upper(), self.follow_redirects
        headers = {"Content-Type": CONTENT_TYPES[self.body_format]} if self.body_format in CONTENT_TYPES else {}
        headers.update({"Cache-Control": "no-cache"} if self.force else {})
        headers.update(options.headers or {})
        headers.update({"Content-Type": self.body.content_type} if self.body and self.body.content_type else {})
        return options._replace(
            method=method,
            body=body,
            headers=headers,
            use_proxy=self.use_proxy and not self.unix_socket,
            follows=following != "none" and (following != "safe" or method in ("GET", "HEAD")),
        )

    def _result_fields(self, reply: Response) -> Result:
        headers, is_success = reply.headers, 200 <= reply.status < 300
        result: Result = {name.lower().replace("-", "_"): ", ".join(headers.get_all(name)) for name in headers}
        result = {name: value for name, value in result.items() if not _RESERVED.fullmatch(name)}
        if "location" in result:
            result["location"] = urljoin(reply.url, result["location"])
        moved = _comparable(reply.url) != _comparable(self.url)
        result.update(status=reply.status, url=redact_url(reply.url if moved else self.url), redirected=moved)
        result["msg"] = f"HTTP Error {reply.status}: {reply.reason}"
        if is_success:
            pairs = (cookie.partition(";")[0].strip().partition("=") for cookie in headers.get_all("Set-Cookie", []))
            cookies = {name: value for name, _, value in pairs}
            result.update(cookies=cookies, cookies_string="; ".join(map("=".join, cookies.items())))
            result["msg"] = f"OK ({headers.get('Content-Length', 'unknown')} bytes)"
        is_json = bool(re.search("[/+]json$", headers.get_content_type()))
        text = self._text(reply) if self.return_content or is_json or not is_success else None
        if text is not None:
            result.update({"content": text} if self.return_content else {})
            result.update({"body": text} if not is_success and reply.status in self.status_code else {})
            with contextlib.suppress(ValueError, RecursionError):
                result.update({"json": json.loads(text)} if is_json else {})
        return result

    def _text(self, reply: Response) -> Optional[str]:
        if reply.content.size > MAX_CONTENT_BYTES:
            if self.return_content:
                raise Failure(f"the response is over {MAX_CONTENT_BYTES >> 20} MB; use `dest`, not return_content")
            return None
        try:
            return reply.content.read().decode(reply.headers.get_content_charset("utf-8"), "replace")
        except LookupError:
            return reply.content.read().decode("utf-8", "replace")


def _failure(message: str, fields: Result) -> Failure:
    failure = Failure(message)
    failure.fields = fields  # a header may be named `message` or `self`
    return failure


def _comparable(url: str) -> Any:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port, unquote(parts.path), unquote(parts.query)
