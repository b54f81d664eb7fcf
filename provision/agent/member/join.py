"""What the script `join` does. It carries this code and the maintainers' keys, and needs only Python 3.6."""

import argparse
import sys
from typing import Callable, List, NoReturn

from provision.agent.member.update import BAD_INPUT, Request, update
from provision.agent.schedules.schedule import loads
from provision.agent.team import stored
from provision.agent.team.trust import Trust


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(BAD_INPUT, f"{self.format_usage()}{message}\n")


def main(argv: List[str], pinned: bytes, add_code: Callable[[bytes], None]) -> int:
    parser = _Parser(prog="join", description="Set up your account from the team's newest release, after a preview.")
    add = parser.add_argument
    add("-y", "--yes", action="store_true", help="Apply it without a preview and a question.")
    add("-C", "--check", action="store_true", help="Change nothing; show what would change.")
    add("--follow", action="store_true", default=None, help="Let your nightly job apply new releases.")
    add("-D", "--diff", action="store_true", help="Show how files change.")
    add("-l", "--limit", dest="target", help="Which of your targets this machine is, if its name does not tell.")
    add("--trust", dest="trusted_key", metavar="FINGERPRINT", help="Accept this new key of a maintainer.")
    add("--json", action="store_true", help="Print one JSON document, and nothing else, on stdout.")
    add("-v", "--verbose", action="count", default=0, help="Show more.")
    add("-q", "--quiet", action="store_true", help="Show only what went wrong.")
    return update(Request(**vars(parser.parse_args(sys.argv[1:]))), stored.decode(Trust, loads(pinned)))
