"""Many targets and runs on one home, and many homes on one shared folder."""

import json
import os
import subprocess
import time

import pytest

from provision.agent.system.locks import EXPIRY_SECONDS
from tests.support.faults import Injector
from tests.support.project import picture
from tests.support.ssh_site import write
from tests.support.waiting import wait_until


def machines(site, accounts, **cluster):
    """One target for each account, of which some may be the same."""
    clusters = {f"m{number:02}": {"login": site.sshd.alias, **cluster} for number in range(len(accounts))}
    users = {"u": {"accounts": {name: account.name for name, account in zip(clusters, accounts, strict=True)}}}
    (site.folder / "site.json").write_text(json.dumps({"clusters": clusters, "users": users}))


def add(line):
    return {"lineinfile": {"path": "~/list", "line": line, "create": True}}


def test_sixteen_targets_lose_no_edit_and_undo_as_one(site):
    site = site()
    site.user.write("list", "mine\n")
    start = picture(site.home)
    machines(site, [site.user] * 16)
    tasks = [{"file": {"path": "~/a/b", "state": "directory"}}, write("a/b/same", "x"), add("all")]
    tasks += [{**add("{{ inventory_hostname }} {{ item }}"), "loop": [1, 2, 3]}]
    tasks += [{"ini_file": {"path": "~/a/ini", "section": "s", "option": "{{ inventory_hostname }}", "value": "1"}}]
    site.run(tasks, "-f", "16")
    lines = [f"u@m{number:02} {item}" for number in range(16) for item in (1, 2, 3)]
    assert sorted((site.home / "list").read_text().splitlines()) == ["all", "mine", *lines]
    assert (site.home / "a/ini").read_text().count("= 1") == 16
    site.provision("undo", "-f", "16")
    assert picture(site.home) == start


def test_two_runs_at_once_lose_no_edit(site):
    site = site()
    meet = "touch {0}; while ! [ -e a -a -e b ]; do sleep 0.01; done"
    plays = {name: [{"shell": meet.format(name)}, {**add(name + "{{ item }}"), "loop": [*range(60)]}] for name in "ab"}
    runs = [site.start("run", site.playbook(tasks, f"{name}.yml")) for name, tasks in plays.items()]
    assert [(run.communicate(), run.returncode)[1] for run in runs] == [0, 0]
    assert sorted((site.home / "list").read_text().split()) == sorted(f"{n}{i}" for n in "ab" for i in range(60))


@pytest.mark.parametrize(
    "task", [{"file": {"path": "~/list", "mode": "0600"}}, {"adopt": {"path": "~/list", "to": "~/store"}}]
)
def test_a_change_of_mode_or_place_is_not_lost_to_an_edit_under_way(site, task):
    site, injector = site(), Injector()
    try:
        site.describe({"python": str(injector.python)})
        site.run([add("1")])
        injector.plan("kill", 0)
        site.run([add("2")])
        injector.plan("pause", injector.trace.index("rename list") + 1)
        editor = site.start("run", site.playbook([add("3")]))
        wait_until(injector.paused.is_symlink)
        other = site.start("run", site.playbook([task], "other.yml"))
        wait_until(
            lambda: (site.home / ".store.provision-lock").exists() or not (site.home / "list").stat().st_mode & 4
        )
        injector.paused.unlink()
        assert [(run.communicate(), run.returncode)[1] for run in (editor, other)] == [0, 0]
    finally:
        injector.close()
    assert (site.home / "list").read_text() == "1\n2\n3\n"
    site.describe()
    site.run([task], "--fail-on-change")


