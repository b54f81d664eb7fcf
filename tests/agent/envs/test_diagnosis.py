"""Breaks of compiled code and of installs, each seen by the real Python, and what the doctor makes of them."""

import getpass
import json
import os
import shutil
import time

import pytest

from tests.support.command import provision
from tests.support.env_sites import rewrite
from tests.support.native import extension, install, library, make_venv
from tests.support.packages import commit, git, project, wheel

CHECK = "python -c 'import app'"
BY_ME = f"by {getpass.getuser()}, 20"
NEEDS_ABI_1 = """if (PyLong_AsLong(PyObject_GetAttrString(PyImport_ImportModule("base"), "ABI")) != 1) { FAULT; }"""
REFUSAL = 'PyErr_SetString(PyExc_ValueError, "base.Array has another layout"); return 0'


def doctor(site, *arguments, **more):
    return site.env("doctor", site.prefix, "--json", *arguments, expect=3, **more).json["findings"]


def mark_good(site, **more):
    site.env("snapshot", site.prefix, "--check-with", CHECK, **more)


def compiled_app(folder, body, *options, natives=()):
    package = install(folder, "app", "1.0", "from app import core", natives=["core.abi3.so", *natives])
    extension(package / "core.abi3.so", body, *options)
    return package


def base(folder, version):
    extension(install(folder, "base", f"{version}.0", f"ABI = {version}", natives=["_b.abi3.so"]) / "_b.abi3.so")


def app_on_base(folder, fault=REFUSAL):
    base(folder, 1)
    package = install(folder, "app", "1.0", "from app import core", ["base"], ["core.abi3.so"])
    extension(package / "core.abi3.so", NEEDS_ABI_1.replace("FAULT", fault))


@pytest.mark.parametrize(("fault", "said"), [(REFUSAL, "another layout"), ("*(volatile int *)0 = 1", "a crash (Segm")])
def test_an_abi_mismatch_by_the_last_check(site, fault, said):
    own = make_venv(site)
    app_on_base(own, fault)
    mark_good(site)
    assert site.env("doctor", site.prefix).out == "No findings.\n"
    base(own, 2)
    [found] = doctor(site)
    assert found["kind"] == "ABI mismatch" and said in found["cause"] and found["fix"].endswith("--no-deps base==1.0")
    assert found["cause"].startswith("app 1.0 was built for another base than 2.0")
    assert f"base was changed from 1.0 to 2.0 {BY_ME}" in found["cause"]


def test_a_venv_that_breaks_the_stack_below(site):
    own, stack = make_venv(site), site.team / "stack"
    rewrite(own / "stack.pth", f"{stack}\n")
    app_on_base(stack)
    install(stack, "strict", "1.0", requires=["base<2", "absent"])
    base(own, 2)  # last, since the newer install is the one that is named
    [found] = doctor(site)
    assert found["cause"].startswith(f"strict 1.0 in {stack} needs base<2, and 2.0 is installed; base 2.0 was")
    found = doctor(site, "--check-with", CHECK)[0]
    assert found["kind"] == "ABI mismatch with the stack" and f"hides base 1.0 in {stack}" in found["cause"]
    assert found["fix"].endswith("uninstall -y base")


def test_a_library_that_is_older_or_lacks_a_symbol_or_is_gone(site):
    own, source = make_venv(site), "void one(void) {} void two(void) {}"
    good = library(site.team / "new/libdeep.so.1", source, versions={"DEEP_1.9": "one", "DEEP_1.10": "two"})
    compiled_app(own, "void two(void); two()", good, f"-Wl,--enable-new-dtags,-rpath,{good.parent}")
    mark_good(site)
    old = library(site.team / "old/libdeep.so.1", "void one(void) {}", versions={"DEEP_1.9": "one"})
    [found] = doctor(site, LD_LIBRARY_PATH=f"{old.parent}:/elsewhere")
    assert found["cause"] == (
        f"app 1.0 (core.abi3.so) needs DEEP_1.10 of libdeep.so.1, which loads from {old} through LD_LIBRARY_PATH "
        "and goes up to DEEP_1.9"
    )
    assert found["fix"] == "export LD_LIBRARY_PATH=/elsewhere"
    assert doctor(site, "--check-with", "true", LD_LIBRARY_PATH=f"{old.parent}:/elsewhere") == [found]
    library(old, "void one(void) {}", versions={"DEEP_1.10": "one"})
    [found] = doctor(site, "--check-with", f"LD_LIBRARY_PATH=$(echo {old.parent}) {CHECK}")
    assert f"needs the symbol two, which {good} has, but libdeep.so.1 loads from {old}" in found["cause"]
    assert found["fix"] == "unset LD_LIBRARY_PATH"
    good.unlink()
    [found] = doctor(site)
    assert (found["kind"], f"snapshot it was {good}" in found["cause"]) == ("missing library", True)


