"""What a snapshot records outside the env, against the real Python and the real ld.so, and what diff says of it."""

import json
import os
import random
from pathlib import Path

import pytest

from provision.agent.envs.archive import pack, unpack
from provision.agent.tools.elf.reading import defines_symbol, read_elf
from tests.support.env_sites import rewrite
from tests.support.native import extension, install, library, make_venv

ASK_PATH = "import json, os, sys; print(json.dumps([p for p in sys.path[1:] if os.path.isdir(p)]))"


def snapshot(site, name="it", prefix=None, **more):
    site.env("snapshot", prefix or site.prefix, "-o", site.root / name, **more)
    return unpack((site.root / name).read_bytes(), name).snapshot


def changes(site, old, new):
    found = site.env("diff", site.root / old, site.root / new, "--json", expect=None).json["differences"]
    return [" ".join(one[key] for key in ("kind", "name", "change", "detail")) for one in found]


def user_site(site, home):
    return home / ".local" / site.site_packages.relative_to(site.prefix)


@pytest.mark.parametrize("options", [[], ["--system-site-packages"]])
def test_sys_path_is_what_python_has(site, options):
    own, team = make_venv(site, *options), site.team
    for folder in ("first", "plain", "front", "stack/inner", "of_user"):
        (team / folder).mkdir(parents=True)
    rewrite(own / "a.pth", f"# a comment\n{team}/plain\n{team}/absent\n")
    rewrite(own / "b.pth", f"import site; site.addsitedir('{team}/stack')\n")
    rewrite(own / "c.pth", f"import sys; '{team}/front' in sys.path or sys.path.insert(0, '{team}/front')\n")
    rewrite(team / "stack/more.pth", "inner\n")
    rewrite(user_site(site, site.home) / "mine.pth", f"{team}/of_user\n")
    variables = {"PYTHONPATH": f"{team}/first", "PYTHONNOUSERSITE": ""}
    real = json.loads(site.run(site.prefix / "bin/python", "-c", ASK_PATH, **variables).stdout)
    folders = snapshot(site, **variables).sys_path
    assert [folder.path for folder in folders] == real
    sources = {os.path.basename(folder.path): folder.source for folder in folders}
    assert (sources["first"], sources["inner"], "of_user" in sources) == ("PYTHONPATH", ".pth", bool(options))


def test_sys_path_of_a_real_conda_env(site):
    prefix = Path("/opt/provision-py312")
    if not prefix.exists():
        pytest.skip("needs Python 3.12 from conda-forge in /opt/provision-py312")
    (site.home / ".local/lib/python3.12/site-packages").mkdir(parents=True)
    real = json.loads(site.run(prefix / "bin/python", "-c", ASK_PATH).stdout)
    taken = snapshot(site, prefix=prefix, PYTHONNOUSERSITE="")
    assert [folder.path for folder in taken.sys_path] == real
    [ssl] = [one for one in taken.libraries if one.name.startswith("libssl.")]
    assert (os.path.dirname(ssl.path), ssl.via) == (f"{prefix}/lib", "RPATH")


@pytest.mark.parametrize(
    ("tags", "variable", "via"),
    [
        ("disable", "LD_LIBRARY_PATH", "RPATH"),
        ("enable", "LD_LIBRARY_PATH", "LD_LIBRARY_PATH"),
        ("enable", "UNUSED", "RUNPATH"),
        ("disable", "LD_PRELOAD", "LD_PRELOAD"),
    ],
)
def test_libraries_are_those_that_ld_so_loads(site, tags, variable, via):
    package = install(make_venv(site), "app", "1", "from . import core", natives=["core.abi3.so", "libs/libdeep.so.1"])
    own, other = (library(folder / "libdeep.so.1", "int deep;") for folder in (package / "libs", site.team))
    extension(package / "core.abi3.so", "", own, f"-Wl,--{tags}-new-dtags,-rpath,$ORIGIN/../app/libs")
    variables = {variable: str(other if variable == "LD_PRELOAD" else site.team)}
    script = "import app; print(open('/proc/self/maps').read())"
    mapped = site.run(site.prefix / "bin/python", "-c", script, **variables).stdout.split()
    found = snapshot(site, **variables).libraries
    assert [one.via for one in found if one.name == "libdeep.so.1"] == [via]
    assert {os.path.realpath(one.path) for one in found} <= set(mapped)


def test_a_damaged_elf_file_is_passed_over(tmp_path):
    path = library(tmp_path / "libx.so", "int one;", versions={"X_1": "one"})
    assert (read_elf(str(path)).versions, defines_symbol(str(path), "one")) == (("X_1",), True)
    whole, chance, outcomes = path.read_bytes(), random.Random(1), set()
    for _ in range(300):
        data = bytearray(whole[: chance.choice([len(whole), chance.randrange(len(whole))])] + b"\0")
        for _ in range(40):
            data[chance.randrange(min(len(data), chance.choice([700, 1 << 20])))] = chance.choice([0, 127, 255])
        path.write_bytes(data)
        outcomes.add(read_elf(str(path)) is None)
        assert not defines_symbol(str(path), "absent")
    assert outcomes == {True, False}


def test_two_people_differ_only_by_what_they_have(site):
    make_venv(site, "--system-site-packages")

    def take(name):
        home = site.root / f"{name}-home"
        variables = {"HOME": home, "PYTHONPATH": f"{home}/code:{site.team}", "LD_LIBRARY_PATH": f"{home}/lib"}
        snapshot(site, name, PYTHONNOUSERSITE="", **variables)

    for name in ("ana", "ben"):
        install(user_site(site, site.root / f"{name}-home"), "both", "1")
        rewrite(site.root / f"{name}-home/code/helper.py", "")
        take(name)
    assert changes(site, "ana", "ben") == []
    folder = install(user_site(site, site.root / "ben-home"), "extra", "2.0").parent
    take("ben")
    assert changes(site, "ana", "ben") == [f"user site extra added 2.0 in {folder}"]


def test_a_stack_and_a_library_that_changed_and_a_snapshot_that_knew_neither(site):
    own, stack = make_venv(site), site.team / "stack"
    rewrite(own / "stack.pth", f"{stack}\n")
    install(stack, "base", "1.0")
    rewrite(stack / "bare.py", "A = 1")
    package = install(own, "app", "1", natives=["core.abi3.so", "libdeep.so.1"])
    deep = library(package / "libdeep.so.1", "int deep;")
    extension(package / "core.abi3.so", "", deep, "-Wl,--enable-new-dtags,-rpath,$ORIGIN")
    snapshot(site, "old")
    install(stack, "base", "2.0")
    rewrite(stack / "bare.py", "A = 2")
    library(site.team / "libdeep.so.1", "int deep;")
    snapshot(site, "new", LD_LIBRARY_PATH=site.team)
    variable = f"variable LD_LIBRARY_PATH added {site.team}"
    assert changes(site, "old", "new") == [
        f"stack bare changed a bare module, with other files in {stack}",
        f"stack base changed 1.0 -> 2.0 in {stack}",
        f"library libdeep.so.1 changed the env's own -> {site.team}/libdeep.so.1 (by LD_LIBRARY_PATH)",
        variable,
    ]
    old = unpack((site.root / "old").read_bytes(), "old")
    (site.root / "old").write_bytes(pack(old._replace(snapshot=old.snapshot._replace(sys_path=None, libraries=None))))
    assert changes(site, "old", "new") == [variable]
    assert "old: It did not record sys.path, the stack" in site.env("diff", "old", "new", expect=3).out
