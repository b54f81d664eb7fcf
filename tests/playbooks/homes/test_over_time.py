"""What happens to an onboarded home later: upgrades, edits, other shells, undo and offboarding."""

import re

import pytest
import yaml

from tests.lab import Terminal
from tests.support.lived_in_home import GROUP, HERE
from tests.support.login_law import assert_has_settings, assert_nothing_lost, assert_terminal_has_settings
from tests.support.project import picture
from tests.support.waiting import wait_until

RELEASED = yaml.safe_load((HERE / "released.yml").read_text())
DEBIAN = {".bashrc": "<debian-bashrc>", ".profile": "<debian-profile>"}


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_a_rerun_upgrades_a_home_that_the_first_release_set_up(make_home, shell):
    own = {
        name: re.sub(r"(?ms)^# BEGIN .*?^# END .*?\n", "", text) for name, text in RELEASED.items() if "/" not in name
    }
    home = make_home(own, shell=shell)
    original = home.terminal(shell)
    for name, text in RELEASED.items():
        home.put(name, text)
    released, start = home.terminal(shell), picture(home.user.home)
    assert (released.group, "gs" in released.aliases) == (GROUP, False)

    assert home.onboarded()["changed"]
    upgraded = home.terminal(shell)
    original.shell["prompt"] = released.shell["prompt"] if shell == "bash" else original.shell["prompt"]  # .bashrc's
    assert_nothing_lost(original, upgraded)
    assert released.aliases.items() <= upgraded.aliases.items()
    assert_terminal_has_settings(upgraded, home.cluster.work)
    assert_has_settings(home.command(shell), home.cluster.work)
    again = home.onboarded()
    assert (again["changed"], again["warnings"]) == (0, [])

    assert home.provision("undo").returncode == 0
    assert {name: picture(home.user.home)[name] for name in RELEASED} == {name: start[name] for name in RELEASED}


def test_an_upgrade_keeps_the_order_in_which_the_files_are_read(make_home):
    home = make_home({**RELEASED, ".bashrc": RELEASED[".bashrc"] + 'export MY_PAGER="$MY_EDITOR -R"\n'})
    for _ in range(2):
        home.onboarded("-t", "shell")
        assert home.terminal().variables["MY_PAGER"] == "vim -R"


def test_a_run_can_start_after_the_shell_role(make_home):
    home = make_home(DEBIAN)
    home.onboarded()
    assert home.onboarded("--start-at-task", "Link the storage areas into the home")["attention"] == []


def test_lines_that_installers_append_later_are_read(make_home):
    home = make_home(DEBIAN)
    home.onboarded()
    home.append(".profile", "installed() { :; }\nexport PATH=~/.tool/bin:$PATH\n")
    home.append(".bashrc", "alias tool=true\n")
    terminal = home.terminal()
    assert "installed" in terminal.functions
    assert "tool" in terminal.aliases
    assert terminal.variables["PATH"].count("/.tool/bin") == 1
    assert_terminal_has_settings(terminal, home.cluster.work)


def test_conda_works_if_its_other_variable_is_exported_later(make_home):
    home = make_home({".bashrc": ". <CONDA>/etc/profile.d/conda.sh\n"})
    home.onboarded()
    bashrc = home.user.home / ".bashrc"
    bashrc.write_text(bashrc.read_text().replace("conda.sh\n", "conda.sh\nexport CONDA_ENVS_DIRS=~/envs\n"))
    assert home.command().shell["conda"] == "mine"


@pytest.mark.parametrize(("shell", "file"), [("bash", ".bashrc"), ("zsh", ".zshenv"), ("tcsh", ".cshrc")])
def test_sourcing_the_new_files_does_not_end_the_shell_that_is_open(make_home, shell, file):
    home = make_home({".zshrc": ""}, shell=shell)
    home.onboarded()
    (home.user.home / "onboarded").mkdir()
    for name in (".bashrc", ".profile", ".zshenv", ".zlogin", ".cshrc"):
        if (home.user.home / name).exists():
            (home.user.home / name).rename(home.user.home / "onboarded" / name)
    home.put(".zshrc", "")
    keep = "setenv WORKING on" if shell == "tcsh" else "export WORKING=on"
    terminal = home.terminal(shell, first=f"{keep}\nsource ~/onboarded/{file}")
    assert (terminal.variables["WORKING"], terminal.group) == ("on", home.user.name)
    assert_has_settings(terminal, home.cluster.work)


