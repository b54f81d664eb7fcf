"""Bridged tasks in a schedule and in a team's release."""

import io
import zipfile

import pytest

from tests.support.bridge import ECHO, LIBRARY, note, path_with_ansible
from tests.support.files import write_files
from tests.support.needs import need_program
from tests.support.release_site import ReleaseSite
from tests.support.schedule_site import Site


def test_a_job_carries_its_modules_and_needs_no_ansible(lab, sshd, tmp_path):
    need_program("crontab", "cron")
    site = Site(lab, sshd, tmp_path)
    write_files(tmp_path, LIBRARY)
    added = site.add(tasks=[note("at night")], PATH=path_with_ansible())
    assert "no later task sees the facts that library/note.py may return" in added.err
    assert not (site.me.home / "note").exists()
    assert site.add("--json", PATH=path_with_ansible()).only["changed"] == 0
    site.provision("schedule", "run", "job")
    assert (site.me.home / "note").read_text() == "at night"


@pytest.mark.thorough
def test_a_release_holds_the_library_and_the_collections_that_it_uses(lab, sshd, tmp_path):
    team, collections = ReleaseSite(lab, sshd, tmp_path), "collections/ansible_collections/lab"
    role, unused = f"{collections}/tools/roles/greet/tasks/main.yml", f"{collections}/other/roles/a/tasks/main.yml"
    write_files(tmp_path, {"library/echo": ECHO, role: "- ping:\n", unused: "- ping:\n"})

    def published(revision, tasks):
        team.playbook(tasks)
        team.publish()
        names = zipfile.ZipFile(io.BytesIO(team.release(revision).archive)).namelist()
        return [name.removeprefix("project/") for name in names if name[-1] != "/" and name != "manifest.json"]

    assert published(1, [{"ping": None}]) == ["job.yml"]
    assert published(2, [{"echo": None}, {"import_role": "name=lab.tools.greet"}]) == [role, "job.yml", "library/echo"]
