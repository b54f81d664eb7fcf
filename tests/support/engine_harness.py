"""Runs the real engine in this process, with a real agent and a home of its own for each target."""

import os
from dataclasses import replace

from provision.engine.options import Options
from provision.engine.pool import ConnectionPool
from provision.engine.runner import plan, run_plays
from provision.engine.summary import RunSummary
from provision.inventory.load import load_inventory
from provision.playbook.plays import load_playbook
from provision.transport.local import open_local


class _Homes:
    def __init__(self, folder):
        self._folder = folder

    def open(self, endpoint):
        home = self._folder / endpoint.name
        home.mkdir(parents=True, exist_ok=True)
        return open_local(replace(endpoint, environment={"HOME": str(home), "PATH": os.environ["PATH"]}))

    def disconnect(self, endpoint):
        pass

    def cancel(self):
        pass


def run(folder, playbook="play.yml", inventory="one,", homes="homes", **settings):
    """The summary's tallies by target, and the fleet. Batching is on unless `look_ahead` says otherwise."""
    options = Options(**{"connection": "local", "look_ahead": True, **settings})
    loaded = load_inventory([inventory if "," in inventory else str(folder / inventory)])
    summary = RunSummary(keeps_results=True)
    pool = ConnectionPool(loaded, options, _Homes(folder / homes), [summary])
    run_plays(plan(load_playbook(folder / playbook, options.extra_vars), loaded, None, options), pool)
    return summary.targets, pool
