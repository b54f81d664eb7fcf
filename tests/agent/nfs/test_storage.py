"""Moves, removals and edits where other machines change things, and the client's caches hide it."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support import faults
from tests.support.needs import need_program
from tests.support.nfs_project import NfsProject, on_nfs
from tests.support.project import tasks
from tests.support.waiting import wait_until

FILE = "-rw-r--r--"


@pytest.fixture
def user(nfs):
    return nfs.account()


@pytest.fixture
def project(tmp_path, nfs, user):
    return NfsProject(tmp_path, nfs, user)


def paused_run(project, node, user, step, play, meanwhile, exits):
    """Runs the play on `node`, and calls `meanwhile` just before the agent's first such step."""
    folder = f"/tmp/injector-{user.name}"
    script = "#!/usr/bin/python3 -IS\n" + Path(faults.__file__).with_name("injector.py").read_text()
    node.run(user, f"mkdir -p {folder} && cd {folder} && cat > python && chmod +x python", script)
    node.run(user, f"cat > {folder}/plan", json.dumps({"do": "pause", "at": step, "ids": None}))
    with ThreadPoolExecutor() as pool:
        running = pool.submit(
            project.run_tasks, [node], play, exits=exits, ansible_python_interpreter=f"{folder}/python"
        )
        wait_until(lambda: running.done() or not node.run(user, f"test -L {folder}/paused", check=False).returncode)
        try:
            assert not running.done(), running.result()
            meanwhile()
        finally:
            node.run(user, f"rm -f {folder}/paused")
        return running.result()[node.name]


def messages(target):
    return [task["result"].get("msg", "") for task in target["tasks"]]


def test_an_export_that_is_mounted_twice(nfs, user, project):
    nfs.write(user, {"data/only": "precious", "notes": "precious"})
    start = nfs.picture(user.home)
    play = [{"adopt": {"path": f"~/{name}", "to": user.alias / name}} for name in ("data", "notes")]
    play = [{**task, "ignore_errors": True} for task in (*play, {"file": {"path": user.alias, "state": "absent"}})]
    for flags in (["--check"], []):
        [target] = project.run_tasks(nfs.nodes[:1], play, *flags).values()
        data, notes, home = messages(target)
        assert "one place under two names" in data and "one place under two names" in notes
        assert "is or holds the home" in home
    assert nfs.picture(user.home) == start


@pytest.mark.parametrize(
    ("step", "hidden", "kept"),
    [
        (r"rename \.data\.provision-old", "data", "data"),
        (r"rename \.data\.provision-spent", ".data.provision-old", "data.changed-"),
    ],
    ids=["once it is copied", "once that is checked"],
)
@on_nfs("3")
def test_a_line_that_another_machine_appends_during_a_move(nfs, user, project, step, hidden, kept):
    a, b, *_ = nfs.nodes
    nfs.write(user, {"data/sub/a.log": "one\n", "data/other": "x"})
    play = [{"adopt": {"path": "~/data", "to": user.area / "data"}}]
    target = paused_run(project, a, user, step, play, lambda: b.run(user, f"echo two >> {hidden}/sub/a.log"), exits=2)
    assert "were kept" in messages(target)[0]
    logs = {name: content for name, (_, content) in nfs.picture(user.home).items() if name.endswith("sub/a.log")}
    assert [content for name, content in logs.items() if name.startswith(kept)] == [b"one\ntwo\n"]
    assert nfs.picture(user.area / "data")["sub/a.log"] == (FILE, b"one\n")


@on_nfs("4.2")
def test_a_line_that_another_machine_appends_during_a_removal(nfs, user, project):
    a, b, *_ = nfs.nodes
    nfs.write(user, {"data/a.log": "one\n", "data/z": "x"})
    play = [{"file": {"path": "~/data", "state": "absent"}}]
    target = paused_run(project, a, user, "unlink z", play, lambda: b.run(user, "echo two >> data/a.log"), exits=2)
    assert "a.log was written while" in messages(target)[0] and target["tasks"][0]["result"]["changed"]
    assert nfs.picture(user.home / "data") == {"a.log": (FILE, b"one\ntwo\n")}


@on_nfs("3")
@pytest.mark.thorough
def test_four_machines_add_lines_to_one_file(nfs, user, project):
    nfs.write(user, {"list": "start\n"})
    add = {"lineinfile": {"path": "~/list", "line": "{{ inventory_hostname }} {{ item }}"}, "loop": list(range(15))}
    project.run_tasks(nfs.nodes, [add])
    [(name, (_, content))] = nfs.picture(user.home).items()
    wanted = [f"{node.name} {number}" for node in nfs.nodes for number in range(15)]
    assert (name, sorted(content.decode().splitlines())) == ("list", sorted(["start", *wanted]))
    assert project.provision("undo", "-l", nfs.nodes[2].name).returncode == 0
    assert nfs.picture(user.home) == {"list": (FILE, b"start\n")}


