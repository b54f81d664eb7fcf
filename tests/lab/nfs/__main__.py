"""`python -m tests.lab.nfs` keeps the guest up until Ctrl-C. With `fetch`, it only downloads what the guest needs."""

import argparse
import contextlib
import shlex
import signal
import sys

from tests.lab.nfs.guest import Guest, fetch

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("only", nargs="?", choices=["fetch"])
if parser.parse_args().only:
    fetch()
else:
    with contextlib.suppress(KeyboardInterrupt), Guest().held() as guest:
        with guest.turn():
            sys.stderr.write(f"Tests in this checkout now use this guest. To look: {shlex.join(guest.root_login)}\n")
        signal.pause()
