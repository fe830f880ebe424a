"""Which addresses a page may be fetched from."""

from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

Network = IPv4Network | IPv6Network

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")  # counts as global before Python 3.11.10


def may_connect(address: str, allowed: Sequence[Network] = ()) -> bool:
    """Whether this numeric address is public, or lies in one of the allowed networks."""
    try:
        target = _unwrapped(ip_address(address))
    except ValueError:
        return False
    if any(target in network for network in allowed):
        return True
    if isinstance(target, IPv6Address):
        return target.is_global and target in _GLOBAL_UNICAST
    return target.is_global and not target.is_multicast and target not in _PROTOCOL_ASSIGNMENTS


def _unwrapped(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """Some IPv6 addresses only carry an IPv4 address, which is where the packets go."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address
