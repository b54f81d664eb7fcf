"""Finds the sections and options of an INI file."""

import re
from typing import List, NamedTuple, Optional

from provision.agent.system.lines import Lines


class IniSetting(NamedTuple):
    line: int
    is_active: bool
    value: Optional[bytes]  # None without an equals sign


def find_sections(lines: Lines, name: Optional[bytes]) -> List[range]:
    """The lines of each section of that name, without its heading."""
    starts = [index for index, text in enumerate(lines.texts) if text.startswith(b"[")] + [len(lines)]
    if not name:
        return [range(starts[0])]
    heading = re.compile(rb"\[\s*" + re.escape(name.strip()) + rb"\s*]")
    return [range(start + 1, stop) for start, stop in zip(starts, starts[1:]) if heading.match(lines.texts[start])]


def find_settings(lines: Lines, body: range, option: bytes) -> List[IniSetting]:
    pattern = re.compile(rb"[ \t]*([#;]?)[ \t]*" + re.escape(option.strip()) + rb"[ \t]*(?:=[ \t]*(.*))?")
    matches = ((index, pattern.fullmatch(lines.texts[index])) for index in body)
    return [IniSetting(index, not match.group(1), match.group(2)) for index, match in matches if match]


def active_settings(lines: Lines, section: Optional[bytes], option: bytes) -> List[IniSetting]:
    found = (setting for body in find_sections(lines, section) for setting in find_settings(lines, body, option))
    return [setting._replace(value=(setting.value or b"").strip()) for setting in found if setting.is_active]
