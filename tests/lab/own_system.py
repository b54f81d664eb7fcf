"""A lab in which root's work is real, and is thrown away with it."""

import hashlib
import shutil
import subprocess

from tests.lab.lab import Lab
from tests.support.files import write_files

HOST_NAME = "labhost"

# Whatever is outside these layers is read-only, and whatever leads to the machine's packages or init is taken away.
_MOUNTS = f"""
cd "$1"
mount -t tmpfs -o mode=1777 lab /tmp
mkdir "$1" /tmp/layers
mount --no-canonicalize --bind . "$1"
cd "$1"
mount -t tmpfs lab /tmp/layers
for folder in /etc /usr /var /opt /home /root /srv; do
    layer=/tmp/layers$folder
    mkdir $layer $layer.work
    chmod --reference=$folder $layer
    mount -t overlay -o lowerdir=$folder,upperdir=$layer,workdir=$layer.work lab $folder
done
umount -l /tmp/layers
rmdir /tmp/layers
mount -o remount,bind,ro /
for folder in /etc/apt /etc/dpkg/dpkg.cfg.d /etc/init.d /etc/skel /etc/sudoers.d /var/cache/apt /var/lib/apt \
        /var/lib/dpkg; do
    mount -t tmpfs -o mode=755 lab $folder
done
mkdir -p /etc/apt/apt.conf.d /etc/apt/preferences.d /etc/apt/sources.list.d /var/lib/dpkg/alternatives
touch /var/lib/dpkg/status
rm -f /etc/gshadow /usr/sbin/policy-rc.d /usr/sbin/init
cp -a etc/passwd etc/shadow etc/group etc/sudoers etc/pam.d /etc
echo "Defaults secure_path=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin" >> /etc/sudoers
echo "@includedir /etc/sudoers.d" >> /etc/sudoers
echo "HOME_MODE 0755" >> /etc/login.defs
echo "deb [trusted=yes] file:$1/apt ./" > /etc/apt/sources.list
echo "127.0.0.1 localhost {HOST_NAME}" > /etc/hosts
echo {HOST_NAME} | tee /etc/hostname > /proc/sys/kernel/hostname
echo init > etc/comm
mount --bind etc/comm /proc/1/comm
"""

# Each start and reload is noted in /var/lib/labd/events.
_INIT_SCRIPT = """#!/bin/sh
### BEGIN INIT INFO
# Provides:          labd
# Required-Start:
# Required-Stop:
# Default-Start:     2 3 4 5
# Default-Stop:      0 1 6
# Short-Description: a daemon that only sleeps
### END INIT INFO
daemon() { /sbin/start-stop-daemon --quiet --pidfile /run/labd.pid "$@"; }
note() { mkdir -p /var/lib/labd && echo "$1" >> /var/lib/labd/events; }
case $1 in
    start) daemon --start --oknodo --background --make-pidfile --startas /bin/sleep -- 3600 && note start ;;
    stop) daemon --stop --oknodo --remove-pidfile && note stop ;;
    restart) "$0" stop && "$0" start ;;
    reload | force-reload) note reload ;;
    status) if daemon --status; then echo "labd is running"; else echo "labd is not running"; exit 3; fi ;;
    *) exit 2 ;;
esac
"""
# Each package's further control fields, and its files.
_PACKAGES = {
    "lab-data": ("", {"usr/share/lab-data/greeting": "hello from a package\n"}),
    "lab-hello": ("Depends: lab-data\n", {"usr/bin/lab-hello": "#!/bin/sh\ncat /usr/share/lab-data/greeting\n"}),
    "labd": (
        "",
        {"etc/init.d/labd": _INIT_SCRIPT, "etc/labd.conf": "port = 7000\n", "DEBIAN/conffiles": "/etc/labd.conf\n"},
    ),
}


class OwnSystemLab(Lab):
    _NAMESPACES = ("mount", "uts")
    _MOUNTS = _MOUNTS

    def __init__(self, quick_handshakes=False):
        super().__init__(quick_handshakes)
        self._etc = self.outside("/etc")
        self.outside("/var/log/apt").mkdir()
        self.repository = self.root / "apt"
        self.repository.mkdir()
        (self.repository / "Packages").write_text("\n".join(self._build(name) for name in _PACKAGES))
        subprocess.run(["chmod", "-R", "a+rX", self.repository], check=True)
        subprocess.run(self.inside("apt-get", "update"), check=True, capture_output=True)

    def _build(self, name):
        """Put a package in the repository, and give its entry in the index."""
        fields, files = _PACKAGES[name]
        control = f"Package: {name}\nVersion: 1.0\nArchitecture: all\nMaintainer: none\n{fields}Description: a test\n"
        source, package = self.repository / name, self.repository / f"{name}_1.0_all.deb"
        write_files(source, {**files, "DEBIAN/control": control})
        subprocess.run(["chmod", "-R", "u=rwX,go=rX", source], check=True)
        subprocess.run(["dpkg-deb", "-Znone", "--build", source, package], check=True, capture_output=True)
        shutil.rmtree(source)
        data = package.read_bytes()
        return f"{control}Filename: ./{package.name}\nSize: {len(data)}\nSHA256: {hashlib.sha256(data).hexdigest()}\n"
