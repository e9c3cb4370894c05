"""Pure functions: no socket is opened here."""

from ipaddress import IPv4Address, IPv6Address, ip_network

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler_project.policy.addresses import AddressGuard, is_public, rate_key

PUBLIC = """
    1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0
    223.255.255.255 2606:4700::1111 2001:4860:4860::8888 ::ffff:1.1.1.1 64:ff9b::1.1.1.1
    2002:101:101::1
"""
NOT_PUBLIC = """
    0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.127.255.255 127.0.0.1 127.77.0.1 168.63.129.16
    169.254.169.254 172.16.0.0 172.31.255.255 192.0.0.192 192.0.2.1 192.88.99.1 192.168.1.1
    198.19.0.1 198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255
    :: ::1 fe80::1 fe80::1%eth0 2606:4700::1111%eth0 fc00::1 fd00:ec2::254 fec0::1 ff02::1 100::1
    2001:db8::1 3fff::1 5f00::1
    ::ffff:7f00:1 ::ffff:10.0.0.1 ::127.0.0.1 ::1.1.1.1 ::ffff:0:10.0.0.1
    64:ff9b::169.254.169.254 64:ff9b:1::1.1.1.1 2002:7f00:1::1 2002:c0a8:101::
    2001:0:4136:e378:8000:63bf:f5ff:fffe 2606:4700::5efe:10.0.0.1 2606:4700::200:5efe:10.0.0.1
    localhost 0x7f.0.0.1 0177.0.0.1 2130706433 127.1 [::1]
"""


@pytest.mark.parametrize("address", [*PUBLIC.split(), *NOT_PUBLIC.split(), ""])
def test_only_public_addresses_are_allowed_by_default(address):
    assert AddressGuard([]).allows(address) == is_public(address) == (address in PUBLIC.split())


@settings(derandomize=True, deadline=None)
@given(st.ip_addresses(v=4) | st.integers(0, 2**32 - 1).map(IPv4Address))
def test_wrapping_an_address_changes_neither_verdict_nor_clock(address):
    six_to_four = IPv6Address(0x2002 << 112 | int(address) << 80 | 1)
    for wrapped in (f"::ffff:{address}", f"64:ff9b::{address}", str(six_to_four)):
        assert is_public(wrapped) == is_public(str(address))
        assert rate_key(wrapped) == str(address)
    if not address.is_global:
        assert not is_public(str(address))


@pytest.mark.parametrize(
    ("address", "allowed"),
    [
        ("127.77.0.1", True),
        ("::ffff:127.77.0.1", True),
        ("fd00::1", True),
        ("1.1.1.1", True),
        ("127.78.0.1", False),
        ("::ffff:127.0.0.1", False),
        ("fd01::1", False),
        ("64:ff9b::127.77.0.1", False),  # the gateway's loopback, not ours
    ],
)
def test_named_ranges_are_allowed_too(address, allowed):
    guard = AddressGuard([ip_network("127.77.0.0/16"), ip_network("fd00::/16")])
    assert guard.allows(address) == allowed


def test_ipv6_addresses_share_a_clock_by_their_first_64_bits():
    assert rate_key("2606:4700:0:1::1") == rate_key("2606:4700:0:1:F::2") == "2606:4700:0:1::/64"
    assert rate_key("2606:4700:0:2::1") != rate_key("2606:4700:0:1::1")
