"""A module's arguments. One declaration gives validation, conversion, help text and the type that mypy sees."""

import io
import json
import os
import re
from abc import ABC, abstractmethod
from typing import IO, Any, Dict, Generic, Iterable, List, Mapping, Optional, Sequence, TypeVar, overload

from provision.agent.content import Content
from provision.agent.failure import BadArgument, Failure, did_you_mean
from provision.agent.modes import Mode
from provision.agent.view import View

T = TypeVar("T")

# Without a leading zero these are decimal, yet small enough to pass for a mode that was computed.
_OCTAL_LOOKALIKES = (400, 440, 444, 500)


class Controller(ABC):
    """What a field may ask of the controller while a task is rendered."""

    is_here = False  # the task runs on the controller's own machine

    @abstractmethod
    def find(self, name: str, folder: str) -> str:
        """The path of a file that a task names, looked for in `folder` (such as "files") of its role and playbook."""

    @abstractmethod
    def render_file(self, path: str, options: Mapping[str, Any]) -> str:
        """Render a template file; `options` are Jinja environment settings, and `dest`."""

    @abstractmethod
    def offer(self, path: str) -> int:
        """Let the agent fetch this file, by the token returned."""

    def offer_data(self, data: bytes) -> int:
        """The same for bytes that are in no file."""
        raise NotImplementedError

    def variable(self, name: str) -> Any:
        """Its value for the machine that the task runs on, or None."""
        return None

    def defaults_for(self, module: str) -> Dict[str, Any]:
        """The task's `module_defaults` for another module."""
        return {}

    def decrypted(self, path: str) -> Optional[bytes]:
        """The plain bytes of a file, if it is a vault."""
        return None

    @abstractmethod
    def accept(self, path: str) -> int:
        """Let the agent fill this file during this task, by the token returned. The module must set `delivers`."""

    @abstractmethod
    def project_path(self, name: str) -> str:
        """The absolute path of a name that is relative to the playbook or starts with ~. It need not exist."""

    @abstractmethod
    def target(self) -> str:
        """The name of the target that the task is for."""

    @abstractmethod
    def delegate(self) -> Optional[str]:
        """The task's `delegate_to`."""

    def build_job(self, playbook: str, variables: Mapping[str, Any]) -> Dict[str, Any]:
        """Another playbook's tasks for this target, rendered and packed so that they run with no controller."""
        raise BadArgument("a schedule can't be added from here", "playbook")


class FileTransfer(ABC):
    """The agent's way to files that the controller offered."""

    @abstractmethod
    def content(self, token: int, size: int, sha1: str) -> Content: ...

    def open(self, content: Content) -> IO[bytes]:
        """For reading parts of it, in any order. Nothing checks that it stays the same meanwhile."""
        return io.BytesIO(content.read())

    @abstractmethod
    def expect(self, contents: Sequence[Content]) -> None:
        """Say which contents will be read next, so that small ones travel together."""

    @abstractmethod
    def differs(self, token: int, content: Content) -> bool:
        """Whether a file that the controller accepts is missing or holds something else."""

    @abstractmethod
    def deliver(self, token: int, chunks: Iterable[bytes]) -> None:
        """Fill that file. It stays as it was if `chunks` raises."""


Supply = FileTransfer  # its released name, which people's own field types may use


class Kind(Generic[T]):
    """How a value gets from a playbook to a module: `parse` and `prepare` on the controller, `load` on the target."""

    name = "any"
    choices: Sequence[str] = ()

    def parse(self, value: Any) -> Any:
        """Check and convert what was written, with no side effect. Raises BadArgument."""
        return value

    def prepare(self, value: Any, arguments: Mapping[str, Any], controller: Controller) -> Any:
        """Do the controller's share of the work. The result must be JSON or bytes."""
        return value

    def load(self, value: Any, view: View, supply: FileTransfer) -> T:
        loaded: T = value
        return loaded


def _got(value: object) -> str:
    return "a list" if isinstance(value, list) else "a mapping" if isinstance(value, dict) else repr(value)


class _Text(Kind[str]):
    name = "text"

    def parse(self, value: Any) -> str:
        return value if isinstance(value, str) else "" if value is None else str(value)


class PathKind(Kind[T]):
    """A field that is written as a path."""

    name = "path"

    def parse(self, value: Any) -> str:
        if isinstance(value, (list, dict, bool)):
            raise BadArgument(f"expected a path, got {_got(value)}")
        path = value if isinstance(value, str) else str(getattr(value, "spelling", value))
        if not path or "\0" in path:
            raise BadArgument("a path can't hold a NUL character" if path else "the path is empty")
        return path


class PathText(PathKind[str]):
    def load(self, value: Any, view: View, supply: FileTransfer) -> str:
        return view.expand(value)


class UmaskKind(Kind[int]):
    """A computed number is the mask itself, as in Ansible. With the `number_format` "d", its digits are the mask's."""

    name = "text"

    def __init__(self, number_format: str = "o") -> None:
        self._number_format = number_format

    def parse(self, value: Any) -> int:
        text = getattr(value, "spelling", None) or format(value, self._number_format * (type(value) is int))
        if not re.fullmatch("0*[0-7]{1,3}", text):
            raise BadArgument(f'expected octal digits such as "0007", got {value!r}')
        return int(text, 8)


