"""Every home of the gallery, judged by logging in before and after onboarding."""

import pytest
import yaml

from tests.support.lived_in_home import HERE
from tests.support.login_law import assert_has_settings, assert_nothing_lost, assert_terminal_has_settings
from tests.support.waiting import wait_until

GALLERY = yaml.safe_load((HERE / "gallery.yml").read_text())


@pytest.mark.one_in(5)
@pytest.mark.parametrize("name", GALLERY)
def test_logins_keep_all_they_had_and_get_the_settings(make_home, name):
    case = GALLERY[name]
    home, shell = make_home(**case), case.get("shell", "bash")
    ends_in, has, work = case.get("ends_in", shell), case.get("has", []), home.cluster.work
    terminal, command = home.terminal(ends_in), home.command(shell)
    assert terminal.shell["name"] == ends_in
    assert set(has) <= {*terminal.variables, *terminal.functions, *terminal.aliases}
    assert (terminal.shell.get("conda") == "mine") == ("conda" in has)
    assert (terminal.shell.get("module") == "works") == ("module" in has)

    warnings = home.onboarded()["warnings"]
    assert len(warnings) == len(case.get("says", [])), warnings
    assert all(part in warning for part, warning in zip(case.get("says", []), warnings, strict=True)), warnings
    wait_until(lambda: not home.processes())

    but = [*case.get("own", []), *case.get("without", [])]
    after = home.terminal(ends_in)
    assert_nothing_lost(terminal, after)
    assert_terminal_has_settings(after, work, but)
    after = home.command(shell)
    assert_nothing_lost(command, after)
    assert_has_settings(after, work, [name for name in but if name in command.variables] + case.get("without", []))
    assert after.printed == command.printed

    if "conda" not in has:  # which would take seconds more to show the same
        assert not home.onboarded("-t", "shell")["changed"]
