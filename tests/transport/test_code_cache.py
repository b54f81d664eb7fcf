"""The agent's packed code is kept between commands, and is never used once it may be wrong."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from provision.transport import code_cache
from provision.transport.code_cache import CodeCache
from tests.support.files import write_files


@pytest.fixture
def folder(monkeypatch):
    with tempfile.TemporaryDirectory(prefix="run-", dir="/tmp") as runtime:
        monkeypatch.setenv("XDG_RUNTIME_DIR", runtime)
        yield Path(runtime, "provision")


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.setattr(code_cache, "SETTLING_SECONDS", -1)
    write_files(tmp_path, {"one.py": "a = 1\n", "inner/two.py": "b = 2\n"})
    return tmp_path


def in_a_new_command(package, made):
    cache = CodeCache([str(package)])
    found = cache.get("key", lambda: made)
    cache.save()
    return found


def replace_unnoticeably(package):
    """With the same size and modification time, as an installer that fixes timestamps does."""
    old, new = package / "inner/two.py", package / "new"
    new.write_text("b = 3\n")
    os.utime(new, ns=(old.stat().st_atime_ns, old.stat().st_mtime_ns))
    new.rename(old)


@pytest.mark.parametrize(
    "change",
    [
        replace_unnoticeably,
        lambda package: (package / "inner/three.py").touch(),
        lambda package: (package / "one.py").unlink(),
    ],
)
def test_it_is_used_until_a_source_changes(folder, package, change):
    assert [in_a_new_command(package, made) for made in ("old", "new")] == ["old", "old"]
    change(package)
    assert [in_a_new_command(package, made) for made in ("new", "newer")] == ["new", "new"]


def test_nothing_is_kept_of_sources_that_have_just_changed(folder, package, monkeypatch):
    monkeypatch.setattr(code_cache, "SETTLING_SECONDS", 3600)
    assert [in_a_new_command(package, made) for made in ("old", "new")] == ["old", "new"]


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-2], lambda data: data.replace(b"old", b"odd")]
)
def test_a_damaged_file_is_replaced(folder, package, damage):
    in_a_new_command(package, "old")
    [file] = folder.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert [in_a_new_command(package, made) for made in ("new", "newer")] == ["new", "new"]


def test_a_folder_that_others_can_write_is_not_used(folder, package):
    in_a_new_command(package, "old")
    folder.chmod(0o770)
    assert [in_a_new_command(package, made) for made in ("new", "newer")] == ["new", "newer"]


def test_a_full_folder_costs_only_time(folder, package):
    in_a_new_command(package, "old")
    [file] = folder.iterdir()
    cache = CodeCache([str(package)])
    file.unlink()
    file.symlink_to("/dev/full")
    cache.get("other", lambda: "more")
    cache.save()
    assert not list(folder.iterdir()) and in_a_new_command(package, "new") == "new"


def test_only_a_few_installations_are_kept(folder, package):
    for number in range(code_cache.MAX_FILES + 2):
        write_files(package, {f"copy{number}/one.py": ""})
        in_a_new_command(package / f"copy{number}", number)
    assert len(list(folder.iterdir())) == code_cache.MAX_FILES


def test_a_second_command_sends_the_same_code_without_reading_it(folder):
    program = """
import marshal, zlib
from provision.agent.system.imports import code_of
from provision.transport import bundle, code_cache
code_cache.SETTLING_SECONDS = -1
files = marshal.loads(zlib.decompress(bundle.wire_pack(bundle.core(), True))[1:])
print(zlib.crc32(repr(files).encode()), len(files), code_of.cache_info().currsize)
"""
    first, second = (subprocess.check_output([sys.executable, "-c", program]).split() for _ in range(2))
    assert first[:2] == second[:2] and (first[2], second[2]) == (first[1], b"0")
