"""The types of the agent's answers about Slurm."""

from typing import List, NamedTuple, Optional


class SrunSetup(NamedTuple):
    command: List[str]
    umask: int


class Forecast(NamedTuple):
    refusal: Optional[str] = None
    is_free: bool = False


class JobState(NamedTuple):
    id: str = ""
    state: str = ""  # empty if Slurm does not list the job
    partition: str = ""
    reason: str = ""
    final_after: Optional[int] = None  # after waiting this many seconds for this reason, the job will never start


class JobLocation(NamedTuple):
    id: str
    node: str
