"""Which variables arrive, and onboarding of a home that is full."""

import errno
import os

import pytest

from tests.support.login_law import FOLDERS, assert_has_settings

AWKWARD = 'it\'s "two"  $(touch ~/ran) `touch ~/ran` \\ \\\\ !x\nlines'


@pytest.mark.parametrize(
    ("folders", "names"),
    [
        ({"HF_METRICS_CACHE": None}, set(FOLDERS) - {"HF_METRICS_CACHE"}),
        ({"TRANSFORMERS_CACHE": "models", "HF_METRICS_CACHE": None}, {"PROD", "TRANSFORMERS_CACHE", "HF_HUB_CACHE"}),
        ({"TRANSFORMERS_CACHE": "models", "HF_HUB_CACHE": None}, {"PROD", "TRANSFORMERS_CACHE"}),
        ({}, {"PROD"}),
    ],
)
@pytest.mark.one_in(3)
def test_a_null_drops_a_team_folder(make_home, folders, names):
    home = make_home({})
    home.onboarded("-t", "shell", team_folders=folders)
    variables = home.command().variables
    assert set(FOLDERS) & set(variables) == names
    assert all(variables[name] == f"{home.cluster.work}{FOLDERS[name]}" for name in names)


@pytest.mark.parametrize("moved_by", ["team_folders", "shell_exports", "XDG_CACHE_HOME"])
def test_a_hugging_face_token_stays_private(make_home, moved_by):
    home = make_home({".bashrc": "export XDG_CACHE_HOME=<ELSEWHERE>/cache\n"} if moved_by.isupper() else {})
    places = {"team_folders": "hf", "shell_exports": f"{home.cluster.work}/hf"}
    home.onboarded(**({moved_by: {"HF_HOME": places[moved_by]}} if moved_by in places else {}))
    token = (home.user.home / ".cache" if moved_by in places else home.elsewhere / "cache") / "huggingface/token"
    home.terminal(first='echo secret > "${HF_TOKEN_PATH:-${HF_HOME:-$XDG_CACHE_HOME/huggingface}/token}"')
    assert token.read_text() == "secret\n"
    teammate = home.cluster.lab.account(groups=["team"])
    assert "Permission denied" in home.cluster.sshd.run(teammate, f"cat {token}").stderr


def test_the_files_that_get_blocks_can_be_named(make_home):
    home = make_home({".zsh/.zshrc": ""})
    home.onboarded("-t", "shell", shell_zsh=True, shell_zsh_folder="~/.zsh", shell_login_file="~/.bash_login")
    assert all("provision" in (home.user.home / name).read_text() for name in (".zsh/.zshrc", ".bash_login"))


def test_a_private_group_does_not_make_a_clone_shared(make_home):
    home = make_home({})
    script = """umask 002; chmod 755 ~; git init -q origin; git clone -q origin clone
        git -C origin -c user.name=a -c user.email=a@b commit -q --allow-empty -m one
        printf '#!/bin/sh\\ntouch ~/ran' > clone/.git/hooks/post-checkout; chmod +x clone/.git/hooks/post-checkout"""
    home.cluster.sshd.run(home.user, script)
    (home.folder / "git.yml").write_text("- {hosts: all, tasks: [git: {repo: ~/origin, dest: ~/clone}]}")
    home.play("git.yml")
    assert (home.user.home / "ran").exists()


def test_the_teams_values_replace_the_sites_with_a_warning(make_home):
    home = make_home({}, site_profile="export HF_DATASETS_CACHE=/site; alias hello='echo site'\n")
    assert home.onboarded()["warnings"] == ["this run changed $HF_DATASETS_CACHE, the alias hello in a terminal"]
    terminal = home.terminal()
    assert_has_settings(terminal, home.cluster.work)
    assert terminal.aliases["hello"] == "echo team"


@pytest.mark.parametrize("shell", ["tcsh", "fish"])
def test_values_stay_text_in_tcsh_and_fish(make_home, shell):
    home = make_home({".local/share/fish/generated_completions/none.fish": ""}, shell=shell)
    home.onboarded(shell_exports={"AWKWARD": AWKWARD, "MINE": "~/a b"})
    variables = home.command(shell).variables
    assert (variables["AWKWARD"], variables["MINE"]) == (AWKWARD, f"{home.user.home}/a b")
    assert not (home.user.home / "ran").exists()


def test_a_full_home_is_freed_by_moving_conda_first(make_home):
    home = make_home({})
    user, key = home.user, (home.user.home / ".ssh/authorized_keys").read_text()
    small = home.cluster.lab.tmpfs(user.home, "1m", owner=user)
    for name, text in {".ssh/authorized_keys": key, ".bashrc": "export MINE=1\n", ".conda/pkgs/big": ""}.items():
        (small / name).parent.mkdir(0o700, parents=True, exist_ok=True)
        (small / name).write_text(text)
    for path in small.rglob("*"):
        os.chown(path, user.uid, user.gid)
        path.chmod(0o700)
    with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
        (small / ".conda/pkgs/big").write_bytes(b"x" * 2**20)
    size = (small / ".conda/pkgs/big").stat().st_size

    home.onboarded(move_conda=True, personal_work=str(home.elsewhere), cargo=True)
    assert (home.elsewhere / ".conda/pkgs/big").read_bytes() == b"x" * size
    assert os.readlink(small / ".conda") == f"{home.elsewhere}/.conda"
    assert_has_settings(home.command(), home.cluster.work)


def test_condas_variable_keeps_the_name_that_the_site_uses(make_home):
    home = make_home({}, site_profile="export CONDA_ENVS_DIRS=/site/envs\n")
    home.onboarded("-t", "shell")
    assert not home.onboarded("-t", "shell")["changed"]
    variables = home.terminal().variables
    assert (variables["CONDA_ENVS_DIRS"], variables.get("CONDA_ENVS_PATH")) == (f"{home.cluster.work}/conda", None)


def test_the_start_script_of_a_shared_env_follows_the_same_rules(make_home):
    home = make_home({".bashrc": "export CONDA_ENVS_DIRS=/mine\n"})
    shared = home.elsewhere
    home.describe(team_work=str(shared), team_folders={"HF_METRICS_CACHE": None}, prod_env={"owner": "new_user"})
    home.play("prod-env.yml")
    ran = home.cluster.sshd.run(home.user, f". {shared}/start-prod && env")
    variables = dict(line.partition("=")[::2] for line in ran.stdout.splitlines())
    assert set(FOLDERS) & set(variables) == set(FOLDERS) - {"PROD", "HF_METRICS_CACHE", "CONDA_ENVS_PATH"}
    assert (variables["CONDA_ENVS_DIRS"], variables["HF_HUB_CACHE"]) == ("/mine", f"{shared}/models")
