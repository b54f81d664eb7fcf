"""The lock, the review, drift and the team's history, through prod-env.yml and personal-env.yml."""

import hashlib
import json
import os
import shutil
import subprocess

import pytest

from tests.support.command import provision
from tests.support.packages import Channel, base_python, commit, need_micromamba, project, wheel
from tests.support.schedule_site import Site


class Builder:
    def __init__(self, target, folder):
        self.target, self.wheels, self.link = target, folder / "wheels", target.home / "prod"
        self.channel = Channel(folder / "channel")
        self.channel.add_python()
        target.environment["PIP_FIND_LINKS"] = str(self.wheels)
        self.release("1.0")

    def release(self, version):
        self.channel.add_module("clib", version)
        self.channel.add_module("capp", version, depends=["clib"])
        for name in ("clib", "plib", "extra"):
            wheel(self.wheels, name, version)
        wheel(self.wheels, "papp", version, requires=[f"plib>={version}"])

    def run(self, *flags, expect=0, book="prod-env.yml", conda=("capp",), pip=("papp",), **more):
        wanted = {"path": "~/prod", "conda": {"channels": [self.channel.url], "packages": ["python", *conda]}}
        variables = {book.replace("-env.yml", "_env"): {**wanted, "pip": list(pip), **more}}
        return self.target.play(book, *flags, variables=variables, expect=expect)

    def versions(self):
        found = (path.stem.split("-") for path in self.link.glob("lib/*/site-packages/*.dist-info"))
        return " ".join(sorted(f"{name}={version[0]}" for name, version in found if name != "pip"))

    def by_hand(self, *words):
        self.target.shell(self.link / "bin/python", "-m", "pip", "install", *words)

    def command(self, *words, expect=0):
        return provision(*words, cwd=self.target.folder, expect=expect, **self.target.environment)


@pytest.fixture
def builder(target, tmp_path):
    need_micromamba()
    return Builder(target, tmp_path)


def task(outcome, name):
    [found] = [one for one in outcome.only["tasks"] if one["name"].endswith(name)]
    return found


@pytest.mark.thorough
def test_a_new_version_keeps_the_others_and_drift_stays_out_of_it(builder):
    builder.run()
    assert "No differences" in builder.command("env", "diff", f"{builder.link}@last-good", builder.link).out
    builder.release("2.0")
    builder.by_hand("plib==2.0")
    for flag in ("--fail-on-change", "--check"):
        said = builder.run(flag, expect=3).out
        assert "package plib changed: 1.0 -> 2.0 (pip), by " in said and "--no-deps plib==1.0" in said
    assert "plib" in builder.command("env", "diff", f"{builder.link}@last-good", builder.link, expect=3).out

    added = builder.run(pip=["papp", "extra"])
    assert builder.versions() == "capp=1 clib=1 extra=2 papp=1 plib=1"
    assert "package extra added: 2.0 (pip)" in task(added, "Show what this version changes")["result"]["msg"]
    listed = builder.command("env", "history", builder.link, "--json").json["snapshots"]
    assert [(one["good"], one["places"]) for one in listed] == [(g, ["private", "shared"]) for g in (True, None, True)]
    assert [change["name"] for change in listed[1]["changes"]] == ["plib"]


@pytest.mark.thorough
def test_upgrades_and_changed_pins(builder, tmp_path):
    commit(project(tmp_path / "lib", "lib", "0.1", requires=["extra"]))
    clones = [{"name": "lib", "repo": str(tmp_path / "lib")}]
    builder.run(clones=clones)
    builder.release("2.0")
    commit(tmp_path / "lib")
    builder.run(clones=clones)
    assert builder.versions() == "capp=1 clib=1 extra=1 lib=0 papp=1 plib=1"
    held = builder.link.resolve()

    assert "can't upgrade nupmy" in builder.run("-e", "env_upgrade=nupmy", clones=clones, expect=2).out
    builder.run("-e", "env_upgrade=clib,extra", clones=clones)
    builder.run("--fail-on-change", clones=clones)
    assert builder.versions() == "capp=1 clib=2 extra=2 lib=0 papp=1 plib=1"
    builder.command("undo", "-i", "hosts.yml", "-c", "local", expect=None)
    builder.run("--fail-on-change", clones=clones)
    assert builder.link.resolve() == held

    assert "plib could not stay at 1.0" in builder.run(pip=["papp==2.0"]).out
    assert builder.versions() == "capp=1 clib=1 papp=2 plib=2"
    builder.run(revision=1)
    assert builder.versions() == "capp=2 clib=2 papp=2 plib=2"
    builder.release("3.0")
    builder.run("-e", "env_upgrade=all", revision=1)
    assert builder.versions() == "capp=3 clib=3 papp=3 plib=3"


