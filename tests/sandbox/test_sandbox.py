"""The sandbox, through its own API and real SSH clients."""

import grp
import os
import pwd
import shutil
import socket
import stat
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import paramiko
import pytest

from provision.errors import InputError, Unreachable
from provision.inventory.load import load_inventory
from provision.sandbox import sites
from provision.sandbox.sandbox import Sandbox
from provision.transport.connector import Connector
from provision.transport.endpoint import Endpoint
from tests.support.needs import need_program, need_root

INVENTORY = """\
clusters:
  alpha: {sandbox: {site: supercomputer}, login: [alpha1, alpha2]}
  lab: {sandbox: {site: lab}, hosts: [ml01, ml02]}
  real: {login: login.example.org}
users:
  new_user: {accounts: [alpha, lab, real]}
"""
ALPHA = Endpoint("new_user@alpha", ("alpha1", "alpha2"), "alpha", user="ual42")
ML01, ML02 = (Endpoint(f"new_user@{host}", (host,), "lab", user="nuser") for host in ("ml01", "ml02"))


def make_sandbox(project, text=INVENTORY):
    (project / "inventory").mkdir(parents=True, exist_ok=True)
    (project / "inventory/sandbox.yml").write_text(text)
    return Sandbox(load_inventory([str(project / "inventory")]))


@pytest.fixture
def project(tmp_path):
    return tmp_path.resolve() / "it's a" / ("deep-" * 30)


@pytest.fixture
def sandbox(project):
    with closing(make_sandbox(project)) as made:
        yield made


@contextmanager
def connected(endpoint):
    link = socket.socket(socket.AF_UNIX)
    link.connect(endpoint.socket)
    with paramiko.Transport(link) as transport:
        transport.start_client()
        yield transport


def start(transport, endpoint, command):
    transport.auth_publickey(endpoint.user, paramiko.Ed25519Key(filename=endpoint.identity))
    channel = transport.open_session()
    channel.exec_command(command)
    return channel


def run(endpoint, command, stdin=b""):
    with connected(endpoint) as transport:
        channel = start(transport, endpoint, command)
        if stdin:
            channel.sendall(stdin)
            channel.shutdown_write()
        output = channel.makefile().read().decode(), channel.makefile_stderr().read().decode()
        return subprocess.CompletedProcess(command, channel.recv_exit_status(), *output)


def test_nothing_is_made_until_a_sandbox_target_is_used(sandbox, project):
    real = Endpoint("new_user@real", ("login.example.org",), "real")
    assert sandbox.route(real) is real
    assert os.listdir(project) == ["inventory"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("{stie: lab}", "unknown key 'stie' (did you mean 'site'?)"),
        ("{site: labs}", "there is no site 'labs' (did you mean 'lab'?)"),
        ("{site: [1]}", "write `site: plain` or"),
    ],
)
def test_bad_settings_are_refused_with_their_line(tmp_path, settings, message):
    with pytest.raises(InputError) as raised:
        make_sandbox(tmp_path, INVENTORY.replace("{site: lab}", settings))
    assert message in raised.value.message
    assert raised.value.place.line == 3


def test_commands_get_stdin_and_give_both_outputs_and_their_status(sandbox):
    ran = run(sandbox.route(ALPHA), "cat; echo oops >&2; exit 3", b"x" * 100_000)
    assert (ran.stdout, ran.stderr, ran.returncode) == ("x" * 100_000, "oops\n", 3)


def test_the_environment_is_clean_and_points_into_the_sandbox(sandbox, project, monkeypatch):
    for name in ("XDG_STATE_HOME", "CONDA_PREFIX", "SSH_AUTH_SOCK", "WORK"):
        monkeypatch.setenv(name, "/real")
    seen = dict(line.split("=", 1) for line in run(sandbox.route(ALPHA), "env").stdout.splitlines())
    assert "/real" not in seen.values()
    assert seen["HOME"] == seen["PWD"] == str(project / ".sandbox/alpha/home/ual42")
    places = [value for name, value in seen.items() if name.startswith(("XDG_", "CONDA", "MAMBA", "TMPDIR"))]
    assert len(places) >= 8
    assert all(place.startswith(str(project / ".sandbox")) for place in places)


