"""The manual's pages.

A block marked `sh` runs on a new sandbox; a line may end in `# exit N`. A block that begins with `# Save this as NAME.`
is saved there first. In the guide, a block marked `text` holds lines that the `sh` block before it prints.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.command import ROOT, provision

PATHS = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
PAGES = {path.name: path for path in PATHS}


def blocks_in(page):
    """Pairs of a block's kind and its text."""
    return re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page].read_text(), re.MULTILINE | re.DOTALL)


def lines_in(page, kind):
    return [line for marked, block in blocks_in(page) if marked == kind for line in block.splitlines()]


def run_page(page, folder):
    """What each line printed."""
    provision("init", cwd=folder)
    for _, block in blocks_in(page):
        if named := re.match(r"# Save this as (\S+)\.\n", block):
            (folder / named[1]).write_text(block)
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment, printed = {**os.environ, "PATH": path, "HOME": str(folder), "PROVISION_USER": "new_user"}, []
    for line in lines_in(page, "sh"):
        done = subprocess.run(line, shell=True, cwd=folder, env=environment, input="", capture_output=True, text=True)
        expected = re.search(r"# exit (\d)", line)
        assert done.returncode == (int(expected[1]) if expected else 0), f"{line}\n{done.stdout}{done.stderr}"
        printed.append(done.stdout)
    return printed


def lines_not_printed(page, printed):
    """The lines of the page's `text` blocks that its commands did not print, apart from numbers, owners and paths."""

    def general(line):
        return re.sub(r"\d+", "0", re.sub(r"\S*/work/team|\bby [\w.-]+", "_", line)).split()

    outputs, last, missing = iter(printed), [], []
    for kind, block in blocks_in(page):
        if kind == "sh":
            last = [general(line) for _ in block.splitlines() for line in next(outputs).splitlines()]
        elif kind == "text":
            missing += [line for line in block.splitlines() if general(line) not in last]
    return missing
