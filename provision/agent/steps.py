"""What a module yields: the states that it wants, and the few explicit actions.

`yield step` asks for one. `outcome = yield from step` also gives the typed outcome.
Paths may be relative to the home and may lead through links.
"""

from typing import Any, Callable, Dict, Generator, Generic, List, NamedTuple, Optional, Sequence, Set, TypeVar

from provision.agent.content import Content
from provision.agent.filesystem import Xattrs
from provision.agent.modes import Mode
from provision.agent.protocol import Result

T = TypeVar("T")


class Step(Generic[T]):
    def __iter__(self) -> Generator["Step[Any]", Any, T]:
        outcome: T = (yield self)  # fmt: skip  # Python 3.6 needs the brackets
        return outcome


StepGenerator = Generator[Step[Any], Any, T]  # for a module's helpers, with `yield from`
Steps = StepGenerator[Result]


class Attrs(NamedTuple):
    """Wanted attributes. None keeps what is there, or takes what the system gives a new entry."""

    mode: Optional[Mode] = None
    uid: Optional[int] = None
    gid: Optional[int] = None
    atime_ns: Optional[int] = None
    mtime_ns: Optional[int] = None
    xattrs: Optional[Xattrs] = None  # given only to what is made or replaced


AS_IS = Attrs()


class Written(NamedTuple):
    changed: bool  # in any way
    content_changed: bool
    backup_file: Optional[str] = None


class WriteOptions(NamedTuple):
    follow: bool = True  # write through a link and keep it
    backup: bool = False  # leave a dated copy of the old file beside it
    validate: Optional[str] = None  # a command that must accept the new file, named by %s


PLAIN_WRITE = WriteOptions()


class File(Step[Written]):
    """`path` is a file with these bytes. Its folder must exist."""

    def __init__(self, path: str, content: Content, attrs: Attrs = AS_IS, options: WriteOptions = PLAIN_WRITE) -> None:
        self.path, self.content, self.attrs, self.options = path, content, attrs, options


class BlockChange(NamedTuple):
    """Lines between markers, with those markers, before and after an edit. `old` is empty for a new block."""

    old: List[bytes]
    new: List[bytes]


class Edit(Step[Written]):
    """`path` holds what `edit` makes of its bytes (None if it is missing; returning None leaves it so).

    `edit` is called again under the file's lock before a write, so no other run's update is lost.
    If it changed one block between markers, `block` then tells how, and undo can take that out of a file edited since.
    """

    def __init__(
        self,
        path: str,
        edit: Callable[[Optional[bytes]], Optional[bytes]],
        attrs: Attrs = AS_IS,
        options: WriteOptions = PLAIN_WRITE,
        block: Callable[[], Optional[BlockChange]] = lambda: None,
    ) -> None:
        self.path, self.edit, self.attrs, self.options, self.block = path, edit, attrs, options, block


class Directory(Step[bool]):
    """`path` is a folder, or a link to one. Missing parents are made with the same attributes."""

    def __init__(self, path: str, attrs: Attrs = AS_IS) -> None:
        self.path, self.attrs = path, attrs


class Symlink(Step[bool]):
    """`path` is a link to `target`, in place of any file, link or empty folder. `attrs` are the link's own."""

    def __init__(self, path: str, target: str, attrs: Attrs = AS_IS) -> None:
        self.path, self.target, self.attrs = path, target, attrs


class HardLink(Step[bool]):
    """`path` is another name of `source`, in place of any file or link."""

    def __init__(self, path: str, source: str) -> None:
        self.path, self.source = path, source


class Attributes(Step[bool]):
    """What exists at `path` has these attributes."""

    def __init__(self, path: str, attrs: Attrs, follow: bool = True) -> None:
        self.path, self.attrs, self.follow = path, attrs, follow


class Absent(Step[bool]):
    """Nothing is at `path`. A link is removed, not what it points to.

    With `only_empty`, it fails for a folder that holds anything, even if another machine has only just put that there.
    """

    def __init__(self, path: str, only_empty: bool = False) -> None:
        self.path, self.only_empty = path, only_empty


class Renamed(Step[bool]):
    """What is at `source` is at `path` instead: a free name on the same filesystem."""

    def __init__(self, source: str, path: str) -> None:
        self.source, self.path = source, path


class Adopted(Step[bool]):
    """`path` is a link to `to`, which holds what `path` held. `to` must be missing, or not clash with it.

    If `path` is missing or a link, only the link is made. Of two folders, an empty one gives way.
    Also finishes a move that a killed run began.
    Copies that differ need a name for the loser: `aside` for what `path` held, or `displaced` for what `to` held.
    """

    def __init__(self, path: str, to: str, aside: Optional[str] = None, displaced: Optional[str] = None) -> None:
        self.path, self.to, self.aside, self.displaced = path, to, aside, displaced


class Reclaimed(Step[bool]):
    """The reverse of `Adopted`: `path`, a link or missing, holds what `source` holds, or `only` some names of it."""

    def __init__(self, path: str, source: str, leave_source: bool, only: Optional[Set[str]] = None) -> None:
        self.path, self.source, self.leave_source, self.only = path, source, leave_source, only


class Apart(Step[None]):
    """Fails if `source` and `to` are one place, or one lies within the other, under any names."""

    def __init__(self, source: str, to: str) -> None:
        self.source, self.to = source, to


class Exclusive(Step[None]):
    """No other run changes `path` until this task ends. Look again afterwards: one may just have."""

    def __init__(self, path: str, follow: bool = False) -> None:
        self.path, self.follow = path, follow


class Tidy(Step[str]):
    """Nothing that a killed run left lies beside `path`. Every other step does this by itself."""

    def __init__(self, path: str) -> None:
        self.path = path


class Notice(Step[None]):
    """Tell the operator something. With `attention`, the run also exits with 3."""

    def __init__(self, message: str, attention: bool = False) -> None:
        self.message, self.attention = message, attention


class Sleep(Step[None]):
    """Let time pass. Before a retry, the wait is a little longer at random, and `reason` is shown."""

    def __init__(self, seconds: float, reason: str, before_retry: bool = False) -> None:
        self.seconds, self.reason, self.before_retry = seconds, reason, before_retry


class Umask(Step[None]):
    """The rest of this task has this umask."""

    def __init__(self, umask: int) -> None:
        self.umask = umask


class Ran(NamedTuple):
    rc: int
    stdout: bytes
    stderr: bytes
    started: float
    ended: float


class Run(Step[Ran]):
    """Run a program, with the task's environment plus `environment`. A non-zero exit is the module's to judge.

    In check mode the module ends here with `preview` as its result, unless the program only `reads`.
    """

    def __init__(
        self,
        argv: Sequence[str],
        cwd: Optional[str] = None,
        stdin: Optional[bytes] = None,
        environment: Optional[Dict[str, str]] = None,
        reads: bool = False,
        preview: Optional[Result] = None,
    ) -> None:
        self.argv, self.cwd, self.stdin, self.environment = list(argv), cwd, stdin, environment or {}
        self.reads, self.preview = reads, preview

    @property
    def is_the_task(self) -> bool:
        """Whether the module does nothing but run this, as `command` does."""
        return "cmd" in (self.preview or {})
