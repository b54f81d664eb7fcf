"""The fixtures that several folders of tests use. Those that start daemons are in tests/lab."""

import os
import sys

import pytest

from tests.support.http_server import Server
from tests.support.local_target import Target
from tests.support.packages import Channel, wheel
from tests.support.ssh_site import Site


@pytest.fixture(scope="session")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    for name, version in (("demo", "1.0"), ("demo", "2.0"), ("helper", "1.0"), ("speedups", "1.0")):
        wheel(folder, name, version)
    wheel(folder, "app", "1.0", requires=["helper>=1", "never; python_version<'3'"], extras={"fast": ["speedups"]})
    return folder


@pytest.fixture(scope="session")
def channel(tmp_path_factory):
    channel = Channel(tmp_path_factory.mktemp("channel"))
    channel.add_python()
    for version in ("1.0", "2.0"):
        channel.add("tool", version, depends=["libtool"])
    channel.add("libtool", "1.0")
    channel.add("hooked", "1.0", {"etc/conda/activate.d/hook.sh": 'export HOOKED="$CONDA_PREFIX"\n'})
    return channel


@pytest.fixture
def make_target(tmp_path, wheels):
    """The agent runs on the oldest Python that we have."""
    made = []

    def make(python=None, **environment):
        python = python or os.environ.get("PROVISION_TEST_PYTHON36") or sys.executable
        made.append(Target(tmp_path.resolve(), python, wheels, **environment))
        return made[-1]

    yield make
    for target in made:
        target.close()


@pytest.fixture
def target(make_target):
    return make_target()


@pytest.fixture
def server():
    with Server() as server:
        yield server


@pytest.fixture
def site(tmp_path, lab, sshd):
    return lambda **account: Site(tmp_path, lab, sshd, **account)
