"""Asks the Linux kernel for its network interfaces, addresses and routes. Nothing leaves the machine."""

import _socket  # `socket` would take several times as long to import as all of this takes to run
import struct
from typing import Any, Dict, Iterator, List, NamedTuple, Tuple

IPV4, IPV6 = _socket.AF_INET, _socket.AF_INET6

# From rtnetlink(7): each request, and the fixed part of its answers.
_GET_LINKS, _GET_ADDRESSES, _GET_ROUTES = (18, "=BxHiII"), (22, "=BBBBI"), (26, "=BBBBBBBBI")
_HEADER = struct.Struct("=IHHII")
_DUMP, _ERROR, _DONE = 0x301, 2, 3
_UP, _PROMISCUOUS = 0x1, 0x100
_LINK_DOWN = 2
_MAIN_TABLE, _UNICAST = 254, 1
_LINK_TYPES = {1: "ether", 32: "infiniband", 512: "ppp", 772: "loopback", 65534: "tunnel"}
_LINK_KINDS = {"bridge": "bridge", "bond": "bonding"}
_SCOPES = {0: "global", 200: "site", 253: "link", 254: "host"}


class Link(NamedTuple):
    name: str
    kind: str
    mac: str
    mtu: int
    is_active: bool
    is_promiscuous: bool


class Address(NamedTuple):
    link: str
    family: int
    address: str
    prefix: int
    scope: str = ""
    broadcast: str = ""


class DefaultRoute(NamedTuple):
    link: str
    family: int
    gateway: str
    source: str = ""


class Network(NamedTuple):
    links: List[Link]
    addresses: List[Address]
    routes: List[DefaultRoute]  # the preferred first


def read_network() -> Network:
    """Raises OSError where netlink is forbidden."""
    links = {fixed[2]: _link(fixed, fields) for fixed, fields in _dump(*_GET_LINKS)}
    addresses = []
    for (family, prefix, _, scope, index), fields in _dump(*_GET_ADDRESSES):
        if family in (IPV4, IPV6) and index in links:
            # On a point-to-point link, field 1 is the peer's address and field 2 is ours.
            own, broadcast = _text(family, fields.get(2) or fields.get(1)), _text(family, fields.get(4))
            addresses.append(Address(links[index].name, family, own, prefix, _SCOPES.get(scope, str(scope)), broadcast))
    routes = []
    for (family, prefix, _, _, table, _, _, kind, _), fields in _dump(*_GET_ROUTES):
        if family in (IPV4, IPV6) and (prefix, table, kind) == (0, _MAIN_TABLE, _UNICAST):
            if 9 in fields:  # several next hops, of which we take the first
                length, index = struct.unpack_from("=Hxxi", fields[9])
                fields.update(_fields(fields[9][8:length]))
            else:
                index = _number(fields.get(4))
            if index in links:
                gateway, source = _text(family, fields.get(5)), _text(family, fields.get(7))
                routes.append((_number(fields.get(6)), DefaultRoute(links[index].name, family, gateway, source)))
    return Network(list(links.values()), addresses, [route for _, route in sorted(routes)])


def _link(fixed: Tuple[int, ...], fields: Dict[int, bytes]) -> Link:
    _, hardware, _, flags, _ = fixed
    kind = _name(_fields(fields.get(18, b"")).get(1, b""))
    return Link(
        name=_name(fields[3]),
        kind=_LINK_KINDS.get(kind) or _LINK_TYPES.get(hardware, "unknown"),
        mac=":".join(map("{:02x}".format, fields[1])) if any(fields.get(1, b"")) else "",
        mtu=_number(fields.get(4)),
        is_active=bool(flags & _UP) and fields.get(16) != bytes([_LINK_DOWN]),
        is_promiscuous=bool(flags & _PROMISCUOUS),
    )


def _name(data: bytes) -> str:
    return data.rstrip(b"\0").decode("utf-8", "replace")


def _number(data: Any) -> int:
    return int(struct.unpack("=I", data)[0]) if data else 0


def _text(family: int, packed: Any) -> str:
    return _socket.inet_ntop(family, packed) if packed else ""


def _dump(request: int, layout: str) -> Iterator[Tuple[Tuple[int, ...], Dict[int, bytes]]]:
    size = struct.calcsize(layout)
    kernel = _socket.socket(_socket.AF_NETLINK, _socket.SOCK_RAW)
    try:
        kernel.settimeout(5)
        kernel.send(_HEADER.pack(_HEADER.size + size, request, _DUMP, 1, 0) + bytes(size))
        while True:
            data, start = kernel.recv(1 << 16), 0
            while start < len(data):
                length, kind = _HEADER.unpack_from(data, start)[:2]
                body = data[start + _HEADER.size : start + length]
                if kind in (_DONE, _ERROR):
                    return
                yield struct.unpack_from(layout, body), _fields(body[size:])
                start += (length + 3) & ~3
    finally:
        kernel.close()


def _fields(data: bytes) -> Dict[int, bytes]:
    found, start = {}, 0
    while start + 4 <= len(data):
        length, kind = struct.unpack_from("=HH", data, start)
        found[kind & 0x3FFF] = data[start + 4 : start + length]
        start += max(4, (length + 3) & ~3)
    return found