@on_nfs("4.2")
def test_files_that_programs_hold_open(nfs, user, project):
    a, b, *_ = nfs.nodes
    nfs.write(user, {"read/lib/x.so": "x", "read/more": "", "written/job.log": "one\n", "gone/sub/f": "f"})
    held = "exec 3< read/lib/x.so 4>> written/job.log 5< gone/sub/f; echo open; read; cat <&3; cat <&5; echo two >&4"
    program = a.start(user, held)
    program.stdout.readline()
    moves = [{"adopt": {"path": f"~/{name}", "to": user.area / name}} for name in ("read", "written")]
    [target] = project.run_tasks([a], [*moves, {"file": {"path": "~/gone", "state": "absent"}}]).values()
    assert target["changed"] == 3
    for warning, name in zip(target["warnings"], ("read/lib/x.so", "written/job.log", "gone/sub/f"), strict=True):
        assert f"a program on {a.name} holds {user.home / name} open" in warning

    def top():
        return sorted(name for name in nfs.picture(user.home) if "/" not in name)

    assert top()[3:] == ["read", "written"]
    project.run_tasks([b, a], [{"ping": None}])
    assert len(top()) == 5
    assert program.communicate("\n")[0] == "xf"
    [target] = project.run_tasks([a], [{"ping": None}], exits=3).values()
    assert "written/job.log changed after it was copied" in target["attention"][0]
    *links, late = top()
    assert links == ["read", "written"] and nfs.picture(user.home / late) == {"job.log": (FILE, b"one\ntwo\n")}
    assert nfs.picture(user.area)["read/lib/x.so"] == (FILE, b"x")
    assert "leftovers" not in nfs.picture(user.home / ".local/state/provision")


@on_nfs("3")
def test_a_mirror_of_files_that_are_open_comes_to_rest(nfs, user, project):
    a = nfs.nodes[0]
    nfs.write(user, {"mirror/lib.so": "old", "mirror/extra/f": "f"})
    (project.folder / "tree").mkdir()
    (project.folder / "tree/lib.so").write_text("newer")
    a.start(user, "exec 3< mirror/lib.so 4< mirror/extra/f; echo open; read").stdout.readline()
    mirror = {"synchronize": {"src": "tree/", "dest": "~/mirror/", "delete": True}}
    [target] = project.run_tasks([a], [mirror, mirror]).values()
    assert [task["status"] for task in target["tasks"]] == ["changed", "ok"]
    assert a.run(user, "ls mirror; cat mirror/lib.so").stdout == "lib.so\nnewer"


@on_nfs("3")
def test_what_a_short_job_wrote_on_another_machine_is_found(nfs, user, project):
    a, b, *_ = nfs.nodes
    nfs.write(user, {"out/old": "1"})
    go = f"/tmp/job-{user.name}"
    play = [
        {"name": "Before", "stat": {"path": "~/out/{{ item }}"}, "loop": ["result", "old"]},
        {"name": "Job", "shell": f"touch {go}; while [ -e {go} ]; do sleep 0.1; done"},
        {"name": "Result", "copy": {"src": "~/out/result", "dest": "~/copied", "remote_src": True}},
        {"name": "Size", "stat": {"path": "~/out/old", "get_checksum": False, "get_mime": False}},
    ]
    with ThreadPoolExecutor() as pool:
        running = pool.submit(project.run_tasks, [a], play)
        wait_until(lambda: running.done() or not a.run(user, f"test -e {go}", check=False).returncode)
        b.run(user, "echo done > out/result; printf 234 >> out/old")
        a.run(user, f"rm {go}")
        assert tasks(running.result()[a.name], "ok")["Size"]["stat"]["size"] == 4
    assert nfs.picture(user.home)["copied"] == (FILE, b"done\n")


@on_nfs("4.2")
def test_an_edit_keeps_the_acl(nfs, user, project):
    need_program("nfs4_setfacl", "nfs4-acl-tools")
    a, colleague = nfs.nodes[0], nfs.account()
    nfs.write(user, {"notes": ("old\n", 0o600)})
    grant = f"nfs4_setfacl -a A::$(id -u {colleague.name}):rwatcy" if nfs.version != "3" else None
    a.run(user, f"{grant or f'setfacl -m u:{colleague.name}:rw'} notes")
    show = f"getfacl -p {user.home}/notes"
    before = nfs.server.run(None, show).stdout
    assert f"user:{colleague.name}:rw-" in before
    project.run_tasks([a], [{"lineinfile": {"path": "~/notes", "line": "new"}}])
    assert nfs.server.run(None, show).stdout == before
    assert project.provision("undo", "-l", nfs.nodes[1].name).returncode == 0
    assert (nfs.server.run(None, show).stdout, nfs.picture(user.home)["notes"][1]) == (before, b"old\n")


@on_nfs("3")
def test_copies_for_undo_leave_room_in_a_quota(nfs, user, project):
    a = nfs.nodes[0]
    nfs.write(user, {"notes": "old"})
    nfs.write(user, {f"checkpoint{number}": bytes(1_500_000) for number in range(2)}, user.area)
    nfs.quota(user, spare_kb=3100)
    remove = {"file": {"path": f"{user.area}/checkpoint{{{{ item }}}}", "state": "absent"}, "loop": [0, 1]}
    [target] = project.run_tasks([a], [remove, {"copy": {"dest": "~/notes", "content": "new"}}]).values()
    assert ["Disk quota exceeded" in warning for warning in target["warnings"]] == [True, True]
    a.run(user, "head -c 3000000 /dev/zero > fits && sync fits")
