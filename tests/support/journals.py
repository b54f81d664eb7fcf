"""Reading an account's journal, and planting runs in it."""

import json
import os
import time


def parts(site):
    return sorted((site.home / ".local/state/provision/runs").iterdir())


def history(site):
    return site.provision("history", "--json").only["runs"]


def plant(site, number, text):
    for folder in (".local/state/provision/runs", f".local/state/provision/runs/{number:08d}"):
        site.user.write(f"{folder}/.made", "").unlink()
        (site.home / folder).chmod(0o700)
    return site.user.write(f".local/state/provision/runs/{number:08d}/log.jsonl", text, 0o600)


def plant_run(site, number, run, ended=True, playbook="p"):
    records = [{"format": 1, "run": run, "target": "t", "playbook": playbook, "time": 0}]
    records += [{"type": "command", "task": "t", "command": "true"}, {"type": "end", "outcome": "ok"}][: 1 + ended]
    return plant(site, number, "".join(json.dumps(record) + "\n" for record in records))


def age(part, days):
    for path in (*part.iterdir(), part):
        os.utime(path, (time.time() - days * 86400,) * 2)


def journal_bytes(home):
    return sum(path.stat().st_size for path in (home / ".local/state/provision").rglob("*") if path.is_file())
