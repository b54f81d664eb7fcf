"""Files that can't be replaced, files in other encodings, and files with SELinux labels."""

import json
import subprocess

import pytest

from tests.support.command import PROVISION
from tests.support.files import write_files
from tests.support.needs import need_root

_READ_ONLY_FOLDER = {"d/": {"mode": "555"}, "d/f": "old\n"}
_WRITES = [("copy", {"dest": "d/f", "content": "new\n"}), ("lineinfile", {"path": "d/f", "regexp": "o", "line": "new"})]


@pytest.mark.parametrize(("module", "arguments"), _WRITES)
def test_unsafe_writes_overwrites_a_file_in_a_read_only_folder(any_agent, world, module, arguments):
    world.build(_READ_ONLY_FOLDER)
    start, unsafe = world.snapshot(), {**arguments, "unsafe_writes": True, "mode": "0600"}
    plain, invalid = any_agent.run([{module: arguments}, {module: {**unsafe, "validate": "grep -q old %s"}}])
    assert "is read-only" in plain.result["msg"]
    assert "failed to validate" in invalid.result["msg"]
    [preview] = any_agent.run([{module: unsafe}], check=True, diff=True)
    assert world.snapshot() == start

    first, again = any_agent.run([{module: {**unsafe, "validate": "grep -q new %s"}}] * 2, diff=True)
    assert (first.result, first.changes) == (preview.result, preview.changes)
    assert (first.result["changed"], again.result["changed"]) == (True, False)
    assert (world.path("d/f").read_text(), world.path("d/f").stat().st_mode & 0o777) == ("new\n", 0o600)
    assert "in place" in any_agent.undo(any_agent.last_run).attention[0]


def test_unsafe_writes_still_replaces_where_it_can(agent, world):
    world.build({"f": "old"})
    start = world.snapshot()
    agent.run([{"copy": {"dest": "f", "content": "new", "unsafe_writes": True}}])
    assert not agent.undo(agent.last_run).attention
    assert world.snapshot() == start


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_a_line_is_written_in_the_encoding_of_its_file(any_agent, world, encoding):
    world.build({"f": ""})
    world.path("f").write_text("café=1\nb\n", encoding)
    task = {"lineinfile": {"path": "f", "regexp": "^café", "line": "café=2", "encoding": encoding}}
    assert [reply.result["changed"] for reply in any_agent.run([task, task])] == [True, False]
    assert world.path("f").read_text(encoding) == "café=2\nb\n"


def test_a_mounted_file_and_a_label_where_selinux_is_on(tmp_path):
    need_root()
    tasks = [
        {"copy": {"dest": "~/hosts", "content": "refused"}},
        {"lineinfile": {"path": "~/hosts", "line": "b", "unsafe_writes": True, "backup": True}},
        {"copy": {"dest": "~/labelled", "content": "x", "setype": "etc_t"}},
    ]
    play = [{"hosts": "all", "gather_facts": False, "ignore_errors": True, "tasks": tasks}]
    write_files(tmp_path, {"play.yml": json.dumps(play), "real": "a\n", "hosts": ""})
    mounts = "mount --bind real hosts; mount -t tmpfs none /sys/fs; mkdir /sys/fs/selinux; : > /sys/fs/selinux/enforce"
    argv = ["unshare", "--mount", "sh", "-ec", f'{mounts}; exec "$@"', "sh", *PROVISION]
    argv += ["run", "play.yml", "-i", "one,", "-c", "local", "--json"]
    environment = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}
    done = subprocess.run(argv, cwd=tmp_path, env=environment, input="", capture_output=True, text=True, check=True)
    plain, unsafe, labelled = (task["result"] for task in json.loads(done.stdout)["targets"]["one"]["tasks"])
    assert "busy" in plain["msg"]
    assert (tmp_path / "real").read_text() == "a\nb\n"
    assert (tmp_path / unsafe["backup"]).read_text() == "a\n"
    assert "run chcon" in labelled["msg"]
    assert not (tmp_path / "labelled").exists()
