"""What controller and agent say to each other. Every message is a frame with a `type`.

To the agent                            From the agent
  start    Settings                       started  home, user, login_env
  code     more Python to import
  batch    Operations                     result   one per operation that ran; then `done`
  history, undo, slurm                    result
  alive    while a Slurm job is wanted
  finish   run the guard, end the run     result
  pieces   the bytes asked for            fetch    [token, offset, length] of offered files
  pieces   whether it differs             deliver  a checksum to compare, or bytes, for an accepted file
  spawn, write, hang_up   (relay)         relayed  what the process behind the relay wrote
                                          progress a running step's latest output
                                          beat     alive and busy; `ticks` grows unless it is stuck, or only `computing`
"""

from typing import Any, Dict, Iterable, List, NamedTuple, Optional

DEFAULT_STATE_DIR = "~/.local/state/provision"
ASYNC_FOLDER = ".ansible_async"  # in the home, where playbooks expect it
BEAT_SECONDS = 1.0
ENDLESS_PATTERN = "it was still computing; does a regular expression repeat a repeat, as (a+)+ does?"
_MAX_RESULT_DEPTH = 100
_NESTING = (dict, list, tuple, bytes)

Result = Dict[str, Any]


class Settings(NamedTuple):
    """What holds for a whole run on one target."""

    run: str = ""
    target: str = ""
    playbook: str = ""
    state_dir: str = DEFAULT_STATE_DIR
    umask: Optional[int] = None
    login_env: bool = False
    journal: bool = True
    check: bool = False  # the whole run is a preview


class Operation(NamedTuple):
    """One call of a module: a task, or one item of its loop."""

    module: str  # "python.module:Class"
    arguments: Dict[str, Any]
    task: int = 0  # the same for all items of a loop
    name: str = ""
    check: bool = False
    diff: bool = False
    no_log: bool = False
    halts: bool = True  # a failure drops the later tasks of the batch
    harmless: bool = False  # the playbook says that its commands change nothing
    environment: Optional[Dict[str, str]] = None
    activations: Optional[List[Dict[str, Any]]] = None  # outermost first; `environment` comes after them
    umask: Optional[int] = None
    folder: str = ""  # where relative paths and commands start, if not in the home
    timeout: float = 0
    background: float = 0  # its command is left to go on by itself, for at most these seconds


class Change(NamedTuple):
    """One difference that was, or would be, put right."""

    verb: str
    path: str
    detail: str = ""
    diff: str = ""


def stall_cause(beat: Dict[str, Any]) -> str:
    return ENDLESS_PATTERN if beat.get("computing") else "is its filesystem down?"


def plain_result(result: object) -> Result:
    """Raises ValueError for what would crash the code that renders or prints a result."""
    if not isinstance(result, dict):
        raise ValueError("a result that is no mapping")
    level: Iterable[Any] = [result]
    for _ in range(_MAX_RESULT_DEPTH):
        groups = (value.values() if isinstance(value, dict) else value for value in level)
        level = {id(item): item for group in groups for item in group if isinstance(item, _NESTING)}.values()
        if any(isinstance(item, bytes) for item in level):
            raise ValueError("raw bytes in a result")
        if not level:
            return result
    raise ValueError(f"a result that is nested too deeply, over {_MAX_RESULT_DEPTH} levels")
