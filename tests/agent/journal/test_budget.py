"""The journal never fills a home, and never gives up recent runs for bulk."""

import json
import os
import shutil
import weakref

import pytest

from provision.agent.content import Content
from provision.agent.filesystem import Metadata
from provision.agent.journal.retention import KEEP_BYTES, RUN_BYTES
from provision.agent.system.disk import Disk
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.system.overlay import Overlay
from tests.support.journals import history, journal_bytes, parts, plant_run
from tests.support.ssh_site import fill, write

MB = 1024 * 1024


def remove(*paths):
    return {"file": {"path": "{{ item }}", "state": "absent"}, "loop": list(map(str, paths))}


def scratch_files(site, count, size):
    folder = site.lab.folder(mode=0o777)
    paths = [folder / f"checkpoint{number}" for number in range(count)]
    for path in paths:
        path.touch()
        os.truncate(path, size)
        os.chown(path, site.user.uid, site.user.gid)
    return paths


def not_undoable(outcome):
    return [text.partition(" cannot be undone")[0] for text in outcome.only["warnings"]]


def test_one_run_keeps_so_much_and_says_what_it_could_not_keep(site):
    site = site()
    site.user.write("notes", "old")
    site.run([write("earlier", "x")])
    paths = scratch_files(site, 6, 60 * MB)
    tasks = [remove(*paths), write("notes", "new")]
    for flags in (["--check"], []):
        outcome = site.run(tasks, "--json", *flags)
        assert not_undoable(outcome) == list(map(str, paths[1:]))
        assert "one run keeps at most 100 MB" in outcome.only["warnings"][0]
    assert 60 * MB < journal_bytes(site.home) < RUN_BYTES and len(history(site)) == 2
    assert len(site.provision("undo", "--json", expect=3).only["attention"]) == 5
    assert [path.exists() for path in paths] == [True] + [False] * 5
    assert (site.home / "notes").read_text() == "old"


def test_targets_that_share_a_home_share_the_budget(site):
    site = site()
    paths = dict(zip("abc", map(str, scratch_files(site, 3, 60 * MB)), strict=True))
    hosts = {name: {"ansible_host": site.sshd.alias, "ansible_user": site.user.name} for name in paths}
    (site.folder / "site.json").write_text(json.dumps({"all": {"hosts": hosts, "vars": {"paths": paths}}}))
    outcome = site.run([remove("{{ paths[inventory_hostname] }}")], "--json")
    assert outcome.out.count("one run keeps at most 100 MB") >= 2
    assert 60 * MB < journal_bytes(site.home) < RUN_BYTES


def test_small_deletions_leave_room_for_a_dotfile(site):
    site = site()
    site.small_home("20m")
    site.own("notes", "old" * 30000)
    paths = [*scratch_files(site, 8, MB - 1000), *scratch_files(site, 20, 60_000)]
    assert str(site.home / "notes") not in not_undoable(site.run([remove(*paths), write("notes", "new")], "--json"))


def test_undo_names_a_move_for_whose_record_there_was_no_room(site, lab):
    site = site()
    home, far = site.small_home(), lab.folder(mode=0o777)
    fill(site.own("conda/x", "").parent, "bytes")
    os.chown(home / "conda/filler", site.user.uid, site.user.gid)
    site.run([{"adopt": {"path": "~/conda", "to": f"{far}/conda"}}])
    [reason] = site.provision("undo", "--json", expect=3).only["attention"]
    assert f"{site.home}/conda" in reason


def test_a_preview_keeps_one_version_of_a_file_that_it_edits_often(tmp_path):
    overlay, path = Overlay(Disk(Heartbeat()), lambda: 0o022), str(tmp_path / "list")
    versions = weakref.WeakSet()
    for number in range(5):
        content = Content.of(b"%d" % number)
        versions.add(content)
        overlay.write_file(path, content, Metadata())
    assert [version.read() for version in versions] == [b"4"]


def test_recent_runs_stay_and_the_bulk_goes_without_a_copy(site):
    site = site()
    log = plant_run(site, 1, "yesterday")
    os.truncate(shutil.copy(log, log.with_name("0")), KEEP_BYTES - 10 * MB)
    small, large = (*scratch_files(site, 1, 5 * MB), *scratch_files(site, 1, 20 * MB))
    outcome = site.run([remove(large, small)], "--json")
    assert not_undoable(outcome) == [str(large)] and "the last 7 days hold 246 MB" in outcome.only["warnings"][0]
    assert history(site)[0]["run"] == "yesterday"


@pytest.mark.parametrize(("size", "count"), [(3 * MB, 10), (MB // 2, 60)])
def test_a_run_takes_a_share_of_the_free_space(site, size, count):
    site = site()
    home = site.small_home("20m")
    outcome = site.run([remove(*scratch_files(site, count, size))], "--json")
    assert "a tenth of the 19 MB free" in outcome.only["warnings"][-1]
    assert journal_bytes(home) < 7 * MB


def test_a_task_names_only_the_first_paths_that_it_could_not_keep(site):
    site = site()
    site.small_home("20m")
    paths = scratch_files(site, 15, 3 * MB)
    (site.folder / "tree").mkdir()
    for path in paths:
        (site.folder / "tree" / path.name).write_text("new")
    outcome = site.run([{"name": "Reset", "copy": {"src": "tree/", "dest": str(paths[0].parent)}}], "--json")
    assert len(not_undoable(outcome)) == 11 and not_undoable(outcome)[-1] == "more of what 'Reset' changed"
    assert {path.read_text() for path in paths} == {"new"}


def test_many_edits_of_a_file_keep_one_old_copy(site):
    site = site()
    old = "".join(f"line {number}\n" for number in range(10_000))
    site.user.write("list", old, 0o640)
    add = {"lineinfile": {"path": "~/list", "line": "item {{ item }}"}, "loop": "{{ range(50) | list }}"}
    site.run([add, {"file": {"path": "~/list", "mode": "0600"}}, {**add, "loop": ["a", "b"]}])
    assert sorted(path.name for path in parts(site)[0].iterdir()) == ["0", "log.jsonl"]
    assert journal_bytes(site.home) < len(old) + 53 * 400
    assert history(site)[0]["changes"] == 53
    site.provision("undo")
    assert ((site.home / "list").read_text(), (site.home / "list").stat().st_mode & 0o777) == (old, 0o640)


def test_what_a_command_wrote_between_two_edits_is_kept_too(site):
    site = site()
    site.user.write("list", "old\n")
    edits = [{"lineinfile": {"path": "~/list", "line": line}} for line in "ab"]
    site.run([edits[0], {"shell": "echo theirs >> list", "changed_when": False}, edits[1]])
    site.provision("undo", expect=3)
    assert (site.home / "list").read_text() == "old\na\ntheirs\n"
