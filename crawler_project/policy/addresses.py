"""Which IP addresses may be fetched, and which of them share a rate limit.

The tables follow IANA's special-purpose registries. They are spelled out because the standard
library's `is_global` differs between Python releases and knows nothing of embedded addresses.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

_CACHED_ADDRESSES = 16_384

_NOT_PUBLIC_V4 = tuple(
    IPv4Network(text)
    for text in (
        "0.0.0.0/8",  # "this network": 0.0.0.0 reaches the machine itself
        "10.0.0.0/8",
        "100.64.0.0/10",  # carrier-grade NAT, and some clouds' internal services
        "127.0.0.0/8",
        "168.63.129.16/32",  # Azure's host agent, although it lies in a public range
        "169.254.0.0/16",  # link-local, where clouds keep their metadata service
        "172.16.0.0/12",
        "192.0.0.0/24",  # protocol assignments
        "192.0.2.0/24",  # documentation
        "192.88.99.0/24",  # 6to4 relays
        "192.168.0.0/16",
        "198.18.0.0/15",  # benchmarking
        "198.51.100.0/24",  # documentation
        "203.0.113.0/24",  # documentation
        "224.0.0.0/3",  # multicast, reserved and broadcast
    )
)
# Everything outside it is loopback, local, multicast, reserved or an obsolete wrapping of IPv4.
_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NOT_PUBLIC_V6 = (
    IPv6Network("2001::/23"),  # protocol assignments, Teredo tunnels among them
    IPv6Network("2001:db8::/32"),  # documentation
    IPv6Network("3fff::/20"),  # documentation
)
_NAT64 = IPv6Network("64:ff9b::/96")
_ISATAP_MARKS = (b"\x00\x00\x5e\xfe", b"\x02\x00\x5e\xfe")


class AddressGuard:
    """Allows public addresses, and the non-public ranges that the operator named."""

    def __init__(self, allowed: Sequence[IPv4Network | IPv6Network] = ()) -> None:
        self._allowed = tuple(allowed)

    def allows(self, address: str) -> bool:
        """Whether a connection to `address` may be made. Text that is no address is refused."""
        if is_public(address):
            return True
        parsed = _parse(address)
        return parsed is not None and any(parsed in network for network in self._allowed)


@lru_cache(maxsize=_CACHED_ADDRESSES)
def is_public(address: str) -> bool:
    """Whether `address`, and any IPv4 address it wraps, belongs to the public internet."""
    parsed = _parse(address)
    if parsed is None:
        return False
    if isinstance(parsed, IPv4Address):
        return _is_public_v4(parsed)
    if parsed.scope_id:
        return False
    packed = parsed.packed
    if packed[8:12] in _ISATAP_MARKS and not _is_public_v4(IPv4Address(packed[12:])):
        return False
    if (target := _translated(parsed)) is not None:
        return _is_public_v4(target)
    return parsed in _GLOBAL_UNICAST and not any(parsed in network for network in _NOT_PUBLIC_V6)


@lru_cache(maxsize=_CACHED_ADDRESSES)
def rate_key(address: str) -> str:
    """The name of the clock that `address` shares: its IPv4 address, or else its /64."""
    parsed = _parse(address)
    if parsed is None:
        return address
    if isinstance(parsed, IPv4Address):
        return str(parsed)
    return str(_translated(parsed) or IPv6Network((int(parsed), 64), strict=False))


@lru_cache(maxsize=_CACHED_ADDRESSES)
def _parse(address: str) -> IPv4Address | IPv6Address | None:
    """The address as the kernel sees it: `::ffff:a.b.c.d` is `a.b.c.d`."""
    try:
        parsed = ip_address(address)
    except ValueError:
        return None
    return (parsed.ipv4_mapped or parsed) if isinstance(parsed, IPv6Address) else parsed


def _translated(address: IPv6Address) -> IPv4Address | None:
    """The IPv4 address to which a NAT64 or 6to4 gateway would pass the traffic."""
    return IPv4Address(address.packed[12:]) if address in _NAT64 else address.sixtofour


def _is_public_v4(address: IPv4Address) -> bool:
    return not any(address in network for network in _NOT_PUBLIC_V4)
