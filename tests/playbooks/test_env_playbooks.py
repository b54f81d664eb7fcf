import os
import subprocess
import zipfile

import pytest

from tests.support.command import provision
from tests.support.local_target import tree
from tests.support.needs import need_program
from tests.support.packages import base_python, commit, git, need_micromamba, project

PATCH = """--- a/src/apex/__init__.py
+++ b/src/apex/__init__.py
@@ -1 +1 @@
-VERSION = '0.1'
+VERSION = 'patched'
"""


def changed(outcome):
    return [task["name"] for task in outcome.only["tasks"] if task["status"] == "changed"]


def failure(outcome):
    return repr([task["result"] for task in outcome.only["tasks"] if task["status"] == "failed"])


@pytest.mark.thorough
def test_the_shared_env_through_its_life(target, channel, tmp_path):
    need_micromamba()
    team, lib, apex = target.home / "team work", tmp_path / "lib", tmp_path / "apex"
    team.mkdir()
    team.chmod(0o2770)
    commit(project(lib, "lib", "0.1", extras={"dev": ["helper"]}))
    git(lib, "checkout", "-qb", "fork")
    commit(project(apex, "apex", "0.1", requires=["speedups"]))
    (tmp_path / "apex.patch").write_text(PATCH)
    (tmp_path / "requirements.txt").write_text("demo==1.0\n")
    build = {"variables": {"BUILD_FLAVOUR": "8.0"}}
    wanted = {
        "conda": {"channels": [channel.url], "packages": ["python", "hooked"]},
        "requirements": [str(tmp_path / "requirements.txt")],
        "clones": [
            {"name": "lib", "repo": str(lib), "version": "fork", "extras": ["dev"]},
            {
                "name": "apex",
                "repo": str(apex),
                "patches": [str(tmp_path / "apex.patch")],
                "editable": False,
                "build": build,
            },
        ],
        "checks": ["python -c 'import apex, lib, helper, speedups'"],
    }
    link = team / "conda/prod"

    def run(*flags, expect=0, **changes):
        variables = {"team_work": str(team), "prod_env": {**wanted, **changes}}
        return target.play("prod-env.yml", *flags, variables=variables, expect=expect)

    def in_use():
        code = (
            "import apex, apex_build, demo, lib, os; print(apex.VERSION, apex_build.FLAVOUR, demo.VERSION, lib.VERSION)"
        )
        return target.shell("bash", "-euc", f'. "$0"; test -d "$HOOKED"; python -Bc "{code}"', team / "start-prod")

    assert changed(run("--check")) and os.listdir(team) == []
    run()
    assert in_use() == "patched 8.0 1.0 0.1"
    [log] = team.glob("conda/prod.build/logs/apex-*.log")
    assert f"compiling apex in {link}.build/tmp" in log.read_text()
    first = link.resolve()
    assert first != link and (first / "bin/pip").stat().st_nlink == 1
    assert changed(run()) == []

    before = tree(first)
    assert "nothing =9" in failure(run(expect=2, conda={"channels": [channel.url], "packages": ["nothing=9"]}))
    good = git(apex, "rev-parse", "HEAD")
    commit(apex, {"BROKEN": "nvcc: no such architecture"})
    assert "nvcc: no such architecture" in failure(run(expect=2))
    assert (link.resolve(), tree(first), in_use()) == (first, before, "patched 8.0 1.0 0.1")

    git(apex, "reset", "--hard", good)
    commit(lib, {"src/lib/__init__.py": "VERSION = '0.2'\n"})
    assert "too slow" in failure(unchecked := run(expect=2, checks=["echo too slow; false"]))
    assert not [name for name in changed(unchecked) if "wheel" in name], "apex's source is as it was"
    assert in_use() == "patched 8.0 1.0 0.1"
    run()
    assert in_use() == "patched 8.0 1.0 0.2"
    provision("undo", "-i", "hosts.yml", "-c", "local", cwd=tmp_path, expect=None, **target.environment)
    assert (link.resolve(), tree(first)) == (first, before)


def test_a_real_folder_gives_way_only_when_told_to(target, channel):
    need_micromamba()
    (target.home / "prod").mkdir()
    (target.home / "prod/old").touch()
    variables = {"prod_env": {"path": "~/prod", "conda": {"channels": [channel.url]}}}
    assert "env_replace_folder" in failure(target.play("prod-env.yml", variables=variables, expect=2))
    assert not list(target.home.glob("prod-*"))
    target.play("prod-env.yml", "-e", "env_replace_folder=true", variables=variables)
    assert (target.home / "prod").is_symlink() and len(list(target.home.glob("prod-before-*/old"))) == 1


