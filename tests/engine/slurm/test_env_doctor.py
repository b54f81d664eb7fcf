"""The doctor on a compute node."""

import subprocess

import pytest

from tests.support.native import extension, install, library
from tests.support.packages import base_python


@pytest.mark.thorough
def test_a_library_that_only_a_compute_node_takes_from_elsewhere(cluster):
    home = cluster.me.home
    subprocess.run([base_python(), "-m", "venv", "--without-pip", home / "env"], check=True)
    [own] = home.glob("env/lib/python*/site-packages")
    good = library(home / "new/libdeep.so.1", "void two(void) {}", versions={"DEEP_2": "two"})
    library(home / "on-n1/libdeep.so.1", "void one(void) {}", versions={"DEEP_1": "one"})
    package = install(own, "app", "1.0", "from app import core", natives=["core.abi3.so"])
    extension(package / "core.abi3.so", "void two(void); two()", good, f"-Wl,--enable-new-dtags,-rpath,{good.parent}")
    with (home / "env/bin/activate").open("a") as script:
        script.write('export LD_LIBRARY_PATH="$HOME/on-$SLURMD_NODENAME"\n')
    subprocess.run(["chown", "-hR", f"{cluster.me.uid}:{cluster.me.gid}", home], check=True)
    cluster.configure(slurm={"partition": "first"})

    doctor = ["env", "doctor", "~/env", "--check-with", "python -c 'import app'"]
    assert cluster.provision(*doctor).out == "No findings.\n"
    assert "Nothing differs on the compute node" in cluster.provision(*doctor, "--slurm", "partition=second").out
    out = cluster.provision(*doctor, "--slurm", "true", expect=3).out
    assert f"-> {home}/on-n1/libdeep.so.1 (by LD_LIBRARY_PATH)" in out and "No findings" not in out
    assert "needs DEEP_2 of libdeep.so.1" in out and f"which {home}/env/bin/activate sets" in out
    assert cluster.jobs() == []
