"""job-scripts.yml. test_examples.py submits each profile's script."""

import json

import pytest

from tests.support.example_site import submit
from tests.support.project import Project, changed, picture, tasks
from tests.support.sandboxed import ALPHA, Sandboxed

AWKWARD = 'it\'s "two"  $(touch ran) `touch ran` \\ #x'


@pytest.fixture
def project(tmp_path):
    return Sandboxed(tmp_path).lay_out()


def write_scripts(project, *arguments, **settings):
    return project.play("job-scripts.yml", "-l", ALPHA, "-c", "local", *arguments, **settings)


def test_preview_edits_that_stay_and_undo(project):
    start = picture(project.alpha)
    preview = write_scripts(project, "--check")
    assert picture(project.alpha) == start
    assert changed(write_scripts(project)) == changed(preview)
    assert project.provision("undo", "-l", ALPHA, "-c", "local").returncode == 0
    assert picture(project.alpha) == start

    write_scripts(project)
    script, setup = project.alpha / "jobs/train.sbatch", project.alpha / "jobs/setup.sh"
    script.write_text(script.read_text().replace('launch "$@"', "launch python mine.py"))
    setup.write_text("module load mine\n")
    edited = script.read_text()
    again = changed(write_scripts(project, job_options={"nodes": 4}))
    assert again == {ALPHA: ["job_scripts : Set the script's options"]}
    assert (script.read_text(), setup.read_text()) == (edited.replace("nodes=1", "nodes=4"), "module load mine\n")


@pytest.mark.parametrize(
    ("variables", "messages"),
    [
        ({"job_folder": "~/unmounted/jobs/"}, ["no folder above ~/unmounted/jobs"]),
        ({"job_folder": "~", "job_name": "mine"}, ["~/mine.sbatch is a script of your own"]),
    ],
)
def test_mistakes_change_nothing(project, variables, messages):
    (project.alpha / "mine.sbatch").write_text("#!/bin/bash\n")
    start = picture(project.alpha)
    [said] = [result["msg"] for result in tasks(write_scripts(project, exits=2, **variables)[ALPHA], "failed").values()]
    assert [message for message in messages if message not in said] == []
    assert picture(project.alpha) == start


def test_sbatch_and_the_job_get_text_as_text_and_failures_fail_the_job(tmp_path, lab, slurm):
    user, project = lab.account(), Project(tmp_path)
    user.write(".bashrc", "umask 0007\n")
    inventory = {"clusters": {"alpha": {"login": slurm.sshd.alias}}, "users": {user.name: {"accounts": ["alpha"]}}}
    (project.folder / "inventory/site.yml").write_text(json.dumps(inventory))
    project.flags = ["--ssh-config", lab.ssh_config]
    folder = user.home / "it's `here`"
    project.play(
        "job-scripts.yml",
        job_folder=f"~/{folder.name}",
        job_options={"comment": AWKWARD, "time": False},
        job_exports={"AWKWARD": AWKWARD},
        job_command='printf "%s\\n" "$AWKWARD" "$(squeue -hj $SLURM_JOB_ID -o %k)"; cat "$DLTS_HOSTFILE"',
    )
    assert [path.name for path in [folder, *folder.glob("*.s*")] if path.stat().st_mode & 0o022] == []
    assert submit(slurm, user, folder) == (0, f"{AWKWARD}\n{AWKWARD}\nn1 slots=1\n")
    assert submit(slurm, user, folder, "sh", "-c", "exit 7")[0] == 7
    (folder / "setup.sh").write_text("false\n")
    assert submit(slurm, user, folder) == (1, f"{folder}/setup.sh ended with a failure, so the job stops.\n")
    assert not list(user.home.rglob("ran"))
