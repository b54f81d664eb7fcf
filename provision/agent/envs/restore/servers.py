"""Finds out once for each server that it can't be reached, so that no package waits for it again."""

import http.client
import os
import re
import urllib.error
from typing import Dict, List, NamedTuple
from urllib.parse import urlsplit

from provision.agent.apply.actions import ReadContext
from provision.agent.failure import Failure
from provision.agent.system.redact import redact_url
from provision.agent.tools.http.request import RequestOptions, open_url

ANSWER_SECONDS = 10
# For `pip download`, which names an index that it can't reach only when it is very verbose.
PIP_PROBE = ("-vv", "--retries=1", f"--timeout={ANSWER_SECONDS}")


def server_of(url: str) -> str:
    """Empty unless it speaks HTTP."""
    found = re.match(r"(https?://)(?:[^/]*@)?([^/?#]+)", url)
    return "".join(found.groups()) if found else ""


class Servers:
    def __init__(self, context: ReadContext) -> None:
        self._context = context
        self._problems: Dict[str, str] = {}

    def problem(self, url: str) -> str:
        """A sentence, or nothing if its server answers, even with an error."""
        server = server_of(url)
        if server and server not in self._problems:
            self._context.heartbeat.show(f"asking {server}")
            reason = self._ask(url) and self._ask(url)
            self._problems[server] = reason and f"{server} can't be reached ({reason})"
        return self._problems.get(server, "")

    def _ask(self, url: str) -> str:
        self._context.heartbeat.checkpoint(redact_url(url))
        options = RequestOptions(timeout=ANSWER_SECONDS, method="HEAD", follows=False)
        try:
            open_url(self._context.view, url, options, {}).close()
        except urllib.error.HTTPError as error:
            error.close()
        except OSError as error:
            reason = str(error.reason if isinstance(error, urllib.error.URLError) else error)
            return reason + "; set SSL_CERT_FILE to the site's certificates" * ("CERTIFICATE_VERIFY" in reason)
        except (http.client.HTTPException, ValueError, Failure):
            pass  # the download will say what is wrong
        return ""


class PipIndexes(NamedTuple):
    problems: List[str]  # a sentence for each server that can't be reached
    reachable: List[str]


def pip_indexes(printed: bytes) -> PipIndexes:
    """From the output of a `pip download` with PIP_PROBE."""
    text, problems = os.fsdecode(printed), {}
    for url, said in re.findall(r"Could not fetch URL (\S+): (.*) - skipping", text):
        if server_of(url) and not re.match(r"\d{3} Client Error", said):
            cause = re.search(r"(?i)\[Errno -?\d+\] [\w ]+|timed out|certificate verify failed", said)
            reason = cause.group() if cause else redact_url(said)[-200:]
            problems[server_of(url)] = f"the index at {server_of(url)} can't be reached ({reason})"
    listed = re.search(r"location\(s\) to search for versions of .*((?:\n *\* .*)*)", text)
    pages = re.findall(r"\* (\S+)", listed.group(1)) if listed else []
    indexes = [page.rstrip("/").rpartition("/")[0] for page in pages if page.endswith("/") and urlsplit(page).scheme]
    return PipIndexes(list(problems.values()), [index for index in indexes if server_of(index) not in problems])
