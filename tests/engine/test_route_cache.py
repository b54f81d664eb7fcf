"""A target's route is worked out once, and again whenever something that it depends on may have changed."""

import pytest

from provision.engine import route_cache
from tests.support.engine_harness import run
from tests.support.files import write_files

UMASK = "{shell: umask, register: seen}"


def umasks(folder, *tasks, variables="{provision_umask: '0027'}"):
    listed = "".join(f"  - {task}\n" for task in tasks)
    write_files(folder, {"play.yml": f"- hosts: all\n  gather_facts: false\n  vars: {variables}\n  tasks:\n{listed}"})
    tally = run(folder)[0]["one"]
    assert not tally.failed, tally.tasks
    return [task["result"]["stdout"] for task in tally.tasks if "stdout" in task["result"]]


def test_tasks_and_items_share_a_route(tmp_path, mocker):
    route_of = mocker.spy(route_cache, "route_of")
    assert umasks(tmp_path, UMASK, "{ping: , loop: [1, 2]}", UMASK) == ["0027", "0027"]
    assert route_of.call_count == 1


def test_the_route_follows_a_task_s_variables_and_what_tasks_set(tmp_path):
    own = "{shell: umask, vars: {provision_umask: '0077'}}"
    found = umasks(tmp_path, UMASK, own, UMASK, "set_fact: {provision_umask: '0007'}", UMASK)
    assert found == ["0027", "0077", "0027", "0007"]


def test_the_route_follows_a_variable_that_was_not_set(tmp_path):
    umasks(tmp_path, "ping:", "set_fact: {provision_state_dir: ~/other}", "copy: {dest: ~/f, content: x}")
    assert (tmp_path / "homes/one/other").is_dir()


def test_a_template_is_rendered_for_each_task(tmp_path):
    variables = """{provision_umask: "{{ lookup('file', 'PATH') }}"}""".replace("PATH", f"{tmp_path}/mask")
    write_files(tmp_path, {"mask": "0027"})
    rewrite = f"shell: echo 0077 > {tmp_path}/mask; umask"
    assert umasks(tmp_path, rewrite, "meta: clear_facts", UMASK, variables=variables) == ["0027", "0077"]


@pytest.mark.parametrize("port", ["22", "'{{ 22 }}'"])
def test_the_route_follows_keywords(tmp_path, mocker, port):
    route_of = mocker.spy(route_cache, "route_of")
    umasks(tmp_path, "{ping: , port: 2222}", f"{{ping: , port: {port}}}")
    assert [route.endpoint.port for route in route_of.spy_return_list] == [2222, 22]
