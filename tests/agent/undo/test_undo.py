"""The journal, `history` and `undo`, through the real command."""

import json
import os
import shutil
import time

import pytest

from provision.agent.journal.recorder import MAX_UNDO_BYTES
from provision.agent.journal.retention import KEEP_BYTES, KEEP_DAYS, KEEP_RUNS, RECENT_DAYS
from tests.support.command import SAMPLES
from tests.support.journals import age, history, parts, plant, plant_run
from tests.support.needs import need_program
from tests.support.project import picture
from tests.support.ssh_site import fill, write

SAMPLE = SAMPLES / "journal-1.jsonl"


@pytest.fixture
def site(site):
    return site(groups=["undoers"])


def test_everything_comes_back_and_the_preview_says_so_first(site):
    for name in ("edited", "chmod", "regrouped", "only copy", "moved/inner"):
        site.user.write(name, name)
    site.user.write("tree/sub/big", os.urandom(100_000), 0o640)
    (site.home / "tree/link").symlink_to("sub")
    start = picture(site.home)
    site.describe({"umask": "0000"})
    site.run(
        [
            write("edited", "new"),
            {"file": {"path": "~/chmod", "mode": "0600"}},
            {"file": {"path": "~/regrouped", "group": "undoers"}},
            {"file": {"path": "~/only copy", "src": "edited", "state": "link", "force": True}},
            {"file": {"path": "~/tree", "state": "absent"}},
            {"file": {"path": "~/made/deep", "state": "directory"}},
            {"adopt": {"path": "~/moved", "to": "~/made/moved"}},
        ]
    )
    state = site.home / ".local/state/provision"
    assert [path for path in (state, *state.rglob("*")) if path.stat().st_mode & 0o077] == []
    assert [path for path in (state.parent, state.parent.parent) if path.stat().st_mode & 0o022] == []

    done = picture(site.home, ())
    preview = site.provision("undo", "--check", "--diff").out
    assert picture(site.home, ()) == done
    assert "+edited" in preview and "would create ~/tree/" in preview and "would restore ~/moved" in preview
    site.provision("undo")
    assert picture(site.home) == start
    assert (site.home / "regrouped").stat().st_gid == site.user.gid
    [run] = history(site)
    assert run["undone"]
    site.user.write("edited", "new")
    assert "undone already" in site.provision("undo", run["run"]).out
    assert (site.home / "edited").read_text() == "new"


def test_edits_since_and_commands_are_named_and_a_second_try_is_allowed(site):
    site.user.write("a", "old")
    tasks = [write("a", "new"), write("b", "new"), {"name": "Stamp", "command": "touch stamp"}]
    run = site.run([*tasks, {"command": "true", "changed_when": False}], "--json").json["run"]
    site.user.write("a", "edited by hand")
    for flags in (["--check"], []):
        command, edited = site.provision("undo", "--json", *flags, expect=3).only["attention"]
        assert "'Stamp': touch stamp" in command and f"{site.home}/a: it was changed after the run" in edited
    assert ((site.home / "a").read_text(), (site.home / "b").exists()) == ("edited by hand", False)
    site.user.write("a", "new")
    site.provision("undo", run, expect=3)
    assert (site.home / "a").read_text() == "old"


def test_runs_are_ordered_by_sequence_whatever_the_clocks_said(site):
    for text in ("1", "2"):
        site.run([write("f", text)])
    log = parts(site)[0] / "log.jsonl"
    header, rest = log.read_text().split("\n", 1)
    log.write_text(json.dumps({**json.loads(header), "run": "20991231-000000-ffff", "time": 4e9}) + "\n" + rest)
    os.utime(log, (4e9, 4e9))
    assert history(site)[0]["run"] == "20991231-000000-ffff"
    site.provision("undo")
    assert (site.home / "f").read_text() == "1"
    site.provision("undo")
    assert not (site.home / "f").exists()
    assert "nothing to undo" in site.provision("undo").out


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"format": 2, "run": "later"}\nanything\n', "has journal format 2, and this version reads 1; upgrade"),
        ("\0\0\0\n", "is damaged; move that folder away"),
        ('{"format": 1, "run": "later"}\n{"type": "change"}\n', "is damaged; move that folder away"),
    ],
)
def test_a_journal_that_can_not_be_read_is_refused_and_never_passed_over(site, text, said):
    site.run([write("f", "kept")])
    plant(site, 2, text)
    assert said in site.provision("undo", expect=2).out
    assert [run["outcome"] for run in history(site)] == ["ok", "unreadable"]
    assert (site.home / "f").exists()


def test_a_journal_that_others_can_write_is_refused(site):
    site.run([write("f", "kept")])
    parts(site)[0].parent.chmod(0o770)
    assert "is not private" in site.provision("undo", expect=2).out
    assert "is not private" in site.run([write("f", "other")], expect=2).out
    assert (site.home / "f").read_text() == "kept"


