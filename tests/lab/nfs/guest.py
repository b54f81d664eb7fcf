"""Boots the guest, and shares it between all the processes that use one checkout.

Each of them holds a shared lock. The keeper, which is this file run as a program, stops QEMU once it can have that
lock for itself: so the guest ends with its last user, even one that was killed.
"""

import contextlib
import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from tests.lab.sshd import SYSTEM_PATH
from tests.support.command import ROOT
from tests.support.waiting import wait_until

HERE = Path(__file__).parent
CACHE = Path("/var/cache/provision-tests")
PROGRAMS = {
    "qemu-system-x86_64": "qemu-system-x86",
    "busybox": "busybox-static",
    "cpio": "cpio",
    "depmod": "kmod",
    "mkfs.ext4": "e2fsprogs",
    "ip": "iproute2",
    "sshd": "openssh-server",
    "apt-get": "apt",
}
NODES = {f"{letter}{version[0]}": version for version in ("3", "4.2") for letter in "abcd"}

_NICENESS = -10
_PORTS = {"server": 22, **{name: port for port, name in enumerate(NODES, 2201)}}
_ENVIRONMENT = {**os.environ, "PATH": SYSTEM_PATH}
_FROM_ETC = "alternatives bash.bashrc ld.so.cache login.defs netconfig os-release profile protocols rpc services skel"
_FILES = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\n"
    + "".join(
        f"{name}:x:{uid}:65534::/run:/bin/false\n"
        for name, uid in (("sshd", 100), ("_rpc", 101), ("statd", 102), ("nobody", 65534))
    ),
    "etc/group": "root:x:0:\ntty:x:5:\nnogroup:x:65534:\n",
    "etc/hosts": "127.0.0.1 localhost\n10.1.0.1 server\n",
    "etc/nsswitch.conf": "".join(f"{table}: files\n" for table in ("passwd", "group", "hosts", "automount")),
    "lab/nodes": "".join(f"{name} {version} {_PORTS[name]}\n" for name, version in NODES.items()),
    "lab/sshd_config": "HostKey /lab/host_key\nAuthorizedKeysFile /lab/key.pub .ssh/authorized_keys\nPidFile none\n"
    "AddressFamily inet\nUsePAM no\nMaxSessions 100\nMaxStartups 100\nLoginGraceTime 0\nPrintLastLog no\n",
}


def _digest(data):
    return hashlib.sha256(data).hexdigest()[:12]


@contextlib.contextmanager
def _locked(path, how=fcntl.LOCK_EX):
    with open(path, "a") as file:
        fcntl.flock(file, how)
        yield file


def fetch():
    """The folder that holds the kernel and the NFS programs. The first call on a machine downloads them."""
    CACHE.mkdir(0o700, exist_ok=True)
    image = CACHE / f"nfs-image-{_digest((HERE / 'fetch.sh').read_bytes())}"
    with _locked(CACHE / "fetch.lock"):
        if not image.exists():
            subprocess.run(["bash", HERE / "fetch.sh", image], env=_ENVIRONMENT, check=True)
    return image


