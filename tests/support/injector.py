"""Stands in for the target's Python, and brings a fault on the agent at one of its system calls.

The plan is JSON in the file `plan` beside this script's copy, and serves one agent:

  at    the number of the step, from 1; -1 is none, and 0 only writes the list of steps to `trace`.
        Or a regular expression for the step's line in that list; the first that matches is taken
  do    kill: SIGKILL before the step;  quota: the step fails with EDQUOT;  pause: write our process id to `paused`,
        and wait until stdin ends or that file is removed
  ids   user, group and further groups to change to, if we are root

A step is a call that changes a filesystem. Only for `quota` do fsync and close count too.
"""

import builtins
import errno
import json
import marshal
import os
import re
import select
import signal
import stat
import sys
import threading
import time
import zlib

HERE = os.path.dirname(os.path.abspath(sys.argv[0]))
CHANGING = ("mkdir", "rmdir", "unlink", "rename", "link", "symlink", "chmod", "fchmod", "chown", "setxattr", "utime")
WRITING = ("write", "fsync", "close")


class Injector:
    def __init__(self, plan):
        self.plan, self.steps, self.files, self.stdin = plan, 0, {}, os.dup(0)
        self.real = {name: getattr(os, name) for name in (*CHANGING, *WRITING, "open")}
        self.trace = open(os.path.join(HERE, "trace"), "w", buffering=1) if not plan["at"] else None  # noqa: SIM115
        for name in self.real:
            setattr(os, name, lambda *arguments, _name=name, **options: self.call(_name, arguments, options))

    def call(self, name, arguments, options):
        subject = self.subject(name, arguments, options)
        if subject and threading.current_thread() is threading.main_thread():
            self.steps += 1
            line, at = f"{name} {ascii(subject)[1:-1]}", self.plan["at"]
            if self.trace:
                self.trace.write(line + "\n")
            if self.steps == at or (isinstance(at, str) and re.fullmatch(at, line)):
                self.plan["at"] = -1
                self.fault(name, arguments)
        if name == "fsync":
            return None  # only a power cut could tell, and it takes most of the time
        result = self.real[name](*arguments, **options)
        if name == "open" and arguments[1] & os.O_WRONLY:
            self.files[result] = arguments[0]
        elif name == "close":
            self.files.pop(arguments[0], None)
        return result

    def subject(self, name, arguments, options):
        """What the call would change, if it is a step."""
        first, folder = arguments[0], options.get("dir_fd")
        if self.plan["do"] == "quota":
            if name == "fsync" and stat.S_ISDIR(os.fstat(first).st_mode):
                return "a folder"
            return self.files.get(first) if name in WRITING else None
        if name in WRITING:
            return self.files.get(first) if name == "write" else None
        if name == "open":
            return first if arguments[1] & os.O_CREAT and not _exists(first, folder) else None
        if name == "unlink" and not _exists(first, folder):
            return None
        return str(arguments[1] if name in ("rename", "link", "symlink") else self.files.get(first, first))

    def fault(self, name, arguments):
        if self.plan["do"] == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.plan["do"] == "quota":
            if name == "close":
                self.real["close"](arguments[0])
                del self.files[arguments[0]]
            elif name == "write":
                self.real["write"](arguments[0], arguments[1][: len(arguments[1]) // 2])
            raise OSError(errno.EDQUOT, os.strerror(errno.EDQUOT))
        paused, ended = os.path.join(HERE, "paused"), select.poll()
        self.real["symlink"](str(os.getpid()), paused)
        ended.register(self.stdin, select.POLLRDHUP)
        while os.path.lexists(paused) and not ended.poll(10):
            pass
        time.sleep(0.005)  # for the agent's reading thread to see it too


def _exists(name, folder):
    try:
        return bool(os.lstat(name, dir_fd=folder))
    except OSError:
        return False


def cache_compiling():
    """Hundreds of agents start, and compiling is most of what each costs."""
    real = builtins.compile

    def cached(source, name, *arguments, **options):
        if not isinstance(source, str) or not name.startswith("provision/"):
            return real(source, name, *arguments, **options)
        path = os.path.join(HERE, f"{name.replace('/', '.')}.{zlib.crc32(source.encode())}")
        try:
            with open(path, "rb") as file:
                return marshal.loads(file.read())
        except (OSError, EOFError):
            code = real(source, name, *arguments, **options)
            with open(path, "wb") as file:
                marshal.dump(code, file)
            return code

    builtins.compile = cached


def main():
    path = os.path.join(HERE, "plan")
    if os.path.exists(path):
        with open(path) as file:
            plan = json.load(file)
        os.unlink(path)
        if plan["ids"] and os.geteuid() == 0:
            os.setgroups(plan["ids"][2:])
            os.setgid(plan["ids"][1])
            os.setuid(plan["ids"][0])
        Injector(plan)
        cache_compiling()
    exec(sys.argv[-1], {"__name__": "__main__"})


main()
