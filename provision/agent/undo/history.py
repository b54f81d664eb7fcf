"""The journal, summarised for `provision history`."""

import os
from typing import Dict, List

from provision.agent.failure import Failure
from provision.agent.journal.records import PATH_RECORDS
from provision.agent.journal.store import stored_runs
from provision.agent.protocol import Result
from provision.agent.view import View


def history(view: View) -> List[Result]:
    """One summary per run, oldest first. Targets that share this home have their parts added up."""
    summaries: Dict[str, Result] = {}
    for part in stored_runs(view.resolve(view.state_dir)):
        fresh = {"run": part.id, "playbook": part.header.get("playbook", ""), "time": part.header.get("time", 0)}
        fresh.update(targets=[], changes=0, commands=0, outcome="ok", undone=True, left=False, became=[], tasks=[])
        summary = summaries.setdefault(part.id, {**fresh, "scheduled": part.is_scheduled})
        summary["targets"].append(part.header.get("target"))
        summary["undone"] &= part.undone
        summary["left"] |= part.undone and not part.wholly_undone
        try:
            records = part.records()
        except Failure:
            summary["outcome"] = "unreadable"
            continue
        kinds = [record["type"] for record in records]
        summary["changes"] += sum(kind in ("lost", "crontab", "scrontab", "queue", *PATH_RECORDS) for kind in kinds)
        for log in (record["log"] for record in records if record["type"] == "perms"):
            from provision.agent.upkeep.perms_log import count_logged

            summary["changes"] += count_logged(os.path.join(part.folder, log))
        summary["commands"] += kinds.count("command")
        summary["became"] += [record["user"] for record in records if record["type"] == "became"]
        summary["tasks"] = list(dict.fromkeys([*summary["tasks"], *filter(None, (r.get("task") for r in records))]))
        outcome = records[-1]["outcome"] if kinds[-1:] == ["end"] else "running" if part.living_agent else "unfinished"
        summary["outcome"] = summary["outcome"] if outcome == "ok" else outcome
    return [summary for summary in summaries.values() if summary["tasks"] or summary["outcome"] == "unreadable"]
