"""What goes into a release, what is refused, and what a publish that is cut off leaves."""

import io
import os
import re
import zipfile
from pathlib import Path

import pytest

from provision.agent.team.publishing import KEPT_RELEASES
from provision.team.secrets import SecretFinder
from tests.support.command import ROOT
from tests.support.faults import Injector
from tests.support.release_site import MOTTO
from tests.support.schedule_site import tree

VAULT = "$ANSIBLE_VAULT;1.1;AES256\n3132\n"


def test_it_says_what_changed_and_for_whom_and_keeps_the_last_few(team):
    assert "would publish release 1" in team.publish("--check").out
    assert (team.releases.exists(), team.state().exists()) == (False, False)
    team.write("files/banner", "hello\n")
    team.write("thesis/draft.tex", "private\n")
    team.write("files/.git/config", "private\n")
    team.write("templates/a.j2", "{% include 'snippets/used' %} {{ lookup('file', 'thesis') }}")
    for name in ("snippets/used", "snippets/unused", "playbooks/extra/v.yml", "more/x"):
        team.write(name, "")
    team.publish(kind="thesis", settings="playbooks/extra/v.yml", publish_include=["more"])
    packed = zipfile.ZipFile(io.BytesIO(team.release(1).archive)).namelist()
    files = ["files/banner", "job.yml", "more/x", "playbooks/extra/v.yml", "snippets/used", "templates/a.j2"]
    assert [name for name in packed if name[-1] != "/"] == ["manifest.json", *(f"project/{name}" for name in files)]
    assert "nothing has changed, so release 1 stays" in team.publish().out

    team.write("files/banner", "goodbye\n")
    team.write("inventory/host_vars/student@alpha.yml", {"motto": "theirs"})
    [release] = team.publish("--json").json["releases"]
    assert release["changes"] == [
        {"verb": "changed", "kind": "variable", "name": "motto", "users": ["student"]},
        {"verb": "changed", "kind": "file", "name": "files/banner", "users": ["lead", "postdoc", "student"]},
    ]
    for number in range(3, KEPT_RELEASES + 2):
        team.publish(motto=f"number {number}")
    names = sorted(path.name.partition("-")[0] for path in team.releases.iterdir())
    assert names == [".provision", "engine", "join", *["release"] * KEPT_RELEASES]
    assert not (team.releases / "release-1").exists()


def test_secrets_are_refused_and_each_is_named(team):
    team.write(
        "inventory/group_vars/all.yml", "db: {password: hunter22}\nhf_token: !vault |\n  " + VAULT.replace("\n", "\n  ")
    )
    refused = team.publish(expect=1, index="https://me:hunter22@pypi.example.org/simple").err
    assert all(text in refused for text in ("all.yml:1", "db.password", "hf_token is vaulted", "index: this URL"))
    assert "hunter22" not in refused

    (team.folder / "inventory/group_vars/all.yml").unlink()
    team.write("files/env", "# Ours\nexport WANDB_API_KEY=0123456789abcdef\n")
    team.write("files/id", "-----BEGIN OPENSSH PRIVATE KEY-----\n")
    team.write("files/sealed", VAULT)
    refused = team.publish(expect=1, index="").err
    assert all(text in refused for text in ("files/env:2", "files/id:1", "files/sealed"))
    assert "0123456789abcdef" not in refused and not team.releases.exists()
    team.publish("--check", publish_exclude=["files/id", "sealed"], publish_not_secret=["WANDB_API_KEY"])


@pytest.mark.parametrize(
    ("task", "code", "text"),
    [
        ({"cpy": {"dest": "~/a"}}, 1, "job.yml"),
        ({"copy": {"src": "/etc/hostname", "dest": "~/a"}}, 1, "members won't have /etc/hostname"),
        ({"copy": {"src": "large", "dest": "~/a"}}, 2, "Its largest part is files/large"),
    ],
)
def test_a_project_that_would_not_work_is_not_published(team, task, code, text):
    team.playbook([*MOTTO, task])
    team.write("files/large", "").write_bytes(os.urandom(8_000_000 if code == 2 else 0))
    assert text in team.publish(expect=code).err
    assert not team.releases.exists()


