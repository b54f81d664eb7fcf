"""The namespace, and the accounts in it."""

import contextlib
import itertools
import os
import random
import shutil
import socket
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.lab.sshd import SYSTEM_PATH, Sshd
from tests.support.needs import need_program
from tests.support.waiting import wait_until

_ACCOUNT_MOUNTS = """
for file in passwd shadow group gshadow sudoers hosts pam.d; do
    if [ -e /etc/$file ]; then mount --bind "$1/etc/$file" /etc/$file; fi
done
"""
# Holds the namespace. When its stdin ends, even because the tests were killed, it ends all that runs in there.
_KEEPER = """
set -e
eval "$2"
for folder in /run /var/log /var/lib/sudo; do
    if [ -d $folder ]; then mount -t tmpfs -o mode=755 lab $folder; fi
done
if [ -d /var/spool/cron/crontabs ]; then
    mount -t tmpfs -o "mode=1730,gid=$(stat -c %g /var/spool/cron/crontabs)" lab /var/spool/cron/crontabs
fi
mkdir /run/sshd
set +e
echo ready
read -r _
for round in 1 2 3; do
    for process in /proc/[0-9]*; do
        if [ $process != /proc/$$ ] && [ $process/ns/mnt -ef /proc/$$/ns/mnt ]; then kill -9 ${process#/proc/}; fi
    done
done 2>/dev/null
"""
_PAM = "auth required pam_unix.so nodelay\naccount required pam_unix.so\nsession required pam_permit.so\n"


@dataclass(frozen=True)
class Account:
    name: str
    uid: int
    gid: int
    home: Path
    password: str | None

    def write(self, relative, content, mode=0o644):
        """Make a file in the home, and the folders above it, as the account's own."""
        path = self.home / relative
        for folder in reversed(path.parents):
            if not folder.exists():
                folder.mkdir(0o700 if folder.name == ".ssh" else 0o755)
                os.chown(folder, self.uid, self.gid)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        os.chown(path, self.uid, self.gid)
        path.chmod(mode)
        return path


