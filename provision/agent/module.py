"""The module contract: a docstring with an example, typed fields, and a generator of wanted states."""

from typing import Any, ClassVar, Dict, Mapping, Optional, Sequence, Type, TypeVar

from provision.agent.failure import BadArgument, did_you_mean
from provision.agent.fields import Choice, Controller, Field, FileTransfer
from provision.agent.protocol import Result
from provision.agent.steps import Steps
from provision.agent.view import View

M = TypeVar("M", bound="Module")

# Stands for a value that is still a template, when arguments are checked before connecting.
UNKNOWN = object()


class Spec:
    """The arguments of anything that a task can call, on the target or on the controller."""

    fields: ClassVar[Dict[str, Field[Any]]] = {}
    free_form: ClassVar[Optional[str]] = None  # the field that takes `module: some text`
    open_ended: ClassVar[bool] = False  # takes arguments of any name
    as_written: ClassVar[Sequence[str]] = ()  # arguments that aren't rendered, such as conditions
    exclusive: ClassVar[Sequence[Sequence[str]]] = ()  # at most one of each
    one_of: ClassVar[Sequence[Sequence[str]]] = ()  # at least one of each
    unsupported: ClassVar[Mapping[str, str]] = {}  # Ansible's arguments that we refuse, with the remedy
    idle: ClassVar[Sequence[str]] = ()  # Ansible's arguments that have nothing to change here

    def __init_subclass__(cls) -> None:
        own = {value.name: value for value in vars(cls).values() if isinstance(value, Field)}
        inherited = {name: field for name, field in cls.fields.items() if name not in own}
        cls.fields = {**own, **inherited}

    def __init__(self, values: Dict[str, Any]) -> None:
        self.values = values

    @classmethod
    def check(cls, arguments: Mapping[str, Any]) -> None:
        """Rules across arguments; raises BadArgument. Gets parsed values and defaults, any of which may be UNKNOWN."""

    @classmethod
    def field_named(cls, name: str) -> Optional[Field[Any]]:
        return cls.fields.get(name) or next((field for field in cls.fields.values() if name in field.aliases), None)

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Dict[str, Any]:
        """Checked values under their main names, with defaults. A value of None counts as not given."""
        parsed: Dict[str, Any] = {}
        for name, value in given.items():
            field = cls.field_named(name)
            if name in cls.idle:
                continue
            if field is None:
                if not cls.open_ended:
                    raise cls._unknown(name)
                parsed[name] = value
            elif field.name in parsed:
                raise BadArgument(f"'{name}' and '{field.name}' are the same argument; keep one", name)
            elif value is not None:
                try:
                    parsed[field.name] = value if value is UNKNOWN else field.kind.parse(value)
                except BadArgument as error:
                    raise cls._wrong_value(field, name, value, error) from None
        cls._check_presence(parsed)
        for field in cls.fields.values():
            if field.name not in parsed and field.default is not None:
                parsed[field.name] = field.kind.parse(field.default)
        cls.check(parsed)
        return parsed

    @staticmethod
    def _wrong_value(field: Field[Any], name: str, value: Any, error: BadArgument) -> BadArgument:
        """For a choice it has Ansible's words, which playbooks look for."""
        if not isinstance(field.kind, Choice):
            return BadArgument(f"{name}: {error.message}", name)
        choices, hint = ", ".join(field.kind.choices), did_you_mean(value, field.kind.choices)
        return BadArgument(f"value of {name} must be one of: {choices}, got: {value!s:.60}{hint}", name)

    @classmethod
    def _unknown(cls, name: str) -> BadArgument:
        if name in cls.unsupported:
            return BadArgument(f"'{name}' is not supported: {cls.unsupported[name]}", name)
        known = [*cls.fields, *(alias for field in cls.fields.values() for alias in field.aliases)]
        hint = did_you_mean(name, known) or f"; it takes {', '.join(cls.fields) or 'none'}"
        return BadArgument(f"unknown argument '{name}'{hint}", name)

    @classmethod
    def _check_presence(cls, parsed: Mapping[str, Any]) -> None:
        for names in [*([field.name] for field in cls.fields.values() if field.required), *cls.one_of]:
            if not any(name in parsed for name in names):
                missing = "missing required arguments" if len(names) == 1 else "one of the following is required"
                raise BadArgument(f"{missing}: {', '.join(names)}")
        for names in cls.exclusive:
            # An UNKNOWN may turn out to be `omit`.
            present = [name for name in names if parsed.get(name, UNKNOWN) is not UNKNOWN]
            if len(present) > 1:
                raise BadArgument(f"'{present[0]}' and '{present[1]}' are mutually exclusive; keep one", present[1])


class Module(Spec):
    """Runs on the target. It reads through the view and yields steps; it never writes and never sees a check flag."""

    gives_facts: ClassVar[bool] = False  # its result holds `ansible_facts`
    delivers: ClassVar[bool] = False  # it fills a file on the controller, which the next task may read

    def run(self, view: View) -> Steps:
        """Yield steps and return the result's fields. `changed` is added for you; raise Failure to fail."""
        raise NotImplementedError

    @classmethod
    def import_path(cls) -> str:
        """The class that the agent loads."""
        return f"{cls.__module__}:{cls.__name__}"

    @classmethod
    def prepare(cls, parsed: Mapping[str, Any], controller: Controller) -> Dict[str, Any]:
        """The arguments as they travel."""
        return {name: cls.fields[name].kind.prepare(value, parsed, controller) for name, value in parsed.items()}

    @classmethod
    def load(cls: Type[M], sent: Mapping[str, Any], view: View, supply: FileTransfer) -> M:
        return cls({name: cls.fields[name].kind.load(value, view, supply) for name, value in sent.items()})


class Query(Module):
    """A module that only reads."""

    def read(self, view: View) -> Result:
        raise NotImplementedError

    def run(self, view: View) -> Steps:
        yield from ()
        return self.read(view)
