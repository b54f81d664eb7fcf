"""Looking up a digest that a task gives as a URL."""

from typing import Optional

from provision.agent.apply.programs import StepGenerator
from provision.agent.failure import Failure
from provision.agent.system.redact import redact_url
from provision.agent.tools.http.checksums import Checksum, listed_digest
from provision.agent.tools.http.download import Download
from provision.agent.tools.http.request import RequestOptions


def looked_up(checksum: Optional[Checksum], url: str, options: RequestOptions) -> StepGenerator[Optional[Checksum]]:
    """The checksum with a digest in place of its URL, if it has one."""
    if checksum is None or "://" not in checksum.digest:
        return checksum
    if checksum.digest.split("/")[:3] != url.split("/")[:3]:
        headers = {k: v for k, v in (options.headers or {}).items() if k.lower() not in ("authorization", "cookie")}
        options = options._replace(username=None, password=None, headers=headers)
    listing = (yield from Download(checksum.digest, None, options)).content
    if listing is None:
        raise Failure(f"{redact_url(checksum.digest)} is too large to be a list of checksums")
    return checksum._replace(digest=listed_digest(listing.read(), checksum.digest, url))