def test_a_symbol_that_another_package_dropped(site):
    own = make_venv(site)
    shared = library(install(own, "base", "1.0", natives=["libbase.so"]) / "libbase.so", "void two(void) {}")
    compiled_app(own, "void two(void); two()", shared, "-Wl,-rpath,$ORIGIN/../base")
    mark_good(site)
    library(install(own, "base", "2.0", natives=["libbase.so"]) / "libbase.so", "int other;")
    [found] = doctor(site)
    assert found["kind"] == "missing symbol" and "built for another version of base" in found["cause"]
    assert found["fix"].endswith("base==1.0")


def test_a_pull_that_leaves_the_build_behind(site):
    make_venv(site)
    upstream = project(site.root / "upstream", "app", "1.0")
    first = commit(upstream, {".gitignore": "*.so", "core.c": "1", "src/app/__init__.py": "from app import core"})
    git(site.team, "clone", "-q", upstream, "app")
    extension(site.team / "app/src/app/core.abi3.so")
    site.pip("install", "-e", site.team / "app")
    commit(upstream, {"README": ""})
    git(site.team / "app", "pull", "-q")
    assert site.env("doctor", site.prefix).out == "No findings.\n"
    commit(upstream, {"core.c": "2", "src/app/__init__.py": "from app.core import two"})
    git(site.team / "app", "pull", "-q")
    [found] = doctor(site, "--check-with", CHECK)
    assert "is older than its sources; core.c came with `git pull` by lead" in found["cause"]
    assert f"-e {site.team}/app  # or go back: git -C" in found["fix"] and doctor(site) == [found]
    assert found["fix"][-10:] in (first[:10], git(upstream, "rev-parse", "HEAD^")[:10])


def test_an_edit_in_a_clone(venv_site):
    rewrite(venv_site.clone / "src/mylib/core.py", "raise KeyError(7)")
    [found] = doctor(venv_site)
    assert f"src/mylib/core.py, edited {BY_ME}" in found["cause"]
    assert found["fix"].endswith("stash push -- src/mylib/core.py")


def test_an_interrupted_upgrade(site):
    own = make_venv(site)
    install(own, "app", "1.0").rename(own / "~pp")
    (own / "app-1.0.dist-info").rename(own / "~pp-1.0.dist-info")
    rewrite(own / "app/__init__.py", "import app.rest")
    [found] = doctor(site, "--check-with", CHECK)
    assert found["cause"].startswith(f"app is importable, but has no dist-info; it was written {BY_ME}")
    assert found["fix"].endswith("install --no-deps app==1.0")
    site.run("sh", "-c", found["fix"].partition("&&")[0])
    assert list(own.iterdir()) == []


@pytest.mark.thorough
def test_pip_over_conda_after_the_record_is_gone_and_the_fix_mends_it(conda_site):
    site = conda_site
    site.channel.add_module("app", "1.0", ["alpha <2"], "import alpha; assert alpha.VERSION == '1.0'")
    site.conda("install", "app")
    site.pip("install", "alpha==2.0")
    next(site.prefix.glob("conda-meta/alpha-*.json")).unlink()  # as `conda list` does
    shutil.rmtree(site.home / ".local/state")
    [found] = doctor(site)
    assert found["cause"].startswith("app needs alpha <2, and 2.0 is installed; pip's alpha 2.0 was installed over")
    site.run("sh", "-c", f"{found['fix']} -y --override-channels -c {site.channel.url}")
    assert site.env("doctor", site.prefix, "--check-with", CHECK).out == "No findings.\n"


def test_packages_that_no_longer_fit_or_are_gone(site):
    own = make_venv(site)
    install(own, "base", "1.0", "old = 1")
    install(own, "app", "1.0", "from base import old")
    mark_good(site)
    shutil.rmtree(own / "base")
    shutil.rmtree(own / "base-1.0.dist-info")
    [found] = doctor(site)
    assert found["cause"].startswith("app 1.0 imports base, which is nowhere on sys.path; base 1.0 was removed")
    install(own, "base", "3.1")
    [found] = doctor(site)
    assert found["cause"].startswith("app 1.0 doesn't work with base 3.1") and found["fix"].endswith("base==1.0")


