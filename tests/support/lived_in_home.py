"""An account with a lived-in home, and what its real logins have.

A home in gallery.yml has these keys:

  files         by name: text, {link: TARGET}, {program: TEXT}, or {site: TEXT} for a file that root owns
  shell         the login shell, if it is not bash; `ends_in` is the terminal's last shell, if that is another
  site_profile  what /etc/profile.d does for this account
  has           functions, aliases and variables that a terminal must have to begin with
  own           the team's variables that the person sets too; `without`, those that can't be set beside theirs
  says          a part of each warning of the run; there must be no other

In a text, <name> is a file of parts/, one of Debian's skeleton files, or what `conda init` writes. <NAME> is a place.
"""

import functools
import json
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.lab import Terminal
from tests.support.command import ROOT
from tests.support.needs import need_conda_forge, need_program
from tests.support.project import Project

HERE = ROOT / "tests/playbooks/homes"
GROUP = "team"
MODULES = {
    "cuda": 'prepend_path("LD_LIBRARY_PATH", "/opt/cuda/lib64")\nprepend_path("PATH", "/opt/cuda/bin")\n',
    "python": 'setenv("PYTHON_LOADED", "yes")\n',
    "extra": 'setenv("EXTRA_LOADED", "works")\n',
}


def need_conda():
    return Path(need_conda_forge("conda")).resolve().parents[1]


@functools.cache
def conda_init():
    with tempfile.TemporaryDirectory() as home:
        argv = [need_conda() / "bin/conda", "init", "--user", "bash"]
        subprocess.run(argv, env={"HOME": home, "PATH": os.defpath}, check=True, capture_output=True)
        return Path(home, ".bashrc").read_text()


class Cluster:
    """A lab whose /etc/profile.d is ours to fill."""

    def __init__(self, lab):
        self.lab, self.sshd = lab, lab.sshd()
        self.site, self.work = lab.folder("site", mode=0o755), lab.folder("team's work", GROUP, 0o2770)
        files = {
            "report.sh": (HERE / "report.sh").read_text(),
            "bashrc": (HERE / "parts/site-bashrc").read_text(),
            "skeleton-bashrc": "alias sq='squeue --me'\n[ ! -r ~/.bashrc_local ] || . ~/.bashrc_local\n",
            **{f"modules/{name}.lua": text for name, text in MODULES.items()},
        }
        if Path("/etc/profile.d/lmod.sh").exists():
            files["lmod.sh"] = Path("/etc/profile.d/lmod.sh").read_text()
        (self.site / "modules").mkdir()
        (self.site / "modules").chmod(0o755)
        for name, text in files.items():
            (self.site / name).write_text(text)
            (self.site / name).chmod(0o644)
        self.profiles = lab.tmpfs("/etc/profile.d")


@dataclass
class Shell:
    """What one login had."""

    variables: dict
    functions: dict
    aliases: dict
    shell: dict  # its name and prompt, and what came of using conda and module
    umask: str
    group: str
    printed: str


