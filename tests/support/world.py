"""A throwaway home with two shared folders, and trees written as data.

A tree maps names to entries. A name is relative to the home, or starts with $SHARED (on the home's filesystem) or
$FAR (on another). A name that ends in a slash is a folder, and folders above an entry are implied. An entry is a
file's text, or a mapping with any of:

  text, latin1   a file's content, stored as UTF-8 or as one byte per character
  link, hard     a link's target, or the file of which this is another name
  fifo           true for a named pipe
  mode, mtime    in quotes as octal; in seconds
  group, owner   `team`, a second group of the account; `other`, another account
  acl, xattr     an argument for `setfacl -m`; the value of user.note
"""

import contextlib
import os
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.needs import need_program, need_root

IS_ROOT = os.geteuid() == 0
UID, GID = (61001, 61001) if IS_ROOT else (os.geteuid(), os.getegid())
TEAM = 61002 if IS_ROOT else next((gid for gid in os.getgroups() if gid != GID), None)
OTHER = 61003


class World:
    def __init__(self):
        self.root = Path(tempfile.mkdtemp(prefix="provision-laws-")).resolve()
        elsewhere = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
        self.far = Path(tempfile.mkdtemp(prefix="provision-laws-", dir=elsewhere)).resolve()
        self.home, self.shared, self.state = self.root / "home", self.root / "shared", self.root / "state"
        self.places = {"$HOME": self.home, "$SHARED": self.shared, "$FAR": self.far}
        self.root.chmod(0o755)
        os.chown(self.root, UID, GID)
        self.build({})

    def close(self):
        for folder in (self.root, self.far):
            remove(folder)

    def spell(self, value):
        """`value` with the real paths of the places."""
        if isinstance(value, dict):
            return {key: self.spell(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.spell(item) for item in value]
        for name, real in self.places.items() if isinstance(value, str) else ():
            value = value.replace(name, str(real)) if name in value else value
        return value

    def path(self, name):
        return self.home / self.spell(name)

    def build(self, tree):
        """Start afresh with this tree."""
        remove(self.state)
        for folder in self.places.values():
            folder.mkdir(exist_ok=True)
            folder.chmod(0o755)
            os.chown(folder, UID, GID)
            for child in folder.iterdir():
                remove(child)
        entries = {name: entry if isinstance(entry, dict) else {"text": entry} for name, entry in tree.items()}
        for name, entry in sorted(entries.items(), key=lambda pair: "hard" in pair[1]):
            self._make(self.path(name), entry, name.endswith("/"))
        for name, entry in sorted(entries.items(), reverse=True):
            _adorn(self.path(name), entry)

    def shell(self, script):
        variables = {name[1:]: str(path) for name, path in self.places.items()}
        variables.update({f"GIT_{role}_{key}": "me" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")})
        account = {"user": UID, "group": GID, "extra_groups": [TEAM]} if IS_ROOT else {}
        argv, variables["PATH"] = ["sh", "-ec", script], "/usr/bin:/bin"
        done = subprocess.run(argv, cwd=self.home, env=variables, capture_output=True, umask=0o022, **account)
        assert done.returncode == 0, done.stderr

    def _make(self, path, entry, is_folder):
        if not path.parent.exists():
            self._make(path.parent, {}, True)
        if is_folder:
            path.mkdir(exist_ok=True)
        elif "link" in entry:
            path.symlink_to(self.spell(entry["link"]))
        elif "hard" in entry:
            os.link(self.path(entry["hard"]), path)
        elif "fifo" in entry:
            os.mkfifo(path)
        else:
            path.write_bytes(
                entry["latin1"].encode("latin-1") if "latin1" in entry else self.spell(entry.get("text", "")).encode()
            )
        os.lchown(path, UID, GID)
        if "link" not in entry:
            path.chmod(0o755 if is_folder else 0o644)

    def snapshot(self, stamps=False):
        """Everything that a user could tell apart; with `stamps`, also whether anything was written at all."""
        found, first_names = {}, {}
        for place, folder in self.places.items():
            for path in walk(folder):
                name, status = f"{place}/{path.relative_to(folder)}", path.lstat()
                facts = [stat.filemode(status.st_mode), status.st_uid, status.st_gid]
                if path.is_symlink():
                    facts[0] = f"-> {os.readlink(path)}"
                elif path.is_file() and os.access(path, os.R_OK):
                    facts += [path.read_bytes(), first_names.setdefault((status.st_dev, status.st_ino), name)]
                with contextlib.suppress(AttributeError, OSError):
                    names = sorted(os.listxattr(path, follow_symlinks=False))
                    facts += [(key, os.getxattr(path, key)) for key in names if not key.startswith("security.")]
                found[name] = (*facts, status.st_ino, status.st_ctime_ns) if stamps else tuple(facts)
        return found


def _adorn(path, entry):
    if "owner" in entry:
        need_root()
        os.lchown(path, OTHER, -1)
    if "group" in entry:
        os.lchown(path, -1, TEAM or pytest.skip("needs an account with a second group, or root"))
    if "xattr" in entry:
        need_program("setfattr", "attr")
        os.setxattr(path, "user.note", entry["xattr"].encode())
    if "mode" in entry:
        path.chmod(int(entry["mode"], 8))
    if "acl" in entry:
        subprocess.run([need_program("setfacl", "acl"), "-m", entry["acl"], path], check=True)
    if "mtime" in entry:
        os.utime(path, (entry["mtime"], entry["mtime"]))


def walk(path):
    yield path
    if not path.is_symlink() and path.is_dir() and os.access(path, os.R_OK | os.X_OK):
        for child in sorted(path.iterdir()):
            yield from walk(child)


def remove(path):
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    for inner in walk(path):
        if not inner.is_symlink() and inner.is_dir():
            inner.chmod(0o700)
    shutil.rmtree(path)
