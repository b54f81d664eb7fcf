"""An env's check sees the same variables as a task under `activate`."""

from tests.support.env_sites import bare_env, rewrite

CHECK = 'test "$FROM_FOLDER $FROM_STATE $FROM_HOOK ${REMOVED-unset}" = "a b ab unset"'


def test_a_check_passes_under_promote_as_under_activate(target):
    env = bare_env(target.home / "env")
    rewrite(env / "etc/conda/env_vars.d/package.json", '{"FROM_FOLDER": "a"}')
    rewrite(env / "conda-meta/state", '{"env_vars": {"FROM_STATE": "b", "REMOVED": "***unset***"}}')
    rewrite(env / "etc/conda/activate.d/hook.sh", "set -eu; export FROM_HOOK=$FROM_FOLDER$FROM_STATE")
    promote = {"prefix": "~/env", "as": "~/prod", "check_with": CHECK}
    target.play([{"shell": CHECK, "activate": {"env": "~/env"}}, {"env_promote": promote}])
    assert (target.home / "prod").resolve() == env


def test_a_hook_that_ends_the_shell_does_not_pass_the_check(target):
    rewrite(bare_env(target.home / "env") / "etc/conda/activate.d/hook.sh", "exit 0")
    message = target.fails("env_promote", prefix="~/env", check_with="false", **{"as": "~/prod"})
    assert "a script ended the shell" in message and not (target.home / "prod").exists()


def test_a_check_can_call_a_function_that_a_hook_defines(target):
    rewrite(bare_env(target.home / "env") / "etc/conda/activate.d/hook.sh", "smoke() { touch ~/ran; }")
    target.does("env_promote", prefix="~/env", check_with="smoke", **{"as": "~/prod"})
    assert (target.home / "ran").exists()
