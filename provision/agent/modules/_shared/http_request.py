"""One HTTP request, as a step. It is never retried, since it may have had an effect."""

import http.client
import os
import urllib.error
from typing import Any, NamedTuple, Optional

from provision.agent.apply.actions import Action, EndOfPreview, PreviewContext, StepContext
from provision.agent.content import Content
from provision.agent.failure import Failure
from provision.agent.system.redact import redact_url
from provision.agent.system.spool import Spool
from provision.agent.tools.http.request import RequestOptions, open_url
from provision.agent.tools.http.response import body_chunks, gunzip, is_gzip


class Response(NamedTuple):
    status: int
    reason: str
    url: str  # after redirects
    headers: Any
    content: Content


class SendRequest(Action[Response]):
    """A large response is buffered in `folder`."""

    def __init__(self, url: str, options: RequestOptions, folder: Optional[str] = None) -> None:
        self.url, self.options, self.folder = url, options, folder
        if options.method not in ("GET", "HEAD", "OPTIONS"):
            self.irreversible = f"{options.method} {redact_url(url)}"

    def preview(self, context: PreviewContext) -> Response:
        raise EndOfPreview(None, {"skipped": True, "msg": "This action (uri) does not support check mode."})

    def apply(self, context: StepContext) -> Response:
        try:
            try:
                response = open_url(context.view, self.url, self.options, {})
            except urllib.error.HTTPError as error:
                response = error
            if getattr(response, "fp", True) is None:  # after too many failed logins there is no body
                return Response(response.code, response.reason, self.url, response.headers, Content.of(b""))
            with response:
                content = self._read(context, response)
                return Response(
                    response.getcode(), getattr(response, "reason", ""), response.geturl(), response.info(), content
                )
        except (Failure, OSError, ValueError, http.client.HTTPException) as error:
            raise Failure(redact_url(f"Request failed: {error}")) from None

    def _read(self, context: StepContext, response: Any) -> Content:
        spool = Spool(context.spool_folders(self.folder))
        for data in body_chunks(response):
            spool.add(data)
            context.heartbeat.checkpoint(os.path.basename(redact_url(self.url)))
        if self.options.decompress and is_gzip(response.info()):
            spool = gunzip(spool, Spool(context.spool_folders(self.folder)), context.heartbeat)
        return spool.content()
