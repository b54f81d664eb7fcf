"""A project's own module gets the agent's files that it imports, however it spells the import."""

import json

import pytest

from provision.errors import InputError
from provision.transport import bundle
from tests.support.engine_harness import run
from tests.support.files import write_files

MODULE = """
from provision.agent.module import Query
{top}

class Own(Query):
    'Imports something.'

    def read(self, view):
        {inside}
        return {{}}
"""
NOT_IN_CORE = "provision.agent.schedules.schedule"


def result_of(folder, top="", inside=""):
    play = json.dumps([{"hosts": "all", "gather_facts": False, "tasks": [{"own": {}}]}])
    write_files(folder, {"play.yml": play, "modules/own.py": MODULE.format(top=top, inside=inside)})
    tallies, _ = run(folder)
    assert not (folder / "modules/__pycache__").exists()
    return tallies["one"].tasks[0]["result"]


@pytest.mark.parametrize("where", ["top", "inside"])
@pytest.mark.parametrize(
    "statement",
    [
        "from provision.agent import steps as s",
        "from provision.agent import steps  # a comment",
        "import provision.agent.steps",
        "from provision.agent.schedules import schedule as s  # a comment",
        f"import json, {NOT_IN_CORE}",
        'text = """\nfrom provision.agent.only_in_a_string import x\n"""',
    ],
)
def test_any_form_of_import_works(tmp_path, where, statement):
    assert NOT_IN_CORE not in bundle.core()
    assert result_of(tmp_path, **{where: statement}) == {"changed": False, "failed": False}


@pytest.mark.parametrize(
    "statement",
    ["from provision.agent import nope", "import provision.agent.nope.deeper", "import provision.agent.steps.nope"],
)
def test_a_name_that_we_do_not_have_gives_a_plain_error(tmp_path, statement):
    with pytest.raises(InputError, match=r"own\.py:3: .*nope"):
        result_of(tmp_path / "top", top=statement)
    result = result_of(tmp_path / "inside", inside=statement)
    assert result["failed"] and "nope" in result["msg"]