def test_bash_reads_bashrc_as_under_sshd(sandbox, project):
    endpoint = sandbox.route(ALPHA)
    (project / ".sandbox/alpha/home/ual42/.bashrc").write_text("umask 0027\n")
    assert run(endpoint, "umask").stdout == "0027\n"


def test_only_login_shells_know_the_areas_whatever_the_home_holds(sandbox, project):
    endpoint, home = sandbox.route(ALPHA), project / ".sandbox/alpha/home/ual42"
    (home / ".bashrc").write_text(". ~/.profile\n")
    (home / ".profile").write_text("")
    (home / ".bash_profile").write_text("export MINE=read\n")
    show = 'echo "${TEAM_WORK-unset} ${MINE-unset}"'
    assert run(endpoint, show).stdout == "unset unset\n"
    expected = f"{project}/.sandbox/alpha/work/team read\n"
    assert run(endpoint, f"\"$SHELL\" -l -c '{show}'").stdout == expected
    assert subprocess.check_output([project / ".sandbox/login/new_user@alpha", "-c", show], text=True) == expected


def test_lab_machines_have_their_own_homes_and_share_storage(sandbox):
    first, second = (
        run(sandbox.route(endpoint), 'echo "$HOME"; cksum .bash_history; ls -d "$NFS/$USER"').stdout.splitlines()
        for endpoint in (ML01, ML02)
    )
    assert [mine == theirs for mine, theirs in zip(first, second, strict=True)] == [False, False, True]


@pytest.mark.parametrize("program", ["sbatch", "sudo"])
def test_programs_that_would_leave_the_sandbox_are_stand_ins(sandbox, project, program):
    found = run(sandbox.route(ALPHA), f"command -v {program}").stdout
    assert found == f"{project}/.sandbox/alpha/bin/{program}\n"


def test_local_lands_in_the_sandbox_and_starts_no_server(sandbox, project):
    routed = sandbox.route(Endpoint("new_user@ml01", ("ml01",), "lab", "local", "nuser"))
    assert routed.environment["HOME"] == str(project / ".sandbox/lab/home/ml01/nuser")
    assert routed.socket is None


@pytest.mark.parametrize("connection", ["ssh", "fabric"])
def test_both_transports_get_in(sandbox, connection):
    if connection == "ssh" and subprocess.run([need_program("ssh", "openssh-client"), "-V"]).returncode:
        pytest.skip("needs a user id with a name, or ssh refuses to start")
    asked = Endpoint("a", ("Alpha1",), "alpha", connection, "ual42", port=2222, jump="gateway.example.org")
    routed = sandbox.route(asked)
    assert (routed.connection, routed.port, routed.jump) == (connection, None, None)
    with closing(Connector(None, print)) as connector, closing(connector.open(routed)) as pipe:
        assert b"ready" in pipe.receive(30)


def test_fabric_stands_in_where_there_is_no_ssh(sandbox, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    routed = sandbox.route(Endpoint("a", ("alpha1",), "alpha", "ssh", "ual42"))
    with closing(Connector(None, print)) as connector, closing(connector.open(routed)) as pipe:
        assert b"ready" in pipe.receive(30)


def test_it_works_for_a_user_id_without_a_name(sandbox, monkeypatch):
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    for name in ("LOGNAME", "USER", "LNAME", "USERNAME"):
        monkeypatch.delenv(name, raising=False)
    routed = sandbox.route(Endpoint("a", ("alpha1",), "alpha"))
    assert routed.connection == "fabric"
    with closing(Connector(None, print)) as connector, closing(connector.open(routed)) as pipe:
        assert b"ready" in pipe.receive(30)


def test_sh_stands_in_where_there_is_no_bash(sandbox, project, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name, path=None: None)
    ran = run(sandbox.route(ALPHA), """echo "$0"; "$SHELL" -l -c 'echo "$WORK"' """)
    assert ran.stdout == f"/bin/sh\n{project}/.sandbox/alpha/work/users/ual42\n"


def test_only_the_accounts_own_key_is_accepted(sandbox):
    alpha, other = sandbox.route(ALPHA), sandbox.route(ML01)
    with connected(alpha) as transport:
        for key in (paramiko.ECDSAKey.generate(), paramiko.Ed25519Key(filename=other.identity)):
            with pytest.raises(paramiko.AuthenticationException):
                transport.auth_publickey(alpha.user, key)
        with pytest.raises(paramiko.BadAuthenticationType):
            transport.auth_password(alpha.user, "secret")


def test_the_server_and_the_homes_are_private(sandbox, project):
    for folder in (Path(sandbox.route(ALPHA).socket).parent, project / ".sandbox"):
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700


def test_another_account_cannot_reach_the_server(sandbox, monkeypatch):
    need_root()
    monkeypatch.setattr(tempfile, "tempdir", "/tmp")
    python = shutil.which("python3", path="/usr/bin") or pytest.skip("needs /usr/bin/python3")
    code = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])"
    argv = [python, "-c", code, sandbox.route(ALPHA).socket]
    assert subprocess.run(argv).returncode == 0
    tried = subprocess.run(argv, user=65534, group=65534, extra_groups=[], cwd="/", capture_output=True, text=True)
    assert "PermissionError" in tried.stderr


