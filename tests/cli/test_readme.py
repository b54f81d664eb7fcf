"""The README's steps, as written, lead from an empty folder to a status page on a cluster with real accounts."""

import re
import shlex

import pytest

from provision.sandbox.scripts import SKELETON_BASHRC, SKELETON_PROFILE
from tests.lab.cron import Cron
from tests.support.manual import PAGES
from tests.support.surveyed_site import SurveyedSite


@pytest.fixture
def site(own_lab, tmp_path):
    surveyed = SurveyedSite(own_lab, tmp_path)
    with Cron(own_lab, "12:00"):  # long before the job is due
        yield surveyed


@pytest.mark.thorough
def test_from_an_empty_folder_to_a_status_page(site, own_lab, tmp_path):
    people = [own_lab.account(login, groups=["vision"]) for login in ("ual01", "ual42")]
    for person in people:
        person.write(".bashrc", SKELETON_BASHRC)
        person.write(".profile", SKELETON_PROFILE)
    site.login_variables(f"export TEAM_WORK={site.folder('/mnt/vision', 'vision')}\n")

    page = PAGES["README.md"].read_text()
    steps = page[page.index("### 2. ") : page.index("## Limits")]
    # The README's own host leads to the lab, so the cluster gets the name that a reader's would.
    [host] = re.findall(r"--from \w+@(\S+)", steps)
    config = own_lab.ssh_config.read_text()
    own_lab.ssh_config.write_text(config.replace(f"Host {site.sshd.alias}", f"Host {host} {site.sshd.alias}"))
    for kind, block in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", steps):
        for line in block.splitlines():
            if line.startswith("provision "):
                printed = site.provision(*shlex.split(line)[1:], "--ssh-config", own_lab.ssh_config).out
            elif line.endswith("/join"):
                for person in people:
                    joined = site.sshd.run(person, printed.partition("each member runs:")[2].strip() + " --yes")
                    assert joined.returncode == 0, joined.stdout + joined.stderr
            elif kind == "yaml":
                text = site.inventory.read_text().replace("# nightly_at:", "nightly_at:")
                site.inventory.write_text(f"{text}{line}\n")

    assert "2 current" in printed and "nightly ran just now" in printed
    assert "The first release" in (tmp_path / "status.html").read_text()
    for person in people:
        assert site.sshd.run(person, "umask; echo $PROD").stdout == "0007\n/mnt/vision\n"
