"""Looking up a digest that a task gives as a URL."""

import os
import re
from typing import Optional
from urllib.parse import unquote, urlsplit

from provision.agent.failure import Failure
from provision.agent.steps import StepGenerator
from provision.agent.system.redact import redact_url
from provision.agent.tools.http.checksums import Checksum
from provision.agent.tools.http.download import Download
from provision.agent.tools.http.request import RequestOptions


def resolve_checksum(
    checksum: Optional[Checksum], url: str, options: RequestOptions
) -> StepGenerator[Optional[Checksum]]:
    """The checksum with a digest in place of its URL, if it has one."""
    if checksum is None or "://" not in checksum.digest:
        return checksum
    if checksum.digest.split("/")[:3] != url.split("/")[:3]:
        headers = {k: v for k, v in (options.headers or {}).items() if k.lower() not in ("authorization", "cookie")}
        options = options._replace(username=None, password=None, headers=headers)
    listing = (yield from Download(checksum.digest, None, options)).content
    if listing is None:
        raise Failure(f"{redact_url(checksum.digest)} is too large to be a list of checksums")
    return checksum._replace(digest=_listed_digest(listing.read(), checksum.digest, url))


def _listed_digest(listing: bytes, listing_url: str, url: str) -> str:
    """The digest for `url`, in the output of sha256sum and the like, in GNU's or BSD's form."""
    name = os.path.basename(unquote(urlsplit(url).path))
    lines = [line.strip() for line in os.fsdecode(listing).splitlines() if line.strip()]
    if len(lines) == 1 and re.fullmatch("[0-9a-fA-F]+", lines[0]):
        return lines[0].lower()
    found = {}
    for line in lines:
        gnu = re.fullmatch(r"(?P<digest>[0-9a-fA-F]+)\s+\*?(?P<path>.+)", line)
        match = gnu or re.fullmatch(r"\S+ ?\((?P<path>.+)\) ?= (?P<digest>[0-9a-fA-F]+)", line)
        if match:
            found[os.path.normpath(match.group("path"))] = match.group("digest").lower()
    digests = [found[name]] if name in found else [found[path] for path in found if os.path.basename(path) == name]
    if len(set(digests)) != 1:
        raise Failure(f"Unable to find a checksum for file '{name}' in '{redact_url(listing_url)}'")
    return digests[0]