@pytest.mark.parametrize(
    "line",
    [
        "# db_password: hunter22",
        '{"user": "me", "password": "hunter22"}',
        "setenv DB_PASSWORD hunter22",
        "set -gx HF_TOKEN hunter22",
        "password = abc12",
        "machine example.org login me password hunter22",
        "//registry.example.org/:_authToken=hunter22",
        "host=db password=hunter22",
        "mysql --password=hunter22",
        "wandbToken: hunter22",
        "  $ANSIBLE_VAULT;1.1;AES256",
    ],
)
def test_a_secret_is_found_wherever_it_stands_in_a_line(line):
    [found] = SecretFinder([]).in_file("files/a", f"first\n{line}\n", None)
    assert str(found).startswith("files/a:2") and "hunter22" not in str(found)


def test_what_only_mentions_a_secret_is_none():
    lines = ["export HF_TOKEN=$(cat ~/token)", "token: '{{ x }}'", "max_tokens: 4096", "token = read_token()"]
    lines += ["echo Get your token: from the wiki", "use_token: false", "if token == other:", "bypass=everything"]
    assert SecretFinder([]).in_file("files/a", "\n".join(lines), None) == []
    for path in filter(Path.is_file, (ROOT / "playbooks").rglob("*.[yjs]*")):  # any role may be ejected
        assert list(map(str, SecretFinder([]).in_file(path.name, path.read_text(), None))) == []


@pytest.mark.thorough
def test_the_next_publish_keeps_to_the_folder_and_the_playbook(team):
    team.publish()
    team.shell("postdoc", f"{team.join} --yes")
    elsewhere = team.area / "my releases"
    assert "only its owner can enter" in team.publish("--check", "--to", "~/.ssh/releases").err
    team.publish("--to", elsewhere)
    assert team.members()["postdoc"]["commands"] == [f"'{elsewhere}/join'"]

    team.accounts["latecomer"] = team.lab.account(groups=["team"])
    team.configure()
    assert "mean: provision publish job.yml" in team.provision("publish", "-l", "lead", expect=2).err
    [command] = re.findall("; run: provision (.*)", team.provision("status", "-l", "lead", expect=3).out)
    assert f"'{elsewhere}/join'" in team.provision(*command.split(), PROVISION_USER="lead").out


def test_the_roles_variables_are_checked_as_by_syntax_check(team):
    refused = team.publish(playbook="onboarding.yml", expect=1, shell_alias={"a": "b"}, team_links="ture").err
    assert "did you mean 'shell_aliases'" in refused and "got 'ture'" in refused and not team.releases.exists()
    del team.cluster["vars"]["shell_alias"]
    refused = team.publish(playbook="onboarding.yml", expect=1, team_links=True, perms_dir_mode="g+rwz").err
    assert "perms_dir_mode: expected a mode" in refused  # of nightly.yml, which onboarding.yml schedules


@pytest.mark.thorough
def test_a_publish_that_is_cut_off_leaves_the_last_release_in_force(team):
    team.publish()
    before, injector = tree(team.releases), Injector()
    try:
        injector.plan("kill", r"(link|rename) release-2")
        team.configure(python=str(injector.python))
        team.publish(motto="two", expect=4)
    finally:
        injector.close()
    assert before.items() < tree(team.releases).items()  # the staged file is left
    assert "Release 1, published" in team.shell("postdoc", f"{team.join} --yes").out
    assert team.motto("postdoc") == "one"
    del team.cluster["python"]
    assert "published release 2" in team.publish().out
    assert not list(team.releases.glob(".new-*"))


@pytest.mark.thorough
def test_a_lost_folder_is_made_again_with_the_next_number(team):
    team.publish()
    team.shell("student", f"mv {team.releases} {team.area}/away")
    assert "published release 2" in team.publish().out
