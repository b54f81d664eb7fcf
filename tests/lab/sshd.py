"""One OpenSSH server in the lab, and real logins to it."""

import os
import re
import shutil
import socket
import subprocess
import time

from tests.lab.terminal import Terminal

SYSTEM_PATH = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin", "/sbin"])

_DEFAULTS = """
ListenAddress 127.0.0.1
PidFile none
UsePAM yes
UseDNS no
PermitRootLogin no
PasswordAuthentication no
KbdInteractiveAuthentication no
PrintMotd no
PrintLastLog no
LogLevel VERBOSE
"""


class Sshd:
    program = None  # in place of the machine's own

    def __init__(self, lab, alias, config, host_keys):
        self.lab, self.alias, self.host_keys = lab, alias, host_keys
        self._log = lab.root / f"{alias}.log"
        # Another process may take the port between our finding it free and sshd binding it.
        if not any(self._start(config) for _ in range(3)):
            raise RuntimeError(f"sshd didn't start: {self.log()}")
        self.host_block = f"Host {alias}\n  HostName 127.0.0.1\n  Port {self.port}\n"

    def _start(self, config):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        general, *matches = re.split(r"(?m)^(?=\s*Match )", config)
        keys = "".join(f"HostKey {key}\n" for key in self.host_keys)
        sftp = "" if "Subsystem" in config else "Subsystem sftp internal-sftp\n"
        path = self.lab.root / f"{self.alias}.conf"
        path.write_text(f"Port {self.port}\n{keys}{sftp}{general}\n{_DEFAULTS}{''.join(matches)}\n")
        self._log.write_text("")
        # conda-forge's sshd has no PAM, without which there is no keyboard-interactive.
        is_stock = not self.program or "KbdInteractiveAuthentication yes" in config
        program = shutil.which("sshd", path=SYSTEM_PATH) if is_stock else self.program
        argv = self.lab.inside(program, "-D", "-f", path, "-E", self._log)
        self.process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, start_new_session=True)
        while "Server listening" not in self.log():
            if self.process.poll() is not None:
                return False
            time.sleep(0.005)
        return True

    def log(self):
        return self._log.read_text(errors="replace")

    def stop(self):
        """Stop listening. Sessions that are open go on."""
        self.process.terminate()
        self.process.wait()

    def ssh(self, account, *flags):
        return ["ssh", "-F", str(self.lab.ssh_config), *flags, "-l", account.name, self.alias]

    def run(self, account, command, stdin="", timeout=60):
        argv = [*self.ssh(account, "-T", "-o", "BatchMode=yes"), command]
        return subprocess.run(argv, input=stdin, capture_output=True, text=True, errors="replace", timeout=timeout)

    def run_on_pty(self, account, typed, timeout=60):
        """All that an interactive login shows, prompts and echo included, when `typed` and `exit` are typed."""
        with Terminal(self.ssh(account, "-tt", "-o", "BatchMode=yes"), timeout=timeout) as terminal:
            terminal.type(f"{typed}\nexit\n")
            terminal.wait()
            return terminal.screen
