import pytest

from tests.support.bridge import BridgeProject


@pytest.fixture
def project(tmp_path):
    return BridgeProject(tmp_path)
