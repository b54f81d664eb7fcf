"""The play that follows the team's playbook in a member's account: the line at login, the job, and the revision."""

from __future__ import annotations

import os
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

from provision.agent.system.login import login_shell
from provision.agent.team import stored
from provision.agent.team.manifest import Manifest
from provision.agent.team.membership import COMMAND, Applied, MemberHome
from provision.agent.tools.shells.files import BASH_LOGIN_FILES
from provision.playbook.plays import Playbook, load_playbook

_PLAYBOOK = Path(__file__).with_name("playbooks") / "membership.yml"

# Each reads only the home. The variable keeps a login that starts another shell from saying it twice.
_SH = """\
case ":$PATH:" in *:{bin}:*) ;; *) PATH="$PATH":{bin} ;; esac
case $- in *i*)
    if [ -t 1 ] && [ -z "${{PROVISION_TOLD-}}" ] && [ -r {notice} ]; then
        command cat {notice}; export PROVISION_TOLD=1
    fi
esac"""
_CSH = """\
if ( ":${{PATH}}:" !~ *:{bin}:* ) setenv PATH "${{PATH}}":{bin}
if ( $?prompt && ! $?PROVISION_TOLD && -r {notice} ) then
    cat {notice}; setenv PROVISION_TOLD 1
endif"""
_FISH = """\
contains {bin} $PATH; or set -gx PATH $PATH {bin}
if status is-interactive; and status is-login; and not set -q PROVISION_TOLD; and test -r {notice}
    command cat {notice}; set -gx PROVISION_TOLD 1
end"""


def _login_blocks(home: MemberHome) -> dict[str, str]:
    """By the file that a login reads first. bash's is always among them, since other shells are often started by it."""
    shell, top = os.path.basename(login_shell(dict(os.environ))), Path(home.home)
    bash = next((top / name for name in BASH_LOGIN_FILES if (top / name).exists()), top / ".profile")
    blocks = {bash: _SH}
    if shell == "zsh":
        blocks[Path(os.environ.get("ZDOTDIR") or top) / ".zprofile"] = _SH
    elif shell.endswith("csh"):
        blocks[top / ".login"] = _CSH
    elif shell == "fish":
        blocks[top / ".config/fish/conf.d/00-provision-team.fish"] = _FISH
    # The home's own path, since a start-up file may export another HOME.
    places = {"bin": shlex.quote(str((top / COMMAND).parent)), "notice": shlex.quote(home.notice)}
    return {str(path): block.format(**places) for path, block in blocks.items()}


def with_membership(playbook: Playbook, manifest: Manifest, digest: str, follow: bool, jobs: list[str]) -> Playbook:
    """`jobs` fills, as the playbook runs, with those that it schedules."""
    home = MemberHome(os.path.expanduser("~"))
    variables: dict[str, Any] = {
        "member_login_blocks": _login_blocks(home),
        "member_applied_file": home.applied_file,
        "member_applied": os.fsdecode(stored.encode(Applied(manifest.revision, digest))),
        "member_follows": follow,
        "member_jobs": jobs,
    }
    [(play, loader)] = load_playbook(_PLAYBOOK, {}).plays
    return Playbook(
        playbook.path, [*playbook.plays, (replace(play, variables={**play.variables, **variables}), loader)]
    )
