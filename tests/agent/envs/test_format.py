"""Snapshot files are untrusted: bad ones are refused before any login, and none can write outside its prefix."""

import hashlib
import io
import json
import zipfile

import pytest

from provision.agent.envs.archive import pack, unpack
from provision.agent.failure import Failure
from tests.support.command import SAMPLES
from tests.support.env_sites import fingerprints

SAMPLE = SAMPLES / "format-1.snapshot"
_DIGEST = hashlib.sha256(b"x").hexdigest()


def written(**fields):
    manifest = {"type": "provision env snapshot", "format": 1, "prefix": "/old", "kind": "conda", **fields}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as file:
        file.writestr("snapshot.json", json.dumps(manifest))
        file.writestr(f"content/{_DIGEST}", b"x")
    return buffer.getvalue()


def stray(path, **more):
    return {"path": path, "state": "stray", "sha256": _DIGEST, "kept": True, "mode": 0o644, **more}


def test_the_sample_of_format_1_opens():
    archive = unpack(SAMPLE.read_bytes(), "sample")
    snapshot = archive.snapshot
    assert {package.name: package.version for package in snapshot.conda}["alpha"] == "1.0"
    assert [(p.name, p.origin, p.over) for p in snapshot.pip if p.name != "gamma"] == [
        *[("alpha", "index", "alpha"), ("beta", "index", ""), ("mylib", "editable", "")]
    ]
    [clone] = snapshot.clones
    assert clone.unpushed[0].endswith(" Add the core") and archive.contents[clone.bundle].startswith(b"# v2 git bundle")
    assert "+from mylib.local import main" in clone.patch
    assert [file.state for file in clone.files] == ["edited", "built", "untracked"]
    [edited] = [file for file in snapshot.files if file.state == "edited"]
    assert archive.contents[edited.sha256] == b"VERSION = 'edited'\n"
    assert unpack(pack(archive), "again") == archive


def test_no_cut_and_no_flipped_bit_passes_for_another_snapshot():
    data = SAMPLE.read_bytes()
    whole = unpack(data, "it")
    for index in range(0, len(data), 7):
        with pytest.raises(Failure):
            unpack(data[:index], "it")
        try:
            assert unpack(data[:index] + bytes([data[index] ^ 0x11]) + data[index + 1 :], "it") == whole
        except Failure as failure:
            assert failure.message.startswith("it ")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (written()[:-30], "is truncated or damaged"),
        (b"name: prod\ndependencies: [python]\n", "is not a snapshot"),
        (written(format=3), "has snapshot format 3, and this version reads 2; upgrade"),
    ],
    ids=["truncated", "foreign", "newer"],
)
def test_a_bad_file_is_refused_with_exit_1(site, data, message):
    (site.root / "bad").write_bytes(data)
    for command in (["diff", "bad", SAMPLE], ["restore", "bad", "--to", "new"]):
        assert f"bad {message}" in site.env(*command, expect=1).err
    assert not (site.root / "new").exists() and not list(site.home.iterdir())


_CLONE = {"name": "lib", "path": "/old/lib"}
_PIP = {"name": "lib", "version": "1", "record": "lib/lib-1.dist-info"}


@pytest.mark.parametrize(
    "fields",
    [
        *({"files": [stray(path)]} for path in ("../x", "/x", "a/../../x", "", ".", "a\0")),
        {"links": {"../x": "y"}},
        {"places": {"/old": "../x"}},
        {"clones": [{**_CLONE, "name": "../../x"}]},
        {"clones": [{**_CLONE, "files": [stray(".git/hooks/post-checkout")]}]},
        {"clones": [{**_CLONE, "remote": "--upload-pack=x"}]},
        {"clones": [{**_CLONE, "commit": "--orphan=x"}]},
        {"pip": [{**_PIP, "name": "--target=x"}]},
        {"pip": [{**_PIP, "record": "../x.dist-info"}]},
        {"pip": [{**_PIP, "subdirectory": "../.."}]},
        {"pip": [{**_PIP, "files": [stray("../x")]}]},
        {"conda": [{"name": "../x", "version": "1", "build": "0"}]},
        {"files": [stray("x", mtime=10**18)]},
        {"files": [stray("x", kept="yes")]},
        {"files": {}},
        {"format": "1"},
    ],
    ids=str,
)
def test_unsafe_values_are_refused(fields):
    with pytest.raises(Failure, match="is not a valid snapshot"):
        unpack(written(**fields), "it")


def test_fields_of_a_later_release_are_ignored():
    assert unpack(written(novelty=1, files=[stray("x", novelty=2)]), "it").snapshot.files[0].path == "x"


@pytest.mark.parametrize("victim", ["out/kept", "out/new/deeper"])
@pytest.mark.parametrize("state", ["stray", "missing", "closed"])
def test_a_restore_writes_through_no_link(site, state, victim):
    (site.team / "kept").write_text("mine")
    before = fingerprints(site.team)
    (site.root / "it").write_bytes(written(links={"out": str(site.team)}, files=[stray(victim, state=state)]))
    assert "a link in its path" in site.env("restore", "it", "--to", "new", "--executable", "true", expect=2).err
    assert fingerprints(site.team) == before


def test_a_file_in_the_place_of_a_link_replaces_the_link(site):
    (site.team / "kept").write_text("mine")
    (site.root / "it").write_bytes(written(links={"out": str(site.team / "kept")}, files=[stray("out")]))
    site.env("restore", "it", "--to", "new", "--executable", "true")
    assert ((site.team / "kept").read_text(), (site.root / "new/out").read_text()) == ("mine", "x")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["diff", "typo.snapshot", "prod"], "there is no file typo.snapshot here"),
        (["diff", "prod@2030-13-01", "prod"], "2030-13-01 is not a date"),
        (["snapshot", "prod", "-o", "thesis.tex"], "thesis.tex exists and is not a snapshot"),
        (["snapshot", "prod", "-o", "no/it.snapshot"], "is not a folder"),
        (["-i", "a.invalid,b.invalid", "doctor", "prod"], "needs exactly one target"),
        (["doctor", ""], "a path is empty"),
    ],
)
def test_bad_arguments_touch_no_target(site, arguments, message):
    (site.root / "thesis.tex").write_text("x")
    assert message in site.env(*arguments, expect=1).err
    assert not list(site.home.iterdir())
