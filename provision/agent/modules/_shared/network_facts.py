"""Facts about interfaces, addresses and name servers. None sends a packet or asks DNS."""

import os
import re
from typing import Any, List

from provision.agent.modules._shared.facts import text_of
from provision.agent.modules._shared.netlink import IPV4, IPV6, Address, DefaultRoute, Link, Network, read_network
from provision.agent.protocol import Result
from provision.agent.steps import Notice, Run, StepGenerator
from provision.agent.view import View


def dns(view: View) -> Result:
    facts: Result = {}
    for line in text_of(view, "/etc/resolv.conf").splitlines():
        keyword, *words = line.partition("#")[0].partition(";")[0].split() or [""]
        if keyword == "nameserver":
            facts.setdefault("nameservers", []).extend(words)
        elif keyword in ("search", "sortlist"):
            facts[keyword] = words
        elif keyword == "domain" and words:
            facts[keyword] = words[0]
        elif keyword == "options":
            options = (word.partition(":") for word in words)
            facts.setdefault(keyword, {}).update({name: value or True for name, _, value in options})
    return {"dns": facts}


def network(view: View) -> StepGenerator[Result]:
    if os.uname().sysname != "Linux":
        listing = yield from Run(["/sbin/ifconfig", "-a"], reads=True)
        netstat = view.which("/usr/sbin/netstat") or "/usr/bin/netstat"
        routes = yield from Run([netstat, "-rn"], reads=True)
        return facts_of(parse_bsd(os.fsdecode(listing.stdout), os.fsdecode(routes.stdout)), view, in_lists=True)
    try:
        found = read_network()
    except OSError as error:
        yield Notice(f"there are no network facts, since the kernel would not list the interfaces: {error}")
        found = Network([], [], [])
    return facts_of(found, view)


def parse_bsd(ifconfig: str, netstat: str) -> Network:
    """From the output of `ifconfig -a` and `netstat -rn`, as on macOS."""
    found = Network([], [], [])
    for name, flags, mtu, body in re.findall(r"(?m)^(\S+): flags=\w+<(.*?)>.* mtu (\d+).*((?:\n\s.*)*)", ifconfig):
        mac = "".join(re.findall(r"\sether (\S+)", body)[:1])
        kind = "loopback" if "LOOPBACK" in flags else "ether" if mac else "unknown"
        is_active = "UP" in flags.split(",") and "status: inactive" not in body
        found.links.append(Link(name, kind, mac, int(mtu), is_active, "PROMISC" in flags))
        for address, mask, broadcast in re.findall(r"\sinet (\S+).* netmask (0x\w+)(?: broadcast (\S+))?", body):
            found.addresses.append(Address(name, IPV4, address, bin(int(mask, 16)).count("1"), "", broadcast))
        for address, prefix in re.findall(r"\sinet6 ([0-9a-f:]+).* prefixlen (\d+)", body):
            scope = "host" if address == "::1" else "link" if address.startswith("fe80:") else "global"
            found.addresses.append(Address(name, IPV6, address, int(prefix), scope))
    names = {link.name for link in found.links}
    for family, table in zip((IPV4, IPV6), netstat.split("Internet6:")):
        for gateway, rest in re.findall(r"(?m)^default\s+([^\s%]+)(.*)", table):
            found.routes.extend(DefaultRoute(word, family, gateway) for word in rest.split() if word in names)
    return found


def facts_of(found: Network, view: View, in_lists: bool = False) -> Result:
    """With `in_lists`, an interface's `ipv4` is a list, as Ansible has it on macOS and the BSDs."""
    facts: Result = {}
    for link in found.links:
        own = [address for address in found.addresses if address.link == link.name]
        ipv4, ipv6 = ([_described(address) for address in own if address.family == kind] for kind in (IPV4, IPV6))
        about = {"device": link.name, "active": link.is_active, "promisc": link.is_promiscuous, **_of_link(link)}
        addresses = {"ipv4": ipv4[0] if ipv4 else None, "ipv4_secondaries": ipv4[1:], "ipv6": ipv6}
        about.update({"ipv4": ipv4, "ipv6": ipv6} if in_lists else {k: v for k, v in addresses.items() if v})
        # Virtual interfaces, of which a machine may have hundreds, have no speed of their own.
        speed = text_of(view, f"/sys/class/net/{link.name}/speed").strip() if own and link.mac else ""
        about.update({"speed": int(speed)} if speed else {})
        facts[link.name.replace("-", "_").replace(":", "_")] = about
    facts["interfaces"] = [link.name for link in found.links]
    for family, name in ((IPV4, "ipv4"), (IPV6, "ipv6")):
        listed = (address.address for address in found.addresses if address.family == family)
        facts[f"all_{name}_addresses"] = [text for text in listed if text != "::1" and not text.startswith("127.")]
        facts[f"default_{name}"] = _default(found, family)
    return facts


def _of_link(link: Link) -> Result:
    return {"mtu": link.mtu, "type": link.kind, **({"macaddress": link.mac} if link.mac else {})}


def _described(address: Address) -> Result:
    facts = {"address": address.address, "prefix": str(address.prefix)}
    if address.family == IPV6:
        return {**facts, "scope": address.scope}
    mask = (0xFFFFFFFF << (32 - address.prefix) & 0xFFFFFFFF).to_bytes(4, "big")
    network = (int(part) & bits for part, bits in zip(address.address.split("."), mask))
    return {**facts, "broadcast": address.broadcast, "netmask": _dotted(mask), "network": _dotted(network)}


def _dotted(parts: Any) -> str:
    return ".".join(map(str, parts))


def _default(found: Network, family: int) -> Result:
    for route in (route for route in found.routes if route.family == family):
        own: List[Address] = [one for one in found.addresses if (one.link, one.family) == (route.link, family)]
        usable = [one for one in found.addresses if one.address == route.source]
        usable += [one for one in own if one.scope != "link"]
        if usable:
            link = next(link for link in found.links if link.name == route.link)
            facts = {**_described(usable[0]), **_of_link(link), "interface": link.name}
            facts.update({"gateway": route.gateway} if route.gateway else {})
            return {**facts, "alias": link.name} if family == IPV4 else facts
    return {}
