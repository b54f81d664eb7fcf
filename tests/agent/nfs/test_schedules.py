"""Scheduled jobs on one node, while other machines change what they read."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.needs import need_program
from tests.support.nfs_project import NfsProject


@pytest.mark.parametrize("nfs", ["3"], indirect=True, ids=["nfs3"])
@pytest.mark.thorough
def test_twins_walk_an_idle_automount_once_and_a_job_that_was_removed_publishes_nothing(nfs, tmp_path):
    need_program("crontab", "cron")
    nodes, user = nfs.nodes[:2], nfs.account()
    board, state = nfs.team(user)[1] / "status", f"{user.home}/{{{{ inventory_hostname }}}}"
    for node in nodes:
        node.allow_crontab()
        root = node.idle_automount(user.area)
    # With a state folder each, they are the jobs of one account on two clusters that share the team's storage.
    project = NfsProject(tmp_path, nfs, user, schedule_status_dir=board, provision_state_dir=state)
    wait = f"ls -l {state}/schedules/job; touch {state}/waits; until [ -e /dev/shm/$USER ]; do sleep 0.5; done"
    tasks = [{"disk_usage": {"path": str(root)}}, {"shell": wait}]
    (project.folder / "job.yml").write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
    limit = ["-l", ",".join(node.name for node in nodes)]
    added = project.provision("schedule", "add", "job.yml", "--at", "03:00", "--via", "cron", *limit)
    assert added.returncode == 0, added.stdout + added.stderr

    first, second = (node.name for node in nodes)
    with ThreadPoolExecutor() as pool:
        run = pool.submit(project.provision, "schedule", "run", "job", "--json", *limit)
        nfs.server.run(
            user,
            f"""until [ -e {first}/waits -a -e {second}/waits ] || ((SECONDS > 200)); do sleep 0.5; done
            rm -r {first}/schedules/job {board}/*.json; touch /dev/shm/$USER""",
        )
    assert run.result().returncode == 0, run.result().stdout + run.result().stderr

    walks = [target["tasks"][0]["status"] for target in json.loads(run.result().stdout)["targets"].values()]
    assert sorted(walks) == ["ok", "skipped"]
    published = [content for name, (_, content) in nfs.picture(board).items() if name.endswith(".json")]
    assert [json.loads(content)["target"] for content in published] == [second]
