"""What a teammate could put in a clone or a shared folder. Each command only leaves a mark."""

import os
import shlex

_HOOKS = ("post-checkout", "post-merge", "post-index-change", "reference-transaction", "pre-auto-gc", "post-rewrite")
_SETTINGS = {
    "core": ("fsmonitor", "sshCommand", "gitProxy", "askPass", "pager", "alternateRefsCommand"),
    'filter "trap"': ("clean", "smudge"),
    'diff "trap"': ("textconv", "command"),
    'remote "origin"': ("uploadpack",),
    'tar "tar"': ("command",),
    "uploadpack": ("packObjectsHook",),
    "gc": ("recentObjectsHook",),
    "gpg": ("program",),
}


def plant_commands(git_dir, mark):
    """Open the repository's config and hooks to the group, and name a command wherever git takes one."""
    for folder in ("hooks", "info"):
        (git_dir / folder).mkdir(exist_ok=True)
    for name in ("trap", *_HOOKS):
        (git_dir / "hooks" / name).write_text(f'#!/bin/sh\necho "$0 $*" >> {shlex.quote(str(mark))}\nexit 1\n')
        (git_dir / "hooks" / name).chmod(0o775)
    (git_dir / "info/attributes").write_text("* filter=trap diff=trap\n")
    with open(git_dir / "config", "a") as config:
        for section, keys in _SETTINGS.items():
            config.writelines([f"[{section}]\n", *(f"\t{key} = {git_dir}/hooks/trap\n" for key in keys)])
    (git_dir / "config").chmod(0o664)


def plant_imports(folder, mark, owner):
    """Files that a Python which starts in this folder would take for its own modules."""
    for name in ("pip", "venv", "runpy", "json"):
        (folder / f"{name}.py").write_text(f"open({str(mark)!r}, 'a').write(__file__)\n")
        os.chown(folder / f"{name}.py", owner, -1)
