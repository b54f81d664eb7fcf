#!/bin/sh
# With ControlPersist, ssh throws away what a jump host or ProxyCommand prints, such as why it refused the login.
# ssh starts those through $SHELL, so this stands in for the shell and saves their messages for provision (ssh.py).
SHELL=$PROVISION_SHELL
exec "$SHELL" "$@" 2>>"$PROVISION_PROXY_LOG"
