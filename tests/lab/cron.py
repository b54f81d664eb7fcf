"""A real cron daemon in a lab, which reads the lab's crontabs and none of the machine's.

crontab(lab, account)                    # the table's text, or None
with Cron(lab, "03:00"):                 # its clock starts just before 03:00, so nobody waits for the minute
    wait_until(marker.exists)
"""

import datetime
import subprocess

from tests.support.needs import need_program

# In a mount namespace below the lab's, so that several can run at once and none runs the machine's own jobs.
_START = """
set -e
mount -t tmpfs cron /run
mount -t tmpfs cron /dev/shm  # faketime names its semaphore after its process id
mount -t tmpfs -o mode=755 cron /etc/cron.d
mount --bind "$1" /etc/crontab
mount --bind "$2" /etc/pam.d/cron
shift 2
exec "$@"
"""
_SPEED = 20


def crontab(lab, account, text=None):
    """Read the account's table, after replacing it with `text`."""
    command = lab.inside(need_program("crontab", "cron"), "-u", account.name)
    if text is not None:
        subprocess.run([*command, "-"], input=text.encode("utf-8", "surrogateescape"), check=True)
    listed = subprocess.run([*command, "-l"], capture_output=True)
    return None if listed.returncode else listed.stdout.decode("utf-8", "surrogateescape")


class Cron:
    def __init__(self, lab, at):
        empty, pam = lab.root / "etc/empty", lab.root / "etc/pam-cron"
        empty.touch(0o644)
        pam.write_text("".join(f"{kind} required pam_permit.so\n" for kind in ("auth", "account", "session")))
        due = datetime.datetime.combine(datetime.date.today(), datetime.time.fromisoformat(at))
        clock = f"@{due - datetime.timedelta(seconds=_SPEED):%Y-%m-%d %H:%M:%S} x{_SPEED}"
        daemon = [need_program("faketime"), "-f", clock, need_program("cron"), "-f"]
        # As the first process of a namespace, it takes its jobs along when it ends.
        alone = ["unshare", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]
        self._process = subprocess.Popen(
            lab.inside(*alone, "sh", "-c", _START, "cron", empty, pam, *daemon), stdin=subprocess.DEVNULL
        )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._process.kill()
        self._process.wait()
