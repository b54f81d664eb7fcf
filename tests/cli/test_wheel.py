import subprocess
import sys
import sysconfig

import pytest

from provision import __version__
from tests.support.command import ROOT


def test_the_wheel_alone_runs_the_shipped_playbooks_outside_the_checkout(tmp_path):
    pytest.importorskip("pip")
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "--target", tmp_path / "site", ROOT], check=True)
    (tmp_path / "project").mkdir()

    def provision(*words):
        # Without `site`, the checkout's own editable install is out of sight.
        environment = {"PYTHONPATH": f"{tmp_path}/site:{sysconfig.get_path('purelib')}", "PATH": "/usr/bin:/bin"}
        argv = [sys.executable, "-S", tmp_path / "site/bin/provision", *words]
        done = subprocess.run(argv, cwd=tmp_path / "project", env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    assert provision("--version") == f"provision, version {__version__}\n"
    provision("init")
    assert "create ~/.pdshrc" in provision("run", "onboarding.yml", "-l", "new_user")
    for playbook in (ROOT / "playbooks").glob("*.yml"):
        provision("run", playbook.name, "--syntax-check")
