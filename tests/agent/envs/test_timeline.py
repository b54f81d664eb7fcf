"""Who changed an env and when, and its earlier state, with no snapshot."""

import json
import os
import re
import shutil
import time

import pytest

from provision.agent.envs.archive import unpack
from provision.agent.envs.conda_history import packages_after, read_revisions
from provision.agent.envs.diff import when
from provision.agent.envs.timeline import batches, timeline
from tests.support.command import provision
from tests.support.env_sites import CHECK, bare_env, rewrite
from tests.support.needs import need_root
from tests.support.packages import git, need_micromamba

LONG_AGO = time.mktime((2020, 3, 4, 12, 0, 0, 0, 0, -1))


def make_old(site):
    """As if all of it had been made long ago, and never snapshotted."""
    shutil.rmtree(site.home / ".local/state/provision")
    history, reflog = site.prefix / "conda-meta/history", site.clone / ".git/logs/HEAD"
    history.write_text(re.sub(r"==> .* <==", "==> 2020-03-04 12:00:00 <==", history.read_text()))
    reflog.write_text(re.sub(r"> \d+ ", f"> {LONG_AGO:.0f} ", reflog.read_text()))
    for path in site.team.rglob("*"):
        os.utime(path, (LONG_AGO, LONG_AGO), follow_symlinks=False)


@pytest.mark.thorough
def test_the_timeline_and_an_earlier_date_come_from_the_envs_own_records(conda_site):
    need_root()
    site = conda_site
    make_old(site)
    site.conda("install", "alpha=2.0")
    site.run(need_micromamba(), "remove", "-qy", "-p", site.prefix, "tool")
    site.pip("install", "beta==2.0")
    rewrite(site.site_packages / "gamma/__init__.py", "VERSION = 'mine'\n")
    git(site.clone, "commit", "-qm", "Keep the patch", "src/mylib/__init__.py")
    for owner, path in ((4001, "conda-meta/alpha-*"), (4002, "lib/*/*/beta-2.0*/RECORD"), (4003, "lib/*/*/gamma/*.py")):
        os.chown(next(site.prefix.glob(path)), owner, -1)

    site.env("snapshot", site.prefix, "-o", "now.snapshot")
    events = timeline(unpack((site.root / "now.snapshot").read_bytes(), "now").snapshot)
    recent = {event.name.rpartition("/site-packages/")[2]: event for event in events if event.time > LONG_AGO}
    assert {name: (event.by, event.action) for name, event in recent.items()} == {
        "alpha": ("4001", "changed"),
        "tool": ("", "removed"),
        "beta": ("4002", "installed"),
        "gamma/__init__.py": ("4003", "edited"),
        "mylib": ("lead", "committed"),
    }
    assert recent["alpha"][5:7] == ("1.0", "2.0") and "alpha=2.0" in recent["alpha"].how
    assert [event.name for event in batches(events)[0]] == ["alpha", "pip", "python", "tool"]

    out = " ".join(site.env("diff", f"{site.prefix}@2021-01-01", site.prefix, "-v", expect=3).out.split())
    assert "alpha 1.0 0 -> 2.0 0 (conda), by 4001, 20" in out and "removed tool 1.0 0 (conda)" in out
    assert '"Keep the patch" by lead src/mylib/__init__.py' in out and "gamma/__init__.py of gamma, by 4003" in out
    assert "what it installed later is taken as it is now: beta." in out
    assert "as early as 2019-01-01" in site.env("diff", f"{site.prefix}@2019-01-01", site.prefix, expect=2).err


@pytest.mark.thorough
def test_a_bisect_needs_no_snapshot_where_conda_made_the_change(conda_site):
    make_old(conda_site)
    conda_site.conda("install", "alpha=2.0")
    ends = f"{conda_site.prefix}@2021-01-01", conda_site.prefix
    found = conda_site.env("bisect", *ends, "--check-with", CHECK, "--json", expect=3).json
    assert found["culprits"] == [{"kind": "package", "name": "alpha", "old": "1.0", "new": "2.0"}]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_history_as_conda_and_micromamba_write_it(tmp_path, newline):
    lines = [
        *("junk", "==> 2020-03-04 12:00:00 <==", "# cmd: conda create -c https://me:secret@example.org/c", "zlib-1-0"),
        *("+conda-forge/linux-64::ld_impl_linux-64-2.4-h1_0", "==> 2020-99-99 00:00:00 <==", "# neutered specs: []"),
        *("==> 2020-03-05 12:00:00 <==", "-defaults::zlib-1-0", "+https://example.org/c/noarch::zlib-1!2.0+x-0", "+-"),
    ]
    (bare_env(tmp_path) / "conda-meta/history").write_bytes(newline.join(lines).encode())
    first, second = revisions = read_revisions(str(tmp_path))
    assert (when(first.time), "secret" in first.command, second.time - first.time) == ("2020-03-04 12:00", False, 86400)
    assert {name: one.version for name, one in packages_after(revisions).items()} == {
        "ld_impl_linux-64": "2.4",
        "zlib": "1!2.0+x",
    }


def test_a_pull_under_an_edit_shows_the_commits_files_and_not_the_edit(venv_site):
    site, core = venv_site, venv_site.clone / "src/mylib/core.py"
    packaged = core.read_text()
    rewrite(core, "# our own\n" + packaged)
    site.env("snapshot", site.prefix, "-o", "before")
    rewrite(core, packaged + "    assert 0\n")
    git(site.clone, "commit", "-qm", "Be strict", core)
    rewrite(core, "# our own\n" + core.read_text())
    [moved] = site.env("diff", "before", site.prefix, "--json", expect=3).json["differences"]
    assert (moved["by"], moved["patch"][12:]) == ("lead", '"Be strict" by lead\n    src/mylib/core.py')


def test_two_targets_are_compared(tmp_path):
    hosts = {name: {"ansible_connection": "local"} for name in ("one", "two", "three")}
    (tmp_path / "hosts.json").write_text(json.dumps({"all": {"hosts": hosts}}))
    old, new = (bare_env(tmp_path / f"a:{version}", {f"zlib-{version}-0": {}}) for version in "12")

    def diff(*words, expect):
        return provision("env", "diff", *words, "-i", "hosts.json", cwd=tmp_path, expect=expect, HOME=tmp_path)

    assert "zlib  1 0 -> 2 0" in diff(f"one:{old}", f"two:{new}", expect=3).out
    assert "zlib  1 0 -> 2 0" in diff("./a:1", f"two:{new}", "-l", "one", expect=3).out
    assert "one: there is no env at /gone" in diff("one:/gone", f"two:{new}", expect=2).err
    assert "write ./ before it" in diff("a:1", f"two:{new}", expect=1).err
    assert "expected one target before the colon" in diff(f"all:{old}", f"two:{new}", expect=1).err
