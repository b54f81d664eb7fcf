"""The body of a uri task, encoded on the controller."""

import json
import os
from typing import Any, List, Mapping, NamedTuple, Optional, Tuple
from urllib.parse import urlencode

from provision.agent.failure import BadArgument
from provision.agent.fields import Controller, FileTransfer, Kind
from provision.agent.modules._shared.patterns import utf8
from provision.agent.view import View

CONTENT_TYPES = {"json": "application/json", "form-urlencoded": "application/x-www-form-urlencoded"}


class Body(NamedTuple):
    data: bytes
    content_type: Optional[str]  # if set, it overrides the task's header


class _Body(Kind[Body]):
    def prepare(self, value: Any, arguments: Mapping[str, Any], controller: Controller) -> Any:
        layout = arguments["body_format"]
        if layout == "form-multipart":
            return _multipart(value, controller)
        if layout == "json" and not isinstance(value, str):
            value = json.dumps(value, default=str)
        elif layout == "form-urlencoded" and not isinstance(value, str):
            value = urlencode(_pairs(value))
        elif isinstance(value, (list, dict)):
            raise BadArgument("body: a list or mapping needs a body_format, such as json", "body")
        return [utf8(value), None]

    def load(self, value: Any, view: View, transfer: FileTransfer) -> Body:
        return Body(*value)


def _pairs(value: Any) -> List[Tuple[Any, Any]]:
    try:
        pairs = [(name, given) for name, given in (value.items() if isinstance(value, dict) else value)]
    except (TypeError, ValueError):
        raise BadArgument("body: a form is a mapping, or a list of [name, value] pairs", "body") from None
    spread = [(name, item) for name, given in pairs for item in (given if isinstance(given, list) else [given])]
    return [(name, item) for name, item in spread if item is not None]


def _multipart(fields: Any, controller: Controller) -> List[Any]:
    import mimetypes

    if not isinstance(fields, dict):
        raise BadArgument("body: form-multipart takes a mapping of fields", "body")
    boundary, data = os.urandom(16).hex(), b""
    for name, given in sorted(fields.items(), key=lambda pair: str(pair[0])):
        field = given if isinstance(given, dict) else {"content": given, "mime_type": "text/plain"}
        if set(field) - {"content", "filename", "mime_type"} or not {"content", "filename"} & set(field):
            raise BadArgument(f"body: '{name}' takes content or filename, and optionally mime_type", "body")
        filename = str(field.get("filename", ""))
        content = utf8(field["content"]) if "content" in field else _read(controller.find(filename, "files"))
        kind = field.get("mime_type") or mimetypes.guess_type(filename)[0] or "application/octet-stream"
        about = f'name="{_quoted(name)}"' + f'; filename="{_quoted(os.path.basename(filename))}"' * bool(filename)
        head = f"--{boundary}\r\nContent-Disposition: form-data; {about}\r\nContent-Type: {_quoted(kind)}\r\n\r\n"
        data += utf8(head) + content + b"\r\n"
    return [data + utf8(f"--{boundary}--\r\n"), f"multipart/form-data; boundary={boundary}"]


def _quoted(text: Any) -> str:
    return str(text).replace('"', "%22").replace("\r", "%0D").replace("\n", "%0A")


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise BadArgument(f"can't read {path}: {error.strerror}", "body") from None


BODY = _Body()
