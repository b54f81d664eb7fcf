"""The lock-out guard, judged by really logging in afterwards."""

import os
import signal

import pytest

from tests.support.needs import need_program, need_python36
from tests.support.waiting import wait_until

PROFILE = ". ~/.bashrc\n"
INTERACTIVE = "case $- in *i*) {};; esac"


def append(path, line):
    return {"lineinfile": {"path": path, "line": line, "create": True}}


@pytest.fixture
def bash(site):
    made = site()
    made.user.write(".profile", PROFILE)
    made.user.write(".bashrc", "export MINE=1\n")
    return made


def assert_saved(site, outcome, *said):
    for text in ("would have locked the account out", *said):
        assert text in outcome.out
    assert site.can_log_in()


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("echo goodbye; exit", ["exits before", "goodbye"]),
        (INTERACTIVE.format("exec /no/such/shell || exit"), ["an interactive login now exits", "/no/such/shell"]),
        ("case $- in *i*) ;; *) exit;; esac", ["a non-interactive shell now exits"]),
        (INTERACTIVE.format("newgrp nosuchgroup; exit"), ["nosuchgroup"]),
        (INTERACTIVE.format("read -p 'Your name? ' name"), ["loses the command", "Your name?"]),
        ("echo mounting; sleep 1000", ["hangs", "mounting"]),
    ],
)
@pytest.mark.one_in(2)
def test_a_line_that_breaks_logins_is_taken_back(bash, line, said):
    outcome = bash.run([{"copy": {"dest": "~/notes", "content": "kept"}}, append("~/.bashrc", line)], expect=2)
    assert_saved(bash, outcome, *said)
    assert (bash.home / ".bashrc").read_text() == "export MINE=1\n"
    assert (bash.home / "notes").read_text() == "kept"
    assert line in (bash.home / ".local/state/provision/rejected/.bashrc").read_text()
    wait_until(lambda: not bash.processes())
    bash.provision("undo")
    assert not (bash.home / "notes").exists()


@pytest.mark.parametrize(
    ("shell", "file", "line"),
    [
        ("zsh", ".zshrc", "exit"),
        ("zsh", ".zshenv", "exit"),
        ("tcsh", ".login", "logout"),
        ("fish", ".config/fish/config.fish", "exec false"),
        ("bash", ".bash_profile", "exit"),
    ],
)
def test_other_shells_and_new_files(site, shell, file, line):
    need_program(shell)
    site = site(shell=shell)
    site.user.write(".zprofile", "")
    site.run([append(f"~/{file}", "# harmless")])
    site.provision("undo")
    assert_saved(site, site.run([append(f"~/{file}", line)], expect=2))
    # fish writes a default config whenever it finds none.
    assert not (site.home / file).exists() or (shell == "fish" and line not in (site.home / file).read_text())


@pytest.mark.parametrize(
    ("bashrc", "file"),
    [
        ('[ -r "$HOME/my env.sh" ] && . "$HOME/my env.sh"\n', "my env.sh"),
        ('TOOLS=~/tools\nif true; then source "${TOOLS}"/init; fi\n', "tools/init"),
        ('. "${XDG_CONFIG_HOME:-$HOME/.config}/outer"\n', "inner"),
        ('for file in ~/.shell.d/*.sh; do . "$file"; done\n', ".shell.d/new.sh"),
    ],
)
def test_sourced_files_are_guarded(bash, bashrc, file):
    bash.user.write(".bashrc", bashrc)
    bash.user.write(".config/outer", ". ~/inner\n")
    assert_saved(bash, bash.run([append(f"~/{file}", "exit")], expect=2), file)


def test_the_target_of_a_link_is_guarded_and_the_link_kept(bash):
    real = bash.user.write("dotfiles/rc", "export MINE=1\n", 0o640)
    (bash.home / ".bashrc").unlink()
    (bash.home / ".bashrc").symlink_to("dotfiles/rc")
    assert_saved(bash, bash.run([append("~/dotfiles/rc", "exit")], expect=2))
    assert (bash.home / ".bashrc").is_symlink()
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("export MINE=1\n", 0o640)


def test_a_link_to_a_broken_file_is_taken_back(bash):
    bash.user.write("broken", "exit\n")
    link = {"file": {"src": "broken", "dest": "~/.bashrc", "state": "link", "force": True}}
    assert_saved(bash, bash.run([link], expect=2))
    assert (bash.home / ".bashrc").read_text() == "export MINE=1\n"


