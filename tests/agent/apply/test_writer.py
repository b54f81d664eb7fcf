"""What editing, replacing and removing files must never do, through the real command."""

import os
import subprocess

import pytest

from tests.support.needs import need_program
from tests.support.project import picture
from tests.support.ssh_site import write


@pytest.fixture
def site(site):
    return site(groups=["filers"])


def refusals(site, tasks, *flags):
    """Each task's message. All must fail, and change nothing."""
    before = picture(site.home)
    results = site.run([{**task, "ignore_errors": True} for task in tasks], "--json", *flags).only["tasks"]
    assert [task["status"] for task in results] == ["failed"] * len(tasks)
    assert picture(site.home) == before
    return [str(task["result"]) for task in results]


def acl_of(path):
    return subprocess.check_output([need_program("getfacl", "acl"), "-cnp", path], text=True)


def test_edits_keep_every_other_byte_and_settle(site):
    files = {"bare": b"a\nb", "crlf": b"a\r\nb\r\n", "latin": b"caf\xe9\nx=1\n", "odd": b"a\n"}
    for name, data in files.items():
        site.user.write(name, data)
    tasks = [
        {"lineinfile": {"path": "~/bare", "regexp": "^a", "line": "a2"}},
        {"lineinfile": {"path": "~/crlf", "line": "c"}},
        {"blockinfile": {"path": "~/crlf", "block": "d", "marker": "#{mark}"}},
        {"lineinfile": {"path": "~/latin", "regexp": "^x=", "line": "x=2"}},
        {"lineinfile": {"path": "~/odd", "regexp": "^never", "line": "b"}},
    ]
    site.run(tasks)
    site.run(tasks, "--fail-on-change")
    assert [(site.home / name).read_bytes() for name in files] == [
        b"a2\nb",
        b"a\r\nb\r\nc\r\n#BEGIN\r\nd\r\n#END\r\n",
        b"caf\xe9\nx=2\n",
        b"a\nb\n",
    ]


def test_broken_markers_are_refused_with_their_line(site):
    site.user.write("f", "1\n# BEGIN x\nmine\n")
    [said] = refusals(site, [{"blockinfile": {"path": "~/f", "block": "b", "marker": "# {mark} x"}}])
    assert "line 2" in said or "f:2" in said
    said = site.run([{"blockinfile": {"path": "~/f", "block": "b", "marker": "# x"}}], expect=1).err
    assert "play.yml:1:" in said and "{mark}" in said


def test_links_are_written_through_and_count_as_folders(site):
    real = site.home.with_name(f"{site.home.name}-real")
    for name in ("edited", "copied", "replaced"):
        site.user.write(f"dotfiles/{name}", "old\n")
        (site.home / name).symlink_to(f"dotfiles/{name}")
    (site.home / "folder").symlink_to("dotfiles")
    site.home.rename(real)
    site.home.symlink_to(real)
    start = picture(real)
    tasks = [{"lineinfile": {"path": "~/edited", "line": "new"}}, write("copied", "new\n"), write("folder/f", "")]
    tasks += [{"copy": {"dest": "~/replaced", "content": "new\n", "follow": False}}]
    tasks += [{"file": {"path": path, "state": "directory"}} for path in ("~", "~/folder")]
    assert site.run(tasks, "--json").only["changed"] == 4
    assert [path.name for path in sorted(real.iterdir()) if path.is_symlink()] == ["copied", "edited", "folder"]
    contents = {path.name: path.read_text() for path in (real / "dotfiles").iterdir()}
    assert contents == {"edited": "old\nnew\n", "copied": "new\n", "replaced": "old\n", "f": ""}
    site.provision("undo")
    assert picture(real) == start


