"""The check that ends onboarding, and the trial logins that it makes."""

import functools
import json

import pytest

from tests.support.login_law import assert_terminal_has_settings
from tests.support.needs import need_python36
from tests.support.project import picture, tasks
from tests.support.waiting import wait_until


def around(home, *changes, exits):
    """The report of a playbook that makes these changes between login_facts and login_check."""
    steps = [{"login_facts": {}}, *changes, {"login_check": {"before": "{{ fresh_login.baseline }}"}}]
    (home.folder / "change.yml").write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": steps}]))
    [target] = home.play("change.yml", exits=exits, ansible_python_interpreter=need_python36()).values()
    return target


def bashrc(text):
    return {"copy": {"dest": "~/.bashrc", "content": text}}


def test_it_names_what_was_lost_and_never_shows_a_value(make_home):
    kept = "export NEW_EACH_TIME=$RANDOM$RANDOM$$ PATH=$PATH:/a\n"
    had = "f() { :; }; alias gs=true; export TOKEN=hunter2 EDITOR=vi; PS1='mine> '\n"
    home = make_home({".profile": ". ~/.bashrc\n", ".bashrc": kept + had})
    target = around(home, bashrc(f"{kept}export EDITOR=ed PATH=/b:$PATH\n"), exits=3)
    assert [reason.split(";")[0] for reason in target["attention"]] == [
        "a terminal has lost $TOKEN, the function f, the alias gs",
        "`ssh HOST COMMAND` has lost $TOKEN, the function f, the alias gs",
    ]
    assert target["warnings"][0] == "this run changed $EDITOR, the prompt in a terminal"
    assert "hunter2" not in json.dumps(target)


def test_it_notices_a_conda_or_module_that_has_stopped_working(make_home):
    had = ". <CONDA>/etc/profile.d/conda.sh\n. /usr/share/lmod/lmod/init/bash\n"
    home = make_home({".bashrc": had})
    broken = "export CONDA_ENVS_DIRS=/a CONDA_ENVS_PATH=/b; module() { return 1; }"
    [reason] = around(home, {"lineinfile": {"path": "~/.bashrc", "line": broken}}, exits=3)["attention"]
    assert "`ssh HOST COMMAND` has lost a working `conda`, " in reason
    assert "a working `module`" in reason


def test_it_notices_another_final_shell(make_home):
    home = make_home({".profile": ". ~/.bashrc\n", ".bashrc": "<guard>exec zsh\n", ".zshrc": ""})
    assert "a terminal now ends in bash, not in zsh" in around(home, bashrc(""), exits=3)["attention"][0]


def test_a_site_file_that_reads_no_personal_one_gets_the_line_to_add_and_the_rest_is_done(make_home):
    home = make_home({".bashrc": {"site": "alias sq=squeue\n"}, ".profile": ". ~/.bashrc\n"})
    target = home.onboarded(exits=3, team_links=True)
    [reason] = target["attention"]
    assert reason.startswith("`ssh HOST COMMAND` doesn't get $PROD, ")
    assert (home.user.home / "prod").is_symlink()
    assert_terminal_has_settings(home.terminal(), home.cluster.work)

    said = tasks(target, "ok")["shell : Show what to add to files that belong to someone else"]
    [message] = [item["msg"] for item in said["results"] if not item.get("skipped")]
    home.put(".bashrc", {"site": f"alias sq=squeue\n{message.rpartition(': ')[2]}\n"})
    assert home.onboarded()["attention"] == []


def test_a_login_that_cannot_be_tried_is_not_called_done(make_home):
    home = make_home({".profile": "echo closed for maintenance; exit\n"})
    [reason] = home.onboarded(exits=3)["attention"]
    assert "a terminal could not be checked" in reason
    assert "closed for maintenance" in reason