@pytest.mark.parametrize(
    ("wanted", "reason"),
    [
        ({"clones": [{"name": "a"}]}, "needs a repo for each clone"),
        ({"conda": {"executable": "no-conda"}}, "no-conda is not a program"),
    ],
)
def test_mistakes_are_named(target, wanted, reason):
    assert reason in failure(target.play("prod-env.yml", variables={"prod_env": {"path": "~/p", **wanted}}, expect=2))


@pytest.mark.thorough
def test_a_personal_env_mirrors_the_shared_one(target, channel, tmp_path):
    need_micromamba()
    commit(project(tmp_path / "lib", "lib", "0.1"))
    git(tmp_path / "lib", "branch", "mine")
    clone = {"name": "lib", "repo": str(tmp_path / "lib")}
    shared = {"name": "hf", "path": "/nonexistent/hf", "conda": {"channels": [channel.url]}, "clones": [clone]}
    own = {"pip": ["demo"], "clones": [{"name": "lib", "version": "mine", "build": True}]}
    target.play("personal-env.yml", variables={"prod_env": shared, "personal_env": own})
    folder = target.shell("bash", "-c", ". start-hf; python -c 'import demo, lib; print(lib.__path__[0])'")
    assert folder.startswith(f"{target.home}/envs/hf.build/") and git(folder, "branch", "--show-current") == "mine"


@pytest.mark.thorough
def test_a_personal_venv_on_a_stack_is_packed(target, wheels):
    need_program("mksquashfs", "squashfs-tools")
    need_program("/usr/share/lmod/lmod/libexec/lmod", "lmod")
    for name in ("demo", "helper"):
        with zipfile.ZipFile(wheels / f"{name}-1.0-py3-none-any.whl") as archive:
            archive.extractall(target.home / "stack")
    (target.home / "stack.lua").write_text(f'prepend_path("PYTHONPATH", "{target.home}/stack")\n')
    (target.home / "modules").mkdir()
    (target.home / "stack.lua").rename(target.home / "modules/stack.lua")
    target.environment["MODULEPATH"] = str(target.home / "modules")
    variables = {"personal_env": {"modules": ["stack"], "pip": ["demo==2.0", "helper"], "pack": True}}
    target.play("personal-env.yml", variables=variables)
    code = "import demo, helper; print(demo.VERSION, helper.__path__[0])"
    assert target.shell("bash", "-c", f". start-personal; python -c '{code}'") == f"2.0 {target.home}/stack/helper"
    assert "demo-2.0.dist-info" in target.shell("unsquashfs", "-l", "envs/personal.sqsh")
    assert changed(target.play("personal-env.yml", variables=variables)) == []


@pytest.mark.thorough
def test_both_run_on_the_sandbox(tmp_path):
    base_python()  # skips where no venv can be made
    provision("init", "project", cwd=tmp_path)
    provision("run", "prod-env.yml", cwd=tmp_path / "project")
    assert changed(
        provision("run", "personal-env.yml", "-l", "lead@alpha", "--check", "--json", cwd=tmp_path / "project")
    )
    script = ". $TEAM_WORK/start-prod; python -c 'from kernels import PATCHED; print(PATCHED, end=chr(32))'"
    script += "; echo $HF_MODULES_CACHE"
    said = subprocess.run(
        [tmp_path / "project/.sandbox/login/lead@alpha", "-c", script], capture_output=True, text=True
    )
    assert said.stdout.startswith("True ") and said.stdout.endswith("/team/modules\n"), said.stderr


@pytest.mark.thorough
def test_every_list_of_packages_is_built_with_what_it_includes(target, channel, tmp_path):
    need_micromamba()
    files = {
        "a/requirements.txt": "helper\n",
        "b/requirements.txt": "-r ../lists/base.txt  # for all\n-c pins.txt\n",
        "b/pins.txt": "demo==1.0\n",
        "lists/base.txt": "demo\n-r base.txt.d/none.txt\n",
        "c/environment.yml": "dependencies:\n- python\n- sel(win): pywin32\n- pip: [-r base.txt]\n",
        "c/base.txt": "speedups\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    conda = {"channels": [channel.url], "file": str(tmp_path / "c/environment.yml")}
    requirements = [str(tmp_path / name / "requirements.txt") for name in "ab"]
    variables = {"prod_env": {"path": "~/p", "conda": conda, "requirements": requirements}}
    assert "base.txt includes base.txt.d/none.txt, but" in failure(
        target.play("prod-env.yml", variables=variables, expect=2)
    )
    (tmp_path / "lists/base.txt").write_text("demo\n", "utf-16")
    target.play("prod-env.yml", variables=variables)
    assert target.shell("p/bin/python", "-c", "import demo, helper, speedups; print(demo.VERSION)") == "1.0"
    (tmp_path / "b/pins.txt").write_text("demo==2.0\n")
    assert "Send the lists of packages" in " ".join(
        changed(target.play("prod-env.yml", "--check", variables=variables))
    )
