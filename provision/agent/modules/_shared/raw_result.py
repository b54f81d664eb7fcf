"""The result of script and raw, which give a program's output untrimmed."""

import os

from provision.agent.failure import Failure
from provision.agent.protocol import Result
from provision.agent.steps import Ran


def judged(ran: Ran) -> Result:
    result: Result = {"rc": ran.rc}
    for name, data in (("stdout", ran.stdout), ("stderr", ran.stderr)):
        result.update({name: os.fsdecode(data), f"{name}_lines": [os.fsdecode(line) for line in data.splitlines()]})
    if ran.rc:
        raise Failure("non-zero return code", **result)
    return result
