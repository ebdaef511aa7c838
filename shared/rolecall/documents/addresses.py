"""Decides which IP addresses a fetch may connect to."""

import ipaddress
from collections.abc import Collection, Sequence

from rolecall.documents.formats.reader import Unreadable

_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ipaddress.ip_network("2000::/3")
# Older Pythons count most of this block as global.
_PROTOCOL_ASSIGNMENTS = ipaddress.ip_network("192.0.0.0/24")


def is_public(address: str) -> bool:
    """Says whether an address is public. An IPv6 address that carries an IPv4 one is judged by that."""
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        translated = ipaddress.IPv4Address(ip.packed[-4:]) if ip in _NAT64 else None
        if carried := ip.ipv4_mapped or ip.sixtofour or translated:
            return is_public(str(carried))
        return ip.is_global and ip in _GLOBAL_UNICAST
    return ip.is_global and not ip.is_multicast and ip not in _PROTOCOL_ASSIGNMENTS


def check_addresses(host: str, port: int, addresses: Sequence[str], allowed: Collection[str]) -> None:
    """Raises if an address is not public, unless `allowed` lists the `host` or `host:port`."""
    name = host.lower().rstrip(".")
    written = f"[{name}]" if ":" in name else name
    if {name, written, f"{written}:{port}"} & {entry.lower().rstrip(".") for entry in allowed}:
        return
    if not all(map(is_public, addresses)):
        raise Unreadable(
            f"{host} has a private or link-local address, which is refused unless the settings"
            " list the host in fetch_allow"
        )
