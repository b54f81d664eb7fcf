"""People have `--start-at-task` in their scripts and notes, so a released task name must keep working."""

from pathlib import Path

from provision.playbook.files import shipped
from provision.playbook.model import tasks_in
from provision.playbook.plays import load_playbook
from provision.playbook.selection import starts_at

RELEASED = Path(__file__).parent.parent / "samples" / "task-names-1.txt"


def tasks_of(playbook):
    return [
        task for play, _ in load_playbook(shipped("playbooks") / playbook, {}).plays for task in tasks_in(play.body)
    ]


def test_every_released_task_name_still_starts_a_run():
    released = [line.split("\t") for line in RELEASED.read_text().splitlines()]
    tasks = {playbook: tasks_of(playbook) for playbook in dict(released)}
    names = [(playbook, name) for playbook, title in released for name in (title, title.rpartition(" : ")[2])]
    assert len(released) == 195
    assert [(book, name) for book, name in names if not any(starts_at(name, task) for task in tasks[book])] == []


def test_a_former_name_finds_only_the_renamed_task():
    found = [task.title for task in tasks_of("git-gc.yml") if starts_at("Offer to walk them", task)]
    assert found == ["areas : List this target's areas for the other targets"]