def test_a_teammate_s_link_is_followed_neither_by_writes_nor_by_undo(site, lab):
    team, mate = lab.folder(group="filers"), lab.account(groups=["filers"])
    mine = site.user.write("private/f", "new")
    site.run(
        [{"file": {"path": f"{team}/d", "state": "directory"}}, {"copy": {"dest": f"{team}/d/f", "content": "new"}}]
    )
    (team / "d").rename(team / "aside")
    for name, target in (("d", mine.parent), ("f", mine)):
        (team / name).symlink_to(target)
        os.lchown(team / name, mate.uid, mate.gid)
    assert f"{mate.name}'s link" in site.provision("undo", expect=3).out
    tasks = [{"copy": {"dest": f"{team}/{name}", "content": "x"}} for name in ("f", "d/f")]
    tasks += [{"file": {"path": f"{team}/f", "mode": "0666"}}, {"file": {"path": f"{team}/d/f", "state": "absent"}}]
    tasks += [{"adopt": {"path": "~/.ssh", "to": f"{team}/d/ssh"}}]
    assert all(f"{mate.name}'s link" in said for said in refusals(site, tasks))
    assert mine.read_text() == "new"


def test_a_replaced_file_keeps_its_acl_xattrs_and_group_and_warns_of_hard_links(site, lab):
    path = site.user.write("f", "old", 0o640)
    os.chown(path, -1, lab.group("filers"))
    os.setxattr(path, "user.note", b"kept")
    subprocess.run([need_program("setfacl", "acl"), "-m", "u:12345:rw", path], check=True)
    os.link(path, site.home / "twin")
    start = (acl_of(path), b"kept", lab.group("filers"))
    assert "1 more hard link" in site.run([write("f", "new")]).out
    assert (acl_of(path), os.getxattr(path, "user.note"), path.stat().st_gid) == start
    site.provision("undo")
    assert (acl_of(path), os.getxattr(path, "user.note"), path.stat().st_gid, path.read_text()) == (*start, "old")


def test_new_entries_in_a_team_folder_are_as_touch_and_mkdir_make_them(site, lab):
    team = lab.folder(group="filers")
    subprocess.run([need_program("setfacl", "acl"), "-dm", "u:12345:rwx,o::-", team], check=True)
    site.sshd.run(site.user, f"touch {team}/file; mkdir {team}/folder")
    site.run([{"copy": {"dest": f"{team}/f", "content": "x"}}, {"file": {"path": f"{team}/d", "state": "directory"}}])
    for ours, theirs in ((team / "f", team / "file"), (team / "d", team / "folder")):
        assert len({(acl_of(path), path.stat().st_gid, path.stat().st_mode) for path in (ours, theirs)}) == 1


def test_modes_that_yaml_misreads_are_refused(site):
    path = site.user.write("f", "")

    def run(task, expect):
        (site.folder / "m.yml").write_text(f"- hosts: all\n  gather_facts: false\n  vars: {{m: 644}}\n  tasks:\n{task}")
        outcome = site.provision("run", "m.yml", expect=expect)
        return outcome.out + outcome.err

    assert "m.yml:5:" in run("  - file: {path: ~/f, mode: 2775}\n", 1)
    assert '"0644"' in run("  - file: {path: ~/f, mode: '{{ m }}'}\n", 2)
    assert '"0644"' in run("  - file: {path: ~/f, mode: '{{ item }}'}\n    loop: [644]\n", 2)
    assert path.stat().st_mode & 0o7777 == 0o644
    assert "0600 -> 2775" in run("  - file: {path: ~/f, mode: 0600}\n  - file: {path: ~/f, mode: '2775'}\n", 0)


def test_symbolic_modes_are_as_chmod_s(site):
    modes, tasks = ["u=rwX,g=u,o=", "a+X", "+w", "g+s,o+t", "go-rx", "=r"], []
    for number, mode in enumerate(modes):
        for side in ("ours", "chmod"):
            site.user.write(f"{side}/{number}/plain", "", 0o640)
            site.user.write(f"{side}/{number}/tool", "", 0o700)
        for name in ("plain", "tool", ""):
            tasks += [{"file": {"path": f"~/ours/{number}/{name}", "mode": mode}}]
            tasks += [{"command": f"chmod {mode} chmod/{number}/{name}"}]
    site.run(tasks)
    assert picture(site.home / "ours") == picture(site.home / "chmod")


