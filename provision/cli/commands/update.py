from __future__ import annotations

from typing import Any

import click

from provision.agent.member.update import Request, update


@click.command("update")
@click.option("-y", "--yes", is_flag=True, help="Apply the release at once, with no preview or question.")
@click.option("-C", "--check", is_flag=True, help="Change nothing; show what would change.")
@click.option("--follow/--no-follow", default=None, help="Whether your nightly job applies new releases.")
@click.option("-D", "--diff", is_flag=True, help="Show how files change.")
@click.option("-l", "--limit", "target", metavar="TARGET", help="Which of your targets this machine is.")
@click.option("--trust", "trusted_key", metavar="FINGERPRINT", help="Accept this new key of a maintainer.")
@click.option("--unattended", is_flag=True, hidden=True)
@click.option("--json", is_flag=True, help="Print one JSON document, and nothing else, on stdout.")
@click.option("-v", "--verbose", count=True, help="Show more.")
@click.option("-q", "--quiet", is_flag=True, help="Show only what went wrong.")
def command(**given: Any) -> int:
    """Preview the team's newest release, and if you agree, apply it to the account in which you run this.

    It also repairs whatever differs from the release, and removes what the release no longer asks for. You must have
    joined the team.

    \b
    Example:
      provision update
    """
    return update(Request(**given))
