"""What a URL gives, fetched by the controller."""

from __future__ import annotations

import http.client
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.request import urlopen

from provision.agent.failure import Failure
from provision.agent.system.disk import Disk
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.system.redact import redact_url
from provision.agent.tools.http.request import RequestOptions, open_url
from provision.agent.view import View
from provision.source.files import MAX_FILE_BYTES
from provision.templating.base_scope import BaseScope
from provision.templating.lookups.options import is_on


def url(
    scope: BaseScope,
    terms: list[Any],
    *,
    split_lines: Any = True,
    headers: Mapping[str, str] | None = None,
    http_agent: str = "provision",
    unredirected_headers: Sequence[str] = (),
    username: str | None = None,
    password: str | None = None,
    force_basic_auth: Any = False,
    use_netrc: Any = True,
    use_proxy: Any = True,
    validate_certs: Any = True,
    ca_path: str | None = None,
    ciphers: Sequence[str] = (),
    unix_socket: str | None = None,
    follow_redirects: Any = "all",
    timeout: float = 10,
    force: Any = False,
) -> Iterator[str]:
    scope.flush()
    sent = {"User-Agent": http_agent, **({"Cache-Control": "no-cache"} if is_on(force) else {}), **(headers or {})}
    options = RequestOptions(
        float(timeout),
        sent,
        unredirected_headers,
        username,
        password,
        is_on(force_basic_auth),
        is_on(use_netrc),
        is_on(use_proxy),
        is_on(validate_certs),
        ciphers=ciphers,
        decompress=False,
        follows=str(follow_redirects).lower() not in ("none", "no", "false"),
        ca_path=ca_path,
        unix_socket=unix_socket,
    )
    view = View(Disk(Heartbeat()), os.path.expanduser("~"), dict(os.environ), 0)
    for term in map(str, terms):
        try:
            with urlopen(term) if term.startswith("file://") else open_url(view, term, options, {}) as response:
                data = response.read(MAX_FILE_BYTES + 1)
        except (OSError, Failure, http.client.HTTPException) as error:
            raise ValueError(f"{redact_url(term)}: {getattr(error, 'reason', error)}") from None
        if len(data) > MAX_FILE_BYTES:
            raise ValueError(f"{redact_url(term)} gives over the limit of {MAX_FILE_BYTES >> 20} MB; use get_url")
        text = data.decode("utf-8", "surrogateescape")
        yield from text.splitlines() if is_on(split_lines) else [text]


PROVIDES = {"url": url}
