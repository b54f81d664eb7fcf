"""What a move has to leave because a program uses it. tests/agent/nfs has the files that are only read."""

import os
import subprocess

import pytest

from tests.support.command import SAMPLES

SAMPLE = SAMPLES / "leftover-1.json"
PING = [{"ping": None}]


@pytest.fixture
def site(site):
    return site()


def hidden(site):
    return [path.name for path in site.home.glob(".*.provision-*")]


@pytest.mark.parametrize("line", ["", "late\n"])
def test_a_file_that_a_program_writes_to_stays_until_that_has_ended(site, lab, line):
    far = lab.root / f"far-{site.user.name}"
    seen = lab.tmpfs(far)
    log = site.user.write("data/job.log", "early\n")
    site.user.write("data/other", "x")
    with open(log, "a") as file:
        ids = {"user": site.user.uid, "group": site.user.gid}
        program = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=file, text=True, **ids)
    with program:
        [said] = site.run([{"adopt": {"path": "~/data", "to": f"{far}/data"}}], "--json").only["warnings"]
        assert f"holds {log} open" in said and "restart it" in said
        site.run(PING)
        assert [os.listdir(site.home / name) for name in hidden(site)] == [["job.log"]]
        program.communicate(line)
    site.run(PING, expect=3 if line else 0)
    assert (hidden(site), (seen / "data/job.log").read_text()) == ([], "early\n")
    assert [path.read_text() for path in site.home.glob("data.changed-*/*")] == (["early\nlate\n"] if line else [])


def test_the_sample_of_format_1_is_cleared_on_its_own_machine(site):
    site.user.write(".data.provision-open-0a1b2c3d/sub/.nfs000000000000000100000001", "")
    text = SAMPLE.read_text().replace("/home/new_user", str(site.home))
    noted = site.user.write(".local/state/provision/leftovers/1.json", text)
    site.run(PING)
    assert len(hidden(site)) == 1
    noted.write_text(text.replace('"format": 1', '"format": 2'))
    assert "is damaged, or from a newer provision" in site.run(PING, expect=3).out
    noted.write_text(text.replace("login1", os.uname().nodename))
    site.run(PING)
    assert (hidden(site), noted.parent.exists()) == ([], False)


def test_what_a_program_made_in_a_folder_that_had_gone_is_kept(site):
    site.user.write(".data.provision-open-0a1b2c3d/results.csv", "42")
    text = SAMPLE.read_text().replace("/home/new_user", str(site.home)).replace("login1", os.uname().nodename)
    site.user.write(".local/state/provision/leftovers/1.json", text)
    assert "it was kept as" in site.run(PING, expect=3).out
    assert [path.read_text() for path in site.home.glob("data.changed-*/results.csv")] == ["42"]


@pytest.mark.parametrize("way", ["another mount", "a shared map"])
def test_late_writes_are_kept_and_undo_names_them(site, lab, way):
    far, alias = lab.root / f"far-{site.user.name}", lab.root / f"alias-{site.user.name}"
    lab.tmpfs(far)
    lab.bind_mount(site.home, alias)
    log = site.user.write("data/job.log", "early\n")
    if way == "another mount":
        script = f"exec 7<>{alias}/data/job.log; echo; read -r; echo later >&7"
    else:
        code = (
            f"import ctypes as c, os; m = c.CDLL(None).mmap; m.restype = c.c_void_p; f = os.open('{log}', 2); "
            "at = m(None, c.c_size_t(6), 3, 1, f, c.c_long(0)); os.close(f); print(flush=True); input(); "
            "c.memmove(at, b'later', 5)"
        )
        script = f'/usr/bin/python3 -c "{code}"'
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*site.sshd.ssh(site.user), script], **pipes) as program:
        program.stdout.readline()
        [said] = site.run([{"adopt": {"path": "~/data", "to": f"{far}/data"}}], "--json").only["warnings"]
        assert f"holds {log} open" in said
        program.communicate(b"\n")
    assert "Both versions were kept" in site.provision("undo", expect=3).out
    assert [path.read_text() for path in site.home.glob("data.changed-*/*")] == ["later\n"]
