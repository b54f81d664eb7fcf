r"""A real OpenSSH sshd on loopback, with throwaway accounts. Needs root.

Everything runs in a private mount namespace with its own passwd, shadow, group, sudoers, PAM rules and crontabs,
so the machine's accounts never change and labs don't collide. Homes have the same paths inside and out.

    with Lab() as lab:                                   # in tests: the fixtures `lab`, `sshd` and `account`
        sshd = lab.sshd("MaxStartups 2")                 # any sshd_config lines; sshd.alias, .port, .log()
        user = lab.account(shell="zsh", groups=["team"], password="secret")    # user.name, .home, .uid, .gid
        user.write(".zshrc", "umask 007\n")              # owned by the account
        lab.sudoers(f"{user.name} ALL=(ALL) NOPASSWD: ALL")
        sshd.run(user, "umask").stdout                   # a real login; a CompletedProcess with text
        sshd.run_on_pty(user, "umask")                   # typed into an interactive login shell; what it printed
        small = lab.tmpfs(user.home / "small", "1m", owner=user)    # returns the path by which *we* see it
        with lab.dead_mount(user.home / "storage"): ...  # every call on it blocks; needs /dev/fuse

    provision run ... --ssh-config {lab.ssh_config}      # with sshd.alias as the host and user.name as the login

The `lab` and `sshd` fixtures last for a whole pytest worker, so let the lab choose account names, or use `own_lab`.
The tests in tests/transport run twice: on the machine's OpenSSH, and on the one at PROVISION_TEST_OPENSSH.

For root's work there is `OwnSystemLab` (the fixture `system_lab`), on Debian. It is a `Lab` with overlays on /etc,
/usr, /var, /opt, /home, /root and /srv, a /tmp of its own, and the rest of / read-only, so apt, useradd and init
scripts really run and the machine never changes. Its host name is labhost, and its init is SysV's. dpkg starts out
knowing no package, and apt's only source is the folder `lab.repository`, whose index is already read:

    lab-data     /usr/share/lab-data/greeting
    lab-hello    /usr/bin/lab-hello; depends on lab-data
    labd         /etc/labd.conf, and the service labd, stopped and disabled, which logs to /var/lib/labd/events

    lab.outside("/etc/passwd").read_text()               # what the lab sees there

Ansible's apt module needs the Debian package python3-apt.
"""

from tests.lab.lab import Account, Lab
from tests.lab.own_system import OwnSystemLab
from tests.lab.sshd import Sshd
from tests.lab.terminal import Terminal

__all__ = ["Account", "Lab", "OwnSystemLab", "Sshd", "Terminal"]
