import pytest

from tests.safety.site import Site


@pytest.fixture
def site(tmp_path, lab, sshd):
    return lambda **account: Site(tmp_path, lab, sshd, **account)
