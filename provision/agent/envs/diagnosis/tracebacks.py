"""What a failed check's output points at: the error, the files that were running, and the names in the error."""

import re
import signal
from typing import List, NamedTuple

from provision.agent.system.redact import redact_settings

_MAX_READ = 256 * 1024
_MAX_ERROR = 300
_FRAME = re.compile(r'^[ |]*File "([^"\n\0]+)", line (\d{1,9})|^([^\s:\0]+\.pyx?):(\d{1,9}): ', re.MULTILINE)
_EXCEPTION = re.compile(r"^(?:E +)?((?:\w+\.)*\w*(?:Error|Exception)\b(?::.*)?)$", re.MULTILINE)
_CRASH = re.compile(r"^Fatal Python error: (.*)", re.MULTILINE)


class Frame(NamedTuple):
    path: str
    line: int


class FailureText(NamedTuple):
    error: str  # one line, redacted
    frames: List[Frame]  # innermost first
    is_crash: bool
    text: str


def read_failure(output: str, status: int) -> FailureText:
    text = "\n".join(line[:2000] for line in re.sub(r"\x1b\[[\d;]*[A-Za-z]", "", output[-_MAX_READ:]).splitlines())
    crash, errors = _CRASH.search(text), _EXCEPTION.findall(text)
    number = -status if status < 0 else status - 128
    killer = next((one.name for one in signal.Signals if one.value == number), "")
    if crash and (killer or not errors):  # faulthandler lists each thread, with the innermost frame first
        frames = _frames(text[crash.end() :].rpartition("Current thread")[2].partition("\n\n")[0])
        error = f"a crash ({crash.group(1)})"
    else:
        frames = _frames(text)[::-1]
        said = [line.strip() for line in text.splitlines() if line.strip()]
        telling = [error for error in errors if error.partition(":")[2].strip()] or errors or said
        error = f"a crash ({killer})" if killer else telling[-1] if telling else f"exit status {status} and no output"
    error = redact_settings(error)
    return FailureText(error[:_MAX_ERROR] + "..." * (len(error) > _MAX_ERROR), frames, bool(crash or killer), text)


def _frames(text: str) -> List[Frame]:
    found = [Frame(path or short, int(line or short_line)) for path, line, short, short_line in _FRAME.findall(text)]
    return [frame for frame in found if not frame.path.startswith("<")][-200:]


def paths_in(text: str) -> List[str]:
    """Of code and libraries, last first."""
    found = re.findall(
        r"(?:^|(?<=[(`'\"])|(?<=: )|(?<=by ))(/[^:()`'\"\n\0]*\.(?:py|so[.\d]*))(?=[:)`'\"\s]|$)", text, re.M
    )
    return list(dict.fromkeys(reversed(found)))[:50]


def modules_in(error: str) -> List[str]:
    """The top-level name of whatever the error quotes or spells with a dot."""
    names = re.findall(r"['`\"]([A-Za-z_]\w*)[\w.]*['`\"]|(?<![\w./-])([A-Za-z_]\w*)\.[A-Za-z_]", error)
    return list(dict.fromkeys(quoted or dotted for quoted, dotted in names))