def test_the_sample_of_format_1_can_be_undone(site):
    text = SAMPLE.read_text().replace("/home/new_user", str(site.home)).replace("1000,", f"{site.user.uid},")
    plant(site, 1, text + '{"type": "from a later version", "task": "Future"}\n{"type": "change", "pa')
    site.user.write("notes", "new\n")
    site.user.write("private", "", 0o600)
    site.user.write("store/data/f", "data")
    site.user.write("was/.made", "").unlink()
    (site.home / "was").rename(site.home / "made")
    (site.home / "data").symlink_to(site.home / "store/data")
    attention = site.provision("undo", "20261225-020000-3f2a", "--json", expect=3).only["attention"]
    assert [text.split(":")[0] for text in attention] == ["not reverted", "not restored", "not reverted"]
    assert picture(site.home, (".local", ".ssh")) == {
        "notes": ("-rw-r--r--", b"old\n"),
        "private": ("-rw-r--r--", b""),
        "shortcut": ("lrwxrwxrwx", "notes"),
        "store": ("drwxr-xr-x", None),
        "data": ("drwxr-xr-x", None),
        "data/f": ("-rw-r--r--", b"data"),
    }


def test_a_run_that_was_killed_on_a_dead_mount_does_not_hold_up_the_next(site, lab):
    if not os.path.exists("/dev/fuse"):
        pytest.skip("needs /dev/fuse")
    record = {"type": "change", "task": "t", "path": f"{site.home}/dead/f", "before": None, "after": {"kind": "file"}}
    plant(site, 1, '{"format": 1, "run": "killed"}\n' + json.dumps(record) + "\n")
    site.describe(provision_stall_timeout=20)
    with lab.dead_mount(site.home / "dead"):
        assert "did not respond" in site.run([write("f", "written")]).out
    assert (site.home / "f").read_text() == "written"


def test_a_recovery_that_fails_is_reported(site):
    site.user.write("store/data/f", "copied")
    site.user.write(".data.provision-old/f", "changed since")
    site.user.write("data/new", "")
    before = {"kind": "directory", "mode": 0o755, "uid": site.user.uid, "gid": 0, "atime_ns": 0, "mtime_ns": 0}
    record = {"type": "adopted", "path": f"{site.home}/data", "to": f"{site.home}/store/data", "before": before}
    plant(site, 1, '{"format": 1, "run": "killed"}\n' + json.dumps(record) + "\n")
    [warning] = site.run([write("f", "written")], "--json").only["warnings"]
    assert "could not clean up after an earlier run" in warning and ".data.provision-old, which differs" in warning

    plant(site, 9, '{"format": 1, "run": "killed"}\n{"type": "change"}\n')
    [warning] = site.run([write("f", "again")], "--json").only["warnings"]
    assert "could not clean up after an earlier run" in warning and "the journal is damaged" in warning


def test_a_command_that_can_not_be_journaled_is_reported(site):
    site.run([write("f", "written")])
    runs = parts(site)[0].parent
    runs.chmod(0o500)
    [warning] = site.run([{"name": "Lost", "command": "touch ran"}], "--json").only["warnings"]
    assert "history and undo may not know of 'Lost': the journal can't be written" in warning
    assert (site.home / "ran").exists()

    unlock = {"command": f"chmod 700 {runs}"}
    site.run([unlock])
    assert "not reverted: the command" in site.provision("undo", expect=3).out


