import os
from typing import Any, ClassVar, Dict, List, Mapping, Optional, Sequence

from provision.agent.failure import BadArgument, Failure
from provision.agent.fields import BOOL, PATH, Choice, Kind, ListOf, default, optional, required
from provision.agent.journal import claims
from provision.agent.journal.claims import value_claims
from provision.agent.modules._shared.editing import EditingModule
from provision.agent.modules._shared.files import describe
from provision.agent.modules._shared.patterns import LINE
from provision.agent.steps import Steps
from provision.agent.system.ini import active_settings, find_sections, find_settings
from provision.agent.system.lines import Lines
from provision.agent.view import View


class _OneLine(Kind[bytes]):
    name = "text"

    def parse(self, value: Any) -> bytes:
        text: bytes = LINE.parse(value).rstrip(b"\r\n")
        if b"\n" in text:
            raise BadArgument("must be one line, or it could not be found again; use blockinfile for more")
        return text


_TEXT = _OneLine()


class _Condition(Kind[Dict[str, Any]]):
    name = "mapping"

    def parse(self, value: Any) -> Dict[str, Any]:
        if not isinstance(value, dict) or set(value) not in ({"option"}, {"option", "value"}, {"option", "values"}):
            raise BadArgument(f"expected a mapping with option, and value or values, got {value!r}")
        values = value.get("values", value.get("value"))
        return {"option": _TEXT.parse(value["option"]), "values": [] if values is None else ListOf(_TEXT).parse(values)}


class IniFile(EditingModule):
    """Set or remove an option or a section of an INI file, keeping its comments and layout.

    Example:
        - ini_file: {path: ~/.boto, section: GSUtil, option: state_dir, value: /scratch/gsutil}
    """

    reports_attributes = False

    path = required(PATH, "The file to edit.", aliases=("dest",))
    section = optional(_TEXT, "The section. Without it, the option goes before the first section.")
    section_has_values = optional(
        ListOf(_Condition()),
        "If several sections share the name, use the first that has each listed `option` with its `value` or `values`.",
    )
    option = optional(_TEXT, "The option. Without it, the task is about the whole section.")
    value = optional(_TEXT, "The option's value.")
    state = default(Choice("absent", "present"), "present", "Whether the option or section should be there.")
    no_extra_spaces = default(BOOL, False, "Write option=value, without spaces.")
    ignore_spaces = default(BOOL, False, "Leave a line alone if only its spaces differ.")
    allow_no_value = default(BOOL, False, "Allow an option without a value or an equals sign.")
    modify_inactive_option = default(BOOL, True, "Reuse a line where the option is commented out.")
    create = default(BOOL, True, "Make the file and its folders if they are missing.")
    values_ = optional(ListOf(_TEXT, commas=True), "Several values, each on a line of its own.")
    exclusive_ = default(BOOL, True, "Also replace or remove the option's lines that have other values.")

    exclusive: ClassVar[Sequence[Sequence[str]]] = [("value", "values")]

    @classmethod
    def check(cls, arguments: Mapping[str, Any]) -> None:
        has_value = "value" in arguments or arguments.get("values")
        needs_value = "option" in arguments and arguments["allow_no_value"] is False
        if arguments["state"] == "present" and needs_value and not has_value:
            raise BadArgument("Parameter 'value(s)' must be defined if state=present and allow_no_value=False.")
        if arguments["state"] == "present" and has_value and "option" not in arguments:
            raise BadArgument("a value needs an `option`")

    @property
    def _wanted(self) -> List[bytes]:
        return list(dict.fromkeys(self.values_ or [])) if self.value is None else [self.value]

    def converge(self, view: View) -> Steps:
        if not self.create and view.entry(self.path) is None:
            raise Failure(f"Destination {self.path} does not exist!", rc=257)
        result = yield from self.apply(view)
        return {**result, "msg": result["msg"] or "OK", "path": self.path, **describe(view, self.path, follow=True)}

    def edit(self, lines: Lines, is_new: bool) -> str:
        if not lines and self.state == "present" and (self.section or self.option):
            lines.insert(0, [b""])  # as Ansible starts a file
        sections = [body for body in find_sections(lines, self.section) if self._qualifies(lines, body)]
        if self.state == "absent":
            return self._remove(lines, sections[0]) if sections else ""
        if self.option:
            self._claim(lines, self.option)
        if not sections:
            return self._add_section(lines)
        return self._set(lines, sections[0], self.option) if self.option else ""

    def _claim(self, lines: Lines, option: bytes) -> None:
        name = os.fsdecode((self.section or b"").strip() + b"\n" + option.strip())
        before = [setting.value or b"" for setting in active_settings(lines, self.section, option)]
        wanted = [value.strip() for value in self._wanted or [b""]]
        self.parts = value_claims(claims.INI_OPTION, self.path, name, wanted, before, self.exclusive_)

    def _qualifies(self, lines: Lines, body: range) -> bool:
        return all(
            any(
                not need["values"] or found.value in need["values"]
                for found in find_settings(lines, body, need["option"])
            )
            for need in self.section_has_values or []
        )

    def _format(self, option: bytes, value: Optional[bytes]) -> bytes:
        return option if value is None else option + (b"=" if self.no_extra_spaces else b" = ") + value

    def _add_section(self, lines: Lines) -> str:
        own: List[Optional[bytes]] = [*self._wanted] or [None]
        pairs = [(self.option, value) for value in own] if self.option else []
        for need in self.section_has_values or []:
            values = need["values"] or [None] * self.allow_no_value
            pairs += [(need["option"], value) for value in values if (need["option"], value) not in pairs]
        pairs.sort(key=lambda pair: pair[0] == self.option)
        heading = [b"[" + self.section + b"]"] if self.section else []
        lines.insert(len(lines) if heading else 0, [*heading, *(self._format(*pair) for pair in pairs)])
        return "section and option added" if self.option else "only section added"

    def _set(self, lines: Lines, body: range, option: bytes) -> str:
        missing: List[Optional[bytes]] = [*self._wanted] or [None]
        found = [
            setting
            for setting in find_settings(lines, body, option)
            if setting.is_active or self.modify_inactive_option
        ]
        changed, spare = False, []
        # An active line goes first, so that a commented-out copy is not enabled as well.
        for setting in sorted(found, key=lambda setting: not self.exclusive_ and not setting.is_active):
            same = [value for value in missing if (value or b"").lstrip() == (setting.value or b"")]
            if not same:
                spare.append(setting)
                continue
            value = missing.pop(missing.index(same[0]))
            if not (self.ignore_spaces and setting.is_active):
                changed |= lines.replace(setting.line, setting.line + 1, [self._format(option, value)])
        if self.exclusive_:
            new = [[self._format(option, missing.pop(0))] if missing else [] for _ in spare]
            for setting, texts in reversed(list(zip(spare, new))):
                changed |= lines.replace(setting.line, setting.line + 1, texts)
        if missing:
            filled = [index for index in body if lines.texts[index].strip()[:1] not in (b"", b"#", b";")]
            lines.insert(filled[-1] + 1 if filled else body.start, [self._format(option, value) for value in missing])
        return "option added" if missing else "option changed" if changed else ""

    def _remove(self, lines: Lines, body: range) -> str:
        if not self.option:
            return "section removed" if lines.replace(body.start - bool(self.section), body.stop, []) else ""
        active = [setting for setting in find_settings(lines, body, self.option) if setting.is_active]
        to_remove = [setting.line for setting in active if self.exclusive_ or setting.value in self._wanted]
        for index in reversed(to_remove):
            lines.replace(index, index + 1, [])
        return "option changed" if to_remove else ""
