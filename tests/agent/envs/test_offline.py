"""Restores with no index: from a live env, from caches, and from a snapshot with packages."""

import contextlib
import functools
import http.server
import json
import os
import shutil
import socket
import subprocess
import threading
import zipfile
from types import SimpleNamespace

import pytest

from provision.agent.envs.archive import MAX_BYTES, open_file
from provision.agent.envs.restore.pip_sources import PipSources
from provision.agent.envs.restore.records import record_row
from provision.agent.envs.restore.scripts import relocated
from provision.agent.envs.restore.source_folder import Mismatch, SourceFolder
from provision.agent.system.heartbeat import Heartbeat
from tests.support.command import SAMPLES, provision
from tests.support.env_sites import CHECK, bare_env, fingerprints, rewrite
from tests.support.packages import Channel, base_python, git, need_micromamba, wheel

TOOL = {
    "tool/__init__.py": "import sys\ndef main():\n    print(sys.prefix)\n",
    "tool/more.py": "X = 1\n",
    "tool-1.0.dist-info/entry_points.txt": "[console_scripts]\ntool = tool:main\n",
    "tool-1.0.data/data/share/tool/table": "1 2 3\n",
}


def need(path):
    return path if os.path.exists(path) else pytest.skip(f"needs {path}")


def install_tool(site, *source, installer="pip"):
    """Into a new venv. Afterwards, the wheel is gone."""
    built = wheel(site.wheels, "tool", "1.0", TOOL)
    site.run(base_python(), "-m", "venv", "--without-pip", site.prefix)
    if installer == "uv":
        site.run(need("/opt/provision-uv/bin/uv"), "pip", "install", "--offline", "-p", site.prefix, built)
    else:
        site.pip("install", *source, "tool")
    built.unlink()


def restore(site, source, name="new", *flags, **more):
    return site.env("restore", source, "--to", site.team / name, *flags, **more)


def assert_tool_works(site, new, installer="pip"):
    assert site.run(new / "bin/tool").stdout == f"{new}\n"
    assert (new / "share/tool/table").read_text() == "1 2 3\n"
    assert next(new.glob("lib/*/*/tool-1.0.dist-info/INSTALLER")).read_text().strip() == installer


