"""Keywords and meta actions whose effects the recorded scenarios can't show."""

import pytest

from tests.support import engine_harness
from tests.support.files import write_files


def statuses(folder, tasks, second_play="", inventory="one,"):
    plays = [f"- {{hosts: all, gather_facts: false, tasks: [{part}]}}\n" for part in (tasks, second_play)]
    write_files(folder, {"play.yml": "".join(plays)})
    targets, _ = engine_harness.run(folder, inventory=inventory)
    return [(task["status"], task["result"].get("msg")) for task in targets["one"].tasks]


def test_become_exe_is_run_in_place_of_sudo(tmp_path):
    program = tmp_path / "own-sudo"
    program.write_text(
        f'#!/bin/sh\necho "$1" > {tmp_path}/said\nwhile [ "$1" != -- ]; do shift; done\nshift\nexec "$@"\n'
    )
    program.chmod(0o755)
    task = f"{{ping: , become: true, become_user: nobody, become_exe: {program} --own}}"
    assert statuses(tmp_path, task) == [("ok", None)]
    assert (tmp_path / "said").read_text() == "--own\n"


def test_another_become_method_fails_and_never_falls_back_to_sudo(tmp_path):
    [(status, message)] = statuses(tmp_path, "{ping: , become: true, become_method: \"{{ 'su' }}\"}")
    assert status == "failed"
    assert "become_method: expected one of sudo" in message


@pytest.mark.filterwarnings("ignore::provision.source.yaml_reader.SourceWarning")
def test_failed_when_does_not_hide_an_argument_that_we_lack(tmp_path):
    [(status, message)] = statuses(tmp_path, "{stat: {path: x, get_selinux_context: true}, failed_when: false}")
    assert status == "failed"
    assert "'get_selinux_context' is not supported" in message


def test_a_lost_login_is_tried_again_once_its_error_is_cleared(tmp_path):
    write_files(tmp_path, {"hosts.ini": f"one ansible_python_interpreter={tmp_path}/python\ntwo\n"})
    install = f"{{file: {{src: /usr/bin/python3, dest: {tmp_path}/python, state: link}}}}"
    found = statuses(tmp_path, f"ping: , {install}, meta: clear_host_errors", "ping: ", "hosts.ini")
    assert found[-1] == ("ok", None)
