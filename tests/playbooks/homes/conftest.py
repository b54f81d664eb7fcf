import functools

import pytest

from tests.lab.fixtures import start_lab
from tests.support.lived_in_home import Cluster, Home


@pytest.fixture(scope="session")
def lived_in_cluster():
    with start_lab() as lab:
        yield Cluster(lab)


@pytest.fixture
def make_home(tmp_path, lived_in_cluster):
    return functools.partial(Home, tmp_path, lived_in_cluster)
