"""The messages between controller and agent. Every message is a frame with a `type`.

To the agent                            From the agent
  start    Settings                       started  home, user, login_env
  code     more Python to import
  batch    Operations, `then` a finish    result   a Reply for each operation that ran; then `done`
  undo                                    result   a Reply
  history, slurm                          answer   a `value`, or a `failure`
  alive    while a Slurm job is needed
  finish   run the guard, end the run     finished a RunEnd; also sent unasked by an agent that is told to stop
  pieces   the bytes asked for            fetch    [token, offset, length] of offered files
  pieces   whether it differs             deliver  a checksum to compare, or bytes, for an accepted file
  spawn, write, hang_up   (relay)         relayed  what the process behind the relay wrote
                                          progress a running step's latest output
                                          beat     alive and busy; `ticks` grows unless it is stuck, or only `computing`
"""

# ruff: noqa: RUF012 - the defaults of these tuples are never changed

from typing import Any, Dict, Iterable, List, NamedTuple, Optional

DEFAULT_STATE_DIR = "~/.local/state/provision"
MEMBER_FOLDER = ".local/share/provision/team"  # in the home of somebody who has joined a team
STATUS_FOLDER = ".provision-status"  # in a team's first area, unless they choose another
ASYNC_FOLDER = ".ansible_async"  # in the home, where playbooks expect it
BRIDGE = "provision.agent.modules._internal.bridge:Bridge"  # runs the modules that were written for Ansible
BEAT_SECONDS = 1.0
ENDLESS_PATTERN = "it was still computing; check for a regular expression with nested repetition, such as (a+)+"
_MAX_RESULT_DEPTH = 100
_NESTING = (dict, list, tuple, bytes)

# What reading a message of the wrong shape can raise.
MALFORMED_MESSAGE = (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError)

Result = Dict[str, Any]


class Settings(NamedTuple):
    """The settings of a whole run on one target."""

    run: str = ""
    target: str = ""
    playbook: str = ""
    state_dir: str = DEFAULT_STATE_DIR
    umask: Optional[int] = None
    login_env: bool = False
    journal: bool = True
    check: bool = False  # the whole run is a preview
    is_job: bool = False  # of a schedule
    is_become: bool = False  # so the account may be a service's, with no home that it can write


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
    background: float = 0  # its command runs detached, for at most this many seconds
    is_alone: bool = False  # under its own `check_mode`, so that in a real run it sees no other task's preview


class Change(NamedTuple):
    """One change that was made, or that a preview would make."""

    verb: str
    path: str
    detail: str = ""
    diff: str = ""


class Versions(NamedTuple):
    """What differs at a path, for the `diff` of a registered result: `content`, or `state`, `mode` and the like."""

    path: str
    before: Dict[str, Any]
    after: Dict[str, Any]


class Claim(NamedTuple):
    """Something that an operation asks for, whether or not it had to change it. journal/claims.py has the kinds."""

    kind: str
    path: str
    name: str = ""
    digest: str = ""  # of the state in which the operation left it; empty if that was not the operation's choice
    made: bool = False  # it was not there before
    replaces: str = ""  # the digest of the value whose place it took


class Reply(NamedTuple):
    """The outcome of one operation: the module's result, and what the loop reports beside it."""

    result: Result
    changes: List[Change] = []
    count: int = 0  # type: ignore[assignment]  # the number of changes; `changes` lists only the first ones
    warnings: List[str] = []
    attention: List[str] = []
    uncertain: bool = False  # a preview that follows a command which it could not run
    claims: List[Claim] = []
    versions: List[Versions] = []  # only under `diff`

    @classmethod
    def failure(cls, message: str, **fields: Any) -> "Reply":
        return cls({"changed": False, **fields, "failed": True, "msg": message})

    @classmethod
    def parse(cls, sent: Dict[str, Any]) -> "Reply":
        """Raises one of MALFORMED_MESSAGE."""
        changes = [Change(*map(str, change)) for change in sent["changes"]]
        warnings, attention = ([str(text) for text in sent[kind]] for kind in ("warnings", "attention"))
        uncertain = bool(sent.get("uncertain"))
        claims = [
            Claim(str(kind), str(path), str(name), str(digest), bool(made), str(replaces))
            for kind, path, name, digest, made, replaces in sent.get("claims", [])
        ]
        versions = [
            Versions(str(path), plain_result(old), plain_result(new)) for path, old, new in sent.get("versions", [])
        ]
        result = plain_result(sent["result"])
        return cls(result, changes, int(sent["count"]), warnings, attention, uncertain, claims, versions)


class RunEnd(NamedTuple):
    """What an agent reports when its part of a run ends."""

    undoable: bool = False
    failure: str = ""  # from the lock-out guard
    warnings: List[str] = []


def stall_cause(beat: Dict[str, Any]) -> str:
    return ENDLESS_PATTERN if beat.get("computing") else "is its filesystem down?"


def plain_result(result: object) -> Result:
    """Raises ValueError for what would crash the code that renders or prints a result."""
    if not isinstance(result, dict):
        raise ValueError("a result that is not a mapping")
    level: Iterable[Any] = [result]
    for _ in range(_MAX_RESULT_DEPTH):
        groups = (value.values() if isinstance(value, dict) else value for value in level)
        level = {id(item): item for group in groups for item in group if isinstance(item, _NESTING)}.values()
        if any(isinstance(item, bytes) for item in level):
            raise ValueError("raw bytes in a result")
        if not level:
            return result
    raise ValueError(f"a result that is nested too deeply, over {_MAX_RESULT_DEPTH} levels")
