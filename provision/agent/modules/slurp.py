import base64

from provision.agent.failure import Failure
from provision.agent.fields import PATH, required
from provision.agent.filesystem import DIRECTORY
from provision.agent.module import Query
from provision.agent.protocol import Result
from provision.agent.view import View

MAX_BYTES = 32 * 1024 * 1024


class Slurp(Query):
    """Read a file. The result's `content` is in base64; pass it through `b64decode`.

    Example:
        - slurp: {src: ~/.ssh/id_ed25519.pub}
          register: public_key
    """

    src = required(PATH, "The file, of up to 32 MB.", aliases=("path",))

    def read(self, view: View) -> Result:
        kind = view.kind(self.src)
        if kind is None:
            raise Failure(f"File not found: {self.src}")
        if kind == DIRECTORY:
            raise Failure(f"Source is a directory and must be a file: {self.src}")
        data = b""
        for chunk in view.content(self.src).chunks():
            data += chunk
            if len(data) > MAX_BYTES:
                raise Failure(f"{self.src} is over {MAX_BYTES >> 20} MB, too much for a variable; use fetch")
        return {"content": base64.b64encode(data).decode("ascii"), "encoding": "base64", "source": self.src}