class Guest:
    def __init__(self):
        self._locks = CACHE / f"nfs-guest-{_digest(bytes(ROOT))}"
        self.folder = self._locks / "running"
        self.ssh_config, self._log = self.folder / "ssh_config", self._locks / "log"
        self.root_login = ["ssh", "-F", str(self.ssh_config), "-S", str(self.folder / "root"), "root@server"]

    @contextlib.contextmanager
    def held(self):
        """Keeps the guest up, and starts it if need be. Doesn't wait for the boot."""
        CACHE.mkdir(0o700, exist_ok=True)
        self._locks.mkdir(exist_ok=True)
        with _locked(self._locks / "users", fcntl.LOCK_SH):
            with (
                _locked(self._locks / "start"),
                contextlib.suppress(BlockingIOError),
                _locked(self._locks / "keeper", fcntl.LOCK_EX | fcntl.LOCK_NB) as keeper,
                self._log.open("w") as log,
            ):
                shutil.rmtree(self.folder, ignore_errors=True)
                subprocess.run(
                    ["setsid", "--fork", sys.executable, "-c", f"import {__name__} as guest; guest.Guest().keep()"],
                    cwd=ROOT,
                    env=_ENVIRONMENT,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[keeper.fileno()],
                    check=True,
                )
            yield self

    @contextlib.contextmanager
    def turn(self):
        """Waits for the boot, and then until nobody else is using the guest."""
        wait_until(self._is_ready, 900)
        with _locked(self._locks / "turn"):
            yield

    def _is_ready(self):
        with (
            _locked(self._locks / "start"),
            contextlib.suppress(BlockingIOError),
            _locked(self._locks / "keeper", fcntl.LOCK_EX | fcntl.LOCK_NB),
        ):
            raise RuntimeError(f"the NFS guest has stopped:\n{self._log.read_text(errors='replace')[-4000:]}")
        return (self.folder / "root").exists()

    def keep(self):
        # Starved by the other tests, the guest's logins would look as if they hung. Linux may schedule by session.
        with contextlib.suppress(OSError):
            os.nice(_NICENESS)
            Path("/proc/self/autogroup").write_text(str(_NICENESS))
        with contextlib.ExitStack() as stack, open(self._locks / "users") as users:
            self.folder.mkdir()
            stack.callback(shutil.rmtree, self.folder)
            qemu = _child(stack, self._build(), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            self._write_ssh_config(qemu)
            login = None
            while qemu.poll() is None:
                with contextlib.suppress(BlockingIOError):
                    fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    # New users now wait until this process has gone.
                    stack.close()
                    os._exit(0)
                if not login and b"The guest is ready." in self._log.read_bytes():
                    login = _child(stack, [*self.root_login, "-M", "-N"])
                if login and login.poll() is not None:
                    break
                time.sleep(0.2)

    def _build(self):
        """Makes the guest's files and disks. Returns QEMU's command line."""
        image, root = fetch(), self.folder / "initrd.d"
        os.umask(0o022)
        shutil.copytree(image / "root", root, symlinks=True)
        for name, text in _FILES.items():
            (root / name).parent.mkdir(exist_ok=True)
            (root / name).write_text(text)
        subprocess.run(["cp", "-a", *_FROM_ETC.split(), root / "etc"], cwd="/etc", check=True)
        shutil.copy(shutil.which("busybox"), root)
        shutil.copy(HERE / "init.sh", root / "init").chmod(0o755)
        for name in ("key", "host_key"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / name], check=True)
        for file in (HERE / "server.sh", HERE / "node.sh", self.folder / "key.pub", self.folder / "host_key"):
            shutil.copy(file, root / "lab")
        subprocess.run("find . | cpio -o -H newc --quiet > ../initrd", shell=True, cwd=root, check=True)
        shutil.rmtree(root)
        drives = []
        for disk in (self.folder / "home", self.folder / "area"):
            subprocess.run(["mkfs.ext4", "-q", "-O", "quota", disk, "2G"], stdout=subprocess.DEVNULL, check=True)
            drives += ["-drive", f"file={disk},format=raw,if=virtio,cache=unsafe"]
        forwards = "".join(f",hostfwd=tcp:127.0.0.1:0-:{port}" for port in _PORTS.values())
        return [
            "qemu-system-x86_64",
            *("-nodefaults", "-display", "none", "-no-reboot", "-monitor", "stdio"),
            *("-accel", "tcg", "-cpu", "qemu64,+rdrand", "-smp", "2", "-m", "2048"),
            *("-kernel", image / "kernel", "-initrd", self.folder / "initrd"),
            *("-append", "console=ttyS0 quiet panic=-1 mitigations=off no_timer_check"),
            *("-chardev", f"file,id=log,path={self._log},append=on", "-serial", "chardev:log"),
            *("-nic", f"user,model=virtio-net-pci,restrict=on,ipv6=off{forwards}"),
            *("-virtfs", "local,path=/usr,mount_tag=usr,security_model=none,readonly=on,multidevs=remap"),
            *drives,
        ]

    def _write_ssh_config(self, qemu):
        """QEMU picks the ports, so that nothing can take one first."""
        print("info usernet", file=qemu.stdin, flush=True)
        ports = {}
        for line in qemu.stdout:
            if found := re.search(r"HOST_FORWARD.* 127\.0\.0\.1 +(\d+) +\S+ +(\d+)", line):
                ports[int(found[2])] = found[1]
            if len(ports) == len(_PORTS):
                break
        (self.folder / "known_hosts").write_text(f"guest {(self.folder / 'host_key.pub').read_text()}")
        self.ssh_config.write_text(
            "".join(f"Host {name}\n  Port {ports[port]}\n" for name, port in _PORTS.items())
            + f"Host *\n  HostName 127.0.0.1\n  HostKeyAlias guest\n  UserKnownHostsFile {self.folder}/known_hosts\n"
            f"  IdentityFile {self.folder}/key\n  IdentitiesOnly yes\n  IdentityAgent none\n"
            "  GlobalKnownHostsFile /dev/null\n  StrictHostKeyChecking yes\n  KexAlgorithms curve25519-sha256\n"
            "  ConnectTimeout 120\n"
        )


def _child(stack, argv, **settings):
    """A process that ends with the keeper, however that ends."""
    process = stack.enter_context(subprocess.Popen(["setpriv", "--pdeathsig", "KILL", *argv], **settings))
    stack.callback(process.kill)
    return process
