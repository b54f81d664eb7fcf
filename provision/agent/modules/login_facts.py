import errno
import os
import stat
from typing import Dict, List

from provision.agent.failure import ignoring
from provision.agent.fields import BOOL, MAPPING, TEXT, ListOf, default
from provision.agent.filesystem import DIRECTORY
from provision.agent.module import Module
from provision.agent.steps import Steps
from provision.agent.system.login_files import SETTINGS_FOLDER
from provision.agent.tools.shells.baseline import Baseline, LoginDigest
from provision.agent.tools.shells.files import StartupFiles
from provision.agent.tools.shells.probes import LOGIN
from provision.agent.tools.shells.trial import Logins, TryLogins
from provision.agent.view import View

# Two names for one setting. conda stops if it finds both.
_OTHER_NAME = {"CONDA_ENVS_PATH": "CONDA_ENVS_DIRS", "CONDA_ENVS_DIRS": "CONDA_ENVS_PATH"}


class LoginFacts(Module):
    """Start new logins, to learn which start-up files to add settings to.

    It tries two kinds of login: one at a terminal, and one as `ssh HOST COMMAND` makes. It runs the account's start-up
    files, even in a preview, and ends whatever they leave running. It sets the fact `fresh_login`, with these fields.

    `home` is the folder where shells start, and `home_changes` says whether a start-up file exports another HOME.
    `shell` is the shell that a login at a terminal ends up in. `zsh_folder` is zsh's ZDOTDIR, and `has_zshrc` says
    whether it has a .zshrc.

    `profile` is the login file that bash reads, if there is one, and `cshrc` is the file that tcsh reads. `edit` maps
    each start-up file to the file in which the person's own lines belong, or to null if there is none. `load_bashrc`
    says whether a login shell can read .bashrc without losing a setting. `with_blocks` lists the files that hold
    onboarding's blocks.

    `token_folders` lists where Hugging Face's tools keep a token by default, except for folders that are shared on
    purpose. `variables` and `aliases` hold those of the arguments that are safe to define. `baseline` is for
    `login_check`.

    Example:
        - login_facts: {variables: {CONDA_ENVS_PATH: /team/conda}, aliases: [myjobs]}
    """

    gives_facts = True

    variables = default(
        MAPPING,
        {},
        "Variables that you plan to export. If the account uses another name for one, such as CONDA_ENVS_DIRS for "
        "CONDA_ENVS_PATH, the fact has that name.",
    )
    aliases = default(
        ListOf(TEXT),
        [],
        "Aliases that you plan to define. The fact leaves out an alias if a function has the same name.",
    )
    tools = default(BOOL, True, "Also note whether conda, micromamba and `module` work.")

    def run(self, view: View) -> Steps:
        logins = yield from TryLogins(tools=self.tools)
        files, terminal = logins.files(view), logins.states[LOGIN]
        profile, ours = files.bash_login_file(), files.names_in_settings()
        paths = [os.path.join(logins.home, name) for name in (".bashrc", ".bash_profile", ".profile", ".zshenv")]
        paths += [os.path.join(logins.zsh_folder, name) for name in (".zshenv", ".zshrc", ".zlogin")]
        cshrc = os.path.join(logins.home, ".tcshrc" if view.entry(f"{logins.home}/.tcshrc") else ".cshrc")
        edit = {path: files.to_edit(path) for path in filter(None, [*paths, profile, cshrc])}
        homes = {logins.home, view.home, *(state.variables.get("HOME", view.home) for state in logins.states.values())}
        settings = [view.entry(f"{SETTINGS_FOLDER}/{name}") is not None for name in ("env.sh", "profile.sh")]
        digest = {kind: LoginDigest.of(state, ours) for kind, state in logins.states.items()}
        login = {
            "home": files.shown(logins.home),
            "home_changes": len({view.resolve(home) for home in homes}) > 1,
            "zsh_folder": files.shown(logins.zsh_folder),
            "shell": terminal.shell,
            "has_zshrc": view.entry(os.path.join(logins.zsh_folder, ".zshrc")) is not None,
            "profile": profile and files.shown(profile),
            "cshrc": files.shown(cshrc),
            "edit": {files.shown(path): to and files.shown(to) for path, to in edit.items()},
            "load_bashrc": files.may_load_bashrc(),
            "token_folders": [files.shown(path) for path in self._token_folders(view, logins)],
            "with_blocks": [files.shown(path) for path in files.with_blocks()],
            "variables": self._variables(logins, files),
            "aliases": [name for name in self.aliases if name not in terminal.all("function")],
            "baseline": Baseline(digest, is_upgrade=settings == [True, False]).packed(),
        }
        return {"ansible_facts": {"fresh_login": login}}

    def _token_folders(self, view: View, logins: Logins) -> List[str]:
        caches = {state.variables.get("XDG_CACHE_HOME", "") for state in logins.states.values()}
        caches = {f"{view.home}/.cache", *filter(os.path.isabs, caches)}
        return [path for path in sorted(f"{cache}/huggingface" for cache in caches) if _is_personal(view, path)]

    def _variables(self, logins: Logins, files: StartupFiles) -> Dict[str, str]:
        def name_in_use(name: str) -> str:
            other = _OTHER_NAME.get(name)
            if other is None or not any(other in state.variables for state in logins.states.values()):
                return name
            # It may be set only by an earlier onboarding, for a person who has changed over since.
            return name if files.places_that_set(name) and not files.places_that_set(other) else other

        return {name_in_use(name): str(value) for name, value in self.variables.items()}


def _is_personal(view: View, folder: str) -> bool:
    """Whether it is ours, or ours to make. A link or a setgid folder is shared on purpose."""
    with ignoring([errno.EACCES, errno.ENOTDIR]):
        entry = view.entry(folder, follow=False)
        if entry:
            return entry.kind == DIRECTORY and entry.uid == os.geteuid() and not entry.mode & stat.S_ISGID
        cache = os.path.dirname(folder)
        return view.may(cache if view.entry(cache, follow=False) else os.path.dirname(cache), os.W_OK)
    return False
