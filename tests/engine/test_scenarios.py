"""The playbook language, held to what ansible-playbook did with the same projects (`make record`)."""

import json

import pytest

from tests.engine import scenario
from tests.support.command import provision


@pytest.mark.parametrize("name", scenario.names())
def test_same_as_ansible(name, tmp_path):
    outcome = provision(
        "run", *scenario.unpack(name, tmp_path), "--json", cwd=tmp_path, expect=None, HOME=tmp_path / "home"
    )
    assert outcome.out, outcome.err
    recorded = json.loads((scenario.FOLDER / f"{name}.json").read_text())
    assert scenario.essence(outcome.json["targets"]) == recorded["targets"], outcome.err
    assert outcome.code == recorded["exit"]
