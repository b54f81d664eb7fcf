"""Points the targets of clusters that have a `sandbox:` key at homes under `.sandbox/`."""

from __future__ import annotations

import dataclasses
import os
import pwd
import shutil
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from provision.agent.failure import did_you_mean, explain
from provision.errors import InputError, Unreachable
from provision.inventory.clusters import sandbox_root
from provision.sandbox.files import folder_name
from provision.sandbox.layout import Account, open_account
from provision.sandbox.sites import SITES, Site
from provision.source.values import Map, place_of
from provision.transport.endpoint import Endpoint

if TYPE_CHECKING:
    from provision.inventory.model import Inventory
    from provision.sandbox.server import Server


class Sandbox:
    def __init__(self, inventory: Inventory) -> None:
        self._sites = {
            name: _site(cluster.sandbox, sandbox_root(cluster.source) / folder_name(name))
            for name, cluster in inventory.clusters.items()
            if cluster.sandbox is not None
        }
        self._lock = threading.Lock()
        self._server: Server | None = None
        self._closed = False

    def route(self, endpoint: Endpoint) -> Endpoint:
        """The endpoint to log in to. Makes the target's folders and starts the server if this is their first use."""
        site = self._sites.get(endpoint.cluster)
        if site is None:
            return endpoint
        hosts = endpoint.hosts or (endpoint.cluster,)
        with self._lock:
            if self._closed:
                raise Unreachable("the sandbox has been stopped")
            try:
                account = open_account(site, endpoint.name, hosts[0], endpoint.user or _passwd_name() or "user")
                if endpoint.connection == "local":
                    return dataclasses.replace(endpoint, environment=account.environment)
                return self._served(dataclasses.replace(endpoint, hosts=hosts), account)
            except OSError as error:
                raise Unreachable(f"can't set up the sandbox in {site.folder.parent}: {explain(error)}") from None

    def close(self) -> None:
        """Stop the server and the commands that it started. Safe to repeat."""
        with self._lock:
            server, self._server, self._closed = self._server, None, True
        if server:
            server.close()

    def _served(self, endpoint: Endpoint, account: Account) -> Endpoint:
        if self._server is None:
            from provision.sandbox.server import Server

            self._server = Server()
        access = self._server.authorize(account, endpoint.hosts)
        return dataclasses.replace(
            endpoint,
            # OpenSSH refuses to start for a user id without a name, as containers often have.
            connection=endpoint.connection if _passwd_name() and shutil.which("ssh") else "fabric",
            user=account.login,
            socket=access.socket,
            identity=access.identity,
            known_hosts=access.known_hosts,
            # Drop every setting that could reach a real machine.
            port=None,
            jump=None,
            password=None,
            ssh_config=None,
            ssh_args=(),
        )


def _site(settings: Map, folder: Path) -> Site:
    choices = " or ".join(f"`site: {name}`" for name in SITES)
    for key in settings:
        if key != "site":
            hint = did_you_mean(key, ["site"]) or f"; it takes {choices}"
            raise InputError(f"sandbox: unknown key '{key}'{hint}", settings.place_of_key(key))
    name = settings.get("site", Site.name)
    if not isinstance(name, str) or name not in SITES:
        hint = did_you_mean(name, SITES) or f"; write {choices}"
        raise InputError(f"sandbox: there is no site '{name}'{hint}", place_of(name, settings.place))
    return SITES[name](folder)


def _passwd_name() -> str | None:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return None
