"""Which addresses a URL from a stranger may lead to."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

IpAddress = IPv4Address | IPv6Address

_ENTRY = re.compile(r"\[(?P<bracketed>.+)\](?::(?P<port6>\d+))?|(?P<plain>[^:]+):(?P<port>\d+)")
_HOST_PATTERN = re.compile(r"(\*\.)?[\w-]+(\.[\w-]+)*")
_INTERNAL_SUFFIXES = (".localhost", ".local", ".localdomain", ".internal", ".svc", ".lan", ".home.arpa")
_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
# Azure's host agent has an address that looks public. Older Pythons think the same of the others.
_NOT_PUBLIC = [ip_network(text) for text in ("168.63.129.16/32", "192.0.0.0/24", "2001::/23", "2002::/16")]


def _unwrapped(address: IpAddress) -> IpAddress:
    """Return the IPv4 address that an IPv6 one stands for, if it does."""
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            return IPv4Address(int(address) & 0xFFFFFFFF)
        return address.ipv4_mapped or address
    return address


def is_public(address: IpAddress) -> bool:
    address = _unwrapped(address)
    if address.version == 6 and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not address.is_multicast and not any(address in n for n in _NOT_PUBLIC)


def is_internal(host: str) -> bool:
    """Say whether a host is, by its spelling alone, on this machine or a private network."""
    host = host.rstrip(".")
    try:
        return not is_public(ip_address(host))
    except ValueError:
        return "." not in host or host.endswith(_INTERNAL_SUFFIXES) or host.replace(".", "").isdecimal()


class AddressPolicy:
    """Public addresses, and the ranges and host names of `network.allow`, each with an optional port."""

    def __init__(self, allow: Iterable[str] = ()) -> None:
        self._ranges: list[tuple[IPv4Network | IPv6Network, int | None]] = []
        self._names: list[tuple[str, int | None]] = []
        for entry in allow:
            place = entry.strip().lower()
            port = None
            if found := _ENTRY.fullmatch(place):
                place = found["bracketed"] or found["plain"]
                digits = found["port6"] or found["port"]
                port = int(digits) if digits else None
            try:
                self._ranges.append((ip_network(place, strict=False), port))
            except ValueError:
                if not _HOST_PATTERN.fullmatch(place):
                    raise ValueError(
                        f"{entry!r} is not a range or a host. "
                        "Write it like 10.2.0.0/16, *.corp.example or 127.0.0.1:9001."
                    ) from None
                self._names.append((place, port))

    def allows_name(self, host: str, port: int) -> bool:
        host = host.lower().rstrip(".")
        # An IPv6 literal can end in a zone such as %.corp.example, which is no name.
        return ":" not in host and any(
            fnmatchcase(host, pattern) and only in (None, port) for pattern, only in self._names
        )

    def allows_address(self, address: str, port: int) -> bool:
        parsed = _unwrapped(ip_address(address))
        return is_public(parsed) or any(parsed in net and only in (None, port) for net, only in self._ranges)
