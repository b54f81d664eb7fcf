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
SETTINGS_FOLDER = ".config/provision/shell"  # what onboarding's blocks read
SHELL_FOLDERS = (".bashrc.d", SETTINGS_FOLDER, ".config/fish/conf.d")

_GUARDED = tuple(
    f"{name}/" for name in (*SHELL_FILES, *SHELL_FOLDERS, ".bash_aliases", ".bash_logout", ".zlogout", ".ssh")
)


def runs_at_login(view: View, path: str) -> bool:
    """Whether whoever can write `path`, as a task gives it, could take over the account."""
    path = os.path.normpath(os.path.join(view.folder, path))
    if "/." not in path:
        return False
    homes = {os.path.normpath(view.home), view.resolve(view.home)}
    names = [path[len(home) :].lstrip("/") + "/" for home in homes if path != home and is_within(path, home)]
    return any(name.startswith(_GUARDED) or any(guarded.startswith(name) for guarded in _GUARDED) for name in names)
