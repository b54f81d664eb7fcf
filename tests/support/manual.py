"""The manual's pages. A block marked `sh` runs on a new sandbox; a line may end in `# exit N`."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.command import ROOT, provision

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]}


def lines_in(page, kind):
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page].read_text(), re.MULTILINE | re.DOTALL)
    return [line for marked, block in blocks if marked == kind for line in block.splitlines()]


def run_page(page, folder):
    """What each line printed."""
    provision("init", cwd=folder)
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment, printed = {**os.environ, "PATH": path, "HOME": str(folder), "PROVISION_USER": "new_user"}, []
    for line in lines_in(page, "sh"):
        done = subprocess.run(line, shell=True, cwd=folder, env=environment, input="", capture_output=True, text=True)
        expected = re.search(r"# exit (\d)", line)
        assert done.returncode == (int(expected[1]) if expected else 0), f"{line}\n{done.stdout}{done.stderr}"
        printed.append(done.stdout)
    return printed
