"""What a snapshot holds of clones and local builds, and what it must never hold or run."""

import zipfile

import pytest

from provision.agent.envs.archive import unpack
from provision.agent.envs.model import MAX_FILE_BYTES
from provision.agent.system.redact import redact_settings
from tests.support.command import provision
from tests.support.env_sites import bare_env, fingerprints, rewrite
from tests.support.packages import commit, git, project


def take(site, **more):
    outcome = site.env("snapshot", site.prefix, "-o", "it.snapshot", **more)
    return unpack((site.root / "it.snapshot").read_bytes(), "it").snapshot, outcome


def test_no_credential_is_stored(venv_site):
    site = venv_site
    git(site.clone, "remote", "set-url", "origin", "https://lead:SECRET1@git.example.org/mylib.git")
    rewrite(site.prefix / "pip.conf", "[global]\nindex-url = https://SECRET2@index.example.org/simple\n")
    rewrite(
        site.prefix / "etc/conda/activate.d/hub.sh", "export HF_TOKEN=SECRET3\nexport TOKENIZERS_PARALLELISM=false\n"
    )
    rewrite(site.clone / "project.json", '{"url": "https://example.org/a.whl?X-Amz-Signature=SECRET4"}\n')
    rewrite(site.clone / "id_ed25519", "SECRET5")
    direct = '{"url": "https://x:SECRET6@example.org/beta.whl", "archive_info": {}}'
    rewrite(site.site_packages / "beta-1.0.dist-info/direct_url.json", direct)
    bare_env(site.prefix, {"a-1-0": ({}, {"url": "https://conda.example.org/t/ab-SECRET7/team/noarch/a-1-0.conda"})})
    variables = {"PIP_EXTRA_INDEX_URL": "https://u:SECRET8@example.org/", "WANDB_API_KEY": "SECRET9"}
    snapshot, outcome = take(site, LOADEDMODULES="cuda/11.2:gcc/9", **variables)
    site.env("snapshot", site.prefix, "--check-with", "API_TOKEN=SECRET10 true")
    stored = [site.root / "it.snapshot", *site.home.rglob("*.snapshot")]
    texts = [zipfile.ZipFile(path).read(name) for path in stored for name in zipfile.ZipFile(path).namelist()]
    texts += [path.read_bytes() for path in site.home.rglob("index.json")]
    assert not [text for text in texts if b"SECRET" in text]
    assert any(b"TOKENIZERS_PARALLELISM=false" in text for text in texts)
    assert snapshot.clones[0].remote == "https://REDACTED@git.example.org/mylib.git"
    assert snapshot.modules == ["cuda/11.2", "gcc/9"] and "WANDB_API_KEY" not in snapshot.variables
    assert "credentials were removed from" in outcome.out and "mylib: id_ed25519" in outcome.out


@pytest.mark.parametrize(
    "text",
    ["ssh://git@example.org/a.git", "git@example.org:a.git", "https://{user}:{token}@host", "export A_TOKEN=$(cat x)"],
)
def test_what_holds_no_secret_stays(text):
    assert redact_settings(text) == text


def test_nothing_that_a_clone_or_an_env_names_is_run(venv_site):
    site = venv_site
    trap = site.root / "trap"
    rewrite(trap, f"#!/bin/sh\ntouch {site.home}/sprung\ncat\n")
    trap.chmod(0o755)
    for key in ("core.fsmonitor", "filter.x.clean", "diff.external", "diff.x.textconv", "core.pager", "gpg.program"):
        git(site.clone, "config", key, trap)
    rewrite(site.clone / ".gitattributes", "* filter=x diff=x\n")
    (site.prefix / "bin/python").unlink()
    (site.prefix / "bin/python").symlink_to(trap)
    before = fingerprints(site.team)
    assert "+from mylib.local import main" in take(site)[0].clones[0].patch
    assert not (site.home / "sprung").exists() and fingerprints(site.team) == before


