"""Which of a release's targets this account is."""

import os
from typing import Dict, List, Optional

from provision.agent.failure import Failure
from provision.agent.team.manifest import Manifest, Member
from provision.agent.view import user_name


def whom_to_ask(manifest: Manifest) -> str:
    return " or ".join(one.user + f" ({one.login})" * (one.login != one.user) for one in manifest.maintainers)


def own_member(manifest: Manifest, environment: Dict[str, str], target: Optional[str]) -> Member:
    """`target` is the one that was chosen with -l, or when joining."""
    login = environment.get("USER", "") if manifest.is_sandbox else user_name(os.geteuid())
    mine = [member for member in manifest.members if member.login == login]
    if not mine or all(member.left for member in mine):
        what = "is marked as having left the team" if mine else "is not in the team's inventory"
        raise Failure(f"{login} {what}; ask {whom_to_ask(manifest)} to add you and publish again")
    chosen = [member for member in mine if member.target == target] or _here(mine, manifest.is_sandbox, environment)
    if len(chosen) != 1:
        names = ", ".join(member.target for member in mine)
        raise Failure(f"this machine could be any of {names}; say which, as in -l {mine[0].target}")
    return chosen[0]


def _here(mine: List[Member], is_sandbox: bool, environment: Dict[str, str]) -> List[Member]:
    # The sandbox's machines are folders, above their homes.
    here = os.path.basename(os.path.dirname(environment["HOME"])) if is_sandbox else os.uname().nodename
    return [member for member in mine if member.machine.partition(".")[0] == here.partition(".")[0]] or mine
