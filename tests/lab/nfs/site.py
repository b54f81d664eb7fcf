"""What one test sees of the guest: accounts, login nodes of one NFS version, and the server."""

import collections
import contextlib
import io
import re
import shlex
import stat
import subprocess
import tarfile
import time
import uuid
from dataclasses import dataclass
from pathlib import PurePosixPath

from tests.lab.nfs.guest import NODES

_KINDS = {tarfile.DIRTYPE: stat.S_IFDIR, tarfile.SYMTYPE: stat.S_IFLNK, tarfile.FIFOTYPE: stat.S_IFIFO}


@dataclass(frozen=True)
class NfsAccount:
    name: str
    home: PurePosixPath
    area: PurePosixPath  # on the second export
    alias: PurePosixPath  # the home again, through another mount


class Node:
    def __init__(self, site, name):
        self.site, self.name = site, name
        self._automounts = set()

    def _argv(self, account, command):
        enter = ""
        if self.name != "server":
            pid = f"/proc/$(cat /lab/{self.name}.pid)/ns"
            enter = f"ns={pid}; exec nsenter --mount=$ns/mnt --uts=$ns/uts --pid=$ns/pid_for_children "
        if account:
            enter += f"setpriv --reuid {account.name} --regid {account.name} --init-groups --reset-env "
            command = f"cd || exit; {command}"
        return [*self.site.guest.root_login, f"{enter}bash --norc -c {shlex.quote(command)}"]

    def run(self, account, command, stdin=b"", check=True):
        """Runs bash in the account's home, without a login; or as root, for None. A CompletedProcess with text."""
        done = self._run(account, command, stdin, check)
        done.stdout = done.stdout.decode(errors="surrogateescape")
        return done

    def _run(self, account, command, stdin=b"", check=True):
        stdin = stdin.encode() if isinstance(stdin, str) else stdin
        done = subprocess.run(self._argv(account, command), input=stdin, capture_output=True, timeout=300)
        done.stderr = done.stderr.decode(errors="replace")
        assert not (check and done.returncode), f"{self.name}: exit {done.returncode}: {command}\n{done.stderr}"
        return done

    def start(self, account, command):
        """As `run`, in the background: a Popen with text pipes. What is left running ends with the test."""
        argv = self._argv(account, command)
        process = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)
        self.site.cleanup.enter_context(process)
        self.site.cleanup.callback(process.kill)
        return process

    def ssh(self, account, *flags):
        """The command line of a real login."""
        return ["ssh", "-F", str(self.site.ssh_config), *flags, "-l", account.name, self.name]

    def login(self, account, command):
        """Runs a command as `ssh NODE COMMAND` does. A CompletedProcess with text."""
        argv = [*self.ssh(account, "-n", "-o", "BatchMode=yes"), command]
        return subprocess.run(argv, capture_output=True, text=True, timeout=300)

    def _calls(self, mount):
        sections = self.run(None, "cat /proc/self/mountstats").stdout.split("device ")
        [section] = [text for text in sections if f" mounted on {mount} with fstype nfs" in text]
        counts = re.findall(r"(?m)^\s+([A-Z_]+): (\d+)", section)
        return collections.Counter({call: int(count) for call, count in counts})

    @contextlib.contextmanager
    def counting(self, mount="/home"):
        """A Counter of NFS calls by name, which is filled when the block ends."""
        calls, before = collections.Counter(), self._calls(mount)
        yield calls
        calls.update(self._calls(mount) - before)

    def allow_crontab(self):
        """Gives the node tables of its own. No daemon reads them."""
        tables = "/var/spool/cron/crontabs"
        self.run(None, f"mountpoint -q {tables} || mount --mkdir -t tmpfs cron {tables}")

    def idle_automount(self, folder):
        """Returns a path at which autofs mounts a folder of /area on demand. It isn't mounted now."""
        top = PurePosixPath("/run/auto", folder.name)
        if top in self._automounts:
            self.run(None, f"umount --lazy --internal-only {top}/area")
            return top / "area"
        # A daemon for each, as one that holds mounts of deleted folders no longer rereads its map.
        self.run(
            None,
            f"""set -e; mkdir -p {top}
            echo area -vers={self.site.version},nosharecache "$(findmnt -no SOURCE /area)/{folder.name}" > {top}.map
            echo {top} {top}.map --timeout=0 browse > {top}.master
            setsid --wait nsenter --net=/run/netns/node automount -C --pid-file {top}.pid {top}.master
            until echo {top}/* | grep -q area; do sleep 0.2; done""",
        )
        self._automounts.add(top)
        self.site.cleanup.callback(self.run, None, f"kill -9 $(< {top}.pid); umount --lazy --no-canonicalize {top}")
        return top / "area"


