"""What in a home has come to depend on a link that a playbook made."""

import contextlib
import os
import re
from typing import Container, Optional

from provision.agent.failure import Failure
from provision.agent.filesystem import FILE, LINK, is_within
from provision.agent.guard.watched import KEY_FILES, ShellFiles
from provision.agent.system.login_files import SHELL_FILES
from provision.agent.tools.shells.sourcing import without_comments
from provision.agent.view import View


def user_of(view: View, link: str, dropped: Container[str]) -> Optional[str]:
    """A file of logins, or a link at the top of the home, that leads through `link` or names it."""
    place = view.resolve(link, follow=False)
    for path in (os.path.join(view.home, name) for name in (*KEY_FILES, *SHELL_FILES)):
        with contextlib.suppress(Failure, OSError):
            if path != link and view.entry(path) and view.leads_through(path, place):
                return path
    for path in (os.path.join(view.home, name) for name in view.names(view.home)):
        entry = view.entry(path, follow=False)
        if entry and entry.kind == LINK and path not in dropped:
            target = os.path.normpath(os.path.join(view.home, entry.target))  # not followed: a mount may be dead
            if is_within(target, link) or is_within(target, place):
                return path
    homes = "|".join(map(re.escape, ("~", "$HOME", "${HOME}", view.home.rstrip("/"))))
    named = re.compile(rf"""({homes})["']*/{re.escape(os.path.relpath(link, view.home))}(?![\w.-])""")
    files = ShellFiles(view)
    files.discover()
    for path, saved in files.saved.items():
        is_kept = path not in dropped and saved is not None and saved.kind == FILE
        if saved and is_kept and named.search(without_comments(os.fsdecode(saved.data))):
            return path
    return None
