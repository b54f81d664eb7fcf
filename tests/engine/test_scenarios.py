"""The playbook language, held to what ansible-playbook did with the same projects (`make record`)."""

import json

import pytest

from tests.support import engine_scenarios
from tests.support.command import provision


@pytest.mark.parametrize("name", engine_scenarios.names())
def test_same_as_ansible(name, tmp_path):
    outcome = provision(
        "run", *engine_scenarios.unpack(name, tmp_path), "--json", cwd=tmp_path, expect=None, HOME=tmp_path / "home"
    )
    assert outcome.out, outcome.err
    recorded = json.loads((engine_scenarios.FOLDER / f"{name}.json").read_text())
    assert engine_scenarios.essence(outcome.json["targets"]) == recorded["targets"], outcome.err
    assert outcome.code == recorded["exit"]
