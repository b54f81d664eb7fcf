import pytest

from tests.support.needs import need_program
from tests.support.packages import need_micromamba


def say(text, **keywords):
    return {"shell": f'echo "{text}"', **keywords}


def said(outcome):
    return [task["result"]["stdout"] for task in outcome.only["tasks"] if "stdout" in task["result"]]


@pytest.fixture
def modules(target):
    need_program("/usr/share/lmod/lmod/libexec/lmod", "lmod")
    for name in ("cuda", "rust"):
        (target.home / "modules" / name).mkdir(parents=True)
        (target.home / f"modules/{name}/1.0.lua").write_text(f'append_path("LOADED", "{name}")\n')
    return {"MODULEPATH": str(target.home / "modules")}


def test_activations_add_up_and_each_runs_once_per_block(target, modules):
    (target.home / "it's.sh").write_text(
        "echo banner; echo x >> ~/count; set -eu; export A='a\n$b' B=script; unset GONE\n"
    )
    inner = {"block": [say("$LOADED $B"), say("$B", environment={"B": "task"})], "activate": {"modules": ["rust"]}}
    block = {
        "block": [say("$A ${GONE-gone}", loop=[1]), say("$A ${GONE-gone}"), inner, say("$LOADED")],
        "activate": {"source": "~/it's.sh", "modules": ["{{ 'cuda' }}/1.0"]},
        "environment": {**modules, "GONE": "here"},
    }
    assert said(target.play([block, say("[$A]")])) == ["a\n$b gone", "cuda:rust script", "task", "cuda", "[]"]
    assert (target.home / "count").read_text() == "x\n"


def test_a_block_stays_with_the_env_that_its_link_named(target, channel):
    conda = {"channels": [channel.url], "packages": ["hooked"], "executable": need_micromamba()}
    link = {"path": "~/prod", "state": "link", "force": True}
    tasks = [
        *({"conda_env": {"prefix": prefix, **conda}} for prefix in ("one", "two")),
        {"file": {**link, "src": "one"}},
        {"activate": {"env": "~/prod"}, "block": [{"file": {**link, "src": "two"}}, say("$HOOKED ${PATH%%:*}")]},
        say("$HOOKED", activate={"env": "~/prod"}),
    ]
    assert target.play(tasks, "--check").only["failed"] == 0
    assert said(target.play(tasks)) == [f"{target.home}/one {target.home}/one/bin", f"{target.home}/two"]


def test_a_preview_waits_for_a_script_that_an_earlier_task_writes(target):
    tasks = [{"copy": {"content": "export A=1", "dest": "s"}}, say("$A", activate={"source": "s"})]
    target.play(tasks, "--check")
    assert said(target.play(tasks)) == ["1"]


@pytest.mark.parametrize("flags", [[], ["--check"]])
def test_failures_say_what_is_wrong_and_run_nothing(target, modules, flags):
    (target.home / "fails").write_text("echo no licence >&2; false\n")
    (target.home / "exits").write_text("exit 0\n")
    wrong = {
        "fails failed:\nno licence": {"source": ["fails"]},
        "a script ended the shell": {"source": ["exits"]},
        "there is no script": {"source": ["missing"]},
        "cuda/9 can't be loaded:\nLmod has detected": {"modules": ["cuda/9"]},
        "there is no conda env or venv at": {"env": "~/missing"},
        "$UNSET is not set": {"env": "$UNSET/env"},
    }
    task = {"file": {"path": "ran", "state": "touch"}, "ignore_errors": True, "environment": modules}
    outcome = target.play([{**task, "activate": value} for value in wrong.values()], *flags)
    for reason, task in zip(wrong, outcome.only["tasks"], strict=True):
        assert reason in task["result"]["msg"]
    assert not (target.home / "ran").exists()


def test_a_misspelt_key_is_refused_before_connecting(target):
    error = target.play([say("", activate={"module": "cuda"})], expect=1).err
    assert "play.yml:" in error and "did you mean 'modules'" in error


def test_umask_holds_for_modules_and_commands_within_its_block(target):
    inner = [{"shell": "touch a"}, {"copy": {"content": "", "dest": "b"}}, {"shell": "touch c", "umask": "0077"}]
    target.play([{"block": [{"block": inner, "umask": "0007"}, {"shell": "touch d"}], "umask": "{{ '022' }}"}])
    assert [(target.home / name).stat().st_mode & 0o777 for name in "abcd"] == [0o660, 0o660, 0o600, 0o644]
