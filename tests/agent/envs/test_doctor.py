"""The doctor's causes that the story doesn't show, each against what Python itself does where it can be asked."""

import json
import os
import shutil

import pytest

from tests.support.command import provision
from tests.support.env_sites import bare_env, rewrite
from tests.support.needs import need_root
from tests.support.packages import base_python

SITE = "lib/python3.11/site-packages"


def findings(site, prefix=None, **more):
    outcome = site.env("doctor", prefix or site.prefix, "--json", expect=None, **more)
    assert outcome.code == (3 if outcome.json["findings"] else 0)
    return [f"{found['kind']}: {found['cause']}; {found['fix']}" for found in outcome.json["findings"]]


@pytest.mark.thorough
def test_a_venv_with_its_own_pip_is_healthy(site):
    site.run(base_python(), "-m", "venv", site.prefix)
    assert findings(site, PATH=f"{site.prefix}/bin:{os.environ['PATH']}") == []
    rewrite(site.home / ".local/bin/pip", "#!/bin/sh\n")
    (site.home / ".local/bin/pip").chmod(0o755)
    assert findings(site, PATH=f"{site.home}/.local/bin:{os.environ['PATH']}") == [], "activation would put it first"
    [found] = findings(site, PATH=f"{site.home}/.local/bin:{site.prefix}/bin:{os.environ['PATH']}")
    assert found.startswith(f"wrong pip: {site.home}/.local/bin/pip comes first on PATH")
    shutil.copytree(site.prefix, site.team / "copy", symlinks=True)
    [found] = findings(site, site.team / "copy")
    assert f"runs {site.prefix}/bin/python" in found


def test_the_user_site_shadows_a_conda_env(site):
    bare_env(site.prefix, {"python-3.11.0-0": {"bin/python": "", f"{SITE}/numpy/__init__.py": ""}})
    (site.prefix / "bin/python").chmod(0o755)
    rewrite(site.home / ".local" / SITE / "numpy/__init__.py", "")
    rewrite(site.home / ".local" / SITE / "numpy-1.19.dist-info/METADATA", "Name: numpy\nVersion: 1.19\n")
    [found] = findings(site, PYTHONNOUSERSITE="")
    assert found.startswith(f"shadowed: numpy 1.19 at {site.home}/.local/{SITE}/numpy is imported in place of")
    assert "through the user site; export PYTHONNOUSERSITE=1" in found
    assert findings(site, PYTHONNOUSERSITE="1") == []


@pytest.mark.thorough
def test_a_pythonpath_ranked_below_the_venv_does_not_shadow_it(site):
    stack = site.team / "stack"
    rewrite(stack / "numpy.py", "print('stack')")
    rewrite(stack / "torch-2.0.dist-info/METADATA", "Name: torch\nVersion: 2.0\n")
    task = {"venv": {"path": str(site.prefix), "python": base_python(), "base_paths": [str(stack)]}}
    rewrite(site.root / "venv.yml", json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": [task]}]))
    provision("run", "venv.yml", cwd=site.root, **site.environment)
    rewrite(site.site_packages / "numpy.py", "print('venv')")
    rewrite(site.site_packages / "mine-1.dist-info/METADATA", "Name: mine\nVersion: 1\nRequires-Dist: torch>=2\n")
    assert site.run(site.prefix / "bin/python", "-c", "import numpy", PYTHONPATH=str(stack)).stdout == "venv\n"
    assert findings(site, PYTHONPATH=stack) == findings(site) == []


def test_records_as_conda_writes_them_raise_no_false_alarm(site):
    leftovers = {"INSTALLER": "pip\n", "RECORD": "gone.py,sha256=AAAA,1\n", "METADATA": "Requires-Dist: optional\n"}
    files = {f"{SITE}/six-1.dist-info/{name}": text for name, text in leftovers.items()}
    bare_env(site.prefix, {"six-1-0": {**files, f"{SITE}/six.py": "x", f"{SITE}/__pycache__/six.pyc": ""}})
    record = site.prefix / "conda-meta/six-1-0.json"
    record.write_text(record.read_text().replace(f'"_path": "{SITE}', '"_path": "site-packages'))
    shutil.rmtree(site.prefix / SITE / "__pycache__")
    (site.prefix / "lib/python3.1").symlink_to("python3.11")
    assert findings(site) == []
    os.link(site.prefix / SITE / "six.py", site.home / "cached")
    (site.prefix / SITE / "six.py").write_text("y")
    [found] = findings(site)
    assert found.startswith(f"edited: six: {SITE}/six.py (by ") and "delete six from the package cache" in found


def test_unmet_conda_dependencies(site):
    depends = ["zlib >=1.3,<2.0a0", "gone", "__glibc >=2.17"]
    bare_env(site.prefix, {"app-1-0": ({}, {"depends": depends}), "zlib-1.2-0": {}})
    assert [found.partition(";")[0] for found in findings(site)] == [
        "unmet: app needs zlib >=1.3,<2.0a0, and 1.2 is installed",
        "unmet: app needs gone, and it is not installed",
    ]


@pytest.mark.parametrize(("mode", "gid", "is_closed"), [(0o600, 0, True), (0o640, 0, False), (0o640, 61009, True)])
def test_files_that_the_team_cannot_read(site, mode, gid, is_closed):
    need_root()
    bare_env(site.prefix, {"zlib-1-0": {"lib/libz.so": "x"}}).chmod(0o2750)
    os.chown(site.prefix, -1, 0)
    os.chown(site.prefix / "lib/libz.so", -1, gid)
    (site.prefix / "lib/libz.so").chmod(mode)
    assert ["can't read lib/libz.so; as root: " in found for found in findings(site)] == [True] * is_closed


def test_conda_dependencies_are_compared_in_condas_order(site):
    needs = {"depends": ["openssl >=3.0", "tzdata >=2022a", "zlib 1.2.*"]}
    bare_env(site.prefix, {"app-1-0": ({}, needs), "openssl-1.1.1w-0": {}, "tzdata-2026c-0": {}, "zlib-1.2.13-0": {}})
    [found] = findings(site)
    assert found.startswith("unmet: app needs openssl >=3.0, and 1.1.1w is installed")
