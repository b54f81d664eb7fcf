"""The `fabric` transport: SSH in process. Config, host keys and credentials are handled here, not by Fabric."""

from __future__ import annotations

import contextlib
import dataclasses
import logging
import os
from collections.abc import Callable
from typing import Any, cast

import fabric
import paramiko
from paramiko.packet import Packetizer

from provision.errors import Interrupted, Unreachable
from provision.transport import byte_streams
from provision.transport.askpass import Askpass, is_about_host_key
from provision.transport.attempt import Attempt, Phase
from provision.transport.bootstrap import Bootstrap
from provision.transport.channel import ChannelPipe, TimeoutSocket, Tunnel
from provision.transport.credentials import Credentials
from provision.transport.endpoint import Endpoint
from provision.transport.keys import KeyRing
from provision.transport.known_hosts import HostKeyVerifier
from provision.transport.penalties import BLOCK_NOTICE
from provision.transport.pipe import Pipe
from provision.transport.prompts import call_in_thread, one_line
from provision.transport.ssh_config import SshSettings, expand, resolve, split_hop, without_ssh
from provision.transport.ssh_log import SshLog

_MOST_HOPS = 8
_FOR_EVER = 86400.0  # for paramiko's timeouts, which count typing time; the attempt has a clock of its own
_LINK_ERRORS = (paramiko.SSHException, EOFError, OSError)

logging.getLogger("paramiko").addHandler(logging.NullHandler())  # or it prints tracebacks


class _NoConfig(paramiko.SSHConfig):
    """Even an empty SSHConfig looks up the local user's name, which a container's user id may not have."""

    def lookup(self, hostname: str) -> paramiko.SSHConfigDict:
        return paramiko.SSHConfigDict()


class _Transport(paramiko.Transport):
    farewell = ""

    def _parse_disconnect(self, message: paramiko.Message) -> None:
        message.get_int()
        self.farewell = message.get_binary().decode("utf-8", "replace")


class _Packetizer(Packetizer):
    """paramiko keeps only the last banner, tells nobody when one comes, and drops what precedes the greeting."""

    attempt: Attempt

    def readline(self, timeout: float) -> str:
        line = super().readline(timeout)
        self.attempt.got_block_notice |= line == BLOCK_NOTICE
        return line

    def read_message(self) -> tuple[int, paramiko.Message]:
        kind, message = super().read_message()
        if kind == paramiko.common.MSG_USERAUTH_BANNER:
            banner = paramiko.Message(message.get_remainder()).get_binary().decode("utf-8", "replace")
            self.attempt.add_server_text(banner.removesuffix("\n") + "\n")
        return kind, message


class _Verifier(paramiko.MissingHostKeyPolicy):
    """paramiko is given no keys, so it asks this about every one."""

    def __init__(self, verify: Callable[[paramiko.PKey], None]) -> None:
        self._verify = verify

    def missing_host_key(self, client: paramiko.SSHClient, hostname: str, key: paramiko.PKey) -> None:
        self._verify(key)


class FabricTransport:
    def __init__(self, ssh_program: str | None) -> None:
        self._ssh_program, self._ring = ssh_program, KeyRing()

    def open(self, attempt: Attempt) -> Pipe:
        bootstrap = Bootstrap(attempt.endpoint.python)
        login = _FabricLogin(attempt, self._ssh_program, self._ring)
        try:
            pipe = login.run(bootstrap.command)
            bootstrap.start(pipe, attempt.operator.checkpoint)
        except BaseException:
            login.disconnect()
            raise
        finally:
            login.stop_prompts()
        return pipe


