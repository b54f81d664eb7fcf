"""Break a working env, name the cause, rebuild the broken one and the good one, and leave the original alone."""

import os
import re
import shutil

import pytest

from provision.agent.envs.archive import unpack
from tests.support.command import provision
from tests.support.env_sites import CHECK, fingerprints, rewrite
from tests.support.needs import need_program
from tests.support.packages import base_python, commit, git, project


def conda_upgrade(site):
    site.conda("install", "alpha=2.0")
    return "alpha 1.0 0 -> 2.0 0 (conda)", None


def pip_upgrade(site):
    site.pip("install", "beta==2.0")
    return "beta 1.0 -> 2.0 (pip)", "mylib needs beta<2, and 2.0 is installed"


def pip_over_conda(site):
    site.pip("install", "alpha==2.0")
    return "alpha 1.0 -> 2.0 (pip over conda)", "alpha 2.0 was installed over conda's alpha 1.0"


def edited_file(site):
    rewrite(site.site_packages / "alpha/__init__.py", "raise ImportError('debugging, back soon')\n")
    return "site-packages/alpha/__init__.py of alpha, by ", "edited: alpha: lib/"


def removed_folder(site):
    shutil.rmtree(site.site_packages / "gamma")
    return "site-packages/gamma of gamma, a folder of 1 file", "missing: gamma: lib/"


def bad_commit_and_patch(site):
    rewrite(site.clone / "src/mylib/core.py", "def main(:\n")
    git(site.clone, "commit", "-qm", "Tidy the core", "src/mylib/core.py")
    rewrite(site.clone / "src/mylib/__init__.py", "import mylib.core\n")
    return '"Tidy the core", 2 unpushed, by lead, WHEN clone changed mylib: src/mylib/__init__.py by ', None


def moved_clone(site):
    site.clone.rename(site.clone.with_name("mylib-old"))
    return "clone removed mylib", f"mylib is an editable install of {site.clone}, which does not exist"


def stray_pth(site):
    rewrite(site.site_packages / "zz.pth", "import sys; sys.modules['beta'] = None\n")
    return "site-packages/zz.pth by ", None


def activation_hook(site):
    rewrite(site.prefix / "etc/conda/activate.d/tune.sh", "export SPOILT=1\n")
    return "file stray etc/conda/activate.d/tune.sh", None


def spoilt_interpreter(site):
    python = (site.prefix / "bin/python").resolve()
    rewrite(python, "#!/bin/sh\necho 'libpython: cannot open shared object file'; exit 127\n")
    python.chmod(0o755)
    return f"edited bin/{python.name} of python", f"edited: python: bin/{python.name}"


def dangling_interpreter(site):
    link = next(path for path in site.prefix.glob("bin/python*") if os.readlink(path).startswith("/"))
    link.unlink()
    link.symlink_to("/retired/bin/python3")
    return "python broken", "bin/python is a link to /retired/bin/python3, which does not exist"


def shadowed(site):
    rewrite(site.team / "stack/gamma/__init__.py", "VERSION = '0.9'\n")
    site.extra = {"PYTHONPATH": str(site.team / "stack")}
    return "variable added PYTHONPATH", f"gamma at {site.team}/stack/gamma is imported in place of"


ON_CONDA = [conda_upgrade, pip_upgrade, pip_over_conda, edited_file, removed_folder, bad_commit_and_patch]
ON_CONDA += [activation_hook, spoilt_interpreter]
ON_VENV = [moved_clone, stray_pth, dangling_interpreter, shadowed]


def words(text):
    return re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d", "WHEN", " ".join(text.split()))


@pytest.mark.one_in(5)
@pytest.mark.parametrize(
    ("kind", "spoil"),
    [pytest.param("conda_site", way, id=way.__name__) for way in ON_CONDA]
    + [pytest.param("venv_site", way, id=way.__name__) for way in ON_VENV],
)
def test_a_broken_env_is_explained_and_reproduced(request, kind, spoil):
    site = request.getfixturevalue(kind)
    site.extra = {}
    difference, finding = spoil(site)
    originals = [site.prefix, site.clone.parent, *site.home.glob("pkgs")]
    before = fingerprints(*originals)

    taken = site.env(
        "snapshot", site.prefix, "-o", "it.snapshot", "--check-with", CHECK, "--json", expect=3, **site.extra
    )
    assert difference in words(site.env("diff", f"{site.prefix}@last-good", "it.snapshot", expect=3).out)
    if finding:
        assert finding in site.env("doctor", site.prefix, expect=3, **site.extra).out

    broken, good = site.team / "broken", site.team / "good"
    again = site.env("restore", "it.snapshot", "--to", broken, "--check-with", CHECK, "--json", **site.extra).json
    error = taken.json["check"]["output"].replace(str(site.clone), f"{broken}/src/mylib")
    assert again["check"] == {"command": CHECK, "passed": False, "output": error.replace(str(site.prefix), str(broken))}
    mended = site.env("restore", f"{site.prefix}@last-good", "--to", good, "--check-with", CHECK, "--json").json
    assert (again["differences"], mended["differences"], mended["check"]["passed"]) == ([], [], True)

    assert fingerprints(*originals) == before
    inodes = {inode for _, _, inode, *_ in before.values()}
    assert inodes.isdisjoint(inode for _, _, inode, *_ in fingerprints(broken, good).values())


