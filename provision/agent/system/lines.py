"""A file's lines, for changing some and leaving every other byte as it is."""

from typing import List, Pattern, Sequence

_BOM = b"\xef\xbb\xbf"


def split_lines(data: bytes) -> List[bytes]:
    """Lines with their ends. Unlike bytes.splitlines, a lone CR ends nothing."""
    lines = [line + b"\n" for line in data.split(b"\n")]
    last = lines.pop()[:-1]
    return [*lines, last] if last else lines


def texts_of(data: bytes) -> List[bytes]:
    """Lines without their ends."""
    *lines, last = data.split(b"\n")
    return [line[:-1] if line.endswith(b"\r") else line for line in lines] + ([last] if last else [])


class Lines:
    """A file's lines. Each keeps its own end, and new ones get the end that most have."""

    def __init__(self, data: bytes) -> None:
        self._bom = _BOM if data.startswith(_BOM) else b""
        data = data[len(self._bom) :]
        self.texts = texts_of(data)
        self._ends = [line[len(text) :] for line, text in zip(split_lines(data), self.texts)]
        self._usual_end = b"\r\n" if self._ends.count(b"\r\n") > self._ends.count(b"\n") else b"\n"

    def __len__(self) -> int:
        return len(self.texts)

    def __bytes__(self) -> bytes:
        return self._bom + b"".join(text + end for text, end in zip(self.texts, self._ends))

    def subject(self, index: int) -> bytes:
        """A line as patterns see it: ending in a plain newline, so that `$` also works in a CRLF file."""
        return self.texts[index] + self._ends[index][-1:]

    def matching(self, pattern: Pattern[bytes]) -> List[int]:
        return [index for index in range(len(self)) if pattern.search(self.subject(index))]

    def replace(self, start: int, stop: int, texts: Sequence[bytes]) -> bool:
        """Put `texts` in the place of a slice of lines, and say whether that made a difference."""
        if self.texts[start:stop] == list(texts):
            return False
        if texts and start and not self._ends[start - 1]:
            self._ends[start - 1] = self._usual_end
        self.texts[start:stop] = texts
        self._ends[start:stop] = [self._usual_end] * len(texts)
        return True

    def insert(self, index: int, texts: Sequence[bytes]) -> bool:
        return self.replace(index, index, texts)

    def find(self, texts: Sequence[bytes]) -> List[int]:
        """The indexes at which `texts` appear as consecutive lines."""
        wanted = list(texts)
        starts = (index for index, text in enumerate(self.texts) if text == wanted[0])
        return [index for index in starts if self.texts[index : index + len(wanted)] == wanted]
