"""The machine that the agent runs on."""

import os


def this_node() -> str:
    return os.uname().nodename
