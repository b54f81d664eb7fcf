"""One HTTP request and whatever comes back, as a step. It is never retried, since it may have had an effect."""

import http.client
import os
import urllib.error
import zlib
from typing import Any, NamedTuple, Optional

from provision.agent.apply.actions import (
    Action,
    EndOfPreview,
    PreviewContext,
    StepContext,
)
from provision.agent.content import CHUNK_BYTES, Content
from provision.agent.failure import Failure
from provision.agent.system.redact import redact_url
from provision.agent.system.spool import Spool
from provision.agent.tools.http.request import RequestOptions, open_url


class Answer(NamedTuple):
    status: int
    reason: str
    url: str  # after redirects
    headers: Any
    content: Content


class Exchange(Action[Answer]):
    """A large answer waits in `folder`."""

    def __init__(self, url: str, options: RequestOptions, folder: Optional[str] = None) -> None:
        self.url, self.options, self.folder = url, options, folder
        if options.method not in ("GET", "HEAD", "OPTIONS"):
            self.irreversible = f"{options.method} {redact_url(url)}"

    def preview(self, context: PreviewContext) -> Answer:
        raise EndOfPreview(None, {"skipped": True, "msg": "This action (uri) does not support check mode."})

    def apply(self, context: StepContext) -> Answer:
        try:
            try:
                response = open_url(context.view, self.url, self.options, {})
            except urllib.error.HTTPError as error:
                response = error
            if getattr(response, "fp", True) is None:  # a login that failed too often has no body
                return Answer(response.code, response.reason, self.url, response.headers, Content.of(b""))
            with response:
                content = self._read(context, response)
                return Answer(
                    response.getcode(), getattr(response, "reason", ""), response.geturl(), response.info(), content
                )
        except (OSError, ValueError, zlib.error, http.client.HTTPException) as error:
            raise Failure(redact_url(f"Request failed: {error}")) from None

    def _read(self, context: StepContext, response: Any) -> Content:
        spool = Spool(context.spool_folders(self.folder))
        is_packed = self.options.decompress and response.info().get("Content-Encoding", "").lower() == "gzip"
        inflater, received = zlib.decompressobj(16 + zlib.MAX_WBITS), 0
        for data in iter(lambda: getattr(response, "read1", response.read)(CHUNK_BYTES), b""):
            received += len(data)
            while data:
                context.heartbeat.checkpoint(os.path.basename(redact_url(self.url)))
                spool.add(inflater.decompress(data, CHUNK_BYTES) if is_packed else data)
                data = inflater.unconsumed_tail
        spool.add(inflater.flush())
        if getattr(response, "length", None) or (is_packed and received and not inflater.eof):
            raise Failure(f"Request failed: the connection closed after {received:,} bytes")
        return spool.content()
