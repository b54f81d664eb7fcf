"""Whose a folder is. Every member's nightly job opens their files in a team's folder, so that takes proof."""

import os
import pwd
import re
from pathlib import PurePath
from typing import List

from provision.agent.view import user_name

_FIRST_ORDINARY_UID = 500
_SHARED_NAME = re.compile(r"commun|common|shared?|team|group", re.I)
_PURPOSE_NAME = re.compile(r"work|scratch|nobackup|store|archive|data|projects?|flash", re.I)
_SHARED_VARIABLE = re.compile(r"TEAM|GROUP|PROJ|SHARE|(^|_)ALL_", re.I)


def has_word(text: str, word: str) -> bool:
    return re.search(rf"(?<![a-z0-9]){re.escape(word)}(?![a-z0-9])", text, re.I) is not None


def is_named_after(text: str, uid: int, group: str = "") -> bool:
    """By login or by number. A group may have its leader's login in its name, so that name doesn't count."""
    rest = text.replace(group, "/") if group and group not in user_name(uid) else text
    return has_word(rest, user_name(uid)) or re.search(rf"(?<![0-9]){uid}(?![0-9])", rest) is not None


def is_called_shared(path: str, group: str, variable: str) -> bool:
    """Any other name may be made from a login, by a hash for example."""
    words = _other_words(os.path.basename(path), group)
    is_plain = all(_SHARED_NAME.fullmatch(word) or _PURPOSE_NAME.fullmatch(word) for word in words)
    says_so = has_word(path, group) or any(_SHARED_NAME.fullmatch(word) for word in words)
    if is_plain and says_so:
        return True
    # Below the group's own folder, another name is likely a member's.
    return _SHARED_VARIABLE.search(variable) is not None and (is_plain or not has_word(os.path.dirname(path), group))


def _other_words(text: str, group: str) -> List[str]:
    return re.findall(r"[^\W_]+", re.sub(re.escape(group), "/", text, flags=re.I))


def is_colleagues(path: str) -> bool:
    """It has its owner's name, or they put it where others can too."""
    owner = os.stat(path).st_uid
    if owner < _FIRST_ORDINARY_UID or owner == os.geteuid():
        return False
    return is_named_after(os.path.basename(path), owner) or not _only_root_writes(os.path.dirname(path))


def doubt_about(real: str, group: str, variable: str) -> str:
    """Why this folder, which the group can write, may not be the team's."""
    for place in map(str, [real, *PurePath(real).parents]):
        owner, which = os.stat(place).st_uid, "it" if place == real else place
        if owner not in (0, os.geteuid()) and not _only_root_writes(os.path.dirname(place)):
            return f"{user_name(owner)} may have made {which}"
        is_the_groups = has_word(place, group) and is_called_shared(place, group, "")
        if owner != 0 and (not is_the_groups or os.path.basename(place) == user_name(owner)):
            return f"{which} belongs to {user_name(owner)}"
    names = {*real.split("/"), *_other_words(real, group)} - {group}
    if is_named_after(real, os.geteuid(), group) or any(map(_is_login, names)):
        return "it is named after one person"
    return "" if is_called_shared(real, group, variable) else "its name does not say that it is shared"


def _only_root_writes(folder: str) -> bool:
    status = os.stat(folder)
    return status.st_uid == 0 and not status.st_mode & 0o022


def _is_login(name: str) -> bool:
    try:
        return pwd.getpwnam(name).pw_uid >= _FIRST_ORDINARY_UID
    except KeyError:
        return False
