"""Calling the programs that keep a schedule's trigger."""

import os
from typing import Dict, List, Optional

from provision.agent.steps import Ran
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.system.process import run_process


def call(argv: List[str], environment: Dict[str, str], heartbeat: Heartbeat, stdin: Optional[bytes] = None) -> Ran:
    return run_process(argv, "/", environment, stdin, heartbeat, lambda line: None)


def complaint(ran: Ran) -> str:
    return " ".join(os.fsdecode(ran.stderr or ran.stdout).split())[-400:] or f"exit {ran.rc}"


def this_node() -> str:
    return os.uname().nodename
