"""Takes credentials out of URLs, variables and text. Redacting twice gives the same as once."""

import re

MARK = "REDACTED"

_SECRET_NAME = r"(?:token|secret|password|passwd|credentials?|api_?key|access_?key|private_?key|signature|sig|auth)"
# Braces and $ mark a template in code, which holds no secret and must keep working.
_LOGIN = re.compile(r"""(?<=://)[^\s/?#"'{}$<>\\]+@(?=[\w\[])""")
_SSH_USER = re.compile(r"ssh://[\w.-]+@$")
_CONDA_TOKEN = re.compile(r"""(://[^\s/"']+/(?:[\w.-]+/)?t/)[\w-]{8,}(?=/)""")
_QUERY = re.compile(rf"""([?&](?:[\w-]{{0,40}}{_SECRET_NAME}|key)=)[^\s&#"'{{}}$<>\\]{{4,}}""", re.IGNORECASE)
_ASSIGNMENT = re.compile(
    rf"""(\b(?:\w{{0,60}}_)?{_SECRET_NAME}(?:_\w{{0,60}})?["']?[ \t]*[=:][ \t]*["']?)[^\s"'$`][^\s"']*""", re.IGNORECASE
)


def redact_url(text: str) -> str:
    """For a URL, or any text with URLs in it."""
    if "://" not in text:
        return text

    def login(match: "re.Match[str]") -> str:
        is_account = _SSH_USER.search(text, max(0, match.start() - 6), match.end())
        return match.group() if is_account else f"{MARK}@"

    return _QUERY.sub(rf"\g<1>{MARK}", _CONDA_TOKEN.sub(rf"\g<1>{MARK}", _LOGIN.sub(login, text)))


def redact_settings(text: str) -> str:
    """For shell scripts, configuration files and commands: also the values of variables with a secret's name."""
    return _ASSIGNMENT.sub(rf"\g<1>{MARK}", redact_url(text))


def is_secret_name(name: str) -> bool:
    return bool(_ASSIGNMENT.match(f"{name}=x"))


def without_marks(url: str) -> str:
    """The URL for a tool that has credentials of its own."""
    url = url.replace(f"://{MARK}@", "://").replace(f"/t/{MARK}/", "/")
    return url.partition("?")[0] if MARK in url else url
