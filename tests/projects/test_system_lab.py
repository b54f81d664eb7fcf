from pathlib import Path

WORK = """
apt-get install -y lab-hello labd >&2
useradd --create-home lab-made
update-rc.d labd defaults
service labd start
lab-hello
service labd status
touch /lab-made || hostname
"""


def test_roots_work_is_real_and_stays_in_the_lab(system_lab):
    user = system_lab.account()
    system_lab.sudoers(f"{user.name} ALL=(ALL) NOPASSWD: ALL")
    done = system_lab.sshd().run(user, "sudo sh -e", stdin=WORK)
    assert done.stdout == "hello from a package\nlabd is running\nlabhost\n", done.stderr
    for path in ("/usr/bin/lab-hello", "/etc/rc2.d/S01labd", "/var/lib/labd/events", "/home/lab-made"):
        assert system_lab.outside(path).exists()
        assert not Path(path).exists()
    assert "lab-made" in system_lab.outside("/etc/passwd").read_text()
    assert "lab-made" not in Path("/etc/passwd").read_text()
    assert "lab-hello" not in Path("/var/lib/dpkg/status").read_text()
