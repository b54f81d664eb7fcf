import pytest

from provision.agent.failure import did_you_mean
from provision.playbook.catalog import module_names


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("lineinfle", "lineinfile"),
        ("line_in_file", "lineinfile"),
        ("cpy", "copy"),
        ("Copy", "copy"),
        ("tempalte", "template"),
        ("ifle", "file"),
        ("set_facts", "set_fact"),
    ],
)
def test_a_typo_gets_its_hint(typed, meant):
    assert did_you_mean(typed, module_names()) == f" (did you mean '{meant}'?)"


@pytest.mark.parametrize("typed", ["apt", "yum", "user", "group", "mail", "npm", "mount", "sysctl", "patch", ""])
def test_another_word_gets_none(typed):
    assert did_you_mean(typed, module_names()) == ""
