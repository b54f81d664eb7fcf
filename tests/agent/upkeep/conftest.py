import pytest

from tests.support.needs import need_program, need_python36
from tests.support.team import Team


@pytest.fixture
def team(lab, sshd, tmp_path):
    return Team(lab, sshd, tmp_path, need_program("/usr/bin/python3", "python3"))


@pytest.fixture
def old_team(lab, sshd, tmp_path):
    """On Python 3.6."""
    return Team(lab, sshd, tmp_path, need_python36())


@pytest.fixture(params=["team", "old_team"], ids=["current", "3.6"])
def any_team(request):
    return request.getfixturevalue(request.param)