def test_a_deep_temporary_folder_still_leaves_room_for_the_socket(sandbox, project, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(project))
    assert run(sandbox.route(ALPHA), "echo in").stdout == "in\n"


def test_close_ends_commands_and_removes_the_keys(sandbox):
    endpoint = sandbox.route(ALPHA)
    with connected(endpoint) as transport:
        pid = int(start(transport, endpoint, "echo $$; exec sleep 300").makefile().readline())
        sandbox.close()
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
    assert not os.path.exists(os.path.dirname(endpoint.socket))
    with pytest.raises(Unreachable, match="stopped"):
        sandbox.route(ALPHA)


def test_several_commands_can_lay_it_out_at_once(project):
    def use(sandbox):
        with closing(sandbox):
            return [run(sandbox.route(endpoint), "ls -A").stdout.split() for endpoint in (ALPHA, ML01)]

    with ThreadPoolExecutor(4) as pool:
        seen = list(pool.map(use, [make_sandbox(project) for _ in range(4)]))
    assert seen == [[[".bashrc", ".conda", ".profile"], [".bash_history", ".bashrc", ".gitconfig", ".profile"]]] * 4
    assert not list(project.rglob(".new-*"))


def test_a_home_is_made_once_and_then_left_alone(sandbox, project):
    sandbox.route(ALPHA)
    (project / ".sandbox/alpha/home/ual42/.profile").unlink()
    assert ".profile" not in run(sandbox.route(ALPHA), "ls -A").stdout


def test_names_cannot_lead_out_of_the_sandbox(sandbox, project):
    routed = sandbox.route(Endpoint("../x", ("..",), "lab", "local", "../../y"))
    assert Path(routed.environment["HOME"]).resolve().parent.parent == project / ".sandbox/lab/home"


def test_a_folder_laid_out_for_another_site_is_refused(sandbox, project):
    sandbox.route(ML01)
    with pytest.raises(Unreachable, match="remove it"):
        make_sandbox(project, INVENTORY.replace("{site: lab}", "true")).route(ML01)


def test_a_file_in_the_way_is_explained(sandbox, project):
    (project / ".sandbox").touch()
    with pytest.raises(Unreachable, match=r"can't set up the sandbox.*File exists"):
        sandbox.route(ALPHA)


@pytest.mark.parametrize(
    ("groups", "names", "expected"),
    [
        ([1000, 27, 200000, 300000], {1000: "me", 27: "sudo", 200000: "team"}, (200000, "team")),
        ([65534], {1000: "me", 65534: "nogroup"}, (1000, "me")),
        ([1000], {1000: "me"}, (1000, "me")),
        ([], {}, (1000, "1000")),
    ],
)
def test_the_team_group_is_one_of_the_callers(monkeypatch, groups, names, expected):
    monkeypatch.setattr(os, "getegid", lambda: 1000)
    monkeypatch.setattr(os, "getgroups", lambda: groups)
    monkeypatch.setattr(grp, "getgrgid", lambda gid: grp.struct_group((names[gid], "x", gid, [])))
    assert sites.team_group() == expected


def test_paramiko_is_not_imported_before_it_is_needed():
    code = "import sys, provision.sandbox.sandbox; sys.exit('paramiko' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
