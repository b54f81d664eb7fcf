"""The journal never fills a home, and never gives up recent runs for bulk."""

import os
import shutil

import pytest

from provision.agent.retention import KEEP_BYTES, RUN_BYTES
from tests.safety.journals import history, journal_bytes, parts, plant_run
from tests.safety.site import write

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


def unkept(outcome):
    return [text.partition(" is beyond undo")[0] for text in outcome.only["warnings"]]


def test_one_run_keeps_so_much_and_says_what_it_could_not_keep(site):
    site = site()
    site.user.write("notes", "old")
    site.run([write("earlier", "x")])
    paths = scratch_files(site, 6, 60 * MB)
    tasks = [remove(*paths), write("notes", "new")]
    for flags in (["--check"], []):
        outcome = site.run(tasks, "--json", *flags)
        assert unkept(outcome) == list(map(str, paths[1:]))
        assert "one run keeps at most 100 MB" in outcome.only["warnings"][0]
    assert 60 * MB < journal_bytes(site.home) < RUN_BYTES and len(history(site)) == 2
    assert len(site.provision("undo", "--json", expect=3).only["attention"]) == 5
    assert [path.exists() for path in paths] == [True] + [False] * 5
    assert (site.home / "notes").read_text() == "old"


def test_recent_runs_stay_and_the_bulk_goes_without_a_copy(site):
    site = site()
    log = plant_run(site, 1, "yesterday")
    os.truncate(shutil.copy(log, log.with_name("0")), KEEP_BYTES - 10 * MB)
    small, large = (*scratch_files(site, 1, 5 * MB), *scratch_files(site, 1, 20 * MB))
    outcome = site.run([remove(large, small)], "--json")
    assert unkept(outcome) == [str(large)] and "the last 7 days hold 246 MB" in outcome.only["warnings"][0]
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
    assert len(unkept(outcome)) == 11 and unkept(outcome)[-1] == "more of what 'Reset' changed"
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
