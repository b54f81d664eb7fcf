"""What a walk has found: counts, a few examples of each, and findings that the coordinator has yet to see."""

import bisect
import json
import os
import threading
from typing import Any, Dict, List, Optional

SAMPLE_SIZE = 20
_MAX_GROUPS = 4000  # beyond that, the smaller half is dropped


class Tally:
    """Examples are the first in sort order, so a result doesn't depend on who walked what."""

    def __init__(self) -> None:
        self.counts: Dict[str, int] = {}
        self.samples: Dict[str, List[List[str]]] = {}
        self.groups: Dict[str, List[Any]] = {}  # by key and folder, with a slash between: a count and an example
        self.findings: List[Any] = []
        self._lock = threading.Lock()

    def __getitem__(self, key: str) -> int:
        return self.counts.get(key, 0)

    def under(self, kind: str) -> Dict[str, int]:
        """The counts whose keys read `kind:something`, by that something."""
        prefix = f"{kind}:"
        return {key[len(prefix) :]: count for key, count in sorted(self.counts.items()) if key.startswith(prefix)}

    def add(self, key: str, count: int = 1) -> None:
        with self._lock:
            self.counts[key] = self.counts.get(key, 0) + count

    def note(self, key: str, path: str, detail: str = "", folder: Optional[str] = None) -> None:
        """With `folder`, it is also counted for that."""
        with self._lock:
            self.counts[key] = self.counts.get(key, 0) + 1
            self._sample(key.partition(":")[0], [path, detail])
            if folder is not None:
                self._group(f"{key}/{folder}", 1, path)

    def find(self, findings: List[Any]) -> None:
        with self._lock:
            self.findings += findings

    def _sample(self, kind: str, example: List[str]) -> None:
        sample = self.samples.setdefault(kind, [])
        if len(sample) < SAMPLE_SIZE or example < sample[-1]:
            bisect.insort(sample, example)
            del sample[SAMPLE_SIZE:]

    def _group(self, name: str, count: int, example: str) -> None:
        if name not in self.groups and len(self.groups) >= _MAX_GROUPS:
            self.groups = dict(sorted(self.groups.items(), key=lambda group: -group[1][0])[: _MAX_GROUPS // 2])
        group = self.groups.setdefault(name, [0, example])
        group[:] = group[0] + count, min(example, group[1])

    def take_findings(self) -> List[Any]:
        with self._lock:
            findings, self.findings = self.findings, []
        return findings

    def drain(self) -> Dict[str, Any]:
        with self._lock:
            drained = {"counts": self.counts, "samples": self.samples, "groups": self.groups, "findings": self.findings}
            self.counts, self.samples, self.groups, self.findings = {}, {}, {}, []
        return drained

    def merge(self, drained: Dict[str, Any]) -> None:
        for key, count in drained["counts"].items():
            self.add(key, count)
        for kind, examples in drained["samples"].items():
            for example in examples:
                self._sample(kind, example)
        for name, (count, example) in drained["groups"].items():
            self._group(name, count, example)
        self.find(drained["findings"])


def encode(value: Any) -> bytes:
    """One line. Names go as their bytes, so it means the same in every locale."""
    return os.fsencode(json.dumps(value, ensure_ascii=False, separators=(",", ":"), check_circular=False)) + b"\n"


def decode(line: bytes) -> Any:
    return json.loads(os.fsdecode(line))