class _Bytes(Kind[bytes]):
    name = "text"

    def parse(self, value: Any) -> bytes:
        text = json.dumps(value) if isinstance(value, (list, dict)) else str(value)
        return text.encode("utf-8", "surrogateescape")


class _Bool(Kind[bool]):
    name = "boolean"

    def parse(self, value: Any) -> bool:
        word = str(value).strip().lower()
        if word in ("true", "yes", "on", "y", "t", "1", "1.0"):
            return True
        if word in ("false", "no", "off", "n", "f", "0", "0.0"):
            return False
        raise BadArgument(f"expected true or false, got {_got(value)}")


class _Int(Kind[int]):
    name = "integer"

    def parse(self, value: Any) -> int:
        try:
            is_whole = isinstance(value, float) and value.is_integer()
            return int(value) if is_whole else int(re.sub(r"(?<=\d)\.0+$", "", str(value)))
        except ValueError:
            raise BadArgument(f"expected a whole number, got {_got(value)}") from None


class _Mapping(Kind[Dict[str, Any]]):
    name = "mapping"

    def parse(self, value: Any) -> Dict[str, Any]:
        if not isinstance(value, dict):
            raise BadArgument(f"expected a mapping, got {_got(value)}")
        return value


class _Mode(Kind[Mode]):
    name = "mode"

    def parse(self, value: Any) -> Any:
        if isinstance(value, str):
            value = value.strip().rstrip(",")
        if isinstance(value, int) and not isinstance(value, bool):
            spelling = getattr(value, "spelling", None)
            decimal = not spelling.startswith("0") if spelling else value > 0o777 or value in _OCTAL_LOOKALIKES
            if decimal:
                where = f" (set at {value.place})" if hasattr(value, "place") else ""
                fix = f"{value:04d}" if set(str(value)) <= set("01234567") else f"{value:04o}"
                raise BadArgument(f'{value}{where} is a decimal number, which is mode {value:04o}; write "{fix}"')
        try:
            if isinstance(value, bool) or not isinstance(value, (int, str)):
                raise ValueError(value)
            Mode(value)
        except ValueError:
            raise BadArgument(f'expected a mode such as "0644" or u=rw,go=r, got {_got(value)}') from None
        return value

    def load(self, value: Any, view: View, supply: FileTransfer) -> Mode:
        return Mode(value)


class _Account(Kind[int]):
    def __init__(self, name: str) -> None:
        self.name = name

    def parse(self, value: Any) -> str:
        return str(value)

    def load(self, value: Any, view: View, supply: FileTransfer) -> int:
        return self.look_up(value)

    def look_up(self, value: str) -> int:
        import grp
        import pwd

        try:
            if value.isdigit():
                return int(value)
            return pwd.getpwnam(value).pw_uid if self.name == "user" else grp.getgrnam(value).gr_gid
        except (KeyError, ValueError):
            raise Failure(f"there is no {self.name} '{value}' on {os.uname().nodename}") from None


class Choice(Kind[str]):
    name = "text"

    def __init__(self, *choices: str) -> None:
        self.choices = choices

    def parse(self, value: Any) -> str:
        if value not in self.choices:
            hint = did_you_mean(value, self.choices)
            raise BadArgument(f"expected one of {', '.join(self.choices)}; got {_got(value)}{hint}")
        return str(value)


class ListOf(Kind[List[T]]):
    """A list. A single value counts as a list of one, and text is split at commas if `commas`."""

    def __init__(self, item: Kind[T], commas: bool = False) -> None:
        self.item, self.commas = item, commas
        self.name = f"list of {item.name}"

    def parse(self, value: Any) -> List[Any]:
        if isinstance(value, str) and self.commas:
            value = [part.strip() for part in value.split(",")]
        return [self.item.parse(item) for item in (value if isinstance(value, list) else [value])]

    def load(self, value: Any, view: View, supply: FileTransfer) -> List[T]:
        return [self.item.load(item, view, supply) for item in value]


ANY: Kind[Any] = Kind()
TEXT, PATH, BYTES, BOOL, INT, MAPPING, MODE = _Text(), PathText(), _Bytes(), _Bool(), _Int(), _Mapping(), _Mode()
USER, GROUP = _Account("user"), _Account("group")


class Field(Generic[T]):
    def __init__(self, kind: Kind[Any], help: str, aliases: Sequence[str], required: bool, default: Any) -> None:
        self.kind, self.help, self.aliases, self.required, self.default = kind, help, aliases, required, default

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name.rstrip("_")  # `values_` declares an argument whose name is taken

    @overload
    def __get__(self, instance: None, owner: type) -> "Field[T]": ...

    @overload
    def __get__(self, instance: object, owner: type) -> T: ...

    def __get__(self, instance: Any, owner: type) -> Any:
        return self if instance is None else instance.values.get(self.name)


def required(kind: Kind[T], help: str, aliases: Sequence[str] = ()) -> Field[T]:
    return Field(kind, help, aliases, True, None)


def optional(kind: Kind[T], help: str, aliases: Sequence[str] = ()) -> Field[Optional[T]]:
    return Field(kind, help, aliases, False, None)


def default(kind: Kind[T], value: Any, help: str, aliases: Sequence[str] = ()) -> Field[T]:
    """`value` is spelt as a playbook would spell it."""
    return Field(kind, help, aliases, False, value)