class Home(Project):
    def __init__(self, folder, cluster, files, shell="bash", site_profile="", **_):
        super().__init__(folder)
        need_program(shell)
        self.cluster, lab = cluster, cluster.lab
        self.user = lab.account(shell=shell, groups=[GROUP])
        self.elsewhere, self._reports = lab.folder(mode=0o755), lab.folder(mode=0o755)
        for own in (self.elsewhere, self._reports):
            os.chown(own, self.user.uid, self.user.gid)
        for name, entry in files.items():
            self.put(name, entry)
        if "conda" in str(files):
            self.put(".conda/envs/mine/conda-meta/history", "")
        if site_profile:
            profile = cluster.profiles / f"{self.user.name}.sh"
            profile.write_text(f'[ "$USER" = {self.user.name} ] || return 0\n{self._spelt(site_profile)}')
            profile.chmod(0o644)
        self.flags = ["--ssh-config", lab.ssh_config]
        self.describe()

    def describe(self, login_env=False, **variables):
        team = {"team_group": GROUP, "team_work": str(self.cluster.work), "slurm_helpers": True}
        team["shell_aliases"] = {"hello": "echo team"}
        cluster = {"login": self.cluster.sshd.alias, "login_env": login_env, "vars": {**team, **variables}}
        inventory = {"clusters": {"alpha": cluster}, "users": {"new_user": {"accounts": {"alpha": self.user.name}}}}
        (self.folder / "inventory/site.yml").write_text(json.dumps(inventory))

    def put(self, name, entry):
        [(kind, text)] = entry.items() if isinstance(entry, dict) else [("text", entry)]
        path = self.user.write(name, self._spelt(text), 0o755 if kind == "program" else 0o644)
        if kind == "site":
            os.chown(path, 0, 0)
        elif kind == "link":
            path.unlink()
            path.symlink_to(self._spelt(text))
            os.lchown(path, self.user.uid, self.user.gid)

    def append(self, name, text):
        self.put(name, (self.user.home / name).read_text() + text)

    def _spelt(self, text):
        if "lmod" in text and not (self.cluster.site / "lmod.sh").exists():
            need_program("lmod")
        for program in re.findall(r"exec (zsh|fish|tmux)", text):
            need_program(program)
        known = {
            "SITE": lambda: self.cluster.site,
            "WORK": lambda: f'"{self.cluster.work}"',
            "GROUP": lambda: GROUP,
            "ELSEWHERE": lambda: self.elsewhere,
            "CONDA": need_conda,
            "conda-init": conda_init,
            "debian-bashrc": Path("/etc/skel/.bashrc").read_text,
            "debian-profile": Path("/etc/skel/.profile").read_text,
            **{part.name: lambda part=part: self._spelt(part.read_text()) for part in (HERE / "parts").iterdir()},
        }
        return re.sub(f"<({'|'.join(known)})>", lambda match: str(known[match[1]]()), text)

    def onboarded(self, *arguments, exits=0, **variables):
        """The report of the run's one target."""
        [target] = self.onboard(*arguments, exits=exits, **variables).values()
        return target

    def _report(self, shell):
        folder = self._reports
        for old in folder.iterdir():
            old.unlink()
        inside = {
            "fish": f"for name in (functions); printf '%s\\0\\0' $name; end >{folder}/functions; "
            f"printf 'name\\0%s\\0' (cat /proc/$fish_pid/comm) >{folder}/shell",
            "tcsh": f"alias | tr '\\t\\n' '\\0\\0' >{folder}/aliases; "
            f"printf 'name\\0%s\\0' `cat /proc/$$/comm` >{folder}/shell",
        }.get(shell, f". {self.cluster.site}/report.sh {folder}")
        return f"sh -c 'env -0 >{folder}/variables; (umask; id -gn) >{folder}/process'; {inside}"

    def _read(self, printed):
        def pairs(name):
            path = self._reports / name
            fields = path.read_text().split("\0") if path.exists() else []
            return dict(zip(fields[::2], fields[1::2], strict=False))

        assert (self._reports / "shell").exists(), printed
        variables = dict(pair.split("=", 1) for pair in (self._reports / "variables").read_text().split("\0") if pair)
        umask, group = (self._reports / "process").read_text().split()
        return Shell(variables, pairs("functions"), pairs("aliases"), pairs("shell"), umask, group, printed)

    def terminal(self, ends_in="bash", first="", depth=1):
        """What a login on a real terminal has, after `first` is typed, which leaves it `depth` shells deep."""
        typed = f"{first}\n{self._report(ends_in)}; exit\n" + "exit\n" * (depth - 1)
        return self._read(self.run_on_terminal("", typed).screen)

    def run_on_terminal(self, command, typed):
        argv = [*self.cluster.sshd.ssh(self.user, "-tt", "-o", "BatchMode=yes"), *filter(None, [command])]
        with Terminal(argv, env={**os.environ, "TERM": "xterm"}, timeout=120) as terminal:
            terminal.type(typed)
            terminal.wait()
            return terminal

    def command(self, shell="bash"):
        ran = self.cluster.sshd.run(self.user, self._report(shell), timeout=120)
        return self._read(ran.stdout + ran.stderr)

    def processes(self):
        listed = subprocess.run(["ps", "-o", "stat=,args=", "-U", str(self.user.uid)], capture_output=True, text=True)
        return [line for line in listed.stdout.splitlines() if not line.startswith("Z")]
