"""A lab for `provision init --from`: its accounts see only the storage under /mnt, and no Slurm but the lab's."""

import os
import shlex
import shutil
import subprocess

from provision.agent.modules._internal.survey.storage import search_tops
from tests.support.command import provision


class SurveyedSite:
    def __init__(self, lab, laptop, has_slurm=False):
        """With `has_slurm`, start the lab's Slurm after this, so that it sees these mounts, and set `sshd` to its."""
        self.lab, self.laptop, self.sshd = lab, laptop, None if has_slurm else lab.sshd()
        for top in search_tops():
            if os.path.dirname(top) == "/" and os.path.isdir(top):
                lab.tmpfs(top, "64m", options="mode=755")
        for program in [] if has_slurm else ["sinfo", "sacctmgr", "sbatch", "squeue"]:
            self.replace_program(program, None)
        self._profile = lab.tmpfs("/etc/profile.d") / "site.sh"

    def login_variables(self, text):
        self._profile.write_text(text)

    def replace_program(self, name, script):
        """A fault in place of one of the machine's programs. With no script, the program is missing."""
        if path := shutil.which(name):
            stand_in = self.lab.folder(mode=0o755) / name
            stand_in.write_text(f"#!/bin/sh\n{script}\n")
            stand_in.chmod(0o755 if script else 0o644)
            subprocess.run(self.lab.inside("mount", "--bind", stand_in, path), check=True)

    def folder(self, path, group=None, owner=None, mode=None):
        seen = self.lab.outside(path)
        seen.mkdir(parents=True)
        os.chown(seen, owner.uid if owner else 0, self.lab.group(group) if group else owner.gid)
        seen.chmod(mode or (0o2770 if group else 0o700))
        return path

    def provision(self, *words, expect=0, **more):
        """As somebody whose name on the laptop is not their login."""
        names = {"LOGNAME": "laptop_name", "USER": "laptop_name", "PROVISION_USER": "", "HOME": self.laptop}
        return provision(*words, cwd=more.pop("cwd", self.laptop), expect=expect, **names, **more)

    def init_words(self, account, *words):
        return ["init", "--from", f"{account.name}@{self.sshd.alias}", "--ssh-config", self.lab.ssh_config, *words]

    def init(self, account, *words, **more):
        return self.provision(*self.init_words(account, *words), **more)

    def follow(self, printed, *more, **options):
        """Runs the command that `init` printed."""
        words, folder = shlex.split(printed.strip().splitlines()[-1].partition("preview: ")[2]), self.laptop
        if words[0] == "cd":
            folder, words = folder / words[1], words[3:]
        assert words[0] == "provision"
        return self.provision(*words[1:], *more, cwd=folder, **options)

    @property
    def inventory(self):
        [path] = (self.laptop / "inventory").glob("*.yml")
        return path
