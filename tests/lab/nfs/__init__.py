r"""Real NFS: Debian's kernel under QEMU, with a server and four login nodes for each of NFSv3 and v4.2. Needs root.

The guest is emulated, so it is slow: count calls, never time. It sees this machine's /usr read-only, and has no way
out; its sshds are on ports of 127.0.0.1. The tests and the controller run outside it. All tests share one boot, and
take turns. `python -m tests.lab.nfs` keeps a guest up, and pytest then uses that one.

    def test_something(nfs):                         # runs once for each version; `nfs.version` is "3" or "4.2"
        a, b, c, d = nfs.nodes                       # separate NFS clients; `nfs.server` has the same paths on disk
        user = nfs.account()                         # user.name, .home, .area (a second export), .alias (see below)
        group, folder = nfs.team(user, nfs.account())
        nfs.write(user, {"data/a.log": "one\n", "bin/x": ("#!/bin/sh\n", 0o755)})
        a.run(user, "cat data/a.log").stdout         # must succeed, unless check=False; as root for None
        a.login(user, "echo $PATH").stdout           # through sshd and the start-up files
        held = b.start(user, "exec 3< data/a.log; echo open; read"); held.stdout.readline()
        nfs.picture(user.home)                       # the truth on the server's disk
        with a.counting("/home") as calls: ...       # calls["LOOKUP"], calls.total()
        nfs.quota(user, spare_kb=100)
        a.idle_automount(user.area)                  # another path to that folder, not mounted yet
        with nfs.stopped_server(): ...

    provision run ... --ssh-config {nfs.ssh_config}  # with a.name as the host and user.name as the login

Each node mounts /home and /area, and the first of them again at /mnt/home. Its /tmp and /local are its own, in memory.
"""

from tests.lab.nfs.guest import Guest
from tests.lab.nfs.site import NfsAccount, NfsSite, Node

__all__ = ["Guest", "NfsAccount", "NfsSite", "Node"]
