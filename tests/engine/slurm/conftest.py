import pytest

from tests.lab.slurm import Slurm
from tests.support.slurm_cluster import Cluster
from tests.support.waiting import wait_until

PARTITIONS = """
PartitionName=first Nodes=n1
PartitionName=second Nodes=n2
PartitionName=short Nodes=n3 MaxTime=10
"""


@pytest.fixture(scope="session")
def three_nodes(lab):
    with Slurm(lab, nodes=3, config=PARTITIONS, gpus=1) as started:
        yield started


@pytest.fixture
def cluster(lab, three_nodes, tmp_path):
    yield Cluster(lab, three_nodes, tmp_path)
    if left := [job.id for job in three_nodes.jobs()]:
        three_nodes.run("scancel", *left)
        wait_until(lambda: not three_nodes.jobs())
