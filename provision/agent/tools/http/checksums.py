"""`ALGORITHM:DIGEST`, where the digest may be the URL of a list of them."""

import hashlib
import re
from typing import Any, NamedTuple, Optional

from provision.agent.content import Content
from provision.agent.failure import BadArgument, Failure
from provision.agent.fields import Kind
from provision.agent.system.redact import redact_url


class Checksum(NamedTuple):
    algorithm: str
    digest: str

    def of(self, content: Content) -> str:
        return content.sha1 if self.algorithm == "sha1" else content.digest(self.algorithm)

    def require(self, content: Content, what: str, **fields: Any) -> None:
        found = self.of(content)
        if found != self.digest:
            raise Failure(f"The checksum for {redact_url(what)} did not match {self.digest}; it was {found}.", **fields)


class _Checksum(Kind[Optional[Checksum]]):
    name = "text"

    def parse(self, value: Any) -> str:
        if value == "":
            return ""
        algorithm, _, digest = (part.strip() for part in str(value).partition(":"))
        if algorithm.lower() not in hashlib.algorithms_guaranteed or algorithm.startswith("shake"):
            raise BadArgument(f"expected ALGORITHM:DIGEST or ALGORITHM:URL, such as sha256:9f86d0...; got {value!r}")
        length = hashlib.new(algorithm.lower()).digest_size * 2
        if "://" not in digest:
            digest = re.sub(r"\W", "", digest).lower()
            if not re.fullmatch(f"[0-9a-f]{{{length}}}", digest):
                raise BadArgument(f"a {algorithm} digest has {length} hexadecimal digits; got {digest!r}")
        return f"{algorithm.lower()}:{digest}"

    def load(self, value: Any, view: Any, transfer: Any) -> Optional[Checksum]:
        return Checksum(*value.split(":", 1)) if value else None


CHECKSUM = _Checksum()
