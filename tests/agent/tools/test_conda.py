import hashlib
import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from provision.agent.failure import Failure
from provision.agent.tools.conda.env_files import read_description, read_yaml
from provision.agent.tools.conda.specs import parse_spec
from tests.support.local_target import tree
from tests.support.needs import need_conda_forge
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
    assert "unfinished; it was moved to" in target.does("conda_env", prefix="e", packages=["tool"], **conda).warnings[0]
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
        ("p >=1.2,<2.0a0", ["1.10"], ["2.0"]),
        ("p 3.11.*", ["3.11.4"], ["3.1"]),
        ("p 1.0|2.0", ["2.0"], ["3.0"]),
        ("p >=2022a", ["2026c"], []),
    ],
)
def test_specs(spec, admitted, refused):
    assert [version for version in admitted + refused if parse_spec(spec).admits(version, "cuda_0")] == admitted


_ASK_CONDA = """import json, sys
from conda.models.match_spec import MatchSpec
specs, versions = json.load(sys.stdin)
print(json.dumps({spec: [v for v in versions if MatchSpec(spec).version.match(v)] for spec in specs}))
"""


def test_versions_compare_as_in_real_conda():
    versions = ["1.1.1w", "1.1.1", "1.1_", "3", "3.0.13", "3.10", "2.0a0", "2.0.post1", "2.0.dev1", "2026c", "1!0.5"]
    versions += ["2.1", "2.1+cu118", "1.2_3"]
    bounds = ["1.1", "1.1.1w", "3.0", "3.1", "2.0a0", "2.0", "2.1", "2.1+cu118", "2022a"]
    signs = ["", "=", "==", "!=", "<", "<=", ">", ">="]
    specs = [f"p {sign}{bound}{end}" for sign in signs for bound in bounds for end in ("", ".*", "*")]
    python = Path(need_conda_forge("conda")).resolve().with_name("python")
    answers = subprocess.check_output([python, "-c", _ASK_CONDA], input=json.dumps([specs, versions]), text=True)
    assert {spec: [v for v in versions if parse_spec(spec).admits(v, "0")] for spec in specs} == json.loads(answers)


def test_a_spec_that_we_cannot_parse_is_left_to_the_solver():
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


TEXTS = st.text(" \n\t-:#,[]{}'\"&*!|>\\=é" + "ab" * 6, max_size=30)
VALUES = st.recursive(
    TEXTS, lambda inner: st.lists(inner) | st.dictionaries(st.text("ab: #(", min_size=1), inner), max_leaves=8
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None, phases=[Phase.generate])
@given(VALUES, st.sampled_from([None, True, False]), st.sampled_from([None, '"', "'"]), st.sampled_from([8, 80]))
def test_whatever_a_real_library_writes_is_read_back(value, flow, quotes, width):
    wanted = {"one": value, "again": value}
    text = yaml.safe_dump(wanted, default_flow_style=flow, default_style=quotes, width=width, allow_unicode=True)
    assert read_yaml("e.yml", text) == yaml.safe_load(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_environment_file_as_people_write_them(encoding):
    text = """%YAML 1.1
--- # for the course
shared: &shared {name: other, channels: [a,
    b, ]}
<<: *shared
name: !!str course
dependencies:
  - &first python >=3.10,
    <4
  - sel(win): pywin32
  - sel(unix): make
  - sel(linux): [gcc, gxx]
  -
  - pip :
    - >-
      a
      ==1
    - -r base.txt
variables: {EMPTY: , URL: http://h/#x}
...
"""
    found = read_description("e.yml", text.replace("\n", "\r\n").encode(encoding))
    assert found[:4] == (["python >=3.10, <4", "make", "gcc", "gxx"], ["a", "b"], [], ["a ==1", "-r base.txt"])
    assert found[4:] == ({"EMPTY": "", "URL": "http://h/#x"}, "course")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("name: a\ndependencies: [a, b\n", "e.yml:3: expected `,` or `]`"),
        ("dependencies:\n  - a\n - b\n", "e.yml:3: expected `key: value` or `- item`, lined up"),
        ("dependencies:\n  - 'a\n", "e.yml:2: expected a value"),
        ("dependencies:\n  - sel(bsd): a\n", "got `sel(bsd):`"),
        ("dependencies: " + "[" * 5000, "fewer levels of nesting"),
    ],
    ids=range(5),
)
def test_a_broken_environment_file_is_refused_with_its_line(text, reason):
    with pytest.raises(Failure) as raised:
        read_description("e.yml", text.encode())
    assert reason in raised.value.message


@pytest.mark.parametrize("tool", ["conda", "micromamba"])
def test_the_tool_says_where_named_envs_are(target, channel, tool):
    """A site's wrapper can set what no file shows."""
    real, home = need_conda_forge(tool), target.home
    (home / "bin").mkdir()
    (home / "bin" / tool).write_text(f'#!/bin/sh\necho Welcome\nCONDA_ENVS_PATH=~/site exec {real} "$@"\n')
    (home / "bin" / tool).chmod(0o755)
    (home / ".conda").mkdir()
    (home / ".conda/.condarc").write_text("envs_dirs:\n  - ~/mine\n")
    for name in ("site/one", "mine/two"):
        (home / name / "conda-meta").mkdir(parents=True)
        (home / name / "conda-meta/tool-1.0-0.json").write_text("{}")
    task = {"packages": ["tool"], "channels": [channel.url], "executable": home / "bin" / tool}
    assert target.does("conda_env", changed=False, name="one", **task).result["prefix"] == f"{home}/site/one"
    task["executable"] = "none-is-loaded"
    assert target.does("conda_env", changed=False, name="two", **task).result["prefix"] == f"{home}/mine/two"
    show = {"command": "printenv CONDA_PREFIX", "activate": {"env": "one"}}
    outcome = target.play([{**show, "environment": {"PATH": f"{home}/bin:/usr/bin:/bin"}}])
    assert outcome.only["tasks"][0]["result"]["stdout"] == f"{home}/site/one"


def test_minicondas_terms_are_named_before_it_runs(target):
    """Its plug-in is only on Anaconda's own channel, so a script stands in."""
    (target.home / "conda").write_text(
        """#!/bin/sh
        [ $1 = config ] && exec echo '{"channels": ["defaults"]}'
        echo CondaToSNonInteractiveError: Terms of Service have not been accepted >&2; exit 1"""
    )
    (target.home / "i.sh").write_text(
        "mkdir -p $4/conda-meta; install -D ~/conda $4/bin/conda; : > $4/conda-meta/conda-anaconda-tos-0.2.1-0.json"
    )
    remedy = f"name other `channels`, such as conda-forge, or read the terms and run `{target.home}/m/bin/conda tos"
    assert remedy in target.does("conda_install", prefix="m", installer="i.sh").warnings[0]
    task = {"prefix": "e", "packages": ["python"], "executable": "m/bin/conda"}
    assert remedy in target.does("conda_env", check=True, **task).warnings[0]
    assert remedy in target.fails("conda_env", **task).splitlines()[0]
    assert target.does("conda_env", check=True, channels=["conda-forge"], **task).warnings == []
    (target.home / ".conda/tos/channel").mkdir(parents=True)
    (target.home / ".conda/tos/channel/1.json").write_text("{}")
    assert target.does("conda_env", check=True, **task).warnings == []
