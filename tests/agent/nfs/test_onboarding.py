"""Onboarding in a home that has been lived in, on login nodes that share it over NFS."""

import os
import random

import pytest

from provision.sandbox.scripts import SKELETON_BASHRC, SKELETON_PROFILE
from tests.support.nfs_project import NfsProject, on_nfs
from tests.support.project import changed

ROUNDS = int(os.environ.get("PROVISION_TEST_NFS_ROUNDS", "1"))
PROGRAM = ".conda/envs/work/bin/relay"
EDITED = (".bashrc", ".profile", ".tmux.conf")


class LivedIn(NfsProject):
    def __init__(self, folder, nfs, seed=0):
        self.nfs, self.user = nfs, nfs.account()
        self.group, self.work = nfs.team(self.user)
        storage = {"team_group": self.group, "team_work": self.work, "personal_work": self.user.area}
        super().__init__(folder, nfs, self.user, move_conda=True, team_links=True, tmux=True, **storage)
        chance = random.Random(seed)
        packages = {f".conda/pkgs/p{n % 3}/lib/m{n}.py": chance.randbytes(chance.randrange(40000)) for n in range(12)}
        files = {
            ".bashrc": SKELETON_BASHRC + "alias ll='ls -l'\nmine() { echo my function; }\n",
            ".profile": SKELETON_PROFILE + 'export EDITOR=nano PATH="$HOME/.conda/envs/work/bin:$PATH"\n',
            ".tmux.conf": "set -g prefix C-a\n",
            ".gitconfig": "[pull]\n\trebase = true\n",
            ".condarc": "auto_activate_base: false\n",
            ".conda/environments.txt": f"{self.user.home}/.conda/envs/work\n",
            ".conda/tokens/channel": ("secret\n", 0o600),
            "thesis/chapter 1 \N{EN DASH} draft.tex": chance.randbytes(3000),
        }
        nfs.write(self.user, {**files, **packages})
        nfs.server.run(
            self.user,
            f"install -D /bin/cat {PROGRAM}; cd .conda/envs/work; ln -s relay bin/alias; cp -al ../../pkgs/p0/lib .",
        )
        self.start = nfs.picture(self.user.home)

    def assert_nothing_is_lost(self):
        home, area = self.nfs.picture(self.user.home), self.nfs.picture(self.user.area)
        assert home.pop(".conda")[1] == f"{self.user.area}/.conda"
        assert area == {name: entry for name, entry in self.start.items() if name.split("/")[0] == ".conda"}
        for name, (mode, content) in self.start.items():
            if name in EDITED:
                lines = iter(home[name][1].splitlines())
                assert home[name][0] == mode and all(line in lines for line in content.splitlines()), name
            elif name not in area:
                assert home[name] == (mode, content), name


@on_nfs("4.2")
def test_a_preview_a_run_a_rerun_and_an_undo_each_on_another_node(nfs, tmp_path):
    a, b, c, d = nfs.nodes
    site = LivedIn(tmp_path, nfs)

    with a.counting() as calls:
        foreseen = site.onboard("-l", a.name, "--check")
    assert calls["LOOKUP"] and not {"WRITE", "CREATE", "MKDIR", "SETATTR", "RENAME", "REMOVE", "SYMLINK"} & set(calls)
    assert nfs.picture(site.user.home, skip=()) == site.start

    for node in (c, d):  # as a shell that is open there would, fill their caches with the home as it is
        node.run(site.user, "ls -lA . .conda .local .config", check=False)
    assert changed(site.onboard("-l", b.name))[b.name] == changed(foreseen)[a.name]
    site.assert_nothing_is_lost()

    with c.counting() as calls:
        assert changed(site.onboard("-l", c.name)) == {}
    assert calls.total() < 400  # a slow guest also renews attributes that have expired

    undone = site.provision("undo", "-l", d.name)
    assert undone.returncode == 0, undone.stdout + undone.stderr
    assert nfs.picture(site.user.home) == site.start


@pytest.mark.parametrize("seed", range(ROUNDS))
@on_nfs("3")
@pytest.mark.thorough
def test_four_nodes_at_once_while_programs_run_from_the_conda_folder(nfs, tmp_path, seed):
    site = LivedIn(tmp_path, nfs, seed)
    # On every node, since any of them may be the one that moves the folder.
    programs = [node.start(site.user, f"exec {PROGRAM}") for node in nfs.nodes]

    def answers(text):
        for program in programs:
            print(text, file=program.stdin)
        return [program.stdout.readline() for program in programs]

    assert answers("before") == ["before\n"] * 4
    targets = site.onboard("-l", "new_user")
    assert sorted(targets) == [node.name for node in nfs.nodes]
    site.assert_nothing_is_lost()
    assert answers("after") == ["after\n"] * 4

    login = nfs.nodes[seed % 4].login(site.user, f'echo "$PROD" | {PROGRAM}')
    assert (login.stdout, login.stderr) == (f"{site.work}\n", "")
