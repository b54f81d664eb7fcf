"""Modules written for Ansible, and a project in which they run on this machine."""

import json
import os

from tests.support.command import provision
from tests.support.files import write_files
from tests.support.needs import need_ansible

# Makes a file hold a text, through the project's own module_utils.
NOTE = """\
#!/usr/bin/python
import os, sys
from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.notes import held

module = AnsibleModule({"path": {"type": "path"}, "text": {}, "token": {"no_log": True}}, supports_check_mode=True)
path, text = module.params["path"], module.params["text"]
if not os.path.isdir(os.path.dirname(path)):
    module.fail_json(msg="no folder for the note", path=path)
before = held(path)
if before != text and not module.check_mode:
    with open(path, "w") as file:
        file.write(text)
module.warn("notes are not backed up")
with open("/proc/self/cmdline") as file:
    argv = file.read()
diff = {"before": before, "after": text, "after_header": path}
facts = {"last_note": text, "ansible_user": "someone_else"}
module.exit_json(changed=before != text, diff=diff, ansible_facts=facts, argv=argv, python=list(sys.version_info[:2]))
"""
NOTES = "import os\n\ndef held(path):\n    return open(path).read() if os.path.exists(path) else ''\n"
LIBRARY = {"library/note.py": NOTE, "module_utils/notes.py": NOTES}
ECHO = '#!/bin/sh\n# WANT_JSON\necho "Welcome"\nprintf \'{"given": %s, "changed": true}\\nbye\' "$(cat "$1")"\n'


def note(text, name="note", **keywords):
    return {"note": {"path": f"~/{name}", "text": text}, **keywords}


def path_with_ansible(series=""):
    """Only Ansible's program joins PATH, so that the target keeps its own Python."""
    return f"{os.environ['PATH']}:{need_ansible(series)}"


class BridgeProject:
    def __init__(self, folder):
        self.folder, self.home, self.tmp = (folder / name for name in ("project", "home", "tmp"))
        for made in (self.folder, self.home, self.tmp):
            made.mkdir()
        self.environment = {"HOME": self.home, "TMPDIR": self.tmp}

    def with_ansible(self, series=""):
        self.environment["PATH"] = path_with_ansible(series)
        return self

    def write(self, files):
        write_files(self.folder, files)
        return self

    def provision(self, *arguments, expect=0):
        return provision(*arguments, cwd=self.folder, expect=expect, **self.environment)

    def run(self, tasks, *flags, expect=0, **play):
        self.write({"play.yml": json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": tasks, **play}])})
        return self.provision("run", "play.yml", *flags, expect=expect)

    def results(self, tasks, *flags, **settings):
        return [task["result"] for task in self.run(tasks, "--json", *flags, **settings).only["tasks"]]
