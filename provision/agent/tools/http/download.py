"""The download step. It retries, resumes where the server allows, and changes nothing: a File step does that."""

import http.client
import os
import socket
import time
import urllib.error
from typing import Any, Dict, Iterator, NamedTuple, Optional
from urllib.parse import unquote_to_bytes, urlsplit

from provision.agent.apply.actions import Action, PreviewContext, StepContext
from provision.agent.content import Content
from provision.agent.failure import Failure, explain
from provision.agent.system.heartbeat import TimedOut
from provision.agent.system.redact import redact_url
from provision.agent.system.spool import IN_MEMORY_BYTES, Spool
from provision.agent.tools.http.request import RequestOptions, open_url
from provision.agent.tools.http.response import TransferError, body_chunks, body_size, file_name, gunzip, is_gzip

_RETRY_SECONDS = (0.25, 1.0, 3.0)  # before each retry; an attempt that makes progress starts the list again
_RETRIED_STATUSES = (408, 429, 500, 502, 503, 504)
DEFAULT_OPTIONS = RequestOptions()


class Downloaded(NamedTuple):
    content: Optional[Content]  # None in a preview, if it is large
    name: str  # what the server calls it
    size: Optional[int]
    status: Optional[int] = None
    seconds: int = 0


class NotDownloaded(Content):
    """In a preview, a file that would have been downloaded."""

    def __init__(self, size: Optional[int]) -> None:
        super().__init__(size or IN_MEMORY_BYTES, self._refuse, "not downloaded")

    def _refuse(self) -> Iterator[bytes]:
        raise Failure("this needs a file that is too large for a preview to download")


class Download(Action[Downloaded]):
    """A large file is buffered in `folder`. A preview fetches only what fits in memory."""

    def __init__(self, url: str, folder: Optional[str] = None, options: RequestOptions = DEFAULT_OPTIONS) -> None:
        self.url, self.folder, self.options = url, folder, options
        self._status: Optional[int] = -1
        self._max_bytes = float("inf")
        self._version = ""  # ETag or Last-Modified, without which resuming could mix two files

    def preview(self, context: PreviewContext) -> Downloaded:
        self._max_bytes = IN_MEMORY_BYTES
        return self.apply(context)

    def apply(self, context: StepContext) -> Downloaded:
        view, started = context.view, time.monotonic()
        spool = Spool(context.spool_folders(self.folder))
        try:
            if urlsplit(self.url).scheme == "file":
                path = os.fsdecode(unquote_to_bytes(os.fsencode(urlsplit(self.url).path)))
                content = view.content(path)
                return Downloaded(content, os.path.basename(path), content.size)
            return self._with_retries(context, spool)._replace(seconds=int(time.monotonic() - started))
        except TimedOut as timeout:
            elapsed = int(time.monotonic() - started)
            timeout.fields.update(
                url=redact_url(self.url), status_code=self._status, response=timeout.message, elapsed=elapsed
            )
            raise
        except Failure as failure:
            reason, fields = failure.message, failure.fields
        except (OSError, ValueError) as error:
            reason, fields = explain(error) if isinstance(error, OSError) else str(error), {}
        fields = {"url": redact_url(self.url), "status_code": self._status, "response": redact_url(reason), **fields}
        raise Failure(
            redact_url(f"can't download {self.url}: {reason}"), elapsed=int(time.monotonic() - started), **fields
        )

    def _with_retries(self, context: StepContext, spool: Spool) -> Downloaded:
        failures = furthest = 0
        while True:
            try:
                return self._attempt(context, spool)
            except TransferError as error:
                failures = 1 if self._version and spool.size > furthest else failures + 1
                furthest = max(furthest, spool.size)
                if failures > len(_RETRY_SECONDS):
                    raise Failure(f"{error} (tried {failures} times)") from None
                context.heartbeat.sleep(_RETRY_SECONDS[failures - 1], f"{error}; trying again", before_retry=True)

    def _open(self, context: StepContext, extra_headers: Dict[str, str]) -> Any:
        try:
            return open_url(context.view, self.url, self.options, extra_headers)
        except urllib.error.HTTPError as error:
            self._status, message = error.code, f"HTTP Error {error.code}: {error.reason}"
            raise (TransferError(message) if error.code in _RETRIED_STATUSES else Failure(message)) from None
        except http.client.InvalidURL as error:
            raise Failure(str(error)) from None
        except (OSError, http.client.HTTPException) as error:
            reason = error.reason if isinstance(error, urllib.error.URLError) else error
            if "CERTIFICATE_VERIFY_FAILED" in str(reason):
                raise Failure(f"{reason}; set SSL_CERT_FILE to the site's certificates") from None
            is_unknown = isinstance(reason, socket.gaierror) and reason.errno != socket.EAI_AGAIN
            raise (Failure if is_unknown or isinstance(reason, str) else TransferError)(str(reason)) from None

    def _attempt(self, context: StepContext, spool: Spool) -> Downloaded:
        resume = {"Range": f"bytes={spool.size}-", "If-Range": self._version} if spool.size and self._version else {}
        with self._open(context, resume) as response:
            headers, self._status = response.info(), response.getcode()
            if not (resume and self._status == 206):
                spool.clear()
            elif not headers.get("Content-Range", "").startswith(f"bytes {spool.size}-"):
                self._version = ""
                raise TransferError("the server resumed at the wrong offset")
            else:
                self._status = 200
            tag = headers.get("ETag", "")
            self._version = tag if tag.startswith('"') else headers.get("Last-Modified", "")
            length = body_size(response)
            size = None if length is None else spool.size + length
            found = Downloaded(None, file_name(headers, response.geturl()), size, self._status)
            for data in body_chunks(response):
                if max(size or 0, spool.size + len(data)) > self._max_bytes:
                    return found
                before = spool.size
                spool.add(data)
                context.heartbeat.checkpoint(found.name)
                if before >> 24 != spool.size >> 24:
                    context.heartbeat.show(f"{spool.size >> 20:,} MB" + (f" of {size >> 20:,}" if size else ""))
        if self.options.decompress and is_gzip(headers):
            if size is None and not spool.size:
                raise TransferError("the connection closed before the body began")
            spool = gunzip(spool, Spool(context.spool_folders(self.folder)), context.heartbeat)
        return found._replace(content=spool.content(), size=spool.size)