def test_a_command_is_guarded_too_even_without_a_journal_and_on_python_36(bash):
    bash.describe({"python": need_python36(), "umask": "0007"})
    assert_saved(bash, bash.run([{"shell": "echo exit >> ~/.bashrc"}], "--no-undo", expect=2))
    assert (bash.home / ".local/state/provision").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("task", [append("~/.profile", "# more"), {"shell": "echo '# more' >> ~/.profile"}])
def test_a_login_that_was_broken_before_does_not_block_changes(bash, task):
    bash.user.write(".profile", "exit\n")
    assert "an interactive login is not guarded" in bash.run([task]).out
    assert (bash.home / ".profile").read_text() == "exit\n# more\n"


def test_a_break_that_a_later_task_fixes_is_no_lock_out(bash):
    bash.run([append("~/.bashrc", ". ~/extra || exit"), append("~/extra", "true")])
    assert bash.can_log_in()


@pytest.mark.parametrize(
    ("shell", "rc", "settings"),
    [
        ("bash", ".bash_profile", "HISTFILE=~/history; HISTCONTROL=; PROMPT_COMMAND='history -a'"),
        ("zsh", ".zshrc", "HISTFILE=~/history; SAVEHIST=99; HISTSIZE=99; setopt inc_append_history"),
    ],
)
def test_trying_the_shell_leaves_no_history(site, shell, rc, settings):
    need_program(shell)
    site = site(shell=shell)
    site.user.write(rc, f"{settings}\necho tried >> ~/tries\n")
    history = site.user.write("history", "ls\n")
    site.run([append(f"~/{rc}", "# more")])
    assert (site.home / "tries").read_text() == "tried\n"
    assert history.read_text() == "ls\n"
    site.run([append(f"~/{rc}", "# more"), append("~/unrelated", "x")])
    assert (site.home / "tries").read_text() == "tried\n"


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_the_agent_needs_no_controller_to_put_files_back(bash, how):
    pause = {"debug": {"msg": "{{ item }}"}, "loop": [1, 2], "loop_control": {"pause": 600}}
    controller = bash.start("run", bash.playbook([append("~/.bashrc", "exit"), pause]))
    try:
        wait_until(lambda: "exit" in (bash.home / ".bashrc").read_text())
        os.kill(controller.pid, how)
        wait_until(lambda: "exit" not in (bash.home / ".bashrc").read_text())
        assert bash.can_log_in()
    finally:
        controller.kill()
        controller.communicate()


def test_a_long_command_does_not_run_behind_a_broken_login(bash):
    outcome = bash.run([append("~/.bashrc", "exit"), {"shell": "cp ~/.bashrc ~/seen"}], expect=2)
    assert_saved(bash, outcome)
    assert (bash.home / "seen").read_text() == "export MINE=1\n"


@pytest.mark.parametrize(
    ("task", "said"),
    [
        ({"file": {"path": "~", "mode": "o+w"}}, "can be written by others"),
        ({"file": {"path": "~", "mode": "0600"}}, "can't be read"),
        ({"file": {"path": "~/.ssh", "mode": "0777"}}, "can be written by others"),
        ({"file": {"path": "~/.ssh/authorized_keys", "mode": "0666"}}, "can be written by others"),
        ({"file": {"path": "~/.ssh/authorized_keys", "mode": "0"}}, "can't be read"),
        ({"file": {"path": "~/.ssh", "state": "absent"}}, "holds no key"),
        ({"copy": {"dest": "~/.ssh/authorized_keys", "content": "# none\n"}}, "holds no key"),
        ({"shell": "chmod -R a+w ~"}, "can be written by others"),
        ({"adopt": {"path": "~/.ssh", "to": "{{ team }}/ssh"}}, "can be written by others"),
    ],
)
def test_what_strict_modes_would_refuse_is_taken_back(bash, task, said):
    bash.describe(team=str(bash.lab.folder(mode=0o1777)))
    assert_saved(bash, bash.run([task], expect=2), said)


def test_harmless_changes_to_keys_and_the_home_pass(bash):
    bash.run([append("~/.ssh/authorized_keys", "# laptop"), {"file": {"path": "~", "mode": "0750"}}])
    assert bash.home.stat().st_mode & 0o777 == 0o750


def test_a_sourced_file_that_arrives_inside_a_new_folder_is_guarded(bash, tmp_path):
    bash.user.write(".bashrc", "if [ -f ~/kit/sh/rc ]; then . ~/kit/sh/rc; fi\n")
    (tmp_path / "kit/sh").mkdir(parents=True)
    (tmp_path / "kit/sh/rc").write_text("echo goodbye; exit\n")
    assert_saved(bash, bash.run([{"copy": {"src": str(tmp_path / "kit"), "dest": "~/"}}], expect=2), "goodbye")
