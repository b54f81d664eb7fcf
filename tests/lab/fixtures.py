import pytest

from tests.lab.lab import Lab
from tests.lab.nfs import Guest, NfsSite
from tests.lab.nfs.guest import PROGRAMS
from tests.lab.own_system import OwnSystemLab
from tests.lab.slurm import Slurm
from tests.support.needs import need_program, need_root


def start_lab(kind=Lab):
    need_root()
    need_program("sshd", "openssh-server")
    need_program("ssh", "openssh-client")
    need_program("unshare", "util-linux")
    try:
        return kind(quick_handshakes=True)
    except RuntimeError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def lab():
    with start_lab() as started:
        yield started


@pytest.fixture
def own_lab():
    """For a test that needs fixed account names, or mounts over something that others use."""
    with start_lab() as started:
        yield started


@pytest.fixture
def system_lab():
    """For a test that installs packages, adds accounts or starts services."""
    for program in ("apt-get", "sudo"):
        need_program(program, program.removesuffix("-get"))
    with start_lab(OwnSystemLab) as started:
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


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Tests on NFS take turns, so they start first, and the others run beside them."""
    items.sort(key=lambda item: "nfs_guest" not in item.fixturenames)


@pytest.fixture(scope="session")
def nfs_guest():
    need_root()
    for program, package in PROGRAMS.items():
        need_program(program, package)
    with Guest().held() as guest:
        yield guest


@pytest.fixture(params=["3", "4.2"], ids="nfs{}".format)
def nfs(request, nfs_guest):
    """Four login nodes that share homes over NFS. See tests/lab/nfs."""
    with nfs_guest.turn(), NfsSite(nfs_guest, request.param) as site:
        yield site
