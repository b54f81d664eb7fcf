"""Undo is exact, or says what it left."""

import contextlib
import io
import json
import os
import tarfile

import pytest

from provision.agent.journal.records import is_record
from tests.support.command import SAMPLES
from tests.support.faults import Injector
from tests.support.journals import history, parts, plant, plant_run
from tests.support.project import picture
from tests.support.ssh_site import write
from tests.support.waiting import wait_until

JOURNALS = sorted(SAMPLES.glob("journal-1*.jsonl"))


@pytest.fixture
def site(site):
    return site()


def block(name, text, **more):
    return {"blockinfile": {"path": "~/rc", "marker": f"# {{mark}} {name}", "block": text, "create": True, **more}}


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


def hard_links(site, *names):
    first = site.user.write(names[0], "old\n")
    for name in names[1:]:
        os.link(first, site.home / name)
    return [site.home / name for name in names]


@pytest.mark.parametrize("edited", ["a", "b", "ab"])
def test_hard_links_whose_mode_was_set_and_of_which_one_was_edited(site, edited):
    a, b = hard_links(site, "tree/a", "tree/b")
    start = picture(site.home)
    edits = [{"lineinfile": {"path": f"~/tree/{name}", "line": "new"}} for name in edited]
    site.run([{"file": {"path": "~/tree", "mode": "g+w", "recurse": True}}, *edits])
    assert site.provision("undo", "--json").only["warnings"] == []
    assert picture(site.home) == start and a.stat().st_ino == b.stat().st_ino


def test_a_hard_link_that_the_run_never_saw_is_reported(site):
    hard_links(site, "a", "unseen")
    edit = {"lineinfile": {"path": "~/a", "line": "new"}}
    site.run([{"file": {"path": "~/a", "mode": "0600"}}, edit])
    [said] = site.provision("undo", "--json", expect=3).only["attention"]
    assert said == f"not restored: the mode or group of the other hard links of {site.home}/a"

    hard_links(site, "b", "also unseen")
    site.run([{"file": {"path": "~/b", "state": "absent"}}])
    assert "~/b came back without the hard links" in site.provision("undo").out


@pytest.mark.parametrize("mode", [0o555, 0o500])
def test_the_read_only_folders_of_an_archive_are_removed(site, mode):
    with tarfile.open(site.folder / "a.tar", "w") as archive:
        for name in ("top", "top/inner", "top/inner/f", "top/g"):
            member = tarfile.TarInfo(name)
            member.type, member.mode = (tarfile.REGTYPE, 0o444) if name[-1] in "fg" else (tarfile.DIRTYPE, mode)
            archive.addfile(member, io.BytesIO())
    start, tasks = picture(site.home), [{"unarchive": {"src": "a.tar", "dest": "~"}}]
    site.run(tasks)
    site.provision("undo", "--check")
    site.provision("undo")
    assert picture(site.home) == start

    site.run(tasks)
    (site.home / "top/theirs").touch()
    site.provision("undo", expect=3)
    assert (os.listdir(site.home / "top"), (site.home / "top").stat().st_mode & 0o777) == (["theirs"], mode)


def test_a_file_that_appears_in_a_folder_just_as_undo_removes_that(site):
    site.run([{"file": {"path": "~/made", "state": "directory"}}])
    with contextlib.closing(Injector()) as injector:
        site.describe({"python": str(injector.python)})
        injector.plan("pause", "rmdir made")
        controller = site.start("undo")
        wait_until(injector.paused.is_symlink)
        late = site.user.write("made/late", "x")
        injector.paused.unlink()
        assert "made/late was written" in controller.communicate()[0]
    assert (controller.returncode, late.read_text()) == (3, "x")


def test_a_run_is_not_undone_before_a_later_one_that_changed_the_same_file(site):
    site.user.write("rc", "mine\n")
    first = site.run([write("aliases", "one"), write("paths", "one"), block("team", ". ~/aliases")], "--json").json
    second = site.run([write("aliases", "two")], "--json").json
    site.run([write("unrelated", "x"), {"file": {"path": "~/paths", "mode": "0600"}}])
    append(site.home / "rc", "added since\n")
    before = picture(site.home)
    for flags in (["--check"], []):
        assert f"provision undo {second['run']}" in site.provision("undo", first["run"], *flags, expect=2).out
    assert picture(site.home) == before
    site.provision("undo", second["run"])
    assert "the run's blocks were taken out" in site.provision("undo", first["run"]).out
    assert sorted(picture(site.home, (".local", ".ssh"))) == ["rc", "unrelated"]
    assert (site.home / "rc").read_text() == "mine\nadded since\n"


def test_a_run_is_not_undone_before_a_later_one_that_moved_its_folder(site):
    site.user.write("conf/other", "")
    first = site.run([write("conf/f", "x")], "--json").json["run"]
    site.run([{"adopt": {"path": "~/conf", "to": "~/moved"}}])
    assert "changed ~/conf again" in site.provision("undo", first, expect=2).out