@pytest.mark.parametrize(
    ("check", "said"),
    [
        (CHECK, '"KeyError: 7", in app 1.0; app 1.0 was installed by'),
        ("python -I -c 'import app'", '"KeyError: 7", in app 1.0'),
        ("false", "exit status 1 and no output"),
        ("echo TOKEN=hunter2; kill -KILL $$", "a crash (SIGKILL)"),
        ("echo TOKEN=hunter2; false", "TOKEN=REDACTED"),
    ],
)
def test_a_failure_with_no_known_cause_is_still_a_finding(site, check, said):
    install(make_venv(site), "app", "1.0", "raise KeyError(7)")
    [found] = doctor(site, "--check-with", check)
    assert said in found["cause"] and "the latest change was to app 1.0" in found["cause"]
    assert found["fix"].startswith("provision env bisect") and "hunter2" not in str(found)


def test_the_check_sees_the_env_as_it_is(site):
    make_venv(site)
    rewrite(site.team / "sitecustomize.py", "MINE = 1")
    script = "import os, sys; print(sys.path, os.environ['PYTHONPATH'], sys.modules['sitecustomize'].MINE)"
    outcome = site.env("doctor", site.prefix, "--json", "--check-with", f'python -c "{script}"', PYTHONPATH=site.team)
    plainly = site.run(site.prefix / "bin/python", "-c", script, PYTHONPATH=str(site.team))
    assert outcome.json["check"]["output"] == plainly.stdout.strip()


def test_only_the_command_runs_the_last_check_and_only_a_private_one(site):
    make_venv(site)
    ran, store = site.home / "ran", site.team / "store"
    site.env("snapshot", site.prefix, "--store", store, "--check-with", "touch ran")
    ran.unlink()
    site.env("doctor", site.prefix, "--store", store)
    assert not ran.exists()
    site.env("snapshot", site.prefix, "--check-with", "touch ran")
    ran.unlink()
    given = {"prefix": str(site.prefix)}
    tasks = [{"env_doctor": given}, {"env_doctor": {**given, "check_with": "touch ran"}, "check_mode": True}]
    rewrite(site.root / "play.yml", json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]))
    provision("run", "play.yml", cwd=site.root, **site.environment)
    assert not ran.exists()
    site.env("doctor", site.prefix)
    assert ran.exists()


def test_since_sets_the_start_of_the_timeline(site):
    own = make_venv(site)
    for name, day in (("early", 1), ("late", 2)):
        install(own, name, "1.0")
        moment = time.mktime((2020, 3, day, 0, 0, 30, 0, 0, -1))
        os.utime(own / f"{name}-1.0.dist-info/RECORD", (moment, moment))
    out = site.env("doctor", site.prefix, "--since", "2020-03-02").out
    assert out.startswith("No findings.\nChanges since") and "installed late 1.0" in out and "early" not in out
    assert [event["name"] for event in site.env("doctor", site.prefix, "--json").json["timeline"]] == ["early", "late"]
    assert "--since: expected a date" in site.env("doctor", site.prefix, "--since", "monday", expect=1).err


@pytest.mark.thorough
def test_an_env_that_uv_made_is_healthy(site):
    uv = shutil.which("uv", path="/opt/provision-uv/bin") or pytest.skip("needs uv in /opt/provision-uv")
    wheel(site.wheels, "app", "1.0")
    site.run(uv, "venv", "--offline", site.prefix)
    site.run(uv, "pip", "install", "--python", site.prefix, "--no-index", "-f", site.wheels, "app")
    assert site.env("doctor", site.prefix, "--check-with", CHECK).out == "No findings.\n"


def test_a_fix_follows_the_metadata_and_a_folder_that_was_always_there_is_no_fault(site):
    own = make_venv(site)
    install(own, "lib", "1.0", "")
    install(own, "app", "1.0", "from lib import new", ["lib>=2"])
    assert doctor(site, "--check-with", CHECK)[0]["fix"].endswith("install 'lib>=2'")
    install(own, "lib", "2.0", "new = 1")
    rewrite(own / "labtools/__init__.py", "")
    mark_good(site)
    assert site.env("doctor", site.prefix).out == "No findings.\n"