@pytest.mark.thorough
def test_pruning_by_age_size_and_number_takes_whole_runs(site):
    def remembered_after_a_run():
        site.run([write("f", str(time.time()))])
        return [run["run"] for run in history(site) if run["playbook"] == "p"]

    for number, days in ((1, KEEP_DAYS + 1), (2, KEEP_DAYS - 1)):
        age(plant_run(site, number, f"{days} days").parent, days)
    assert remembered_after_a_run() == [f"{KEEP_DAYS - 1} days"]

    def plant_large(number, run, days):
        log = plant_run(site, number, run)
        os.truncate(shutil.copy(SAMPLE, log.with_name("0")), KEEP_BYTES // 2 + 1)
        age(log.parent, days)

    plant_run(site, 10, "still going", ended=False)
    plant_large(11, "large", RECENT_DAYS + 2)
    age(plant_run(site, 12, "large").parent, RECENT_DAYS + 2)
    plant_large(13, "also large", RECENT_DAYS + 1)
    assert remembered_after_a_run() == [f"{KEEP_DAYS - 1} days", "still going", "also large"]
    for number in (20, 21, 22):
        plant_large(number, f"recent {number}", RECENT_DAYS - 1)
    assert remembered_after_a_run() == ["still going", "recent 20", "recent 21", "recent 22"]

    for number in range(KEEP_RUNS + 1):
        plant_run(site, 100 + number, f"night {number}", playbook="schedule nightly")
    assert remembered_after_a_run() == ["still going", "recent 20", "recent 21", "recent 22"]
    assert [run["run"] for run in history(site) if run["scheduled"]] == [f"night {n + 1}" for n in range(KEEP_RUNS)]
    for number in range(KEEP_RUNS):
        plant_run(site, 400 + number, f"run {number}")
    assert remembered_after_a_run() == ["still going", *(f"run {number}" for number in range(1, KEEP_RUNS))]


def test_a_large_deletion_frees_the_space_and_says_that_it_is_final(site):
    os.truncate(site.user.write("cache/big", ""), MAX_UNDO_BYTES + 1)
    for flags in (["--check"], []):
        assert "~/cache cannot be undone" in site.run([{"file": {"path": "~/cache", "state": "absent"}}], *flags).out
    assert sum(path.stat().st_size for path in site.home.rglob("*") if path.is_file()) < 10_000
    assert "not restored: ~/cache" in site.provision("undo", expect=3).out


def test_no_log_shows_nothing_in_a_run_its_history_or_its_undo(site):
    site.user.write("token", "old-s3cret\n")
    tasks = [{**task, "no_log": True} for task in (write("token", "new-s3cret\n"), {"shell": "echo s3cret"})]
    shown = [site.run(tasks, "--check", "--diff", "--json"), site.run(tasks, "--diff", "-vvv")]
    shown += [site.provision("history", "-v"), site.provision("history", "--json")]
    shown += [site.provision("undo", "--diff", *flags, expect=3) for flags in (["--check", "--json"], ["-vvv"])]
    assert [outcome for outcome in shown if "s3cret" in outcome.out + outcome.err] == []
    assert b"s3cret" not in (parts(site)[0] / "log.jsonl").read_bytes()
    assert (site.home / "token").read_text() == "old-s3cret\n"


@pytest.mark.parametrize("short_of", ["bytes", "inodes"])
def test_a_full_home(site, short_of):
    home, team = site.small_home(), site.lab.folder(mode=0o1777)
    site.own("notes", "old")
    site.own("junk", "x")
    site.own("conda/pkg", "x" * 100_000)
    fill(home, short_of)
    refused = site.run([write("notes", "new")], expect=2).out
    assert "~/notes" in refused and ("--no-undo" in refused or short_of == "inodes")
    assert "~/notes: No space left" in site.run([write("notes", "new")], "--no-undo", expect=2).out
    assert (home / "notes").read_text() == "old"

    for cure in ({"file": {"path": "~/junk", "state": "absent"}}, {"adopt": {"path": "~/conda", "to": f"{team}/c"}}):
        fill(home, short_of)
        assert "cannot be undone" in site.run([cure]).out
    assert os.readlink(home / "conda") == f"{team}/c" and (team / "c/pkg").stat().st_size == 100_000
    assert not (home / "junk").exists() and not list(home.glob(".*.provision-*"))


def test_an_undo_that_runs_out_of_room_is_taken_up_again(site):
    home = site.small_home()
    site.run([write("earlier", "stays")])
    site.own("big", "x" * 100_000)
    site.run([{"file": {"path": "~/big", "state": "absent"}}])
    fill(home, "bytes")
    assert "free some space there and run again" in site.provision("undo", expect=2).out
    (home / "filler").unlink()
    site.provision("undo")
    assert ((home / "big").stat().st_size, (home / "earlier").read_text()) == (100_000, "stays")


def test_a_full_destination_leaves_the_source(site):
    far = site.lab.root / f"far-{site.user.name}"
    seen = site.lab.tmpfs(far, "64k")
    site.user.write("conda/pkg", "x" * 100_000)
    assert "No space left" in site.run([{"adopt": {"path": "~/conda", "to": f"{far}/c"}}], expect=2).out
    assert (os.listdir(seen), (site.home / "conda/pkg").stat().st_size) == ([], 100_000)
    site.provision("undo")


def test_what_was_done_as_another_user_is_in_their_journal_and_undone_with_the_rest(site, lab):
    need_program("sudo")
    other = lab.account()
    lab.sudoers(f"{site.user.name} ALL=(ALL) NOPASSWD: ALL")
    site.run([{**write("theirs", "x"), "become": True, "become_user": other.name}, write("ours", "x")])
    assert history(site)[0]["became"] == [other.name]
    [log] = other.home.rglob("log.jsonl")
    assert (log.stat().st_uid, log.stat().st_mode & 0o777) == (other.uid, 0o600)

    text = log.read_text()
    log.write_text(text + "damaged\n")
    site.provision("undo", expect=2)
    log.write_text(text)
    site.provision("undo")
    assert not (other.home / "theirs").exists() and not (site.home / "ours").exists()
