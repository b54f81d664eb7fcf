"""What a walk has found: counts, a few examples of each, and findings that the coordinator has yet to see."""

import bisect
import json
import os
import threading
from typing import Any, Dict, List

SAMPLE_SIZE = 20


class Tally:
    """Examples are the first in sort order, so a result doesn't depend on who walked what."""

    def __init__(self) -> None:
        self.counts: Dict[str, int] = {}
        self.samples: Dict[str, List[List[str]]] = {}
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

    def note(self, key: str, path: str, detail: str = "") -> None:
        with self._lock:
            self.counts[key] = self.counts.get(key, 0) + 1
            self._sample(key.partition(":")[0], [path, detail])

    def find(self, findings: List[Any]) -> None:
        with self._lock:
            self.findings += findings

    def _sample(self, kind: str, example: List[str]) -> None:
        sample = self.samples.setdefault(kind, [])
        if len(sample) < SAMPLE_SIZE or example < sample[-1]:
            bisect.insort(sample, example)
            del sample[SAMPLE_SIZE:]

    def take_findings(self) -> List[Any]:
        with self._lock:
            findings, self.findings = self.findings, []
        return findings

    def drain(self) -> Dict[str, Any]:
        with self._lock:
            drained = {"counts": self.counts, "samples": self.samples, "findings": self.findings}
            self.counts, self.samples, self.findings = {}, {}, []
        return drained

    def merge(self, drained: Dict[str, Any]) -> None:
        for key, count in drained["counts"].items():
            self.add(key, count)
        for kind, examples in drained["samples"].items():
            for example in examples:
                self._sample(kind, example)
        self.find(drained["findings"])


def encode(value: Any) -> bytes:
    """One line. Names go as their bytes, so it means the same in every locale."""
    return os.fsencode(json.dumps(value, ensure_ascii=False, separators=(",", ":"), check_circular=False)) + b"\n"


def decode(line: bytes) -> Any:
    return json.loads(os.fsdecode(line))
