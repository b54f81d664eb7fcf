import pytest

from tests.lab.lab import Lab
from tests.lab.slurm import Slurm
from tests.support.needs import need_program, need_root


def _start_lab():
    need_root()
    need_program("sshd", "openssh-server")
    need_program("ssh", "openssh-client")
    need_program("unshare", "util-linux")
    try:
        return Lab(quick_handshakes=True)
    except RuntimeError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def lab():
    with _start_lab() as started:
        yield started


@pytest.fixture
def own_lab():
    """For a test that needs fixed account names, or mounts over something that others use."""
    with _start_lab() as started:
        yield started


@pytest.fixture(scope="session")
def sshd(lab):
    """A server with default limits that takes keys only."""
    return lab.sshd()


@pytest.fixture
def account(lab):
    return lab.account()


@pytest.fixture(scope="module")
def slurm(lab):
    """A cluster of one node, with its own `slurm.sshd`."""
    with Slurm(lab) as started:
        yield started
