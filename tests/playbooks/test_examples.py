"""Each inventory in inventory/examples/, against real accounts, sshd and Slurm in the shape of its site."""

import contextlib
import json
import os
import re
import shutil
import subprocess

import pytest

from provision.sandbox.scripts import CLOUD_SDK, CONDA_INSTALLER, DEFAULT_PROJECT, SKELETON_BASHRC, SKELETON_PROFILE
from tests.lab.slurm import Slurm
from tests.lab.sshd import Sshd
from tests.support.example_site import ExampleSite, login_variables, own, submit
from tests.support.manual import blocks_in, lines_not_printed, run_page
from tests.support.needs import need_program
from tests.support.packages import Channel, need_micromamba, wheel
from tests.support.project import CHECKOUT, changed
from tests.support.sandboxed import Sandboxed

INSTALLER = "https://conda.example.org/Miniconda3-Linux-x86_64.sh"

CLOUD_VARIABLES = """
NCCL_DEBUG=INFO NCCL_TREE_THRESHOLD=0 NCCL_PROTO=simple NCCL_IBEXT_DISABLE=1 NCCL_SOCKET_IFNAME=^docker0,lo
FI_PROVIDER=efa FI_EFA_FORK_SAFE=1 FI_EFA_USE_DEVICE_RDMA=1 FI_EFA_ENABLE_SHM_TRANSFER=0 FI_EFA_TX_MIN_CREDITS=64
OMPI_MCA_btl=^openib OMPI_MCA_mtl_base_verbose=1 PYTHONFAULTHANDLER=1 MASTER_PORT=12802 MASTER_ADDR=n1
COUNT_NODE=2 WORLD_SIZE=16 SLURM_JOB_PARTITION=gpu SLURM_JOB_ACCOUNT=research
"""

# Leaves the real micromamba, and as much of conda's shell function as activation needs.
MICROMAMBA_INSTALLER = """\
for prefix; do :; done
mkdir -p "$prefix/bin" "$prefix/conda-meta" "$prefix/etc/profile.d" && cd "$prefix" || exit
: >conda-meta/history
ln -s {micromamba} bin/micromamba
cat >etc/profile.d/conda.sh <<END
conda() {{ eval "\\$($prefix/bin/micromamba shell activate -s bash -p "$prefix\\${{2:+/envs/\\$2}}")"; }}
END
"""


@pytest.fixture
def lab(own_lab):
    return own_lab


def person(lab, name, **settings):
    account = lab.account(name, **settings)
    account.write(".bashrc", SKELETON_BASHRC)
    account.write(".profile", SKELETON_PROFILE)
    return account


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def variables_by_rank(output):
    tasks = [json.loads(line) for line in output.splitlines()]
    return sorted(tasks, key=lambda task: int(task["RANK"]))


def printing_variables(*names):
    words = ", ".join(f'"{name}": "${name}"' for name in names).replace('"', '\\"')
    return ["sh", "-c", f'echo "{{{words}}}"']


def test_no_example_is_loaded_by_default_and_each_is_tested(tmp_path):
    assert "example.org" not in Sandboxed(tmp_path).provision("inventory").stdout
    examples = {path.stem for path in (CHECKOUT / "inventory/examples").iterdir()}
    assert {name for name in examples if f"test_{name}" not in globals()} == set()


@pytest.mark.thorough
def test_team(tmp_path):
    def general(lines):
        varying = r"\S*/work/team|\d{4}-\d\d-\d\d|[\d.]+ (scanned|fixed|MiB|inodes)"
        return [re.sub(varying, "_", line).split() for line in lines if not re.match(r"    (?!Holds)", line)]

    printed = run_page("team.md", tmp_path)
    assert lines_not_printed("team.md", printed) == []
    status = [block for kind, block in blocks_in("team.md") if kind == "text"][-1]
    assert general(printed[-1].splitlines()) == general(status.splitlines())
    for user, is_current in (("lead", False), ("postdoc", True), ("student", True)):
        home = tmp_path / ".sandbox/alpha/home" / user
        assert (home / "team").is_symlink() and (home / "old-data").is_symlink() != is_current
        assert ("squeue --me --long" in (home / ".config/provision/shell/rc.sh").read_text()) == is_current
    assert not (tmp_path / ".sandbox/alpha/home/intern/team").is_symlink()