@pytest.mark.thorough
def test_findings_come_before_the_link_moves(builder):
    builder.release("2.0")
    clash = {"conda": ["clib=1.0"], "pip": ["clib==2.0"]}
    assert "was installed over conda's clib 1.0" in builder.run(expect=2, on_findings="stop", **clash).out
    assert not builder.link.exists()
    names = [one["name"].rpartition(" : ")[2] for one in builder.run(expect=3, **clash).only["tasks"]]
    assert names.index("Warn of the findings") < names.index("Put this version in use")
    builder.run("--fail-on-change", **clash)
    builder.run(conda=["clib=1.0"])
    assert builder.versions() == "clib=1 papp=2 plib=2"


@pytest.mark.thorough
def test_a_version_from_the_last_release_is_not_built_again_and_its_drift_is_found(builder):
    builder.run()
    described = {"conda": {"channels": [builder.channel.url], "packages": ["python", "capp"]}, "pip": ["papp"]}
    version = hashlib.sha1(json.dumps([described, [], []], sort_keys=True).encode()).hexdigest()[:8]
    assert builder.link.resolve().name == f"prod-{version}"
    for name in ("baseline.snapshot", "revision"):
        os.remove(f"{builder.link}.build/{version}/{name}")
    builder.release("2.0")
    builder.by_hand("plib==2.0")
    builder.target.shell(builder.link / "bin/python", "-m", "pip", "uninstall", "-y", "papp")
    for _ in range(2):
        said = builder.run(expect=3).out
        assert "package plib installed: 2.0, by " in said and "package papp removed" in said
    builder.run("-e", "env_accept_drift=true")
    builder.run("--fail-on-change", lock=True, on_findings="stop")
    builder.command("env", "diff", f"{builder.link}@last-good", builder.link)


@pytest.mark.thorough
def test_a_personal_env_stays_private_and_may_be_edited(builder):
    builder.run(book="personal-env.yml")
    builder.release("2.0")
    builder.by_hand("plib==2.0")
    builder.run("--fail-on-change", book="personal-env.yml")
    builder.run(book="personal-env.yml", pip=["papp", "extra"])
    assert builder.versions() == "capp=1 clib=1 extra=2 papp=1 plib=2"
    assert not os.path.exists(f"{builder.link}.history")
    listed = builder.command("env", "history", builder.link, "--json").json["snapshots"]
    assert {place for one in listed for place in one["places"]} == {"private"}


@pytest.mark.thorough
def test_a_colleague_uses_the_builders_snapshot_after_a_night(lab, sshd, tmp_path):
    site = Site(lab, sshd, tmp_path, users=("lead", "member"))
    link, lead, member = site.area / "conda/prod", *(account.name for account in site.accounts.values())
    for version in ("1.0", "2.0"):
        wheel(site.area / "wheels", "demo", version)
    commit(project(tmp_path / "lib", "lib", "0.1"))
    shutil.copytree(tmp_path / "lib", site.area / "lib")
    subprocess.run(["chown", "-R", str(site.me.uid), site.area / "lib", site.area / "wheels"], check=True)
    options = f"--no-index --find-links {site.area}/wheels"
    wanted = {"owner": "lead", "python": base_python(), "pip": ["demo==1.0"], "pip_args": options}
    wanted.update(clones=[{"name": "lib", "repo": f"{site.area}/lib"}], checks=["python -c 'import demo, lib'"])
    site.configure(vars={**site.cluster["vars"], "prod_env": wanted})
    diff = ["env", "diff", f"{link}@last-good", link, "-l", "member"]

    site.provision("run", "prod-env.yml", "-l", "lead")
    assert f"is {lead}'s snapshot" in site.provision(*diff).out
    site.provision("run", "nightly.yml", "-l", "lead")
    site.provision(*diff)
    site.provision("run", "prod-env.yml", "-l", "lead", "--fail-on-change")

    assert not sshd.run(site.accounts["member"], f"{link}/bin/python -m pip install {options} -U demo").returncode
    for book in ("prod-env.yml", "nightly.yml"):
        said = site.provision("run", book, "-l", "lead", expect=3).out
        assert f"package demo changed: 1.0 -> 2.0 (pip), by {member}, 20" in said
    assert "demo" in site.provision(*diff, expect=3).out
