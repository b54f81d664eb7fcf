"""Tells from Slurm's reason for a pending job whether the job can ever start."""

import re
from typing import NamedTuple, Optional

from provision.agent.tools.slurm.clients import SlurmClients

# The job asks for more than a limit allows.
_OVER_A_LIMIT = re.compile(
    r"Partition(Config|NodeLimit|TimeLimit)|BadConstraints|(QOS|Assoc)Max\w*Per(Job|Node)\w*|QOSMin\w+|MaxMemPerLimit"
    r"|DependencyNeverSatisfied"
)
# These come and go. Without accounting, Slurm 23.11 says InvalidAccount until its next backfill pass.
_OFTEN_TEMPORARY = re.compile(r"Invalid(Account|QOS)|(Account|QOS)NotAllowed|PartitionInactive")
_SHORT_SECONDS, _LONG_SECONDS = 4, 120


class PendingReason(NamedTuple):
    text: str
    final_after: Optional[int]  # seconds for which it must last; None if the job only waits its turn


def judge_reason(text: str, partitions: str, nodes: str, clients: SlurmClients) -> PendingReason:
    if text == "PartitionNodeLimit" and nodes.isdigit():
        # Some versions say this of drained nodes too, and go on saying it for a while when those are back.
        fitting = [one for one in clients.partitions(partitions) if one.least <= int(nodes) <= one.most]
        if any(one.unavailable for one in fitting):
            return PendingReason("too few of its nodes are up", None)
        if fitting:
            return PendingReason(text, _LONG_SECONDS)
    if _OVER_A_LIMIT.fullmatch(text):
        # Of several partitions, the reason is that of whichever Slurm tried last.
        return PendingReason(text, _LONG_SECONDS if "," in partitions else _SHORT_SECONDS)
    return PendingReason(text, _LONG_SECONDS if _OFTEN_TEMPORARY.fullmatch(text) else None)
