import pytest

from tests.support.release_site import ReleaseSite


@pytest.fixture
def team(lab, sshd, tmp_path):
    return ReleaseSite(lab, sshd, tmp_path)
