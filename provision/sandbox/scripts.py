"""The shell text that stands in for a site's system files and programs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from shlex import quote

SKELETON_PROFILE = """\
# Read by login shells, unless ~/.bash_profile or ~/.bash_login exists.

if [ -n "$BASH_VERSION" ] && [ -f "$HOME/.bashrc" ]; then
    . "$HOME/.bashrc"
fi

if [ -d "$HOME/bin" ]; then
    PATH="$HOME/bin:$PATH"
fi
"""

SKELETON_BASHRC = """\
# Read by bash. The rest is for interactive shells only.
case $- in
    *i*) ;;
    *) return ;;
esac

HISTCONTROL=ignoreboth
PS1='$USER@sandbox:\\w\\$ '
alias ll='ls -l'
"""

DEFAULT_PROJECT = """\
#!/bin/sh
# Stands in for the site's command: `-d PROJECT` sets the default project, and no argument shows it.
record={folder}/$USER
if [ $# -eq 0 ]; then
    cat "$record" 2>/dev/null || echo "no default project"
elif [ $# -eq 2 ] && [ "$1" = -d ]; then
    printf '%s\\n' "$2" >"$record" && printf '%s is your default project from your next login\\n' "$2"
else
    echo "usage: idrproj [-d PROJECT]" >&2
    exit 2
fi
"""

CRONTAB = """\
#!/bin/sh
# Stands in for crontab, with a table per home that no daemon reads.
cluster={folder}
table=$cluster/crontabs/$(printf %s "${{HOME#"$cluster"/home/}}" | tr / :)
case $#:${{1-}} in
    1:-l) cat "$table" 2>/dev/null ;;
    1:-r) rm "$table" 2>/dev/null ;;
    1:- | 1:[!-]*) mkdir -p "$cluster/crontabs" && cat "$1" >"$table.new" && mv "$table.new" "$table"; exit ;;
    *) echo "crontab: the sandbox's takes only -l, -r, - or a file" >&2; exit 2 ;;
esac || {{ echo "no crontab for $USER" >&2; exit 1; }}
"""

CLOUD_SDK = {
    "path.bash.inc": 'export PATH="${BASH_SOURCE%/*}/bin:$PATH"\n',
    "path.zsh.inc": 'export PATH="${${(%):-%x}:h}/bin:$PATH"\n',
    "completion.bash.inc": "complete -W 'cp ls rsync' gsutil\n",
    "bin/gsutil": '#!/bin/sh\necho "stand-in gsutil: $*"\n',
}


LAPTOP = {
    # The bytes are a hash, so nobody has the private key.
    ".ssh/id_ed25519.pub": "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAILetVnR3yDdWqrmlQrK+BPd9uuJRFdhfIgcNdNjMR3nc laptop\n",
    "project/train.py": 'print("training")\n',
    "project/__pycache__/train.pyc": "",
}

CONDA_INSTALLER = """\
#!/bin/sh
# Stands in for Miniconda's installer: -b -p PREFIX. What it leaves can only be activated.
while [ $# -gt 1 ] && [ "$1" != -p ]; do shift; done
mkdir -p "$2/bin" "$2/conda-meta" "$2/etc/profile.d" && cd "$2" || exit
: >conda-meta/history
printf '#!/bin/sh\\necho "this stand-in for conda installs nothing" >&2\\nexit 1\\n' >bin/conda
chmod +x bin/conda
cat >etc/profile.d/conda.sh <<'END'
conda() { [ "$1" = activate ] && export CONDA_DEFAULT_ENV="${2-base}"; }
END
"""


def shell(real: str, profile: str) -> str:
    """The account's shell. As a login shell it reads the sandbox's profile and not this machine's /etc/profile,
    which on a real cluster would point $WORK and the like at real storage."""
    is_bash = real.endswith("bash")
    return f"""\
#!/bin/sh
real={quote(real)} profile={quote(profile)}
case ${{1-}} in
    -l | --login) shift ;;
    -lc) shift; set -- -c "$@" ;;
    -lic | -ilc) shift; set -- -ic "$@" ;;
    *) exec "$real" "$@" ;;
esac
if [ "${{1-}}" = -c ]; then
    command=$2
    shift 2
    exec "$real" {"--noprofile --norc -l " if is_bash else ""}-c {quote(f". {quote(profile)}")}"
$command" "$@"
fi
{'BASH_ENV=$profile exec "$real" --rcfile "$profile" "$@"' if is_bash else 'ENV=$profile exec "$real" "$@"'}
"""


def profile(lines: Sequence[str]) -> str:
    site = "".join(f"{line}\n" for line in lines)
    return f"""\
# Stands in for /etc/profile, and then reads the login file that bash would.
unset BASH_ENV ENV
{site}
if [ -r ~/.bash_profile ] && [ -n "${{BASH_VERSION-}}" ]; then . ~/.bash_profile
elif [ -r ~/.bash_login ] && [ -n "${{BASH_VERSION-}}" ]; then . ~/.bash_login
elif [ -r ~/.profile ]; then . ~/.profile
fi
"""


def login(environment: Mapping[str, str], inherited: Sequence[str]) -> str:
    passed = " ".join(f'${{{name}+"{name}=${name}"}}' for name in ("TERM", *inherited))
    settings = "".join(f"    {name}={quote(value)} \\\n" for name, value in environment.items())
    return f"""\
#!/bin/sh
# A login shell of this target. With -c COMMAND, it runs that and ends.
cd {quote(environment["HOME"])} || exit
umask 022
exec env -i {passed} \\
{settings}    /bin/sh -c 'exec "$SHELL" -l "$@"' sh "$@"
"""


def forwarding(program: str) -> str:
    return f'#!/bin/sh\nexec {quote(program)} "$@"\n'


def refusing(message: str) -> str:
    return f"#!/bin/sh\necho {quote(message)} >&2\nexit 1\n"