@pytest.mark.thorough
def test_supercomputer(tmp_path, lab):
    user = person(lab, "ual42", groups=["other", "six"])
    lead = person(lab, "ual01", groups=["six"])
    work, scratch, store, flash = (lab.folder(name, "six", 0o2770) for name in ("work", "scratch", "store", "flash"))
    site_files = lab.folder(mode=0o755)
    put(site_files / "bin/idrproj", DEFAULT_PROJECT.format(folder=lab.folder(mode=0o1777)))
    for name, text in CLOUD_SDK.items():
        put(work / "lib/google-cloud-sdk" / name, text)
    (work / "code").mkdir()
    subprocess.run(["chmod", "-R", "g+rwX", work], check=True)
    exports = {"six_ALL_CCFRWORK": work, "six_ALL_CCFRSCRATCH": scratch, "six_ALL_CCFRSTORE": store}
    exports.update({name: own(site_files / name, user) for name in ("WORK", "SCRATCH", "STORE")})
    login_variables(lab, f"PATH={site_files}/bin:$PATH\n" + "".join(f"export {n}={v}\n" for n, v in exports.items()))
    user.write(".conda/environments.txt", "/envs/mine\n")

    partitions = "PartitionName=compil Nodes=ALL State=UP\nPartitionName=cpu Nodes=ALL State=UP"
    with Slurm(lab, config=partitions, gpus=4) as slurm:
        hosts = {"login2.alpha.example.org": slurm.sshd}  # login1 is down
        site = ExampleSite(tmp_path, lab, "supercomputer.yml", hosts, {"/flash/projects/six": flash})
        site.converge("onboarding.yml", "new_user")
        shown = slurm.sshd.run(user, "umask; echo $HF_DATASETS_CACHE; gsutil ls; readlink prod-worksf .conda").stdout
        assert shown == f"0007\n{work}/datasets\nstand-in gsutil: ls\n{flash}\n{site_files}/WORK/.conda\n"
        assert "six, six" in slurm.sshd.run_on_pty(user, 'echo "$(id -gn), $(idrproj)"')
        site.play("job-scripts.yml", "-l", "new_user")
        assert submit(slurm, user, site_files / "WORK/jobs") == (0, "rank 0 of 1 on n1\n")

        assert [job.reason for job in slurm.jobs(user)] == ["BeginTime"]
        slurm.sshd.run(user, "umask 077; mkdir prod/results; echo 0.93 > prod/results/score; echo mine > user/notes")
        assert slurm.sshd.run(lead, f"cat {work}/results/score").returncode == 1
        site.play("offboarding.yml", "-l", "new_user", exits=None)
        assert slurm.jobs(user) == []
        assert slurm.sshd.run(lead, f"cat {work}/results/score").stdout == "0.93\n"
        assert (site_files / "WORK/notes").stat().st_mode & 0o777 == 0o600
        assert slurm.sshd.run(user, "umask; ls; cat .bashrc").stdout == f"0022\n{SKELETON_BASHRC}"


class Worker:
    """A machine of the lab, on which the account's home is a folder of its own with the shared one mounted in it."""

    def __init__(self, lab, name, account, backups):
        self._lab, self.root, self.home = lab, lab.root, own(lab.root / name, account)
        shutil.copytree(account.home, self.home, dirs_exist_ok=True)
        (self.home / "Backups").mkdir()
        (self.home / ".bash_history").write_text(f"ssh {name}\n")
        subprocess.run(["chown", "-R", f"{account.uid}:{account.gid}", self.home], check=True)
        self._mounts = f"mount --bind {self.home} {account.home} && mount --bind {backups} {account.home}/Backups"
        self.sshd = Sshd(self, name, "", [lab.host_key])
        with lab.ssh_config.open("a") as config, lab.known_hosts.open("a") as known:
            config.write(self.sshd.host_block)
            known.write(f"[127.0.0.1]:{self.sshd.port} {lab.host_key.with_suffix('.pub').read_text()}")
        self.ssh_config = lab.ssh_config

    def inside(self, *argv):
        return self._lab.inside("unshare", "--mount", "sh", "-c", f'{self._mounts} && exec "$@"', "sh", *argv)