class NfsSite:
    def __init__(self, guest, version):
        self.guest, self.version, self.ssh_config = guest, version, guest.ssh_config
        self.nodes = [Node(self, name) for name in NODES if NODES[name] == version]
        self.server = Node(self, "server")
        self.cleanup = contextlib.ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.cleanup.close()

    def _new_name(self, prefix, members=""):
        """A name that no test has had, and the commands that make its group, with its number in $id."""
        name = prefix + uuid.uuid4().hex[:6]
        return name, f"set -e; id=$((2000 + $(wc -l < /etc/group))); echo {name}:x:$id:{members} >> /etc/group\n"

    def account(self, shell="bash"):
        """A new account with an empty home. Its processes and files go when the test ends."""
        name, script = self._new_name("u")
        account = NfsAccount(name, *(PurePosixPath(top, name) for top in ("/home", "/area", "/mnt/home")))
        script += f"echo {name}:x:$id:$id::{account.home}:/bin/{shell} >> /etc/passwd\n"
        self.server.run(None, f"{script}install -d -o $id -g $id {account.home} {account.area}")
        end = f"setpriv --reuid {name} sh -c 'kill -9 -1'; rm -rf {account.home} {account.area}"
        self.cleanup.callback(self.server.run, None, end, check=False)
        return account

    def team(self, *members):
        """A new group's name, and its folder on the second export, which belongs to the first member."""
        name, script = self._new_name("team", ",".join(member.name for member in members))
        self.server.run(None, f"{script}install -d -o {members[0].name} -g $id -m 2770 /area/{name}")
        return name, PurePosixPath("/area", name)

    def write(self, account, files, folder=None):
        """Makes files as the account, on the server: {name in the home or in `folder`: content or (content, mode)}."""
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as archive:
            for name, value in files.items():
                content, mode = value if isinstance(value, tuple) else (value, 0o644)
                content = content.encode() if isinstance(content, str) else content
                entry = tarfile.TarInfo(name)
                entry.size, entry.mode, entry.mtime = len(content), mode, int(time.time()) - 3600
                archive.addfile(entry, io.BytesIO(content))
        self.server.run(account, f"tar -xpf - -C {shlex.quote(str(folder or account.home))}", packed.getvalue())

    def picture(self, folder, skip=(".local",)):
        """What is on the server's disk, past every cache: {name: (mode as ls shows it, bytes or link target)}."""
        command = ["tar", "-cf-", "--hard-dereference", *(f"--exclude={name}" for name in skip), f"-C{folder}", "."]
        entries = {}
        with tarfile.open(fileobj=io.BytesIO(self.server._run(None, shlex.join(command)).stdout)) as archive:
            for entry in archive.getmembers()[1:]:
                content = archive.extractfile(entry).read() if entry.isfile() else entry.linkname or None
                entries[entry.name[2:]] = (stat.filemode(_KINDS.get(entry.type, stat.S_IFREG) | entry.mode), content)
        return entries

    def inner_export(self, folder):
        """Makes a new folder of /area a filesystem of its own, which a client mounts when it is first entered."""
        export = f"10.1.0.0/16:/export{folder}"
        options = f"rw,no_subtree_check,nohide,fsid={uuid.uuid4()}"
        self.server.run(None, f"mount --mkdir -t tmpfs inner /export{folder} && exportfs -o {options} {export}")
        self.cleanup.callback(self.server.run, None, f"exportfs -u {export}; umount -l /export{folder}")

    def quota(self, account, spare_kb):
        """Lets the account's home grow by this much and no more. None lifts the limit. /area has no quota."""
        used = f"$(repquota -O csv /export/home | awk -F, '$1 == \"{account.name}\" {{ print $4 }}')"
        limit = 0 if spare_kb is None else f"$(({used} + {spare_kb}))"
        self.server.run(None, f"sync; setquota -u {account.name} 0 {limit} 0 0 /export/home")

    @contextlib.contextmanager
    def stopped_server(self, once="true"):
        """While this lasts, calls to NFS block, as the mounts are hard. `server` still reaches the disks.

        It begins as soon as the command `once` succeeds on the server.
        """
        self.server.run(None, f"until {once}; do sleep 0.05; ((SECONDS < 280)) || exit; done; rpc.nfsd 0")
        try:
            yield
        finally:
            self.server.run(None, "exportfs -ra; rpc.nfsd 8")
