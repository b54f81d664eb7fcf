"""The whole story of a team's releases, with homes and the team's area on NFS and each person on another node."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.nfs_project import on_nfs
from tests.support.project import Project

PLAYBOOK = """
- hosts: all
  gather_facts: false
  tasks:
    - file: {path: "~/{{ item }}", src: "{{ team_work }}", state: link}
      loop: "{{ links }}"
    - blockinfile: {path: ~/.bashrc, create: true, block: "alias jobs='{{ jobs }}'"}
"""


@on_nfs("3")
@pytest.mark.thorough
def test_publish_join_update_and_status(nfs, tmp_path):
    people = {name: nfs.account() for name in ("lead", "postdoc", "student", "intern")}
    nodes, (group, area) = dict(zip(people, nfs.nodes, strict=True)), nfs.team(*people.values())
    project = Project(tmp_path)
    project.flags = ["--ssh-config", nfs.ssh_config, "-l", "lead"]
    (project.folder / "site.yml").write_text(PLAYBOOK)

    def publish(**variables):
        cluster = {"login": nodes["lead"].name, "vars": {"team_group": group, "team_work": str(area), **variables}}
        users = {name: {"accounts": {"alpha": account.name}} for name, account in people.items()}
        (project.folder / "inventory/team.yml").write_text(json.dumps({"clusters": {"alpha": cluster}, "users": users}))
        done = project.provision("publish", "site.yml")
        assert done.returncode == 0, done.stderr

    def each(**commands):
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda name: nodes[name].run(people[name], commands[name]), commands))

    for node in nfs.nodes:
        node.allow_crontab()
    publish(links=["team", "old-data"], jobs="squeue")
    join = f"{area}/.provision/join --yes"
    each(lead=join, postdoc=join, student=f"{join} --follow")
    publish(links=["team"], jobs="squeue --long")
    night = "crontab -l | grep job.pyz | cut -d' ' -f6- | sh"
    each(student=night, postdoc=".local/bin/provision update --yes")

    expected = {"lead": ("behind", 1), "postdoc": ("current", 2), "student": ("current", 2), "intern": ("never", None)}
    [team] = json.loads(project.provision("status", "--json").stdout)["teams"]
    assert {member["user"]: (member["rollout"], member["revision"]) for member in team["members"]} == expected
    for name in ("lead", "postdoc", "student"):
        home, is_current = nfs.picture(people[name].home), name != "lead"
        assert "team" in home and ("old-data" in home, b"--long" in home[".bashrc"][1]) == (not is_current, is_current)
