import pytest

from tests.support.command import provision
from tests.support.files import write_files


class Project:
    """A folder with a playbook and an inventory of local targets, and a throwaway home."""

    def __init__(self, folder):
        self.folder, self.home = folder, folder / "home"
        self.home.mkdir()
        self.write({"inventory/hosts.ini": "[here]\none\n[all:vars]\nansible_connection=local\n"})

    def write(self, files):
        write_files(self.folder, files)

    def play(self, tasks, head=""):
        """`tasks` is YAML for a list, written from the margin."""
        self.write(
            {
                "play.yml": f"- hosts: all\n  gather_facts: false\n{head}  tasks:\n"
                + "".join(f"  {line}\n" for line in tasks.splitlines())
            }
        )

    def provision(self, *arguments, expect=0, **environment):
        return provision(*arguments, cwd=self.folder, expect=expect, **{"HOME": self.home, **environment})

    def run(self, *arguments, **options):
        return self.provision("run", "play.yml", *arguments, **options)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
