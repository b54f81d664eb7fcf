"""Expressions whose answers were recorded from ansible-playbook, and the files and variables that they use.

To record again: python -m tests.support.expressions [PATH_OF_ANSIBLE_PLAYBOOK [FAMILY...]]
It needs the `ansible` package, which has json_query and filetree.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import bcrypt
import jmespath
import passlib

RECORDED = Path(__file__).parent.parent / "templating" / "recorded"
FAMILIES = ("filters", "tests", "lookups", "wrong_input")
BRIDGED = "collections"  # the family that needs Ansible to run
ERROR = {"error": True}
GROUPS = {"all": ["db1", "web1", "web2"], "ungrouped": [], "db": ["db1"], "web": ["web1", "web2"]}
VARIABLES = r"""
word: hello
count: 7
ratio: 1.5
newline: "\n"
lines: "one\n\ntwo"
numbers: [1, 2, "{{ count }}"]
nested: {name: "{{ word }}", inner: {deep: 1, items: [a, b]}}
partly: {good: "{{ word }}", bad: "{{ missing }}"}
people:
  - {name: b, keys: [k1, k2], more: {keys: [k3]}}
  - {name: a, keys: []}
"""
FILES = {
    "files/a.txt": "  first {{ word }}\n\n",
    "files/b.txt": "sécond\n",
    "files/crlf.dat": "a\r\nb\r\n",
    "files/table.csv": 'a,1,x\n\nb,2,"y,z"\n',
    "files/table.tsv": "a\t1\ntwo words\t2\n",
    "files/site.ini": "[db]\nuser = lead\nhome = /home/%(user)s\nport: 5\n",
    "files/site.properties": "a.b=c d\n",
    "files/tree/top.conf": "top\n",
    "files/tree/sub/deep.conf": "deep\n",
    "templates/hello.j2": "{{ word }} {{ nested.name }}\n",
    "templates/square.j2": "[[ word ]] {{ word }}\n",
    "templates/list.j2": "{{ numbers }}",
    "templates/blocks.j2": "{% if true %}\na\n{% endif %}\nb\n",
    "stored": "kept\n",
    "salted": "kept salt=saltsalt\n",
}
LINKS = {"link": "files/a.txt", "dangling": "absent", "files/tree/alias": "top.conf"}


def make_site(root):
    """Fill `root`, and return the environment variables that the expressions expect."""
    for name, text in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())
    for path in (root / "files").rglob("*"):
        path.chmod(0o755 if path.is_dir() else 0o644)
    for name, target in LINKS.items():
        (root / name).symlink_to(target)
    (root / "vars.yml").write_text(f"{VARIABLES}root: {json.dumps(str(root))}\n")
    return {"HOME": str(root), "SAMPLE": "sample", "TZ": "UTC"}


def expressions(family):
    lines = (RECORDED / f"{family}.txt").read_text("utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def answers(family):
    return json.loads((RECORDED / f"{family}.json").read_text("utf-8"))


def portable(value, root):
    return json.loads(json.dumps(value).replace(str(root), "<root>"))


def record(family, program, root):
    environment = {**os.environ, **make_site(root), "PYTHONPATH": str(root / "libraries"), "LC_ALL": "C.UTF-8"}
    environment["ANSIBLE_PYTHON_INTERPRETER"] = sys.executable
    (root / "libraries").mkdir()
    for library in (bcrypt, jmespath, passlib):  # optional for Ansible, so it may be installed without them
        (root / "libraries" / library.__name__).symlink_to(Path(library.__file__).parent)
    (root / "hosts").write_text("[db]\ndb1\n[web]\nweb1\nweb2\n")
    asked = expressions(family)
    tasks = [
        {"set_fact": {f"answer{index}": {"value": "{{ " + expression + " }}"}}, "ignore_errors": True}
        for index, expression in enumerate(asked)
    ]
    collected = ", ".join(f"answer{index} | default({ERROR})" for index in range(len(asked)))
    tasks.append({"copy": {"content": "{{ [" + collected + "] | to_json }}", "dest": str(root / "answers.json")}})
    play = {"hosts": "localhost", "gather_facts": False, "vars_files": ["vars.yml"], "tasks": tasks}
    (root / "play.yml").write_text(json.dumps([play]))
    command = [program, "-i", "hosts", "-c", "local", "play.yml"]
    done = subprocess.run(command, cwd=root, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout[-2000:] + done.stderr[-2000:])
    given = portable(json.loads((root / "answers.json").read_text()), root)
    rows = [f"{json.dumps(expression)}: {json.dumps(answer)}" for expression, answer in zip(asked, given, strict=True)]
    (RECORDED / f"{family}.json").write_text("{\n" + ",\n".join(rows) + "\n}\n")


if __name__ == "__main__":
    for name in sys.argv[2:] or (*FAMILIES, BRIDGED):
        with tempfile.TemporaryDirectory() as folder:
            record(name, sys.argv[1] if len(sys.argv) > 1 else "ansible-playbook", Path(folder).resolve())