@contextlib.contextmanager
def dead_server(listens=False):
    """A port of our own, which refuses connections or never answers them."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        if listens:
            held.listen(50)
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def test_a_live_env_is_copied_and_left_alone(site):
    install_tool(site)
    before, new = fingerprints(site.prefix), site.team / "a new one"
    restore(site, site.prefix, new.name)
    assert_tool_works(site, new)
    assert list(new.glob("lib/*/*/tool/__pycache__/more.*.pyc"))
    assert fingerprints(site.prefix) == before
    assert {one[2] for one in before.values()}.isdisjoint(one[2] for one in fingerprints(new).values())


def test_damage_is_restored_offline_but_a_pristine_file_needs_another_source(site):
    install_tool(site)
    rewrite(site.site_packages / "tool/__init__.py", "raise ImportError('edited')\n")
    (site.site_packages / "tool/more.py").unlink()
    restore(site, site.prefix)
    assert "edited" in site.run(site.team / "new/bin/tool", check=False).stderr
    assert not list(site.team.glob("new/lib/*/*/tool/more.py"))
    assert "tool 1.0 (pip)" in restore(site, site.prefix, "clean", "--pristine", expect=2).err


@pytest.mark.thorough
@pytest.mark.parametrize(
    "path", ["../../../bin/tool", "../../../share/tool/table", "tool/more.py", "sitecustomize.pyc"]
)
def test_a_file_that_was_changed_with_its_record_is_not_copied(site, path):
    install_tool(site)
    site.env("snapshot", site.prefix, "-o", "it.snapshot")
    rewrite(site.site_packages / path, "")
    record = site.site_packages / "tool-1.0.dist-info/RECORD"
    empty = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
    record.write_text(record.read_text() + ",".join(record_row(path, empty, 0)) + "\n")
    assert "tool 1.0 (pip)" in restore(site, "it.snapshot", expect=2).err
    wheel(site.wheels, "tool", "1.0", TOOL)
    restore(site, "it.snapshot")
    assert_tool_works(site, site.team / "new")


@pytest.mark.thorough
def test_another_env_serves_if_only_its_prefix_differs(site):
    install_tool(site)
    site.env("snapshot", site.prefix, "-o", "it.snapshot")
    restore(site, site.prefix, "other")
    shutil.rmtree(site.prefix)
    archive, read = open_file(str(site.root / "it.snapshot")), {}
    sources = PipSources(archive, [str(site.team / "other")], str(site.root), SimpleNamespace(heartbeat=Heartbeat()))

    def copy(reader):
        read.update({file.path: b"".join(file.chunks) for file in reader.files(None)})

    assert sources.take(archive.snapshot.pip[0], copy) == ""
    assert read["share/tool/table"] == b"1 2 3\n" and b"/other/bin/python" in read["bin/tool"]


def test_no_link_leads_out_of_a_source(tmp_path):
    rewrite(tmp_path / "private/key", "secret")
    rewrite(tmp_path / "env/lib/a", "a")
    for name, target in {"lib64": "lib", "b": "lib/a", "out": "../private", "key": "../private/key"}.items():
        (tmp_path / "env" / name).symlink_to(target)
    os.mkfifo(tmp_path / "env/pipe")
    with SourceFolder(str(tmp_path / "env")) as folder:
        assert folder.read("lib64/a") == folder.read("b") == b"a"
        for path in ("out/key", "key", "../private/key", "pipe", "lib"):
            with pytest.raises(Mismatch):
                folder.read(path)


def test_scripts_move_between_short_and_long_prefixes():
    script = b"#!/old/bin/python3.11 -E\nprint(1)\n"
    for prefix in ("/" + "long" * 40, "/with space"):
        assert relocated(script, prefix).startswith(b"#!/bin/sh\n'''exec' ")
        assert relocated(relocated(script, prefix), "/old") == script
    assert relocated(b"#!/usr/bin/python3\n", "/new") == b"#!/usr/bin/python3\n"


@pytest.mark.thorough
def test_a_package_comes_from_uvs_cache(site):
    install_tool(site, installer="uv")
    site.env("snapshot", site.prefix, "-o", "it.snapshot")
    rewrite(site.site_packages / "tool/more.py", "X = 2\n")
    restore(site, site.prefix, "clean", "--pristine")
    assert_tool_works(site, site.team / "clean", "uv")
    assert next(site.team.glob("clean/lib/*/*/tool/more.py")).read_text() == "X = 1\n"


class _Cacheable(http.server.SimpleHTTPRequestHandler):
    def end_headers(self):
        self.send_header("Cache-Control", "max-age=3600")
        super().end_headers()


@pytest.mark.thorough
def test_a_package_comes_from_pips_http_cache(site):
    handler = functools.partial(_Cacheable, directory=site.wheels)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        site.environment["PIP_FIND_LINKS"] = f"http://127.0.0.1:{server.server_port}/"
        install_tool(site, "--trusted-host", "127.0.0.1")
        server.shutdown()
    del site.environment["PIP_FIND_LINKS"]
    site.env("snapshot", site.prefix, "-o", "it.snapshot")
    shutil.rmtree(site.prefix)
    restore(site, "it.snapshot")
    assert_tool_works(site, site.team / "new")


@pytest.mark.parametrize("tool", ["micromamba", pytest.param("conda", marks=pytest.mark.thorough)])
def test_an_extracted_conda_package_serves_while_it_is_intact(site, tool):
    program = need_micromamba() if tool == "micromamba" else need("/opt/provision-conda/bin/conda")
    channel = Channel(site.root / "channel")
    channel.add("data", "1.0", {"share/a": "a" * 300_000, "bin/run": "#!/bin/sh\n"}, links={"share/b": "a"})
    site.run(program, "create", "-yq", "--override-channels", "-c", channel.url, "-p", site.prefix, "data")
    site.env("snapshot", site.prefix, "-o", "it.snapshot")
    for archive in list(site.root.rglob("data-1.0-0.tar.bz2")):
        archive.unlink()
    restore(site, "it.snapshot", "new", "--executable", program)
    assert (site.team / "new/share/b").read_text() == "a" * 300_000 and os.access(site.team / "new/bin/run", os.X_OK)
    rewrite(next(site.home.rglob("data-1.0-0/share/a")), "b" * 300_000)
    assert "data 1.0 0 (conda)" in restore(site, "it.snapshot", "other", expect=2).err


def test_a_package_with_no_hash_may_be_a_tar_bz2(site):
    url = Channel(site.root / "channel").add("data", "1.0")
    need_micromamba()
    bare_env(site.prefix, {"data-1.0-0": ({}, {"url": url.replace(".tar.bz2", ".conda")})})
    assert restore(site, site.prefix, "new", "--json").json["differences"] == []
    assert json.loads((site.team / "new/conda-meta/data-1.0-0.json").read_text())["url"] == url


@pytest.mark.parametrize("listens", [False, pytest.param(True, marks=pytest.mark.thorough)])
def test_a_channel_that_cannot_be_reached_is_named_once(site, listens):
    with dead_server(listens) as server:
        bare_env(site.prefix, {f"p{n}-1-0": ({}, {"url": f"{server}/noarch/p{n}-1-0.conda"}) for n in range(5)})
        said = restore(site, site.prefix, expect=2).err
    assert said.count(server) == 1 and "can't be reached" in said and "p0 1" in said and "2 more" in said


@pytest.mark.thorough
@pytest.mark.parametrize("listens", [False, True])
def test_an_index_that_cannot_be_reached_is_named_once(venv_site, listens):
    site = venv_site
    site.env("snapshot", site.prefix, "-o", "it.snapshot")
    shutil.rmtree(site.prefix)
    with dead_server(listens) as server:
        index = {"PIP_NO_INDEX": "0", "PIP_INDEX_URL": server.replace("//", "//me:hunter2@") + "/simple"}
        said = restore(site, "it.snapshot", expect=2, PIP_FIND_LINKS=site.home, **index).err
        assert said.count(f"the index at {server} can't be reached") == 1
        assert "from versions" not in said and "hunter2" not in said and "alpha 1.0, beta 1.0, gamma 1.0" in said
        assert "can't be reached" in restore(site, "it.snapshot", "new", "--json", **index).json["warnings"][0]


def test_a_snapshot_with_packages_needs_nothing_else(conda_site):
    site = conda_site
    site.env("snapshot", site.prefix, "--with-packages", "--check-with", CHECK, "-o", "all.snapshot")
    site.env("diff", "all.snapshot", site.prefix)
    log = git(site.clone, "log", "--format=%H")
    for folder in (site.prefix, site.clone, site.home / "pkgs"):
        shutil.rmtree(folder)
    sources = [site.wheels, site.channel.folder, site.root / "server"]
    try:
        for folder in sources:
            folder.rename(f"{folder}.away")
        assert restore(site, "all.snapshot", "new", "--check-with", CHECK, "--json").json["check"]["passed"]
    finally:
        for folder in sources:
            os.rename(f"{folder}.away", folder)
    assert git(site.team / "new/src/mylib", "log", "--format=%H") == log


def test_what_cannot_be_included_is_said(site):
    bare_env(site.prefix, {"gone-1-0": ({}, {})})
    said = site.env("snapshot", site.prefix, "--with-packages", "--json", expect=3).json
    assert said["lacking"] == ["gone 1 0 (conda): its record has no URL"] and len(said["warnings"]) == 1
    assert open_file(str(site.root / said["file"])).snapshot.conda[0].name == "gone"


@pytest.mark.thorough
def test_the_module_writes_and_restores_a_large_file_on_the_target(site):
    site.run(base_python(), "-m", "venv", "--without-pip", site.prefix)
    site.pip("install", "--no-index", wheel(site.wheels, "tool", "1.0", TOOL))
    large = site.site_packages / "tool/weights"
    large.write_bytes(os.urandom(MAX_BYTES + (80 << 20)))
    digest = subprocess.run(["sha256sum", large], capture_output=True, text=True).stdout.split()[0]
    with open(site.site_packages / "tool-1.0.dist-info/RECORD", "a") as record:
        record.write(",".join(record_row("tool/weights", digest, None)) + "\n")
    tasks = [{"env_snapshot": {"prefix": str(site.prefix), "with_packages": "~/all.snapshot"}}]

    def run():
        (site.root / "play.yml").write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
        return provision("run", "play.yml", "-i", "localhost,", "-c", "local", cwd=site.root, **site.environment).out

    run()
    assert "changed=0" in run()
    site.env("snapshot", site.prefix, "--with-packages", "-o", "sent.snapshot")
    shutil.rmtree(site.prefix)
    tasks[:] = [{"env_restore": {"snapshot": "~/all.snapshot", "to": str(site.team / "there")}}]
    run()
    restore(site, "sent.snapshot", "here")
    for name in ("here", "there"):
        assert_tool_works(site, site.team / name)


def test_the_sample_of_format_2_restores_and_damage_to_it_is_noticed(site):
    need_micromamba()
    data = (SAMPLES / "format-2.snapshot").read_bytes()
    with zipfile.ZipFile(SAMPLES / "format-2.snapshot") as sample:
        inside = data.index(sample.read("packages/conda/data-1.0-0.tar.bz2")) + 20
    (site.root / "bad").write_bytes(data[:inside] + bytes([data[inside] ^ 1]) + data[inside + 1 :])
    assert "truncated or damaged" in restore(site, "bad", expect=2).err
    restore(site, SAMPLES / "format-2.snapshot")
    assert (site.team / "new/share/data/version").read_text() == "1.0"