def test_settings_that_the_inventory_drops_are_not_called_lost(make_home):
    home = make_home({})
    home.onboarded(shell_exports={"OLD": "1"})
    target = home.onboarded(shell_aliases={"hello": None}, slurm_helpers=False)
    assert (target["attention"], target["warnings"]) == ([], [])
    terminal = home.terminal()
    assert not {"OLD", "hello", "first_node"} & {*terminal.variables, *terminal.aliases, *terminal.functions}


@pytest.mark.parametrize("ending", ["trap 'ssh-agent -k >/dev/null' EXIT", "(trap '' TERM; exec setsid sleep 600) &"])
@pytest.mark.thorough
def test_trial_logins_leave_nothing_running_and_end_nothing_else(make_home, ending):
    home = make_home({".profile": f'eval "$(ssh-agent -a ~/agent.$$)" >/dev/null\n{ending}\n'})
    home.cluster.sshd.run(home.user, "setsid sleep 601 >/dev/null 2>&1 &")
    home.describe(login_env=True)
    home.onboarded()
    wait_until(lambda: [line.split(maxsplit=1)[1] for line in home.processes()] == ["sleep 601"])
    assert not list(home.user.home.glob("agent.*"))


@pytest.mark.parametrize(("guard", "exits"), [("case $TERM in screen*) false ;; esac", 0), ("[ -t 0 ]", 3)])
def test_trial_logins_type_nothing_into_a_live_tmux_session(make_home, guard, exits):
    home = make_home({".profile": f"{guard} && exec tmux -S ~/.socket new-session -A -s main\n"})
    run = functools.partial(home.cluster.sshd.run, home.user)
    run("tmux -S ~/.socket new-session -d -s main 'stty raw; cat > ~/typed' >/dev/null 2>&1")
    wait_until((home.user.home / "typed").exists)
    assert ("full-screen program such as tmux" in str(home.onboarded(exits=exits)["attention"])) == bool(exits)
    assert run("tmux -S ~/.socket list-sessions").stdout.startswith("main: ")
    assert (home.user.home / "typed").read_text() == ""


def test_a_trial_login_gives_no_password_and_goes_on(make_home):
    home = make_home({".profile": 'eval "$(ssh-agent)"; ssh-add ~/key; read -sp "Code: " code; echo "$code" >>~/got\n'})
    home.cluster.sshd.run(home.user, "ssh-keygen -q -t ed25519 -N secret -f ~/key")
    assert home.onboarded()["attention"] == []
    assert set((home.user.home / "got").read_text()) == {"\n"}


def test_a_umask_that_wins_in_commands_is_named_with_its_line(make_home):
    [reason] = make_home({".bashrc": "umask 022\n<guard>"}).onboarded(exits=3)["attention"]
    assert "`ssh HOST COMMAND` doesn't get the umask 0007 (it has 0022; see ~/.bashrc:6)" in reason


def test_a_preview_changes_nothing_and_foresees_the_run(make_home):
    home = make_home({".bashrc": {"site": ". ~/.bashrc.ext\n"}, ".bashrc.ext": "", ".bash_profile": "PS1='> '\n"})
    start = picture(home.user.home, skip=())
    preview = home.onboarded("--check")
    assert picture(home.user.home, skip=()) == start
    assert list(tasks(preview, "changed")) == list(tasks(home.onboarded(), "changed"))


def test_the_guard_covers_the_files_in_the_home_where_logins_start(make_home):
    text = "export HOME=<ELSEWHERE>\n"
    home = make_home({".bashrc": text, ".profile": ". ~/.bashrc\n"})
    before = (home.user.home / ".bashrc").read_text()
    task = {"lineinfile": {"path": str(home.user.home / ".bashrc"), "line": "exit"}}
    (home.folder / "break.yml").write_text(json.dumps([{"hosts": "all", "tasks": [task]}]))
    assert "would have locked the account out" in json.dumps(home.play("break.yml", exits=2))
    assert (home.user.home / ".bashrc").read_text() == before