def test_blocks_go_back_to_what_they_were_in_a_file_that_was_edited_elsewhere(site):
    rc = site.user.write("rc", "")
    rc.write_bytes(b"caf\xe9\r\n# BEGIN old\r\nv1\r\n# END old\r\nlast")
    tasks = [block("old", "v2"), block("new", "n", prepend_newline=True), block("top", "t", insertbefore="BOF")]
    site.run([*tasks, block("old", "v3")])
    append(rc, "added\r\n")
    site.provision("undo")
    assert rc.read_bytes() == b"caf\xe9\r\n# BEGIN old\r\nv1\r\n# END old\r\nlast\r\nadded\r\n"


def test_a_block_that_was_edited_stays_and_so_do_other_edits(site):
    run = site.run([block("one", "1"), block("two", "2")], "--json").json["run"]
    rc = site.home / "rc"
    rc.write_text(rc.read_text().replace("2\n", "mine\n"))
    for arguments in ([], [run]):
        assert "the block '# BEGIN two' was changed" in site.provision("undo", *arguments, expect=3).out
        assert rc.read_text() == "# BEGIN two\nmine\n# END two\n"

    rc.write_text("")
    site.run([block("one", "1"), {"lineinfile": {"path": "~/rc", "line": "line"}}])
    append(rc, "added\n")
    assert "only the run's blocks were taken out" in site.provision("undo", expect=3).out
    assert rc.read_text() == "line\nadded\n"


def test_taking_out_the_last_added_line_is_an_edit(site):
    path = site.user.write("list", "old\n")
    site.run([{"lineinfile": {"path": "~/list", "line": line}} for line in "ab"])
    path.write_text("old\na\n")
    site.provision("undo", expect=3)
    assert path.read_text() == "old\na\n"


def test_the_roots_of_a_permission_sync_are_checked():
    record = {"type": "perms", "path": "/a", "log": "perms"}
    assert [is_record({**record, "roots": [root]}) for root in (["/a", 1], [], ["/a"])] == [True, False, False]


def test_a_secret_block_is_not_kept(site):
    site.run([{**block("token", "s3cret"), "no_log": True}])
    assert b"s3cret" not in (parts(site)[0] / "log.jsonl").read_bytes()


def test_a_plain_undo_says_first_that_the_last_run_was_a_scheduled_one(site):
    mine = site.run([write("f", "x")], "--json").json["run"]
    plant_run(site, 2, "last-night", playbook="schedule nightly")
    said = " ".join(site.provision("undo", expect=3).out.split())
    assert "about to undo last-night (schedule nightly), which was a scheduled run" in said
    assert f"provision undo {mine}" in said
    plant_run(site, 3, "by-hand", playbook="schedule add nightly")
    assert [run["scheduled"] for run in history(site)] == [False, True, False]
    assert "scheduled" not in site.provision("undo", expect=3).out


def test_the_sample_with_edits_and_a_merge_can_be_undone(site):
    text = JOURNALS[0].read_text().replace("/home/new_user", str(site.home)).replace("1000,", f"{site.user.uid},")
    plant(site, 1, text)
    site.user.write("rc", "old\n# BEGIN a\n1\n# END a\n# BEGIN b\n2\n# END b\nadded\n")
    site.user.write("shared/ours", "")
    site.user.write("shared/theirs", "")
    (site.home / "tmp").symlink_to(site.home / "shared")
    site.provision("undo")
    assert (site.home / "rc").read_text() == "old\nadded\n"
    assert not (site.home / "tmp").is_symlink() and os.listdir(site.home / "tmp") == ["ours"]


def wrong_records():
    """Each record of the samples, with one field of another type."""

    def spoilt(value):
        for name, field in value.items():
            yield {**value, name: [[1.5]]}
            if isinstance(field, dict):
                yield from ({**value, name: inner} for inner in spoilt(field))

    for sample in JOURNALS:
        for record in map(json.loads, sample.read_text().splitlines()[1:]):
            assert is_record(record)
            yield from spoilt(record)


def test_no_field_of_a_record_may_have_another_type():
    wrong = list(wrong_records())
    assert len(wrong) > 100 and [record for record in wrong if is_record(record)] == []


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ('"mode": 420', '"mod": 420'),
        ('"data": "', '"data": "!'),
        ('"path": "/', '"path": "'),
        ('"type": "change"', '"type": "edited", "sha1": ""'),
        ('"time": ', '"time": "noon", "was": '),
    ],
)
def test_a_journal_with_a_wrong_field_gets_a_plain_message(site, right, wrong):
    site.user.write("f", "old")
    site.run([write("f", "new")])
    log = parts(site)[0] / "log.jsonl"
    log.write_text(log.read_text().replace(right, wrong, 1))
    line = 1 if "time" in right else 2
    assert f"log.jsonl:{line}: the journal is damaged; move" in site.provision("undo", expect=2).out
    assert (history(site)[0]["outcome"], (site.home / "f").read_text()) == ("unreadable", "new")
