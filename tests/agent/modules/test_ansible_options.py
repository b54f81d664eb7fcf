"""Each option that ansible-doc lists for a module of ours is supported, idle, or refused by name with a remedy."""

import json

import pytest

from provision.agent.failure import BadArgument
from tests.support.agent_driver import module_named
from tests.support.record_modules import OPTIONS_FILE

OPTIONS = json.loads(OPTIONS_FILE.read_text())


def refusal(kind, value):
    try:
        kind.parse(value)
    except BadArgument as error:
        return error.message
    return None


@pytest.mark.parametrize("name", OPTIONS)
def test_every_option_and_alias_is_known(name):
    module = module_named(name)
    spellings = {spelling: main for main, option in OPTIONS[name].items() for spelling in [main, *option["aliases"]]}
    rest = {
        spelling: main for spelling, main in spellings.items() if spelling not in (*module.idle, *module.unsupported)
    }
    assert [spelling for spelling in rest if module.field_named(spelling) is None] == []
    assert [
        spelling for spelling, main in rest.items() if module.field_named(spelling) != module.field_named(main)
    ] == []


@pytest.mark.parametrize("name", OPTIONS)
def test_every_choice_is_accepted(name):
    fields = {
        field: option for main, option in OPTIONS[name].items() if (field := module_named(name).field_named(main))
    }
    refused = [refusal(field.kind, choice) for field, option in fields.items() for choice in option["choices"]]
    assert list(filter(None, refused)) == []
