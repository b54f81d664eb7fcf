import os
import shutil
import subprocess
import zipfile

import pytest

from tests.support.needs import need_conda_forge
from tests.support.packages import base_python, commit, project

VERSION = "import demo; print(demo.VERSION)"


@pytest.fixture(scope="session")
def model_venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model") / "v"
    subprocess.run([base_python(), "-m", "venv", folder], check=True)
    return folder


@pytest.fixture
def python(target, model_venv):
    """Of ~/v, a copy, since making a venv takes seconds."""
    shutil.copytree(model_venv, target.home / "v", symlinks=True)
    return target.home / "v/bin/python"


def test_names_versions_extras_and_removal(target, python):
    task = {"virtualenv": "v"}
    target.converges("pip", **task, name="demo", version="1.0")
    target.does("pip", changed=False, **task, name="Demo>=0.5,<3")
    target.does("pip", **task, name=["demo", "app"], state="latest")
    assert target.shell(python, "-c", VERSION) == "2.0"
    assert "speedups" in target.converges("pip", **task, name="app[fast]").result["stdout"]
    target.converges("pip", **task, name=["helper", "unknown"], state="absent")
    assert target.does("pip", check=True, **task, name="app").changes, "a missing dependency counts"
    assert "No matching distribution found for nowhere" in target.fails("pip", **task, name="nowhere")


def test_requirements_files(target, python):
    (target.home / "d").mkdir()
    files = {"r.txt": "--no-index\n-c c.txt\n-r more.txt  # too\ndemo \\\n >=1\n", "c.txt": "demo<2\nother<1\n"}
    for name, text in {**files, "more.txt": "helper ; python_version > '3'\nnever ; python_version < '3'\n"}.items():
        (target.home / "d" / name).write_text(text)
    task = {"virtualenv": "~/v", "requirements": "r.txt", "chdir": "d"}
    target.converges("pip", **task)
    assert target.shell(python, "-c", VERSION) == "1.0"
    (target.home / "d/c.txt").write_text("demo>=2\n")
    assert target.does("pip", check=True, **task).changes


def test_a_project_is_installed_again_only_when_it_changed(target, python):
    source = project(target.home / "lib", "mylib", "0.1", extras={"dev": ["helper"]})
    task = {"virtualenv": "v", "name": "~/lib[dev]"}
    target.converges("pip", **task)
    (source / "src/mylib/__init__.py").write_text("VERSION = 'edited'\n")
    target.does("pip", **task)
    assert target.shell(python, "-c", "import mylib, helper; print(mylib.VERSION)") == "edited"
    target.does("pip", **task, editable=True)
    head = commit(source, {"src/mylib/more.py": ""})
    target.does("pip", changed=False, **task, editable=True)
    project(source, "mylib", "0.1")
    (source / "BROKEN").write_text("nvcc: no such architecture")
    assert "nvcc: no such architecture" in target.fails("pip", **task, editable=True)
    target.shell(python, "-c", "import mylib.more")
    target.converges("pip", virtualenv="v", name=f"git+{source.as_uri()}@{head}")


def test_a_venv_wins_over_a_sites_pythonpath_with_or_without_activation(make_target, wheels, tmp_path):
    stack = tmp_path / "the stack's"
    for name in ("demo", "helper"):
        with zipfile.ZipFile(wheels / f"{name}-1.0-py3-none-any.whl") as archive:
            archive.extractall(stack)
    (stack / "more").mkdir()
    (stack / "more/extra.py").touch()
    (stack / "stack.pth").write_text("more\n")
    target = make_target(PYTHONPATH=str(stack))
    assert target.converges("venv", path="v", python="python3").result["base_paths"] == [str(stack)]
    target.does("pip", changed=False, virtualenv="v", name="helper")
    target.converges("pip", virtualenv="v", name="demo==2.0")
    code = "import demo, helper, extra; print(demo.VERSION)"
    assert target.shell("v/bin/python", "-c", code) == target.shell("v/bin/python", "-c", code, PYTHONPATH="") == "2.0"
    late = f'. v/bin/activate; export PYTHONPATH="$0/"; python -c "{code}"'
    assert target.shell("bash", "-c", late, stack) == "2.0"
    target.does("venv", path="v", base_paths=[])
    assert target.shell("v/bin/python", "-c", VERSION) == "1.0", "which is what a plain venv does"


@pytest.mark.thorough
def test_a_stray_pip_is_passed_over_and_a_missing_venv_is_made(make_target, tmp_path):
    (tmp_path / "pip").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "pip").chmod(0o755)
    target = make_target(PATH=f"{tmp_path}:{os.environ['PATH']}")
    tasks = [{"pip": {"name": "helper", "virtualenv": "~/v"}}, {"pip": {"name": "demo"}, "activate": {"env": "~/v"}}]
    assert target.play(tasks, "--check").only["changed"] == target.play(tasks).only["changed"] == 2
    assert target.does("pip", changed=False, name="demo", executable="v/bin/pip").changes == []


def test_a_venv_that_uv_made_has_no_pip_and_gets_none(target):
    target.shell(need_conda_forge("uv"), "venv", "--offline", "--python", base_python(), "v")
    target.converges("pip", name="demo==1.0", virtualenv="v")
    assert target.shell("v/bin/python", "-Bc", "import demo; print(demo.VERSION)") == "1.0"
    target.does("pip", name="demo", virtualenv="v", state="absent")
    assert not [*target.home.glob("v/lib/*/site-packages/demo*"), *target.home.glob("v/lib/*/site-packages/pip*")]


def test_uv_installs_where_python_has_no_ensurepip(make_target, wheels):
    uv = need_conda_forge("uv")
    target = make_target(UV_OFFLINE="1", UV_FIND_LINKS=str(wheels), PATH="bin:/usr/bin:/bin")
    target.shell(uv, "venv", "--python", base_python(), "v")
    [site] = target.home.glob("v/lib/*/site-packages")
    (site / "bare.pth").write_text("import glob; glob.glob = lambda pattern: []\n")  # so it finds no wheel of pip
    task = {"name": "demo==1.0", "virtualenv": "v"}
    assert "has no pip and no ensurepip; put uv on PATH" in target.fails("pip", **task)
    (target.home / "bin").mkdir()
    (target.home / "bin/uv").symlink_to(uv)
    target.does("pip", **task)
    target.does("pip", changed=False, **task)
    assert (site / "demo").exists()
    target.does("pip", **task, state="absent")
    assert not (site / "demo").exists()
