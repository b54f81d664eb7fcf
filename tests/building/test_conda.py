import hashlib
import os

import pytest
import yaml

from provision.agent.installers.conda_files import read_yaml
from provision.agent.installers.conda_specs import parse_spec
from tests.building.target import tree
from tests.support.packages import Channel, need_micromamba


@pytest.fixture
def conda(channel):
    return {"channels": [channel.url], "executable": need_micromamba()}


def test_packages_are_installed_updated_and_removed(target, conda):
    task = {"prefix": "envs/e", **conda}
    assert target.converges("conda_env", **task, packages=["tool=1"]).result["installed"] == [
        "libtool=1.0=0",
        "tool=1.0=0",
    ]
    target.does("conda_env", changed=False, **task, packages=["tool"])
    result = target.does("conda_env", **task, packages=["tool"], state="latest").result
    assert (result["installed"], result["removed"]) == (["tool=2.0=0"], ["tool=1.0=0"])
    target.does("conda_env", changed=False, **task, packages=["tool"], state="latest")
    target.converges("conda_env", **task, packages=["tool<2"])
    assert "tool=1.0=0" in target.converges("conda_env", **task, packages=["tool"], state="absent").result["removed"]


def test_a_failed_solve_shows_why_and_leaves_all_as_it_was(target, conda):
    assert "tool =9" in target.fails("conda_env", prefix="e", packages=["tool=9"], **conda)
    assert not [name for name in os.listdir(target.home) if name == "e" or "provision" in name]
    target.does("conda_env", prefix="e", packages=["tool"], **conda)
    before = tree(target.home / "e")
    assert "nothing" in target.fails("conda_env", prefix="e", packages=["nothing"], **conda)
    assert tree(target.home / "e") == before


def test_environment_yml_with_pip_packages(make_target, channel):
    need_micromamba()
    target = make_target(CONDA_ENVS_PATH="~/mine")
    wanted = {
        "name": "course",
        "channels": [channel.url],
        "dependencies": ["python", {"pip": ["demo==1.0", "-r r.txt"]}],
    }
    (target.home / "d").mkdir()
    (target.home / "d/environment.yml").write_text(yaml.safe_dump(wanted))
    (target.home / "d/r.txt").write_text("helper\n")
    assert target.converges("conda_env", file="d/environment.yml").result["prefix"] == f"{target.home}/mine/course"
    assert (
        target.shell(target.home / "mine/course/bin/python", "-c", "import demo, helper; print(demo.VERSION)") == "1.0"
    )


def test_an_explicit_list_and_a_package_that_is_gone(target, tmp_path):
    channel, task = Channel(tmp_path / "channel"), {"file": "lock", "executable": need_micromamba()}
    urls = [channel.add(name, "1.0") for name in ("a", "b")]
    digest = hashlib.md5((channel.folder / channel.subdir / "a-1.0-0.tar.bz2").read_bytes()).hexdigest()
    (target.home / "lock").write_text(f"@EXPLICIT\n{urls[0]}#{digest}\n")
    target.converges("conda_env", prefix="e", **task)
    (target.home / "lock").write_text("\n".join(["@EXPLICIT", *urls]))
    channel.remove("b", "1.0")
    assert "b-1.0-0" in target.fails("conda_env", prefix="f", **task)
    assert not (target.home / "f").exists()


def test_what_a_killed_run_left_is_set_aside_and_built_again(target, conda):
    (target.home / "e/conda-meta").mkdir(parents=True)
    (target.home / "e/conda-meta/tool-2.0-0.json").write_text("{}")
    (target.home / ".e.provision-unfinished").touch()
    assert "half made" in target.does("conda_env", prefix="e", packages=["tool"], **conda).warnings[0]
    assert (target.home / "e/share/tool/version").exists()
    assert len(list(target.home.glob("e.unfinished-*/conda-meta/tool-2.0-0.json"))) == 1
    target.does("conda_env", changed=False, prefix="e", packages=["tool"], **conda)


def test_an_installer_is_downloaded_verified_and_tidied_away(target, server):
    script = (
        f'case $0 in *.sh) mkdir -p "$4/bin" "$4/conda-meta"; ln -s {need_micromamba()} "$4/bin" ;; esac\n'.encode()
    )
    sums = server.serve("/sum", hashlib.sha256(script).hexdigest().encode())
    task = {"prefix": "opt/conda", "installer": server.serve("/Miniforge", script), "checksum": f"sha256:{sums}"}
    assert target.converges("conda_install", **task).result["executable"] == f"{target.home}/opt/conda/bin/micromamba"
    assert os.listdir(target.home / "opt") == ["conda"]


@pytest.mark.parametrize(
    ("spec", "admitted", "refused"),
    [
        ("p=3.1", ["3.1", "3.1.9"], ["3.10", "3.11.2"]),
        ("p==1.8", ["1.8", "1.8.0"], ["1.8.1"]),
        ("p 1.8", ["1.8"], ["1.8.1"]),
        ("p 1.8.*", ["1.8", "1.8.1"], ["1.80"]),
        ("p >= 1.9, <2", ["1.10", "2.0rc1", "2.0.dev0"], ["1.9a1", "2.0", "2.0.post1", "1!1.9"]),
        ("p<1|>2", ["0.9", "2.1"], ["1.5"]),
        ("p!=1.5.*", ["1.6"], ["1.5.2"]),
        ("p~=1.4.2", ["1.4.5"], ["1.5", "1.4.1"]),
        ("P=1.8=cuda*", ["1.8"], ["1.8.1"]),
        ("p=1.8=cpu*", [], ["1.8"]),
        ("p=*=cuda_0", ["7"], []),
    ],
)
def test_specs(spec, admitted, refused):
    assert [version for version in admitted + refused if parse_spec(spec).admits(version, "cuda_0")] == admitted


def test_a_spec_beyond_us_is_left_to_the_solver():
    assert [parse_spec(text) for text in ("p[build=x]", "p(>1)", "https://example.org/p-1-0.conda")] == [None] * 3


def test_condas_yaml_is_read_as_a_real_parser_reads_it():
    text = """---
name: "my env"  # comment
channels: [conda-forge, 'file:///a,b']
dependencies:
  - pytorch::pytorch >=2
  -   pip:
      - "a; python_version < '4'"
      - b @ git+https://example.org/b.git#egg=b

  - pip
variables:
    A: x y
"""
    assert read_yaml("e.yml", text) == yaml.load(text, yaml.BaseLoader)
