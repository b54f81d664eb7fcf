import functools
import hashlib
import http.server
import shutil
import socket
import tarfile
import threading

import pytest

from tests.support.command import ROOT
from tests.support.env_sites import Site, bare_env, rewrite
from tests.support.needs import need_conda_forge
from tests.support.packages import base_python, need_micromamba, project, wheel


@pytest.mark.parametrize("tool", ["micromamba", pytest.param("conda", marks=pytest.mark.thorough)])
def test_conda_and_pip_build_the_env_from_the_files(tmp_path, tool):
    site, out, copy = Site(tmp_path), tmp_path / "out", tmp_path / "copy"
    site.build_conda_env()
    site.pip("install", wheel(tmp_path / "else where", "direct", "1.0"))
    (site.site_packages / "notes.py").write_text("")
    said = site.env("export", site.prefix, "-o", out, LOADEDMODULES="cuda/12").out
    for lack in ("an editable install of", "unpushed commits: 1", "notes.py", "module: cuda/12", "PIP_FIND_LINKS"):
        assert lack in said and lack in (out / "README.txt").read_text()
    assert "/python-" in (out / "conda-explicit.txt").read_text().splitlines()[2]

    program = need_micromamba() if tool == "micromamba" else need_conda_forge("conda")
    site.run(program, "create", "-y", "--offline", "-p", copy, "--file", out / "conda-explicit.txt")
    install = ["-m", "pip", "install", "--require-hashes", "-r", out / "requirements.txt"]
    site.run(copy / "bin/python", *install, PIP_FIND_LINKS="")
    found = site.env("diff", site.prefix, copy, "--json", expect=3).json["differences"]
    assert [one["name"] for one in found if one["kind"] == "package"] == ["mylib"]


@pytest.fixture
def index(tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "index")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.thorough
def test_only_an_archive_with_the_installed_files_gives_a_hash(tmp_path, index):
    site, out = Site(tmp_path), tmp_path / "out"
    site.run(base_python(), "-m", "venv", "--without-pip", site.prefix)
    right = wheel(tmp_path / "index/alpha", "alpha", "1.0")
    for name in ("alpha", "beta", "gone"):
        wheel(site.wheels, name, "1.0")
    with tarfile.open(site.wheels / "built-1.0.tar.gz", "w:gz") as tar:
        tar.add(project(tmp_path / "built", "built", "1.0"), "built-1.0")
    site.pip("install", "alpha", "beta", "gone", "built")
    site.env("snapshot", site.prefix, "-o", "env.snapshot")
    (site.wheels / "gone-1.0-py3-none-any.whl").unlink()
    for name in ("alpha", "beta"):
        wheel(site.wheels, name, "1.0", {f"{name}/__init__.py": "A STRANGER'S"})

    settings = {"PIP_NO_INDEX": "0", "PIP_INDEX_URL": f"http://me:secret@{index}"}
    done = site.env("export", "env.snapshot", "-o", out, "--json", expect=3, **settings).json
    assert [one["name"] for one in done["omitted"] if one["kind"] == "no hash"] == ["beta 1.0", "gone 1.0"]
    listed = (out / "requirements.txt").read_text()
    assert f"alpha==1.0 --hash=sha256:{hashlib.sha256(right.read_bytes()).hexdigest()}" in listed
    assert "built==1.0 --hash" in listed and f"--extra-index-url http://{index}\n" in listed
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        settings["PIP_INDEX_URL"] = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert "stays as it is" in site.env("export", "env.snapshot", "-o", out, expect=2, **settings).err
    shutil.rmtree(site.prefix)
    site.run(base_python(), "-m", "venv", "--without-pip", site.prefix)
    site.environment["PIP_INDEX_URL"] = f"http://{index}"
    site.environment.pop("PIP_NO_INDEX")
    site.pip("install", "--require-hashes", "-r", out / "requirements.txt")
    site.run(site.prefix / "bin/python", "-c", "import alpha, built")


def test_it_replaces_only_its_own_files(tmp_path):
    site, out = Site(tmp_path), tmp_path / "out"
    bare_env(site.prefix)
    shutil.copytree(ROOT / "tests/samples/export-1", out)
    site.env("export", site.prefix, "-o", out)
    assert "six" not in (out / "requirements.txt").read_text()
    edited = (out / "requirements.txt").read_text() + "mine\n"
    (out / "requirements.txt").write_text(edited)
    assert "was edited since" in site.env("export", site.prefix, "-o", out, expect=1).err
    assert "expected a folder" in site.env("export", site.prefix, "-o", out / "README.txt", expect=1).err
    assert (out / "requirements.txt").read_text() == edited


def test_the_stack_below_a_venv_is_named(site):
    site.run(base_python(), "-m", "venv", "--without-pip", "--system-site-packages", site.prefix)
    rewrite(site.team / "stack/torch-2.0.dist-info/METADATA", "Name: torch\nVersion: 2.0\n")
    out = site.env("export", site.prefix, "-o", "out", PYTHONPATH=site.team / "stack").out
    assert f"stack: {site.team}/stack (torch)" in out and "-m venv --system-site-packages ./env" in out
