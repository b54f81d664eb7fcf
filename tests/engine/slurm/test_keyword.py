"""The `slurm` keyword: which tasks run in which job, and what they see there."""

import os

import pytest

from tests.support.command import provision
from tests.support.needs import need_python36
from tests.support.schedule_site import Site
from tests.support.slurm_cluster import WHERE


def where(**keywords):
    return {"shell": WHERE, **keywords}


def jobs_of(results):
    """For each task that says where it ran: "" on the login node, or a letter for its job."""
    ids = [result["stdout"].partition(" ")[0] for result in results if "stdout" in result]
    letters = {"": "", **dict(zip(dict.fromkeys(filter(None, ids)), "abcdefgh", strict=False))}
    return [letters[job] for job in ids]


def test_a_block_is_one_job_which_ends_with_it(cluster):
    block = [
        where(register="first"),
        where(when="first.rc == 0"),
        where(slurm=False),
        {"block": [where()]},
        {"fail": None},
    ]
    tasks = [
        where(),
        {"slurm": True, "block": block, "rescue": [where()], "always": [where()]},
        {"command": "squeue --me --noheader"},
        where(slurm={"cpus": 2}),
        where(slurm={"cpus": 2}),
        where(slurm="{{ 1 > 2 }}"),
        where(slurm=True, when=False),
    ]
    results = cluster.results(tasks)
    assert jobs_of(results) == ["", "a", "a", "", "a", "a", "a", "", "b", "c", ""]
    assert cluster.jobs() == []
    assert (
        cluster.slurm.run("squeue", "-h", "-t", "all", "-u", cluster.me.name, "-o", "%T").split() == ["COMPLETED"] * 3
    )


def test_a_play_is_one_job_with_its_loops_includes_and_handlers(cluster):
    cluster.write("more.yml", [where()])
    tasks = [where(notify="last"), {"include_tasks": "more.yml"}, {"shell": f"{WHERE} >> ~/items", "loop": [1, 2]}]
    results = cluster.results(tasks, slurm=True, gather_facts=True, handlers=[where(name="last")])
    assert jobs_of(results) == ["a"] * 3
    assert (cluster.me.home / "items").read_text().splitlines() == [results[-1]["stdout"]] * 2


def test_an_inner_request_gets_its_own_job_and_never_two_at_once(cluster):
    count = {"shell": "echo $SLURM_JOB_ID $(squeue --me --noheader | wc -l)"}
    results = cluster.results([{"slurm": True, "block": [count, {**count, "slurm": {"cpus": 2}}, count]}])
    assert jobs_of(results) == ["a", "b", "c"]
    assert [result["stdout"].split()[1] for result in results] == ["1"] * 3


def test_the_request_reaches_slurm_over_the_clusters_defaults_and_always_has_a_limit(cluster):
    cluster.configure(slurm={"partition": "second", "mem": "100M", "account": "team@cpu"})
    show = {"shell": "scontrol show job $SLURM_JOB_ID"}
    wishes = {"time": "{{ 2 }}:30:00", "cpus": 2, "mem": "200M", "gres": "gpu:1", "args": ["--comment=a b; $(c)"]}
    plain, own = (result["stdout"] for result in cluster.results([{**show, "slurm": True}, {**show, "slurm": wishes}]))
    assert {"TimeLimit=01:00:00", "Partition=second", "MinMemoryNode=100M", "Account=team@cpu"} <= set(plain.split())
    assert {"TimeLimit=02:30:00", "Partition=second", "MinMemoryNode=200M", "CPUs/Task=2"} <= set(own.split())
    assert "gpu:1" in own
    assert "Comment=a b; $(c)" in own


def test_an_unquoted_time_is_not_read_as_a_number_in_base_60(cluster):
    task = "{shell: squeue -h -j $SLURM_JOB_ID -o %l, slurm: {time: 2:00:00}}"
    cluster.write("job.yml", f"- hosts: all\n  gather_facts: false\n  tasks: [{task}]\n")
    assert cluster.provision("run", "job.yml", "--json").only["tasks"][0]["result"]["stdout"] == "2:00:00"


