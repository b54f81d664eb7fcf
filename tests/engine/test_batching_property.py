"""Random playbooks give the same output and the same files, with and without looking ahead."""

import json
import random
import re
import shutil

import pytest

from tests.support.engine_harness import run
from tests.support.files import write_files
from tests.support.project import picture

NAMES = ["a", "b", "a/c", "{{ item | default('b') }}", "{{ v }}", "x{{ r.changed | default(0) }}"]
ON_TARGET = [
    *({"file": {"path": f"~/{name}", "state": state}} for name in NAMES for state in ("directory", "absent")),
    *({"copy": {"dest": f"~/{name}", "content": "{{ v }}"}} for name in NAMES),
    *({"lineinfile": {"path": "~/log", "line": name, "create": True}} for name in NAMES),
    {"copy": {"src": "{{ home }}/log", "dest": "~/copied"}},
    {"fetch": {"src": "~/log", "dest": "{{ home }}/fetched", "flat": True}},
    {"lineinfile": {"path": "~/vars.yml", "regexp": "^w:", "line": "w: '{{ v }}'", "create": True}},
]
FAILING = [{"file": {"path": "~/missing", "state": "file"}}, {"stat": {"path": "~/{{ item | default('$UNSET') }}"}}]
ON_CONTROLLER = [
    *({"set_fact": {"v": value}} for value in ("a", "b", "first", "x{{ r.changed | default(0) }}")),
    {"set_fact": {"r": {"changed": 7}}},
    {"fail": {}},
    {"assert": {"that": "v == 'a'"}},
    {"assert": {"that": "r.changed | default(true)"}},
    {"assert": {"that": "(home ~ '/log') is exists"}},
    {"debug": {"msg": "{{ nowhere }}"}},
    {"debug": {"var": "w"}},
    {"debug": {"msg": "{{ lookup('file', home ~ '/log', errors='ignore') }}"}},
    {"debug": {"msg": "{{ query('fileglob', home ~ '/[ab]') }}"}},
    {"debug": {"msg": "{{ lookup('vars', 'r', default={}).changed | default('none') }}"}},
    {"debug": {"msg": "{{ lookup('pipe', 'echo piped >> ' ~ home ~ '/log') }}"}},
    {"debug": {"msg": "{{ hostvars[inventory_hostname].r.changed | default('none') }}"}},
    {"include_vars": "{{ home }}/vars.yml"},
    {"group_by": {"key": "{{ v }}"}},
]
NOTIFY = ["first", "second", "topic", ["second", "first"], "{{ v }}", "{{ 'none' }}", "named b"]
KEYWORDS = [
    *[("notify", names) for names in NOTIFY],
    *[("register", "r")] * 4,
    *[("loop", items) for items in (["a", "a/c", "b"], ["$UNSET", "b"], ["b", "$UNSET", "a"])],
    *[("when", text) for text in ("r.changed | default(true)", "v == 'a'", "r is not defined or r is failed")],
    *[("ignore_errors", value) for value in (True, "{{ v == 'a' }}", "{{ item | default(0) == 'b' }}", "{{ v }}")],
    *[("changed_when", value) for value in (True, False, "r.changed", "nowhere")],
    *[("failed_when", value) for value in (True, False, "r.changed | default(false)", "v == 'b'")],
    *[("delegate_to", "localhost"), ("delegate_to", "{{ 'localhost' if v == 'b' else '' }}")],
    *[("no_log", True), ("no_log", "{{ v == 'b' }}"), ("check_mode", True), ("check_mode", "{{ v == 'b' }}")],
    *[("environment", {"SEEN": "{{ r.changed | default(0) }}"}), ("timeout", "{{ v }}"), ("name", "{{ v }}")],
    *[("run_once", "{{ v == 'a' }}"), ("run_once", "{{ 'yes' if v == 'a' else v }}"), ("any_errors_fatal", True)],
]
# Loops whose items disagree on whether a failure counts.
UNEVEN = [
    {**FAILING[1], "loop": ["$UNSET", "b"], "ignore_errors": f"{{{{ item {relation} 'b' }}}}"}
    for relation in ("==", "!=")
]
DIRECTIVES = [
    *[{"meta": "flush_handlers"}] * 3,
    {"include_tasks": "included.yml"},
    {"import_role": {"name": "once", "allow_duplicates": False}},
]


def mark(rng):
    """A task that always changes something, and leaves a file to show that it ran."""
    return {"copy": {"dest": f"~/ran-{rng.getrandbits(32):08x}", "content": "x"}}


def action(rng):
    kind = rng.choice([ON_TARGET, ON_TARGET, ON_CONTROLLER, ON_CONTROLLER, FAILING, UNEVEN, *[[mark(rng)]] * 4])
    return {**rng.choice(kind), **dict(rng.sample(KEYWORDS, rng.choice([0, 1, 1, 2, 3])))}


def tasks(rng, depth=0):
    def one():
        chance = rng.random()
        if chance < 0.15 and depth < 2:
            sections = ["block", *rng.choice([[], ["rescue"], ["rescue"], ["always"], ["rescue", "always"]])]
            return {section: tasks(rng, depth + 1) for section in sections}
        return rng.choice(DIRECTIVES) if chance > 0.8 else action(rng)

    return [one() for _ in range(rng.randint(1, 4 if depth else 6))]


def play(rng, is_last):
    """All but the last are rescued, so that a run tries many."""
    handlers = [
        {**mark(rng), "name": "first", **rng.choice([{}, {}, {"notify": "second"}])},
        {**rng.choice([mark(rng), rng.choice(FAILING)]), "name": "second", "listen": "topic"},
        {**action(rng), "name": "third", "listen": "topic", "notify": []},
        {**mark(rng), "name": "named {{ v }}"},
    ]
    last = {"debug": {"msg": "{{ [v, w | default('unset'), r.changed | default('unset')] }}"}}
    body = [{"set_fact": {"v": "a"}}, {**mark(rng), "notify": rng.choice(NOTIFY[:4])}, *tasks(rng), mark(rng)]
    if not is_last:
        flush = {"block": [{"meta": "flush_handlers"}], "rescue": [last]}
        body = [{"block": [{"block": body, "rescue": [rng.choice(DIRECTIVES), last]}], "rescue": [last]}, *[flush] * 3]
    keywords = {"gather_facts": False, "force_handlers": rng.random() < 0.5}
    return {"hosts": "all", **keywords, "handlers": handlers, "tasks": [{"block": body, "always": [last]}]}


def outcome(folder, look_ahead):
    homes = folder / "homes"
    tallies, _ = run(folder, look_ahead=look_ahead, extra_vars={"home": str(homes / "one")})
    files = picture(homes)
    shutil.rmtree(homes)
    # `stat` gives times and inodes.
    told = [re.sub(r"'stat': {.*?}", "", repr(task)) for task in tallies["one"].tasks]
    return files, told


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.one_in(2)
def test_batched_and_unbatched_runs_agree(tmp_path, seed):
    rng = random.Random(seed)
    line = {"lineinfile": {"path": "~/log", "line": "included {{ v }}", "create": True}}
    files = {"included.yml": [line], "roles/once/tasks/main.yml": [mark(rng)]}
    files["play.yml"] = [play(rng, is_last=number == 11) for number in range(12)]
    write_files(tmp_path, {name: json.dumps(content, indent=1) for name, content in files.items()})
    assert outcome(tmp_path, True) == outcome(tmp_path, False)