class _FabricLogin:
    def __init__(self, attempt: Attempt, ssh_program: str | None, ring: KeyRing) -> None:
        self._attempt, self._ssh_program, self._ring = attempt, ssh_program, ring
        self._closers: list[Callable[[], None]] = []
        self._is_over = False
        self._wire: TimeoutSocket | None = None
        self._proxy: byte_streams.Proxy | None = None
        self._askpass: Askpass | None = None

    def run(self, command: str) -> Pipe:
        """Name look-ups and paramiko block, so they get a thread, and this one enforces the timeout."""
        return call_in_thread(lambda: self._execute(command), self._while_waiting)

    def _while_waiting(self) -> None:
        attempt = self._attempt
        attempt.operator.checkpoint()
        if self._askpass:
            self._askpass.serve(self._answer_proxy)
        self._read_proxy_output()
        attempt.show_if_kept_waiting()
        if attempt.is_overdue():
            raise attempt.timed_out(self._proxy.stderr_text() if self._proxy else "")

    def _read_proxy_output(self) -> None:
        if self._proxy and not self._is_over and (news := self._proxy.news()):
            self._attempt.add_server_text(news)

    def _answer_proxy(self, prompt: str) -> str:
        self._read_proxy_output()
        return self._attempt.answer(prompt, is_about_host_key(prompt), False)

    def disconnect(self) -> None:
        self._is_over = True
        while self._closers:
            with contextlib.suppress(IndexError, *_LINK_ERRORS):
                self._closers.pop(0)()

    def stop_prompts(self) -> None:
        if self._askpass:
            self._askpass.close()

    def _own(self, close: Callable[[], None]) -> None:
        self._closers.append(close)
        if self._is_over:
            self.disconnect()
            raise Interrupted()

    def _execute(self, command: str) -> Pipe:
        attempt = self._attempt
        connection = self._connect(attempt.endpoint, attempt.host, 0)
        attempt.reach(Phase.AUTHENTICATED)
        try:
            channel = connection.create_session()
            channel.exec_command(command)
        except _LINK_ERRORS as error:
            raise Unreachable(
                f"{attempt.host} accepted the login but won't run a command ({one_line(str(error))}); "
                f"try `ssh {attempt.host} true`"
            ) from None
        assert self._wire
        return ChannelPipe(channel, self._wire, self.disconnect)

    def _resolve(self, endpoint: Endpoint, host: str) -> SshSettings:
        if self._ssh_program is None or endpoint.socket:
            return without_ssh(endpoint, host)
        with self._attempt.clock_stopped():
            config = resolve(self._ssh_program, endpoint, host)
        if os.path.exists(config.unless_none("controlpath")):
            self._attempt.operator.notify_once(
                f"the fabric transport can't use your open ControlMaster to {host}; use -c ssh to share it"
            )
        self._attempt.connect_seconds = (
            endpoint.connect_timeout or config.connect_seconds() or self._attempt.connect_seconds
        )
        return config

    def _connect(self, endpoint: Endpoint, host: str, hops: int) -> Any:
        attempt, config = self._attempt, self._resolve(endpoint, host)
        stream = self._stream(endpoint, config, hops)
        known, credentials = HostKeyVerifier(config), Credentials(attempt, config, self._ring, is_target=hops == 0)

        def make_transport(sock: Any, **settings: Any) -> paramiko.Transport:
            transport = _Transport(sock, packetizer_class=_Packetizer, **settings)
            cast(_Packetizer, transport.packetizer).attempt = attempt
            self._own(transport.close)
            transport.handshake_timeout = _FOR_EVER
            on_file, offer = known.kinds(), transport.get_security_options()
            on_file |= {"rsa-sha2-512", "rsa-sha2-256"} if "ssh-rsa" in on_file else set()
            offer.key_types = sorted(offer.key_types, key=lambda kind: kind not in on_file)
            return transport

        def verify(key: paramiko.PKey) -> None:
            if not hops:
                attempt.server_version = connection.client.get_transport().remote_version
                attempt.reach(Phase.GREETED)
            credentials.may_send_secrets = known.verify(attempt, key.get_name(), key.asbytes())

        connection = fabric.Connection(
            config.get("hostname"),
            user=config.get("user"),
            config=fabric.Config(ssh_config=_NoConfig(), lazy=True),
            forward_agent=config.is_on("forwardagent") and not hops and bool(os.environ.get("SSH_AUTH_SOCK")),
        )
        connection.connect_kwargs = {
            "sock": stream,
            "transport_factory": make_transport,
            "auth_strategy": credentials,
            "banner_timeout": _FOR_EVER,
            "auth_timeout": _FOR_EVER,
            "compress": config.is_on("compression"),
        }
        connection.client.set_missing_host_key_policy(_Verifier(verify))
        try:
            connection.open()
        except paramiko.ssh_exception.IncompatiblePeer as error:
            raise Unreachable(f"{host} and the fabric transport share no algorithm ({error}); use -c ssh") from None
        except _LINK_ERRORS as error:
            if credentials.has_begun:
                raise attempt.cut_off(str(error)) from None
            if self._proxy and not self._is_over and (printed := self._proxy.stderr_text()):
                raise SshLog(attempt).failure(printed, is_batch=False) from None
            raise attempt.dropped() from None
        connection.transport.set_keepalive(int(config.get("serveraliveinterval", "0")))
        self._own(connection.close)
        return connection

    def _stream(self, endpoint: Endpoint, config: SshSettings, hops: int) -> TimeoutSocket | Tunnel:
        if jump := config.unless_none("proxyjump"):
            return self._through(jump, endpoint, config, hops)
        if endpoint.socket:
            self._wire = byte_streams.over_unix_socket(self._attempt, endpoint.socket)
        elif command := config.unless_none("proxycommand"):
            if config.is_on("proxyusefdpass"):
                raise Unreachable("the fabric transport does not support ProxyUseFdpass; use -c ssh")
            self._askpass = Askpass(self._attempt)
            self._proxy = byte_streams.Proxy(expand(command, config, is_path=False), self._askpass.environment())
            self._wire = self._proxy.wire
            self._own(self._proxy.close)
        else:
            self._wire = byte_streams.over_tcp(self._attempt, config)
        self._own(self._wire.cut)
        return self._wire

    def _through(self, jump: str, endpoint: Endpoint, config: SshSettings, hops: int) -> Tunnel:
        if hops >= _MOST_HOPS:
            raise Unreachable(f"the jump hosts of {self._attempt.host} form a loop; give {jump} `ProxyJump none`")
        earlier, _, last = jump.rpartition(",")
        user, host, port = split_hop(last)
        # As with ssh, a jump host gets the config file and none of the target's other settings.
        hop = Endpoint(host, user=user, port=port, jump=earlier or None, ssh_config=endpoint.ssh_config)
        hop = dataclasses.replace(hop, connect_timeout=endpoint.connect_timeout)
        if self._ssh_program is None:  # then there is no config file to say these
            hop = dataclasses.replace(hop, identity=endpoint.identity, known_hosts=endpoint.known_hosts)
        transport = self._connect(hop, host, hops + 1).transport
        try:
            destination = config.get("hostname"), int(config.get("port"))
            return Tunnel(transport.open_channel("direct-tcpip", destination, ("127.0.0.1", 0)))
        except _LINK_ERRORS as error:
            raise self._attempt.no_route(f"{host} can't forward to it: {getattr(error, 'text', error)}") from None
