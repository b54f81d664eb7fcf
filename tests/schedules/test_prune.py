"""Pruning a real crontab, and schedules."""

THEIRS = "MAILTO=me\n5 4 * * * date\n"
TASKS = [
    {"cron": {"name": "tidy", "job": "tidy", "hour": 2}},
    {"cron": {"name": "edited", "job": "ours", "hour": 3}},
    {"cron": {"name": "taken over", "job": "date", "minute": 5, "hour": 4}},
    {"cron": {"name": "A", "env": True, "value": "1"}},
    {"cron": {"name": "MAILTO", "env": True, "value": "team"}},
    {"schedule": {"playbook": "tick.yml", "at": "03:00"}},
]


def test_cron_entries_and_schedules_go_and_come_back_with_undo(site):
    site.crontab(THEIRS)
    site.write("tick.yml", [{"hosts": "all", "gather_facts": False, "tasks": [{"command": "true"}]}])
    site.playbook(TASKS)
    site.provision("run", "job.yml")
    site.crontab(site.crontab().replace("ours", "mine"))
    before = site.crontab()

    site.playbook([])
    assert "would remove the cron job 'tidy'" in site.provision("run", "job.yml", "--prune", "--check").out
    assert site.crontab() == before
    assert "the cron job 'edited' stays" in site.provision("run", "job.yml", "--prune").out
    assert site.crontab() == 'MAILTO="team"\n#Ansible: taken over\n5 4 * * * date\n#Ansible: edited\n* 3 * * * mine\n'
    assert not site.state("schedules/tick").exists()

    site.provision("undo")
    assert sorted(site.crontab().splitlines()) == sorted(before.splitlines())
    assert site.stored(name="tick")["at"] == "03:00"
