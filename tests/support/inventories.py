"""Inventories whose groups, variables and pattern matches were recorded from Ansible.

To record again: python -m tests.support.inventories [PATH_OF_ANSIBLE_PLAYBOOK]
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.files import write_files

RECORDING = Path(__file__).parent.parent / "inventory" / "recorded.json"

INI = """\
solo:2222 int=1 octal=0644 quoted="1" twice='"x y"' t=True lower=true list=[1,2] map="{'a':1}" nil=None float=1.10
[::1]:22
fe80::2 exponent=1e3 hex=0x1f negative=-3 empty= equals=a=b # comment
; comment
[web] # comment
w[01:05:2].example.org role=www
  d[a:c]
[web:vars]
quoted = "x y"
bare = x y # kept
number=3 # dropped
word=yes
who=web
[db]
db[8:10]:2200
da role=both
[zone:children]
web
db # comment
[zone:vars]
who=zone
zone=True
[first]
db8
[first:vars]
who=first
[empty]
[all:vars]
who=all
[ungrouped]
db9
"""
YAML = """\
all:
  hosts:
    lone:
    007x: {a: 1}
  vars: {who: all}
  children:
    users:
      hosts:
        n[1:3]: {list: [1, yes]}
        "m:22":
      vars: {who: users, ansible_group_priority: 5}
    zebra:
      hosts: n1
      vars: {who: zebra}
      children:
        inner:
          hosts: {n2: {who: n2}, n3: , deep: }
          vars: {who: inner}
    empty:
top:
  children: {inner: }
"""
SCRIPT = """\
#!/bin/sh
if [ "$1" = --list ]; then
  echo '{"short": ["s1", "s2"], "long": {"hosts": ["s3"], "vars": {"who": "long"}, "children": ["short"]}%s}'
else
  echo '{"asked": "'$2'"}'
fi
"""
# Each pair of places shares one variable, so the values show the whole order.
PLACES = [
    "inventory/group_vars/all.yml",
    "play/group_vars/all/a.yml",
    "play/group_vars/all/b/c.yaml",
    "inventory/group_vars/parent",
    "inventory/group_vars/child.json",
    "second/group_vars/parent.yml",
    "play/group_vars/parent.yml",
    "play/group_vars/child.yml",
    "inventory/host_vars/h.yml",
    "play/host_vars/h/main.yml",
]
PRECEDENCE = {
    path: json.dumps({f"v{min(mine, other)}_{max(mine, other)}": path for other in range(11)})
    for mine, path in enumerate(PLACES)
} | {
    "inventory/hosts": "[parent:children]\nchild\n[child]\nh v7_10=host v8_10=host\n[child:vars]\nv0_10=inline\n",
    "inventory/README.md": "# Not an inventory",
    "second/more.yml": "other: {hosts: {h: {late: 1}, k: }}",
    "play/group_vars/all/notes.txt": "not: [yaml",
    "play/group_vars/all/.hidden.yml": "hidden: true",
}
PATTERNS = (
    "all * web web:db web,db db:web web:&db web:!db !web &db all:!zone !da:web zone:&web:!da w* *.example.org d? "
    "~d[ab] ~(web|first) db[0] db[-1] db[1:2] db[1:] web[0]:db[0] d*[0] solo ::1 fe80::2 empty ungrouped nothing "
    "web:nothing web:&nothing web:!nothing localhost *:!~d"
)
CASES = {
    "ini": ({"hosts": INI}, ["hosts"]),
    "yaml": ({"hosts.yml": YAML}, ["hosts.yml"]),
    "yaml without an ending": ({"hosts": "# note\n" + YAML}, ["hosts"]),
    "script": ({"dynamic": SCRIPT % ""}, ["dynamic"]),
    "script with _meta": ({"dynamic": SCRIPT % ', "_meta": {"hostvars": {"s1": {"a": [1]}}}'}, ["dynamic"]),
    "host list": ({}, ["b,a:2222, 192.0.2.1,"]),
    "folder": ({"all/1.yml": YAML, "all/2.ini": INI, "all/3": SCRIPT % "", "all/2.ini.bak": "old"}, ["all"]),
    "precedence": (PRECEDENCE, ["inventory", "second/more.yml"]),
}


def record(name, playbook_program, root):
    files, sources = CASES[name]
    flags = [word for source in sources for word in ("-i", source)]

    def run(program, *arguments):
        options = {"cwd": root, "env": {**os.environ, "HOME": str(root)}, "stdin": subprocess.DEVNULL, "text": True}
        done = subprocess.run([program, *flags, *arguments], capture_output=True, **options)
        return sys.exit(done.stdout + done.stderr) if done.returncode else done.stdout

    patterns = PATTERNS.split() if name == "ini" else []
    content = "{{ [groups, groups.all | map('extract', hostvars, 'group_names')] | to_json }}"
    save = {"copy": {"content": content, "dest": str(root / "groups.json")}}
    plays = [{"hosts": pattern, "gather_facts": False} for pattern in patterns]
    plays.append({"hosts": "localhost", "gather_facts": False, "connection": "local", "tasks": [save]})
    write_files(root, {**files, "play/play.yml": json.dumps(plays[-1:]), "play/patterns.yml": json.dumps(plays)})
    run(playbook_program, "play/play.yml", "-e", "ansible_python_interpreter={{ansible_playbook_python}}")
    groups, group_names = json.loads((root / "groups.json").read_text())
    group_names = dict(sorted(zip(groups["all"], group_names, strict=True)))
    if name == "folder":  # Ansible lists the children of different parents in no steady order
        groups["all"].sort()
    inventory_program = playbook_program.removesuffix("playbook") + "inventory"
    variables = json.loads(run(inventory_program, "--list", "--playbook-dir", "play"))["_meta"]["hostvars"]
    listed = run(playbook_program, "play/patterns.yml", "--list-hosts").split("play #")[1:]
    return {
        "groups": groups,
        "group_names": group_names,
        "variables": {host: variables.get(host, {}) for host in groups["all"]},
        "patterns": {
            pattern: sorted(re.findall(r"^ {6}(\S+)$", text, re.MULTILINE))
            for pattern, text in zip(patterns, listed, strict=False)
        },
    }


if __name__ == "__main__":
    rows = []
    for case in CASES:
        with tempfile.TemporaryDirectory() as folder:
            answer = record(case, sys.argv[1] if len(sys.argv) > 1 else "ansible-playbook", Path(folder))
        rows.append(f"{json.dumps(case)}: {json.dumps(answer)}")
    RECORDING.write_text("{\n" + ",\n".join(rows) + "\n}\n")
