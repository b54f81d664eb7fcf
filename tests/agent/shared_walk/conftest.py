import pytest

from tests.support.nightly_site import NightlySite


@pytest.fixture
def site(lab, sshd, tmp_path):
    return NightlySite(lab, sshd, tmp_path)