class Lab:
    _NAMESPACES = ("mount",)
    _MOUNTS = _ACCOUNT_MOUNTS

    def __init__(self, quick_handshakes=False):
        """`quick_handshakes` saves each login the 0.2 s of OpenSSH's default key exchange."""
        self.root = Path(tempfile.mkdtemp(prefix="lab-", dir="/tmp"))  # every account must be able to get there
        self.root.chmod(0o755)
        self.ssh_config, self.known_hosts = self.root / "ssh_config", self.root / "known_hosts"
        self._ids = itertools.count(random.SystemRandom().randrange(200, 2000) * 1000)
        self._numbers = itertools.count(1)
        self._groups, self._members, self._servers = {}, {}, []
        self._etc = self.root / "etc"
        self._write_etc()
        self.key, self.host_key = self.make_key("key"), self.make_key("host_key")
        self.known_hosts.touch()
        self.client_settings = (
            f"IdentityFile {self.key}\nIdentitiesOnly yes\nIdentityAgent none\nUserKnownHostsFile {self.known_hosts}\n"
            "GlobalKnownHostsFile /dev/null\nStrictHostKeyChecking yes\n"
        ) + ("KexAlgorithms curve25519-sha256@libssh.org\n" if quick_handshakes else "")
        self.ssh_config.write_text(self.client_settings)
        unshare = ["unshare", *(f"--{kind}" for kind in self._NAMESPACES), "--propagation", "private"]
        self._keeper = subprocess.Popen(
            [*unshare, "sh", "-c", _KEEPER, "keeper", self.root, self._MOUNTS],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"PATH": SYSTEM_PATH},
            start_new_session=True,
        )
        if self._keeper.stdout.readline() != b"ready\n":
            self.close()
            raise RuntimeError("can't set up a private mount namespace; the lab needs real root")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        self._keeper.communicate()
        for server in self._servers:
            server.process.wait()
        shutil.rmtree(self.root)

    def _write_etc(self):
        etc = self._etc
        etc.mkdir(0o700)
        for name, text, mode in (
            ("passwd", Path("/etc/passwd").read_text(), 0o644),
            ("group", Path("/etc/group").read_text(), 0o644),
            ("shadow", "root:*:19000::::::\n", 0o600),
            ("gshadow", "", 0o600),
            ("sudoers", "Defaults !fqdn, env_reset\nroot ALL=(ALL:ALL) ALL\n", 0o440),
            ("hosts", f"127.0.0.1 localhost {socket.gethostname()}\n", 0o644),
        ):
            (etc / name).write_text(text)
            (etc / name).chmod(mode)
        shutil.copytree("/etc/pam.d", etc / "pam.d")
        for service in ("sshd", "sudo", "sudo-i"):
            (etc / "pam.d" / service).write_text(_PAM)
        (self.root / "home").mkdir()
        (self.root / "home").chmod(0o755)

    def _append(self, name, line):
        with open(self._etc / name, "a") as file:
            file.write(line + "\n")

    def inside(self, *argv):
        """The command line that runs `argv` as root in the lab's namespace."""
        namespaces = (f"--{kind}" for kind in self._NAMESPACES)
        return ["nsenter", f"--target={self._keeper.pid}", *namespaces, "--", *map(str, argv)]

    def outside(self, path):
        """The path by which this process sees what the accounts see at `path`, mounts included."""
        return Path(f"/proc/{self._keeper.pid}/root{path}")

    def make_key(self, name=None, kind="ed25519", passphrase=""):
        path = self.root / (name or f"key{next(self._numbers)}")
        subprocess.run(["ssh-keygen", "-q", "-a", "1", "-t", kind, "-N", passphrase, "-C", "", "-f", path], check=True)
        return path

    def group(self, name):
        """The id of a group, which is made if it is new."""
        if name not in self._groups:
            self._groups[name], self._members[name] = next(self._ids), []
            self._write_groups()
        return self._groups[name]

    def add_to_group(self, name, *groups):
        for group in groups:
            self.group(group)
            self._members[group].append(name)
        self._write_groups()

    def _write_groups(self):
        path = self._etc / "group"
        theirs = [line for line in path.read_text().splitlines() if line.split(":")[0] not in self._groups]
        ours = [f"{name}:x:{gid}:{','.join(self._members[name])}" for name, gid in self._groups.items()]
        path.write_text("\n".join([*theirs, *ours, ""]))

    def account(self, name=None, shell="bash", groups=(), password=None, home=None, authorized=True):
        """A new account with a group of its own. If `authorized`, it accepts `lab.key`."""
        name = name or f"user{next(self._numbers)}"
        if name in self._groups:
            raise ValueError(f"this lab already has a {name}")
        gid = self.group(name)
        account = Account(name, gid, gid, Path(home or self.root / "home" / name), password)
        self.add_to_group(name, *groups)
        hashed = "*"
        if password is not None:
            hashed = subprocess.check_output(["openssl", "passwd", "-6", "-stdin"], input=password, text=True).strip()
        self._append("passwd", f"{name}:x:{gid}:{gid}::{account.home}:{shutil.which(shell, path=SYSTEM_PATH)}")
        self._append("shadow", f"{name}:{hashed}:19000::::::")
        account.home.mkdir(parents=True, exist_ok=True)
        account.home.chmod(0o755)
        os.chown(account.home, gid, gid)
        if authorized:
            account.write(".ssh/authorized_keys", Path(f"{self.key}.pub").read_text(), 0o600)
        return account

    def folder(self, name=None, group=None, mode=0o2775):
        """Storage outside any home, such as a team's."""
        path = self.root / (name or f"folder{next(self._numbers)}")
        path.mkdir(parents=True)
        os.chown(path, 0, self.group(group) if group else 0)
        path.chmod(mode)
        return path

    def sudoers(self, line):
        self._append("sudoers", line)

    def tmpfs(self, path, size="1m", owner=None, options=""):
        """Mount a tmpfs that only the lab sees at `path`. Returns the path by which this process sees it."""
        Path(path).mkdir(parents=True, exist_ok=True)
        access = f"mode=755,uid={owner.uid},gid={owner.gid}" if owner else "mode=1777"
        settings = ",".join(filter(None, [f"size={size}", access, options]))
        subprocess.run(self.inside("mount", "-t", "tmpfs", "-o", settings, "lab", path), check=True)
        return self.outside(path)

    def bind_mount(self, source, path):
        """Show the folder `source` at `path` too, to the lab alone."""
        Path(path).mkdir(parents=True, exist_ok=True)
        subprocess.run(self.inside("mount", "--bind", source, path), check=True)

    @contextlib.contextmanager
    def sshfs_mount(self, account, source, path):
        """Like `bind_mount`, but with device and inode numbers of its own. sshfs talks to a local sftp-server."""
        Path(path).mkdir(parents=True, exist_ok=True)
        client = self.inside(
            need_program("sshfs"), "-f", "-o", "passive,allow_other,dcache_timeout=2", f":{source}", path
        )
        server = self.inside("setpriv", f"--reuid={account.uid}", f"--regid={account.gid}", "--clear-groups")
        ours, theirs = socket.socketpair()
        with ours, theirs:
            pair = [
                subprocess.Popen(client, stdin=ours, stdout=ours),
                subprocess.Popen([*server, "/usr/lib/openssh/sftp-server"], stdin=theirs, stdout=theirs),
            ]
        try:
            wait_until(lambda: os.path.ismount(self.outside(path)))
            yield
        finally:
            for process in pair:
                process.terminate()
                process.wait()

    @contextlib.contextmanager
    def dead_mount(self, path):
        """While this lasts, whatever an account does at `path` blocks: it is a FUSE mount that nobody serves."""
        Path(path).mkdir(parents=True, exist_ok=True)
        with open("/dev/fuse", "r+b", buffering=0) as device:
            settings = f"fd={device.fileno()},rootmode=40000,user_id=0,group_id=0,allow_other"
            mount = self.inside("mount", "-i", "-t", "fuse", "-o", settings, "server:/dead", path)
            subprocess.run(mount, pass_fds=[device.fileno()], check=True)
            yield

    def sshd(self, config="", alias=None, host_keys=None):
        """Start a server, and add it to `ssh_config` and `known_hosts`. Lines of `config` win over the lab's."""
        server = Sshd(self, alias or f"login{next(self._numbers)}", config, host_keys or [self.host_key])
        self._servers.append(server)
        with self.ssh_config.open("a") as file:
            file.write(server.host_block)
        with self.known_hosts.open("a") as file:
            file.writelines(f"[127.0.0.1]:{server.port} {Path(f'{key}.pub').read_text()}" for key in server.host_keys)
        return server