def test_empty_names_and_unset_variables_remove_and_make_nothing(site):
    site.user.write("base/precious", "")
    site.describe(base="~/base", name="")
    gaps = ["{{ base }}/{{ name }}", "{{ base ~ '/' ~ name }}", "{{ base }}/{{ name }}/", "~/{{ name }}/base"]
    tasks = [{"file": {"path": path, "state": "absent"}} for path in [*gaps, "~", "$HOME/", "~/base/.."]]
    assert all("refusing to remove" in said for said in refusals(site, tasks))
    assert "refusing to remove /," in refusals(site, [{"file": {"path": "/", "state": "absent"}}], "--check")[0]
    tasks = [{"file": {"path": "$UNSET/x", "state": "directory"}}, {"adopt": {"path": "~/base", "to": "${UNSET}/b"}}]
    assert all("$UNSET is not set" in said for said in refusals(site, tasks))


def test_a_mounted_filesystem_is_not_emptied(site, lab):
    site.user.write("outer/own", "")
    seen = lab.tmpfs(site.home / "outer/mount", owner=site.user)
    (seen / "precious").touch()
    tasks = [{"file": {"path": path, "state": "absent"}} for path in ("~/outer", "~/outer/mount")]
    assert all("is a mounted filesystem" in said for said in refusals(site, tasks))
    assert os.listdir(seen) == ["precious"]


def test_what_logins_read_is_never_left_open_to_the_team(site):
    site.describe({"umask": "0007"})
    tasks = [{"file": {"path": "~/.config/provision/shell", "state": "directory"}}, write("plain", "")]
    site.run([*tasks, *(write(name, "#\n") for name in (".bashrc", ".ssh/config", ".config/provision/shell/env.sh"))])
    assert [name for name, (mode, _) in picture(site.home, ()).items() if "w" in mode[4:]] == ["plain"]


def test_the_diff_of_a_private_file_has_no_context(site):
    site.user.write("netrc", "password s3cret\nx=1\n", 0o600)
    task = {"lineinfile": {"path": "~/netrc", "regexp": "^x=", "line": "x=2"}}
    shown = [site.run([task], "--diff", *flags).out for flags in (["--check", "--json"], ["-vv"])]
    shown += [site.provision("undo", "--diff").out]
    assert all("x=2" in text and "s3cret" not in text for text in shown)


def test_a_preview_of_a_new_home_predicts_the_run(site):
    tasks = [{"file": {"path": "~/a/b", "state": "directory"}}, write("a/b/f", "x=1\n")]
    tasks += [
        {"adopt": {"path": "~/a", "to": "~/c"}},
        {"lineinfile": {"path": "~/a/b/f", "regexp": "x", "line": "x=2"}},
    ]
    preview = site.run(tasks, "--check", "--diff").out
    assert os.listdir(site.home) == [".ssh"]
    assert "-x=1" in preview
    assert (
        preview.replace("would ", "").splitlines()[1:-2]
        == site.run(tasks, "--diff").out.split("Recap")[0].splitlines()[1:]
    )


def test_a_folder_that_the_kernel_will_not_rename_is_copied_with_its_hard_links(site, lab):
    """As with project quotas, two mounts of one filesystem give EXDEV although the device is the same."""
    store = site.user.write("store/.keep", "").parent
    subprocess.run(lab.inside("mount", "--bind", store, store), check=True)
    os.link(site.user.write("conda/a", "x"), site.home / "conda/b")
    site.user.write("file", "y")
    start = picture(site.home)
    site.run([{"adopt": {"path": f"~/{name}", "to": f"~/store/{name}"}} for name in ("conda", "file")])
    assert (store / "conda/a").samefile(site.home / "conda/b") and (site.home / "file").is_symlink()
    site.provision("undo")
    assert picture(site.home) == start and (site.home / "conda/a").samefile(site.home / "conda/b")
