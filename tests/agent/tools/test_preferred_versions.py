import pytest

from tests.support.needs import need_conda_forge
from tests.support.packages import Channel, base_python, need_micromamba, wheel


@pytest.mark.parametrize("tool", ["micromamba", pytest.param("conda", marks=pytest.mark.thorough)])
def test_only_the_builds_in_a_conflict_give_way(target, tmp_path, tool):
    channel = Channel(tmp_path / "channel")
    for version in ("1.0", "2.0"):
        for name, depends in {"base": [], "other": [], "mid": [f"base {version}"], "top": [f"base {version}"]}.items():
            channel.add(name, version, depends=depends)
    channel.add("withdrawn", "2.0")
    program = need_micromamba() if tool == "micromamba" else need_conda_forge("conda")
    prefer = [f"{name}=1.0=0" for name in ("base", "other", "mid", "top", "withdrawn", "unneeded")]
    given = {"prefix": "~/env", "channels": [channel.url], "executable": program, "prefer": prefer}
    reply = target.does("conda_env", packages=["top=2", "mid", "other", "withdrawn"], **given)
    assert sorted(reply.result["installed"]) == [
        "base=2.0=0",
        "mid=2.0=0",
        "other=1.0=0",
        "top=2.0=0",
        "withdrawn=2.0=0",
    ]
    assert "mid could not stay at 1.0, and is now 2.0" in reply.warnings
    assert "env_upgrade=all" in target.fails("conda_env", packages=["nothing"], **given)


@pytest.mark.thorough
def test_pip_keeps_what_an_earlier_task_chose(make_target, tmp_path):
    for version in ("1.0", "2.0", "3.0"):
        wheel(tmp_path / "offered", "lib", version)
    wheel(tmp_path / "offered", "app", "1.0", requires=["lib"])
    target = make_target(PIP_FIND_LINKS=str(tmp_path / "offered"))
    given = {"virtualenv": "~/v", "virtualenv_python": base_python(), "prefer": ["lib==2.0", "app==0.5"]}
    for names, expected in ((["lib==1.0"], "1.0"), (["app"], "1.0"), (["lib>1"], "2.0")):
        target.does("pip", name=names, **given)
        assert target.shell("v/bin/python", "-Bc", "import lib; print(lib.VERSION)") == expected
    assert "expected NAME==VERSION" in target.fails("pip", name="lib", prefer=["--index-url=x"])
