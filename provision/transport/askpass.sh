#!/bin/sh
# ssh runs this in place of prompting. It hands the question to provision (askpass.py) and prints the answer.
exec "$PROVISION_ASKPASS_PYTHON" -I -S -c '
import os, socket, sys
link = socket.socket(socket.AF_UNIX)
os.chdir(os.environ["PROVISION_ASKPASS_FOLDER"])
link.connect("socket")
link.sendall(os.environb.get(b"SSH_ASKPASS_PROMPT", b"") + b"\0" + os.fsencode(sys.argv[1]))
link.shutdown(socket.SHUT_WR)
answer = link.makefile("rb").read()
sys.stdout.buffer.write(answer)
sys.exit(not answer)
' "$1"