@pytest.mark.thorough
def test_a_pristine_restore_is_promoted_and_the_promotion_undone(conda_site):
    site, shared = conda_site, conda_site.team / "shared"
    shared.symlink_to("prod")
    site.env("snapshot", shared, "--check-with", CHECK)
    assert site.env("doctor", shared).out == "No findings.\n"
    edited_file(site)
    removed_folder(site)
    mended = site.team / "mended"
    assert "matches the snapshot" in site.env("restore", shared, "--to", mended, "--pristine").out
    assert site.run(mended / "bin/tool").stdout == f"{mended}\n"
    assert git(mended / "src/mylib", "status", "-s") == git(site.clone, "status", "-s") != ""
    assert git(mended / "src/mylib", "log", "--format=%H") == git(site.clone, "log", "--format=%H")
    assert site.env("doctor", mended).out == "No findings.\n"

    assert "left as it is" in site.env("restore", shared, "--to", mended, "--pristine", expect=2).err
    assert "now points to" in site.env("promote", mended, "--as", shared).out
    assert (shared.resolve(), site.prefix.is_dir()) == (mended, True)
    refusal = site.env("promote", site.prefix, "--as", shared, expect=2).err
    assert "debugging, back soon" in refusal and shared.resolve() == mended
    provision("undo", "-l", "localhost", cwd=site.root, **site.environment)
    assert shared.resolve() == site.prefix


@pytest.mark.thorough
def test_what_is_gone_is_named_before_anything_is_built(conda_site, tmp_path):
    site = conda_site
    commit(site.clone, {"notes": "x"})
    git(site.clone, "remote", "set-url", "origin", tmp_path / "gone")
    site.env("snapshot", site.prefix, "-o", "gone.snapshot")
    shutil.rmtree(site.home / "pkgs")
    site.clone.rename(tmp_path / "clone")
    archive = next(site.channel.folder.glob("*/alpha-1.0-*"))
    archive.rename(tmp_path / archive.name)
    held = set(site.team.iterdir())
    try:
        said = site.env("restore", "gone.snapshot", "--to", site.team / "new", expect=2).err
        assert "alpha 1.0 0 (conda)" in said and "the clone mylib: the commit" in said
        assert set(site.team.iterdir()) == held
        (tmp_path / "clone").rename(site.clone)
        shutil.rmtree(site.prefix)
        held.remove(site.prefix)
        again = ["restore", "gone.snapshot", "--to", site.team / "new", "--find-links", tmp_path]
        said = site.env(*again, expect=2, PIP_FIND_LINKS=tmp_path).err
        assert "beta 1.0 (pip)" in said and "gamma 1.0 (pip)" in said and "alpha" not in said
        assert set(site.team.iterdir()) == held
    finally:
        (tmp_path / archive.name).rename(archive)


@pytest.mark.thorough
def test_the_playbook_tells_the_whole_story(venv_site):
    site, shared = venv_site, venv_site.team / "shared"
    shared.symlink_to("prod")
    site.env("snapshot", shared, "--check-with", CHECK)
    edited_file(site)
    variables = f'{{"env_prefix": "{shared}", "env_promote": true}}'

    def run(*flags):
        arguments = ["run", "reproduce-env.yml", "-i", "localhost,", "-c", "local", "-e", variables, *flags]
        return provision(*arguments, cwd=site.root, **site.environment).out

    before = fingerprints(site.team)
    assert "alpha/__init__.py" in run("--check") and fingerprints(site.team) == before
    run()
    [broken], [good] = site.team.glob("shared-broken-*"), site.team.glob("shared-good-*")
    assert shared.resolve() == good
    assert "back soon" in site.run(broken / "bin/python", "-c", "import alpha", check=False).stderr
    site.run(shared / "bin/python", "-c", "import mylib; mylib.main()")
    assert "changed=0" in run()


def test_a_clean_git_lfs_clone_is_restored_without_edits(site):
    need_program("git-lfs")
    source = project(site.root / "server/mylib", "mylib", "0.1")
    commit(source)
    git(source, "lfs", "install", "--local")
    commit(source, {".gitattributes": "*.bin filter=lfs -text\n", "weights.bin": "large"})
    site.run("git", "lfs", "install", "--skip-repo")
    site.run("git", "clone", source.as_uri(), site.clone)
    os.utime(site.clone / "weights.bin", (1, 1))  # so that git compares the content
    site.run(base_python(), "-m", "venv", "--without-pip", site.prefix)
    site.pip("install", "-e", site.clone)
    site.env("snapshot", site.prefix, "-o", "taken")
    [clone] = unpack((site.root / "taken").read_bytes(), "taken").snapshot.clones
    assert (clone.files, clone.patch) == ([], "")

    site.env("restore", "taken", "--to", site.team / "copy")
    assert (site.team / "copy/src/mylib/weights.bin").read_text() == "large"
    site.run("git", "lfs", "uninstall", "--skip-repo")
    said = site.env("restore", "taken", "--to", site.team / "without")
    assert "has only git-lfs's pointers for weights.bin" in " ".join((said.out + said.err).split())
