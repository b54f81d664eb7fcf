"""Which of git's settings are lists, and how to set one without losing values that others put there."""

import re
from typing import List, Sequence

# Git reads every value of these. Of any other setting, the last one wins.
_MULTI_VALUED = re.compile(
    r"""safe\.directory | include\.path | includeif\..+\.path | credential\.(.+\.)?helper
    | url\..+\.(push)?insteadof | http\.(.+\.)?(extraheader|curloptresolve) | core\.gitproxy
    | remote\..+\.(fetch|push|pushurl|serveroption) | push\.pushoption | maintenance\.repo | scalar\.repo
    | blame\.ignorerevsfile | log\.excludedecoration | merge\.suppressdest | submodule\.active
    | notes\.(displayref|rewriteref) | format\.(headers|to|cc|notes) | sendemail\.(.+\.)?(to|cc|bcc|smtpserveroption)
    | (transfer|receive|uploadpack)\.hiderefs | receive\.procreceiverefs | versionsort\.(suffix|prereleasesuffix)
    | pack\.(island|preferbitmaptips) | gc\.recentobjectshook | gui\.recentrepo""",
    re.IGNORECASE | re.VERBOSE,
)


def changes_keeping_others(name: str, present: Sequence[str], wanted: Sequence[str], is_list: bool) -> List[List[str]]:
    """The arguments of each `git config` that is needed for the wanted values to take effect."""
    if is_list or _MULTI_VALUED.fullmatch(name):
        return [["--add", "--", name, value] for value in _missing(present, wanted)]
    if present[-1:] == wanted:
        return []
    # Several values may be the list of a tool that we don't know. If they aren't, the last one wins.
    return [["--add" if len(present) > 1 else "--replace-all", "--", name, *wanted]]


def _missing(present: Sequence[str], wanted: Sequence[str]) -> List[str]:
    missing = [""] if "" in wanted and "" not in present else []
    for value in _since_reset(wanted):
        if value not in _since_reset([*present, *missing]):
            missing.append(value)
    return missing


def _since_reset(values: Sequence[str]) -> Sequence[str]:
    """An empty value makes git forget those before it."""
    return values[max((index + 1 for index, value in enumerate(values) if not value), default=0) :]
