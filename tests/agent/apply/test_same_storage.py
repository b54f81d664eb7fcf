"""One folder under two names, and two mounts of one device. tests/agent/nfs has the export that is mounted twice."""

import contextlib
import os

import pytest

from tests.support.faults import Injector
from tests.support.project import picture
from tests.support.waiting import wait_until


@pytest.fixture
def site(site):
    site = site()
    site.user.write("data/sub/only copy", "precious")
    site.user.write("notes", "precious")
    return site


@pytest.fixture(params=["bind mount", "sshfs"])
def alias(request, site, lab):
    """The home's second name."""
    path = lab.root / f"alias-{site.user.name}"
    if request.param == "bind mount":
        lab.bind_mount(site.home, path)
        yield path
    else:
        with lab.sshfs_mount(site.user, site.home, path):
            yield path


def failures(site, tasks, *flags):
    outcome = site.run([{**task, "ignore_errors": True} for task in tasks], "--json", *flags)
    return [task["result"].get("msg", "") for task in outcome.only["tasks"]]


def test_nothing_is_moved_onto_itself(site, alias):
    start = picture(site.home)
    tasks = [
        {"adopt": {"path": f"~/{name}", "to": f"{alias}/{name}", "on_conflict": policy}}
        for name in ("data", "notes", ".ssh")
        for policy in ("fail", "keep_shared", "keep_local")
    ]
    assert [said for said in failures(site, tasks) if "one place under two names" not in said] == []
    nested = [("~/data", f"{alias}/data/sub/inner"), ("~/data/sub", f"{alias}/data"), (f"{alias}/data", "~/data/in")]
    said = failures(site, [{"adopt": {"path": path, "to": to, "on_conflict": "keep_local"}} for path, to in nested])
    assert [text for text in said if "one lies within the other" not in text] == []
    assert picture(site.home) == start


def test_nothing_is_merged_into_a_folder_that_holds_a_second_name_of_its_part(site, lab):
    shared, start = lab.folder(mode=0o777), picture(site.home)
    site.run([{"file": {"path": f"{shared}/data", "state": "directory"}}], "--no-undo")
    lab.bind_mount(site.home / "data/sub", shared / "data/sub")
    for flags in (["--check"], []):
        [said] = failures(site, [{"adopt": {"path": "~/data", "to": f"{shared}/data"}}], *flags)
        assert f"{shared}/data/sub is a mounted filesystem" in said
    assert picture(site.home) == start


@pytest.mark.parametrize(("ours", "theirs", "group"), [(0o750, 0o750, 1), (0o755, 0o775, -1)])
def test_nothing_is_merged_into_a_folder_that_more_people_can_use(site, ours, theirs, group):
    shared = site.user.write("shared/other", "").parent
    os.chown(shared, -1, group)
    shared.chmod(theirs)
    (site.home / "data").chmod(ours)
    [said] = failures(site, [{"adopt": {"path": "~/data", "to": "~/shared"}}])
    assert "differ" in said and os.listdir(shared) == ["other"]


def test_the_home_is_refused_under_its_other_name(site, lab):
    above = lab.root / f"homes-{site.user.name}"
    lab.bind_mount(site.home.parent, above)
    alias = above / site.home.name
    (site.folder / "empty").mkdir()
    start = picture(site.home)
    refusals = {
        "is or holds the home": [
            {"file": {"path": str(alias), "state": "absent"}},
            {"adopt": {"path": str(alias), "to": "/tmp/never"}},
        ],
        "holds the undo journal": [{"file": {"path": f"{alias}/.local", "state": "absent"}}],
        "the home": [{"synchronize": {"src": "empty/", "dest": f"{alias}/", "delete": True}}],
        "into itself": [{"copy": {"src": "~/data", "dest": f"{alias}/data/sub/", "remote_src": True}}],
    }
    site.run([{"file": {"path": "~/.local/made", "state": "directory"}}])
    for flags in (["--check"], []):
        said = failures(site, [task for tasks in refusals.values() for task in tasks], *flags)
        reasons = [reason for reason, tasks in refusals.items() for _ in tasks]
        assert [text for text, reason in zip(said, reasons, strict=True) if reason not in text] == []
    assert picture(site.home) == start


def test_the_home_is_refused_where_only_a_marker_tells(site, lab):
    above, start = lab.root / f"homes-{site.user.name}", picture(site.home)
    with lab.sshfs_mount(site.user, site.home.parent, above):
        [said] = failures(site, [{"file": {"path": f"{above}/{site.home.name}", "state": "absent"}}])
    assert "is or holds the home" in said and picture(site.home) == start


def test_keep_local_leaves_the_shared_copy_in_place_while_it_copies_within_one_device(site, lab):
    """No rename crosses a bind mount, as none crosses from one Lustre project to another."""
    real, shared = lab.folder(mode=0o777), lab.root / f"project-{site.user.name}"
    lab.bind_mount(real, shared)
    site.run([{"copy": {"dest": f"{shared}/data/", "src": "site.json"}}])
    assert os.stat(lab.outside(shared)).st_dev == site.home.stat().st_dev
    with contextlib.closing(Injector()) as injector:
        site.describe({"python": str(injector.python)})
        injector.plan("pause", "write .*only copy.*")
        task = {"adopt": {"path": "~/data", "to": f"{shared}/data", "on_conflict": "keep_local"}}
        controller = site.start("run", site.playbook([task]))
        wait_until(injector.paused.is_symlink)
        assert os.listdir(real / "data") == ["site.json"]
        injector.paused.unlink()
        assert "the shared copy is kept as" in controller.communicate()[0] and controller.returncode == 0
    assert (real / "data/sub/only copy").read_text() == "precious"
    assert [os.listdir(kept) for kept in real.glob("data.kept-*")] == [["site.json"]]
