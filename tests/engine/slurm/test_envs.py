"""Envs are downloaded on the login node, and built and checked in a job."""

import shutil
import subprocess

import pytest

from tests.support.packages import base_python, commit, project, wheel

NOTE_NODE = 'echo "${SLURMD_NODENAME:-login}" >> ~/checked'


@pytest.mark.thorough
def test_an_env_is_built_restored_and_checked_on_compute_nodes(cluster, tmp_path):
    home, wheels = cluster.me.home, cluster.lab.folder(mode=0o755)
    wheel(wheels, "speedups", "1.0")
    commit(project(tmp_path / "apex", "apex", "0.1", requires=["speedups"]))
    shutil.copytree(tmp_path / "apex", home / "apex")
    subprocess.run(["chown", "-R", f"{cluster.me.uid}:{cluster.me.gid}", home / "apex"], check=True)
    cluster.me.write(".config/pip/pip.conf", f"[global]\nno-index = true\nfind-links = {wheels}\n")
    cluster.me.write("site.sh", 'export BUILD_FLAVOUR="${SLURMD_NODENAME:-login}"\n')
    described = {
        "python": base_python(),
        "source": ["~/site.sh"],
        "clones": [{"name": "apex", "repo": str(home / "apex"), "editable": False, "build": True}],
        "checks": [NOTE_NODE, "python -c 'import apex_build, speedups; print(apex_build.FLAVOUR)' > ~/built"],
        "checks_slurm": {"partition": "second"},
    }
    cluster.configure(slurm={"partition": "first"}, vars={**cluster.cluster["vars"], "prod_env": described})

    def jobs():
        return len(cluster.slurm.run("squeue", "-h", "-t", "all", "-u", cluster.me.name, "-o", "%i").split())

    cluster.provision("run", "prod-env.yml")
    assert ((home / "built").read_text(), jobs()) == ("n1\n", 2)

    restore = ["env", "restore", cluster.area / "conda/prod", "--check-with", NOTE_NODE, "--to"]
    cluster.provision(*restore, "~/copy")
    cluster.provision(*restore, "~/here", "--slurm", "false")
    cluster.provision(
        "env", "promote", "~/copy", "--as", "~/env", "--check-with", NOTE_NODE, "--slurm=partition=second"
    )
    assert ((home / "checked").read_text().split(), jobs()) == (["n2", "n1", "login", "n2"], 4)
    assert "did you mean 'cpus'" in cluster.provision(*restore, "~/no", "--slurm", "cpu=2", expect=1).err
    assert cluster.jobs() == []


@pytest.mark.thorough
def test_all_trials_of_a_bisect_run_in_one_job(cluster):
    home, wheels = cluster.me.home, cluster.lab.folder(mode=0o755)
    for name, version in ((name, version) for name in "ab" for version in ("1.0", "2.0")):
        wheel(wheels, name, version)
    cluster.me.write(".config/pip/pip.conf", f"[global]\nno-index = true\nfind-links = {wheels}\n")
    install = f"{base_python()} -m venv ~/env && ~/env/bin/pip install -q"
    cluster.slurm.sshd.run(cluster.me, f"{install} a==1.0 b==1.0")
    cluster.provision("env", "snapshot", "~/env", "--check-with", "true")
    cluster.slurm.sshd.run(cluster.me, "~/env/bin/pip install -q a==2.0 b==2.0")
    check = """echo "$SLURMD_NODENAME $SLURM_JOB_ID" >> ~/checked; python -c 'import b; assert b.VERSION < "2"'"""

    bisect = ["env", "bisect", "~/env@last-good", "~/env", "--check-with", check, "--json"]
    found = cluster.provision(*bisect, "--slurm", "partition=second", expect=3).json

    runs = (home / "checked").read_text().splitlines()
    assert ([one["name"] for one in found["culprits"]], len(runs)) == (["b"], found["trials"])
    assert (len(set(runs)), runs[0].split()[0], cluster.jobs()) == (1, "n2", [])
