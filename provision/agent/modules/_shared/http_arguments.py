"""The arguments that get_url and uri share."""

import contextlib
import json
import shlex
from typing import Any, ClassVar, Dict, Mapping, Sequence

from provision.agent.failure import BadArgument
from provision.agent.fields import BOOL, MAPPING, PATH, TEXT, Kind, ListOf, default, optional
from provision.agent.modules._shared.files import FileModule
from provision.agent.tools.http.request import RequestOptions


class _Headers(Kind[Dict[str, Any]]):
    """A mapping, or text that spells one as JSON or as name=value pairs."""

    name = "mapping"

    def parse(self, value: Any) -> Dict[str, Any]:
        if isinstance(value, str):
            with contextlib.suppress(ValueError):
                words = shlex.shlex(value, posix=True)
                words.whitespace, words.whitespace_split, words.commenters = ", ", True, ""
                value = json.loads(value) if value.startswith("{") else dict(word.split("=", 1) for word in words)
        return MAPPING.parse(value)


class WebModule(FileModule):
    may_be_empty: ClassVar[Sequence[str]] = (
        *FileModule.may_be_empty,
        *("client_cert", "client_key", "tmp_dest", "ca_path", "unix_socket"),
    )

    headers = optional(_Headers(), "More request headers.")
    unredirected_headers = default(ListOf(TEXT, commas=True), [], "Headers that aren't sent after a redirect.")
    http_agent = default(TEXT, "provision", "The User-Agent header.")
    url_username = optional(TEXT, "The user name, for basic or digest authentication.", ["username", "user"])
    url_password = optional(TEXT, "The password.", ["password"])
    force_basic_auth = default(BOOL, False, "Send basic authentication with the first request.")
    use_netrc = default(BOOL, True, "Take the user name and password from ~/.netrc.")
    use_proxy = default(BOOL, True, "Use the proxy in https_proxy and the like.")
    use_gssapi = default(BOOL, False, "Only false is supported.")
    validate_certs = default(BOOL, True, "Check the server's certificate.")
    client_cert = optional(PATH, "A PEM file with a client certificate, and optionally its key.")
    client_key = optional(PATH, "A PEM file with the key of `client_cert`.")
    ciphers = default(ListOf(TEXT, commas=True), [], "The TLS ciphers to offer.")
    decompress = default(BOOL, True, "Decompress a response whose Content-Encoding is gzip.")

    @classmethod
    def check(cls, arguments: Mapping[str, Any]) -> None:
        if arguments["use_gssapi"] is True:
            raise BadArgument("use_gssapi is not supported: run `curl --negotiate` in a command task", "use_gssapi")
        if isinstance(arguments["timeout"], int) and arguments["timeout"] < 1:
            raise BadArgument("timeout: expected at least 1 second", "timeout")

    @property
    def options(self) -> RequestOptions:
        headers = {"User-Agent": self.http_agent, **{str(k).title(): str(v) for k, v in (self.headers or {}).items()}}
        same: Any = {name: self.values.get(name) for name in RequestOptions._fields if name in self.fields}
        return RequestOptions(**same)._replace(headers=headers, username=self.url_username, password=self.url_password)