def test_lab(tmp_path, lab):
    need_program("git")
    user, zdata = person(lab, "nuser"), lab.folder(mode=0o755)
    own(zdata / "users/nuser", user)
    backups = lab.tmpfs(lab.root / "nfs", "8m", owner=user)
    replaced = {"/zdata/users": zdata / "users", INSTALLER: put(zdata / "Miniconda3.sh", CONDA_INSTALLER)}
    with contextlib.ExitStack() as stack:
        workers = []
        for name in ("ml01", "ml02", "ml03"):
            workers.append(Worker(lab, name, user, lab.root / "nfs"))
            stack.callback(workers[-1].sshd.stop)
        own(workers[2].home / "projects", user)
        hosts = {f"{worker.sshd.alias}.lab.example.org": worker.sshd for worker in workers}
        first = ExampleSite(tmp_path, lab, "lab.yml", hosts, replaced).converge("onboarding.yml", "new_user")

        assert sum("conda : Install conda" in names for names in changed(first).values()) == 1
        assert len(list(backups.glob(".bash_history*"))) == 3
        said = json.dumps(first["new_user@ml01.lab.example.org"])
        assert (
            f"machine: ~/projects is {zdata}/users/nuser/projects here, but {user.home}/projects on new_user@ml03"
            in said
        )
        workers[0].sshd.run(user, "echo shared > tmp/note")
        typed = 'echo "$(cat tmp/note), $(git config user.name), $CONDA_DEFAULT_ENV"'
        assert "shared, New User, base" in workers[1].sshd.run_on_pty(user, typed)


@pytest.mark.thorough
def test_cloud(tmp_path, lab):
    user = person(lab, "nuser")
    with Slurm(lab, nodes=2, cpus=8, gpus=8, config="PartitionName=gpu Nodes=ALL State=UP") as slurm:
        site = ExampleSite(tmp_path, lab, "cloud.yml", {"login.cloud.example.org": slurm.sshd})
        site.onboard("-l", "new_user")
        site.converge("job-scripts.yml", "new_user")
        project = user.home / "project"
        user.write("project/setup.sh", 'export MINE="read after $MASTER_ADDR"\n')
        wanted = dict(setting.split("=") for setting in CLOUD_VARIABLES.split())
        wanted.update(MINE="read after n1", DLTS_HOSTFILE=f"{project}/hostfiles/hosts_1")
        wanted.update(TORCHELASTIC_ERROR_FILE=f"{project}/tmp/torch-elastic-error-1.json")
        status, output = submit(slurm, user, project, *printing_variables("RANK", "LOCAL_RANK", *wanted))
        assert status == 0, output
        assert variables_by_rank(output) == [{**wanted, "RANK": str(n), "LOCAL_RANK": str(n % 8)} for n in range(16)]
        assert (project / "hostfiles/hosts_1").read_text() == "n1 slots=8\nn2 slots=8\n"
        assert (project / "results").is_dir()
        assert "OverSubscribe=NO" in slurm.run("scontrol", "show", "job", "1")


@pytest.mark.thorough
def test_uenv(tmp_path, lab):
    need_program("mksquashfs", "squashfs-tools")
    user, stack = person(lab, "nuser"), lab.folder(mode=0o755)
    scratch = own(lab.root / "scratch", user)
    login_variables(lab, f"export SCRATCH={scratch}\n")
    put(stack / "site/numpy/__init__.py", "VERSION = '2.1.2'\n")
    put(stack / "site/torch/__init__.py", "VERSION = '2.6.0'\n")
    put(stack / "env/default/activate.sh", f"export PYTHONPATH={stack}/site\n")
    wheel(stack / "wheels", "numpy", "2.1.3")
    user.write(".config/pip/pip.conf", f"[global]\nno-index = true\nfind-links = {stack}/wheels\n")
    user.write(".bashrc", f". {stack}/env/default/activate.sh\n{SKELETON_BASHRC}")
    # The site's Slurm plugin adds these two options.
    replaced = {"uenv: pytorch/v2.6.0:/user-environment": "", "view: default": "", "/user-environment": stack}
    with Slurm(lab, nodes=2, cpus=288) as slurm:
        site = ExampleSite(tmp_path, lab, "uenv.yml", {"*.centre.example.org": slurm.sshd}, replaced)
        config = site.folder / "ssh_config"
        config.write_text(config.read_text() + "Host gateway.*\n  User nuser\n")
        site.play("personal-env.yml")
        site.converge("job-scripts.yml", "new_user")
        versions = "$(python -c 'import numpy, torch; print(numpy.VERSION, torch.VERSION)')"
        wanted = {"OMP_NUM_THREADS": "18", "WORLD_SIZE": "8", "MASTER_ADDR": "n1", "MASTER_PORT": "29500"}
        wanted.update(MPICH_GPU_SUPPORT_ENABLED="0", TRITON_HOME=f"/dev/shm/jit-{user.uid}-1", SEEN="2.1.3 2.6.0")
        *shell, code = printing_variables("RANK", "LOCAL_RANK", *wanted)
        status, output = submit(slurm, user, scratch / "jobs", *shell, f"SEEN={versions}; {code}")
        assert status == 0, output
        assert variables_by_rank(output) == [{**wanted, "RANK": str(n), "LOCAL_RANK": str(n % 4)} for n in range(8)]
        assert (scratch / "venv.sqsh").is_file()


