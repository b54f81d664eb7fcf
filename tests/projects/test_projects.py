"""Whole projects over SSH, held to what ansible-playbook did with them (`make record`)."""

import pytest

from tests.support import whole_projects


@pytest.mark.one_in(5)
@pytest.mark.parametrize("name", whole_projects.names())
def test_same_statuses_and_trees_as_ansible(name):
    with whole_projects.staged(name) as project:
        for arguments, expected in zip(project.runs, whole_projects.recorded(name), strict=True):
            outcome, done = project.run_provision(arguments)
            assert outcome == expected, done.err