@pytest.mark.parametrize(
    ("task", "step", "command", "expected"),
    [
        (add("ours"), "link", "echo theirs > list", "theirs\nours\n"),
        ({"file": {"path": "~/list", "src": "other", "state": "link"}}, "symlink", "ln -s other list", "other\n"),
        ({"file": {"path": "~/list", "src": "~/other", "state": "hard"}}, "link", "ln other list", "other\n"),
    ],
    ids=["file", "link", "hard link"],
)
def test_a_name_that_seemed_free_and_is_taken_is_looked_at_again(site, task, step, command, expected):
    """To the agent, that is the same as an NFS client that still has the name cached as missing."""
    site, injector = site(), Injector()
    site.user.write("other", "other\n")
    try:
        site.describe({"python": str(injector.python)})
        injector.plan("pause", f"{step} list")
        run = site.start("run", site.playbook([task]))
        wait_until(injector.paused.is_symlink)
        subprocess.run(["sh", "-c", command], cwd=site.home, user=site.user.uid, group=site.user.gid, check=True)
        injector.paused.unlink()
        assert (run.communicate(), run.returncode)[1] == 0
    finally:
        injector.close()
    assert (site.home / "list").read_text() == expected
    assert not list(site.home.glob(".list.*"))
    site.describe()
    site.provision("undo", expect=None)
    assert (site.home / "list").read_text() == expected.replace("ours\n", "")


@pytest.mark.parametrize("skew", [-86400, 86400])
def test_a_dead_holder_s_lock_expires_by_the_file_server_s_clock(site, skew):
    site = site()
    skewed = f"import sys, time\nnow = time.time\ntime.time = lambda: now() + {skew}\nexec(sys.argv[-1])\n"
    site.describe({"python": str(site.user.write("python", f"#!/usr/bin/python3 -IS\n{skewed}", 0o755))})
    site.user.write("list", "1\n")
    lock = site.user.write(".list.provision-lock/another-node@1@00000000", "").parent
    site.user.write(".list.provision-new", "half writ")
    site.run([add("1")])  # an unchanged file needs no lock
    site.run([add("2")], "--check")
    assert "timed out" in site.run([{**add("2"), "timeout": 1}], expect=2).out
    os.utime(lock, (time.time() - EXPIRY_SECONDS - 1,) * 2)
    site.run([add("2")])
    assert (site.home / "list").read_text() == "1\n2\n"
    assert not list(site.home.glob(".*.provision-*"))


def test_machines_that_race_to_adopt_lose_no_copy_and_each_gets_its_own_back(site, lab):
    site = site()
    shared = lab.root / f"shared-{site.user.name}"
    seen = lab.tmpfs(shared, owner=site.user)
    homes = [site.home / f"home{number}" for number in range(6)]
    for number, home in enumerate(homes):
        site.user.write(f"{home.name}/same/f", "same")
        site.user.write(f"{home.name}/differs", str(number % 3))
    start = picture(site.home)
    machines(site, [site.user] * 6)
    home = "~/home{{ inventory_hostname[-1] }}"
    names = ("same", "differs")
    site.run([{"adopt": {"path": f"{home}/{n}", "to": f"{shared}/{n}", "on_conflict": "keep_shared"}} for n in names])
    assert {os.readlink(home / name) for home in homes for name in names} == {f"{shared}/{name}" for name in names}
    assert sorted(path.read_text() for path in seen.rglob("*") if path.is_file()) == sorted(
        ["same", *"001122".replace((seen / "differs").read_text(), "", 1)]
    )
    site.provision("undo")
    assert picture(site.home) == start
    assert (seen / "same/f").read_text() == "same"


def test_a_machine_that_published_an_empty_folder_gets_no_copy_of_another_s(site, lab):
    site = site()
    shared = lab.root / f"shared-{site.user.name}"
    seen = lab.tmpfs(shared, owner=site.user)
    site.user.write("second/conda/envs", "mine")
    start = picture(site.home)
    for name in ("first", "second"):
        path = f"~/{name}/conda"
        site.run([{"file": {"path": path, "state": "directory"}}, {"adopt": {"path": path, "to": f"{shared}/conda"}}])
    for run in site.provision("history", "--json").only["runs"]:
        site.provision("undo", run["run"])
    assert picture(site.home) == start
    assert (seen / "conda/envs").read_text() == "mine"
