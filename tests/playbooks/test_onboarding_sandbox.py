"""Onboarding on the default inventory, through the real command."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.files import write_files
from tests.support.project import CHECKOUT, changed, picture, tasks
from tests.support.sandboxed import ALPHA, ML01, ML02, Sandboxed

LAB = ("-l", "new_user:&lab")
NAMES = [
    *(".profile", ".bash_history", ".vimrc", ".condarc", ".gitconfig", ".python_history"),
    *(".conda", "tmp", "projects", "miniconda3"),
]


@pytest.fixture
def project(tmp_path):
    return Sandboxed(tmp_path / "it's here").lay_out()


def test_preview_run_rerun_and_undo(project):
    start = picture(project.sandbox)
    homes = {home: picture(home) for home in (project.alpha, project.ml01, project.ml02)}
    preview = project.onboard("-l", "new_user", "--check", "--diff")
    assert picture(project.sandbox) == start

    first = project.onboard("-l", "new_user")
    assert sorted(changed(first)) == [ALPHA, ML01, ML02]
    assert changed(preview)[ALPHA] == changed(first)[ALPHA]
    # What the lab's machines share is made by whichever is first.
    assert {*changed(preview)[ML01]} == {*changed(first)[ML01], *changed(first)[ML02]}
    done = picture(project.sandbox)
    assert changed(project.onboard("-l", "new_user")) == {}
    assert picture(project.sandbox) == done

    work = project.sandbox / "alpha/work"
    shown = project.login(ALPHA, 'umask; echo "$HF_DATASETS_CACHE"; gsutil ls; [ "$(idrproj)" = "$TEAM_GROUP" ]')
    assert shown == f"0007\n{work}/team/datasets\nstand-in gsutil: ls\n"
    assert os.readlink(project.alpha / ".conda") == str(work / "users/ual42/.conda")
    assert (project.alpha / ".conda/pkgs/urls.txt").is_file()
    assert "next login" in tasks(first[ALPHA], "ok")["default_project : Say that a new login is needed"]["msg"]

    undone = project.provision("undo", "-l", "new_user")
    assert undone.returncode == 3  # a command can't be taken back, and undo says so
    assert "idrproj" in undone.stdout + undone.stderr
    assert "left as it is" not in undone.stdout + undone.stderr
    assert {home: picture(home) for home in homes} == homes
    assert (picture(project.home, ()), picture(project.tmp)) == ({}, {})
    assert sorted(os.listdir(project.folder)) == [".sandbox", "inventory"]


def test_every_user_at_once_with_the_local_transport(project):
    laptop, targets = picture(project.sandbox / "laptop"), project.onboard("-c", "local")
    assert len(changed(targets)) == 8
    assert "left out, since this run is for several people" in json.dumps(targets["intern@ml01"])
    assert picture(project.sandbox / "laptop") == laptop
    assert (project.alpha / "prod").is_symlink()
    assert picture(project.home, ()) == {}


def test_two_commands_at_once_on_a_new_sandbox(tmp_path):
    project = Sandboxed(tmp_path)
    with ThreadPoolExecutor() as pool:
        assert all(pool.map(lambda user: changed(project.onboard("-l", user)), ["new_user", "lead"]))


@pytest.mark.parametrize("order", [(ML01, ML02), (ML02, ML01), (f"{ML01},{ML02}",)])
@pytest.mark.one_in(3)
@pytest.mark.thorough
def test_the_lab_ends_the_same_whichever_machine_is_first(project, order):
    (project.ml01 / ".vimrc").write_text("set number\n")
    (project.ml01 / ".conda").mkdir()
    (project.ml01 / ".conda/environments.txt").write_text("/envs/mine\n")
    (project.ml02 / ".profile").unlink()
    histories = {(home / ".bash_history").read_text() for home in (project.ml01, project.ml02)}
    reports = [project.onboard("-l", pattern) for pattern in order]
    assert changed(project.onboard(*LAB)) == {}

    for home in (project.ml01, project.ml02):
        assert [os.readlink(home / name) for name in NAMES] == [str(home / "Backups" / name) for name in NAMES]
        assert (home / ".vimrc").read_text() == "set number\n"
        assert (home / ".conda/environments.txt").read_text() == "/envs/mine\n"
        assert (home / "projects").resolve() == project.sandbox / "lab/zdata/users/nuser/projects"
        assert (home / "tmp").is_dir()
    assert sorted((project.shared / ".mydesktopln").read_text().splitlines()) == sorted(NAMES)
    assert {path.read_text() for path in project.shared.glob(".bash_history*")} == histories
    assert str(next(project.shared.glob(".bash_history.*"))) in json.dumps(reports)

    (project.ml02 / "bin").mkdir()
    hook = project.shared / "miniconda3/etc/profile.d/conda.sh"
    hook.parent.mkdir(parents=True)
    hook.write_text('conda() { export CONDA_PREFIX="$1d"; }\n')
    show = 'echo "${PATH%%:*} $CONDA_PREFIX"'
    assert project.login(ML02, show, "-ic") == f"{project.ml02}/bin activated\n"
    assert project.login(ML02, show) == f"{project.ml02}/bin \n"


def conflicts(targets):
    return [result["msg"] for target in targets.values() for result in tasks(target, "failed").values()]


def test_copies_that_the_run_makes_equal_are_no_conflict(project):
    for home in (project.ml01, project.ml02):
        (home / ".gitconfig").write_text(f"[user]\n\tname = {home.parent.name}\n")
    for flags in (["--check"], []):
        project.onboard(*LAB, "-t", "git,backups", *flags, git_settings={"user.name": "New User"})
    assert (project.shared / ".gitconfig").read_text() == "[user]\n\tname = New User\n"


def test_tmp_folders_with_no_name_in_common_are_merged(project):
    homes = (project.ml01, project.ml02)
    for home, name in zip(homes, ("first", "second"), strict=True):
        write_files(home, {f"tmp/{name}/notes": name})
    for flags in (["--check"], []):
        project.onboard(*LAB, *flags, "-t", "backups")
    for home in homes:
        assert (home / "tmp").resolve() == project.shared / "tmp"
        assert [(home / "tmp" / name / "notes").read_text() for name in ("first", "second")] == ["first", "second"]
    assert not list(project.shared.glob("tmp.*"))
    assert project.provision("undo", "-l", ML02).returncode == 0
    assert not (project.ml02 / "tmp").is_symlink()
    assert [(project.ml01 / "tmp/first/notes").read_text(), (project.ml02 / "tmp/second/notes").read_text()] == [
        "first",
        "second",
    ]


@pytest.mark.parametrize(
    ("name", "mode", "foreseen"),
    [("run/log", 0o755, "~/tmp/run differs from"), ("other", 0o700, "~/tmp is not open to the same people as")],
)
def test_folders_that_cannot_be_merged_are_foreseen(project, name, mode, foreseen):
    for home, file, text, its_mode in ((project.ml01, "run/log", "1", 0o755), (project.ml02, name, "2", mode)):
        write_files(home, {f"tmp/{file}": text})
        (home / "tmp").chmod(its_mode)
    only = ("-c", "local", "-t", "backups")
    [said] = conflicts(project.onboard(*LAB, *only, "--check", exits=2))
    assert said.startswith(f"{foreseen} the one on {ML01}.")
    project.onboard("-l", ML01, *only)
    assert "backups_on_conflict" in conflicts(project.onboard("-l", ML02, *only, exits=2))[0]
    assert (project.ml02 / "tmp" / name).read_text() == "2"


def test_without_the_later_comparison_the_role_fails_on_a_conflict(project):
    own = (CHECKOUT / "playbooks/onboarding.yml").read_text().partition("- name: Compare machines")[0]
    write_files(project.folder, {"own.yml": own.replace(", backups_compared_later: true", "")})
    write_files(project.shared, {".gitconfig": "[user]\n\tname = other\n"})
    shutil.copytree(CHECKOUT / "playbooks", project.folder, dirs_exist_ok=True)
    [said] = conflicts(project.play("own.yml", "-l", ML01, "-c", "local", "-t", "backups", exits=2))
    assert "backups_on_conflict" in said


@pytest.mark.thorough
def test_a_machines_own_gitconfig_does_not_overwrite_the_shared_one(project):
    (project.ml02 / ".gitconfig").write_text("[user]\n\tname = other\n")
    before = [(home / ".gitconfig").read_text() for home in (project.ml01, project.ml02)]
    # The preview before any machine has moved its copy, the run, and the preview after one has.
    for flags in (["--check"], [], ["--check"]):
        targets = project.onboard(*LAB, *flags, "-t", "backups,same_paths", exits=2)
        [said] = conflicts(targets)
        assert "/.gitconfig" in said and "-e backups_on_conflict=keep_shared" in said
        assert " on_conflict" not in json.dumps(targets)
        assert all("same_paths : See where the shared paths lead" in tasks(one, "ok") for one in targets.values())
    project.onboard(*LAB, "--check", "-t", "backups", backups_on_conflict="keep_shared")
    assert [(home / ".gitconfig").read_text() for home in (project.ml01, project.ml02)] == before
    project.onboard(*LAB, backups_on_conflict="keep_shared")
    assert sorted(path.read_text() for path in project.shared.glob(".gitconfig*")) == before


def test_own_links_and_lists_stay_and_differing_paths_are_reported(project):
    (project.ml01 / "vimrc").write_text("set number\n")
    (project.ml01 / ".vimrc").symlink_to("vimrc")
    (project.shared / ".mydesktopln").write_text(".tmux.conf\n")
    (project.sandbox / "lab/nfs/other").mkdir()
    (project.folder / "inventory/host_vars").mkdir()
    (project.folder / "inventory/host_vars/ml02.yml").write_text("backups_storage: $NFS/other\n")
    said = json.dumps(project.onboard(*LAB)[ML01])
    assert os.readlink(project.ml01 / ".vimrc") == "vimrc"
    assert "~/.vimrc (a link to vimrc)" in said
    assert f"~/Backups is {project.shared} here, but {project.sandbox}/lab/nfs/other on {ML02}" in said
    assert "~/projects is" not in said
    assert sorted((project.shared / ".mydesktopln").read_text().splitlines()) == sorted([".tmux.conf", *NAMES])


@pytest.mark.parametrize(
    ("target", "variables", "messages"),
    [
        (
            ALPHA,
            {"team_group": "no-such-team", "team_store": "/no/store", "home_links": {".bashrc": "/no/rc"}},
            [
                "no group no-such-team: correct team_group",
                "no folder /no/store",
                "~/.bashrc already exists",
                "no /no/rc",
            ],
        ),
        (ALPHA, {"default_project_command": "no-such-program -d team"}, ["no program no-such-program"]),
        (ML01, {"backups_storage": ""}, ["no folder ~/Backups: have the storage mounted"]),
        (ML01, {"backups": "~/plain", "backups_storage": ""}, ["~/plain is a plain folder"]),
        (ML01, {"backups_projects": "/no/zdata/projects"}, ["no folder /no/zdata"]),
    ],
)
def test_mistakes_are_found_before_anything_changes(project, target, variables, messages):
    (project.ml01 / "plain").mkdir()
    start = picture(project.sandbox)
    failed = tasks(project.onboard("-l", target, "-c", "local", exits=2, **variables)[target], "failed")
    [said] = [result["msg"] for result in failed.values()]
    assert [message for message in messages if message not in said] == []
    assert picture(project.sandbox) == start


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("[build]\njobs = 4\n", "[build]\njobs = 4\n[net]\ngit-fetch-with-cli = true\n"),
        ("[net]\nretry = 3\n", "[net]\nretry = 3\ngit-fetch-with-cli = true\n"),
        ("net.retry = 3\n", "net.git-fetch-with-cli = true\nnet.retry = 3\n"),
        ("net = {retry = 3}\n", "net = {retry = 3}\n"),
    ],
)
def test_cargo_settings_stay_valid_toml(project, before, after):
    settings = project.alpha / ".cargo/config.toml"
    settings.parent.mkdir()
    settings.write_text(before)
    project.onboard("-l", ALPHA, "-c", "local", "-t", "cargo")
    assert settings.read_text() == after