def test_a_shell_within_a_terminal_keeps_what_it_inherits(make_home):
    home = make_home({**DEBIAN, ".profile": "<debian-profile>export HF_DATASETS_CACHE=/mine\n"})
    home.onboarded()
    inner = home.terminal(first="bash", depth=2)
    assert (inner.variables["SHLVL"], inner.variables["HF_DATASETS_CACHE"]) == ("2", "/mine")
    assert_terminal_has_settings(inner, home.cluster.work, but=["HF_DATASETS_CACHE"])


def test_a_shell_that_a_command_starts_switches_with_its_flags_and_environment(make_home):
    home = make_home({".bashrc": "", "editor-init": ". ~/.bashrc\nfrom_editor=yes\n"})
    home.onboarded()
    start = "f() { echo exported; }; export -f f; LD_LIBRARY_PATH=/a TMPDIR=/var/tmp bash --init-file ~/editor-init"
    typed = 'echo "<$(id -gn) $from_editor $LD_LIBRARY_PATH $TMPDIR $(f)>"; exit 7\n'
    ran = home.run_on_terminal(start, typed)
    assert f"<{GROUP} yes /a /var/tmp exported>" in ran.screen
    assert ran.process.returncode == 7


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_blocks_are_silent_when_the_files_that_they_read_are_gone(make_home, shell):
    home = make_home({".bash_profile": "alias gs=true\n", ".zshrc": ""}, shell=shell)
    home.onboarded(gsutil=True, conda_prefix="~/conda")
    settings = sorted((home.user.home / ".config/provision/shell").iterdir())
    for gone in [*([path] for path in settings), settings]:
        for path in gone:
            path.rename(f"{path}.gone")
        ran = home.cluster.sshd.run(home.user, f"{shell} -lic 'echo in' 2>&1 | grep -v 'job control\\|process group'")
        assert (ran.stdout.replace("logout\n", ""), ran.stderr) == ("in\n", ""), gone
        for path in gone:
            path.with_name(f"{path.name}.gone").rename(path)


def test_offboarding_finds_blocks_wherever_they_went(make_home):
    files = {
        ".bashrc": {"site": ". ~/.bashrc.ext\n"},
        ".bashrc.ext": "alias gs=true\n",
        ".zshenv": "ZDOTDIR=~/zsh\n",
        "zsh/.zshrc": "alias gs=true\n",
    }
    home = make_home(files)

    def texts():
        return {name: text for name, (_, text) in picture(home.user.home).items() if text is not None}

    start = texts()
    home.onboarded()
    assert all(b"provision" in texts()[name] for name in (".bashrc.ext", "zsh/.zshrc"))
    home.play("offboarding.yml", "-t", "blocks")
    assert texts() == start


@pytest.mark.parametrize("shell", ["bash", "zsh", "tcsh", "fish"])
def test_a_switched_terminal_survives_ctrl_c_and_ends_with_its_connection(make_home, shell):
    home = make_home({".zshrc": "", ".local/share/fish/generated_completions/none.fish": ""}, shell=shell)
    home.onboarded("-t", "shell")

    def runs(program):
        return any(line.endswith(f" {program}") for line in home.processes())

    with Terminal(home.cluster.sshd.ssh(home.user, "-tt", "-o", "BatchMode=yes")) as terminal:
        terminal.type("sleep 601\n")
        wait_until(lambda: runs("sleep 601"))
        terminal.type("\x03")
        wait_until(lambda: not runs("sleep 601"))
        # Only tcsh leaves background jobs running when it is hung up.
        terminal.type("id -gn; sleep 602\n" if shell == "tcsh" else "id -gn; sleep 603 & sleep 602\n")
        terminal.expect(f"{GROUP}\n")
        wait_until(lambda: runs("sleep 602"))
    wait_until(lambda: not home.processes(), 30)