@pytest.mark.thorough
def test_old_style_editables_submodules_and_plain_installs_from_a_clone_come_back(venv_site):
    site = venv_site
    legacy, inner = site.team / "code/legacy", site.team / "code/inner"
    commit(inner, {"kernel.h": "1"})
    commit(legacy, {"legacy.py": "STATE = 'committed'\n", "gone.py": "", ".gitignore": "*.egg-info\n"})
    git(legacy, "-c", "protocol.file.allow=always", "submodule", "add", "-q", inner, "third/inner")
    commit(legacy)
    (legacy / "gone.py").unlink()
    rewrite(legacy / "third/inner/kernel.h", "2")
    rewrite(legacy / "legacy.py", "STATE = 'patched'\n")
    rewrite(legacy / "legacy.egg-info/PKG-INFO", "Name: legacy\nVersion: 0.3\n")
    rewrite(site.site_packages / "legacy.egg-link", f"{legacy}\n.")
    rewrite(site.site_packages / "easy-install.pth", f"{legacy}\n")
    apex = project(site.team / "code/apex", "apex", "0.1")
    commit(apex)
    rewrite(apex / "src/apex/__init__.py", "STATE = 'patched too'\n")
    site.environment["BUILD_FLAVOUR"] = "sm80"
    site.pip("install", apex)
    del site.environment["BUILD_FLAVOUR"]
    (site.clone / "checkpoint.pt").write_bytes(bytes(MAX_FILE_BYTES + 1))
    assert "not in the snapshot (over 16 MB, over the total, or a key): mylib: checkpoint.pt" in take(site)[1].out

    new = site.team / "new"
    restored = site.env("restore", "it.snapshot", "--to", new, "--json", expect=3).json
    assert [found["name"] for found in restored["differences"]] == ["mylib: checkpoint.pt"]
    assert "mylib: checkpoint.pt" in restored["warnings"][0]
    ask = "import legacy, apex, apex_build; print(legacy.__file__, legacy.STATE, apex.STATE, apex_build.FLAVOUR)"
    assert site.run(new / "bin/python", "-c", ask).stdout == f"{new}/src/legacy/legacy.py patched patched too sm80\n"
    assert git(new / "src/legacy", "status", "-s") == git(legacy, "status", "-s")
    assert (new / "src/legacy/third/inner/kernel.h").read_text() == "2"

    # Without the intact file, a pristine restore has to build the package, and says what the build said.
    (site.clone / "checkpoint.pt").unlink()
    rewrite(site.site_packages / "apex/__init__.py", "STATE = 'edited in place'\n")
    rewrite(apex / "BROKEN", "no nvcc")
    again = ["restore", site.prefix, "--to", site.team / "pristine", "--pristine"]
    assert "error: no nvcc" in site.env(*again, expect=2).err
    assert "is unfinished" in site.env("promote", site.team / "pristine", "--as", site.team / "x", expect=2).err
    (apex / "BROKEN").unlink()
    again[3] = site.team / "pristine2"
    assert "apex is built again from its clone" in site.env(*again, BUILD_FLAVOUR="sm80").out
    assert "patched too" in site.run(again[3] / "bin/python", "-c", ask).stdout


def test_a_snapshot_goes_from_one_account_to_another_over_ssh(lab, sshd, site):
    lead, member = lab.account(), lab.account()
    sshd.run(
        lead,
        "python3 -m venv --without-pip env; cd env/lib/*/site-*; echo \"import sys; print('hook')\" > a.pth",
    )

    def env(account, *arguments):
        flags = ["-i", f"{sshd.alias},", "-u", account.name, "--ssh-config", lab.ssh_config]
        return provision(*flags, "env", *arguments, cwd=site.root).out

    env(lead, "snapshot", "env", "-o", "it.snapshot")
    assert "matches the snapshot" in env(member, "restore", "it.snapshot", "--to", "~/copy")
    assert sshd.run(member, ". copy/bin/activate; python -c 'import sys; print(sys.prefix)'").stdout.split()[-2:] == [
        *("hook", f"{member.home}/copy")
    ]