@pytest.mark.thorough
def test_course(tmp_path, lab):
    student = person(lab, "student1", groups=["team01"], password="first time", authorized=False)
    mate = person(lab, "student2", groups=["team01"])
    team, software = lab.folder("vision/team01", "team01", 0o2770), lab.folder(mode=0o755)
    channel = Channel(software / "channel")
    version = channel.add_python()
    torch = "import os, types\ncuda = types.SimpleNamespace(is_available=lambda: 'SLURM_JOB_GPUS' in os.environ)\n"
    wheel(software / "wheels", "torch", "2.5.1", {"torch/__init__.py": torch})
    wheel(software / "wheels", "tensorboard", "2.18.0")
    student.write(".config/pip/pip.conf", f"[global]\nno-index = true\nfind-links = {software}/wheels\n")
    micromamba = shutil.copy(need_micromamba(), software)
    installer = put(software / "Miniconda3.sh", MICROMAMBA_INSTALLER.format(micromamba=micromamba))

    with Slurm(lab, gpus=1, sshd_config="PasswordAuthentication yes") as slurm:
        replaced = {"/work/courses": lab.root, INSTALLER: installer, "conda-forge": f'"{channel.url}"'}
        replaced["python=3.11"] = f"python={version}"
        replaced["tmux: true"] = f"tmux: true\n      node_key_port: {slurm.sshd.port}"
        replaced["node_key: true"] = f"node_key: true\n      node_key_host_key: {lab.host_key}.pub"
        site = ExampleSite(tmp_path, lab, "course.yml", {"student-cluster.example.org": slurm.sshd}, replaced)
        put(site.home / ".ssh/id_ed25519.pub", lab.key.with_suffix(".pub").read_text())
        put(site.home / "vision/train.py", "import torch\n")
        put(site.home / "vision/.git/HEAD", "")

        assert slurm.sshd.run(student, "true").returncode == 255
        preview = site.onboard("-l", "student1", "-k", "--check", stdin="first time\n")
        first = site.converge("onboarding.yml", "student1", "-k", stdin="first time\n")
        assert changed(preview) == changed(first)
        assert os.listdir(student.home / "vision") == ["train.py"]
        assert "set -g mouse on" in (student.home / ".tmux.conf").read_text()
        slurm.sshd.run(student, "echo ours > team/datasets/list")
        assert slurm.sshd.run(mate, f"cd {team}/datasets && echo too >> list && cat list").stdout == "ours\ntoo\n"
        settings = subprocess.check_output(["ssh", "-GTF", site.home / ".ssh/config", "course"], text=True).splitlines()
        assert {"hostname student-cluster.example.org", "user student1"} <= {*settings}
        assert {"localforward 6006 [localhost]:6006", "localforward 5678 [localhost]:5678"} <= {*settings}

        site.play("job-scripts.yml", "-l", "student1")
        assert submit(slurm, student, student.home / "vision") == (0, "CUDA is available: True\n")
        back = ["ssh", "-o", "BatchMode=yes", "login-node", "id", "-un"]
        assert submit(slurm, student, student.home / "vision", *back) == (0, "student1\n")
