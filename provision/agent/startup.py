"""The files on which logging in depends."""

import os

from provision.agent.filesystem import is_within
from provision.agent.view import View

SHELL_FILES = (
    *(".profile", ".bash_profile", ".bash_login", ".bashrc", ".kshrc"),
    *(".zshenv", ".zprofile", ".zshrc", ".zlogin"),
    *(".cshrc", ".tcshrc", ".login"),
    ".config/fish/config.fish",
)
SHELL_FOLDERS = (".bashrc.d", ".config/provision/shell", ".config/fish/conf.d")


def runs_at_login(view: View, path: str) -> bool:
    """Whether whoever can write `path`, as a task spells it, could take over the account."""
    path = os.path.normpath(os.path.join(view.home, path))
    names = (*SHELL_FILES, *SHELL_FOLDERS, ".bash_aliases", ".bash_logout", ".zlogout", ".ssh")
    for home in {os.path.normpath(view.home), view.resolve(view.home)}:
        for guarded in (os.path.join(home, name) for name in names):
            if is_within(path, guarded) or (path != home and is_within(path, home) and is_within(guarded, path)):
                return True
    return False
