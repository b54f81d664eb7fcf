"""Twenty tasks whose modules we lack, through the bridge and under the ansible-playbook that it borrows them from."""

import json
import os
from collections.abc import Iterator

from benchmarks.harness import ROOT, Bench, Figure, peer, require
from benchmarks.race import Race

TASKS = 20


class BridgedRace(Race):
    def __init__(self, bench: Bench) -> None:
        super().__init__(bench, bench.sshd.alias, 1, ROOT / "benchmarks/bridged/play.yml")
        self.programs = peer("ansible-collections", "ansible==12.*")

    def tries(self, tool: str) -> int:
        return 3

    def provision(self) -> float:
        path = f"{self.programs}{os.pathsep}{os.environ['PATH']}"
        seconds, output = self.run_provision("--json", PATH=path, HOME=str(self.bench.scratch))
        [target] = json.loads(output)["targets"].values()
        ran = [task for task in target["tasks"] if task.get("bridged") and task["status"] in ("ok", "changed")]
        require(len(ran) == len(target["tasks"]) == TASKS, f"{len(ran)} tasks ran through the bridge, not {TASKS}")
        return seconds

    def ansible(self) -> float:
        return self._ansible(self.programs)


def measure(bench: Bench) -> Iterator[Figure]:
    race = BridgedRace(bench)
    yield from race.run(peers=("ansible",))
    yield from race.ratios("times faster than Ansible", "ansible", "provision", at_least=(2, 2))