def test_a_task_sees_what_it_would_on_the_login_node_even_on_python_36(cluster):
    cluster.configure(login_env=True, umask="0007", python=need_python36())
    cluster.me.write(".profile", "export TEAM_WORK=/work/team SLURM_LABELIO=1 SLURM_JOB_ID=4242 SLURM_NTASKS=7\n")
    cluster.me.write("start", "export STARTED=yes\n")
    data = bytes(range(256)) * 4096 + os.urandom(1 << 20)
    (cluster.folder / "data").write_bytes(data)
    block = [
        {"shell": "echo $TEAM_WORK $STARTED $OWN $(umask) $PWD", "environment": {"OWN": "é"}},
        {"copy": {"src": "data", "dest": "~/data"}},
        {"fetch": {"src": "~/data", "dest": "back", "flat": True}},
        {"shell": "srun printenv SLURMD_NODENAME | sort"},
    ]
    results = cluster.results([{"slurm": {"nodes": 2}, "activate": {"source": ["~/start"]}, "block": block}])
    assert results[0]["stdout"] == f"/work/team yes é 0007 {cluster.me.home}"
    assert (cluster.me.home / "data").read_bytes() == (cluster.folder / "back").read_bytes() == data
    assert results[3]["stdout_lines"] == ["n1", "n2"]


def test_become_submits_as_that_user(cluster):
    other = cluster.lab.account()
    cluster.lab.sudoers(f'Defaults:{cluster.me.name} env_keep += "SLURM_CONF"')
    cluster.lab.sudoers(f"{cluster.me.name} ALL=({other.name}) NOPASSWD: ALL")
    task = {"shell": "squeue -h -j $SLURM_JOB_ID -o %u", "slurm": True, "become": True, "become_user": other.name}
    assert cluster.results([task])[0]["stdout"] == other.name
    assert cluster.slurm.jobs() == []


def test_check_mode_submits_nothing_and_undo_crosses_both_agents(cluster):
    def write(text, **keywords):
        return {"copy": {"dest": "~/new/file", "content": text}, **keywords}

    kept = cluster.me.write("kept", "old\n")
    inside = [write("2"), write("3", slurm=False), write("4"), {"lineinfile": {"path": "~/kept", "line": "new"}}]
    tasks = [
        {"file": {"path": "~/new", "state": "directory"}},
        write("1"),
        {"slurm": True, "block": inside},
        write("5"),
    ]

    assert cluster.play(tasks, "--check", "--json").only["changed"] == 7
    assert cluster.slurm.run("squeue", "-h", "-t", "all", "-u", cluster.me.name) == ""
    assert not (cluster.me.home / "new").exists()

    assert "provision undo" in cluster.play(tasks).out
    assert ((cluster.me.home / "new/file").read_text(), kept.read_text()) == ("5", "old\nnew\n")
    assert len(cluster.provision("history", "--json").only["runs"]) == 1
    cluster.provision("undo")
    assert not (cluster.me.home / "new").exists()
    assert kept.read_text() == "old\n"


def test_the_guard_also_puts_back_a_start_up_file_that_a_job_broke(cluster):
    bashrc = cluster.me.write(".bashrc", "# fine\n")
    shown = cluster.play([{"copy": {"dest": "~/.bashrc", "content": "exit 1\n"}, "slurm": True}], expect=2).out
    assert "Check that logins still work" in shown
    assert bashrc.read_text() == "# fine\n"


@pytest.mark.parametrize("flags", [[], ["--check"]])
def test_without_slurm_it_fails_in_one_line(lab, sshd, tmp_path, flags):
    site = Site(lab, sshd, tmp_path, python="/usr/bin/python3")
    site.me.write(".bashrc", "PATH=/nowhere\n")
    site.playbook([{"file": {"path": "~/made", "state": "touch"}, "slurm": True}])
    message = site.provision("run", "job.yml", "--json", *flags, expect=2).only["tasks"][0]["result"]["msg"]
    assert message == (
        f"slurm: there is no Slurm on {os.uname().nodename} (srun is not on PATH); "
        "if only login shells have it, set `login_env: true` for the cluster"
    )
    assert not (site.me.home / "made").exists()


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("{partiton: a}", "did you mean 'partition'"),
        ("{time: 0}", "expected a limit such as"),
        ("{time: UNLIMITED}", "expected a limit such as"),
        ("{args: [--time=0]}", "write `time:` instead of --time"),
        ("{args: [--lab]}", "--lab can't be used"),
        ("{args: -vl}", "-l can't be used"),
        ("{args: [--exclusive, --mem=1G, hostname]}", "expected flags such as"),
        ("{nodes: 0}", "expected a number from 1"),
        ("[compil]", "expected true, false or a mapping"),
    ],
)
def test_a_bad_request_is_refused_before_connecting(tmp_path, written, message):
    (tmp_path / "job.yml").write_text(f"- hosts: all\n  tasks:\n    - command: id\n      slurm: {written}\n")
    error = provision("run", "job.yml", "-i", "localhost,", "--syntax-check", cwd=tmp_path, expect=1).err
    assert "job.yml:4:7: slurm: " in error
    assert message in error
