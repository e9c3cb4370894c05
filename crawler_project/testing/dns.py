"""A DNS server that knows the practice web's names, and denies that any other exists."""

from __future__ import annotations

import asyncio
import ipaddress
import struct
from dataclasses import dataclass
from typing import Any, Literal, cast

_HEADER_BYTES = 12
_TYPE_BY_VERSION = {4: 1, 6: 28}  # A and AAAA
_RESPONSE_FLAGS = 0x8580  # authoritative; recursion desired and available
_NO_ERROR, _SERVER_FAILURE, _NO_SUCH_NAME = 0, 2, 3
_POINTER_TO_QUESTION = 0xC000 | _HEADER_BYTES


@dataclass(frozen=True, slots=True)
class Lookup:
    name: str
    record_type: int


class DnsServer(asyncio.DatagramProtocol):
    """Edit `names` and `faults` at any time. It never asks another server."""

    def __init__(self) -> None:
        self.names: dict[str, list[str]] = {}
        self.faults: dict[str, Literal["server-failure", "silence"]] = {}
        self.ttl_seconds = 300
        self.lookups: list[Lookup] = []
        self.address = ""  # as DNS_SERVERS takes it

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.DatagramTransport, transport)
        self.address = "{}:{}".format(*transport.get_extra_info("sockname"))

    def datagram_received(self, data: bytes, sender: Any) -> None:
        try:
            lookup, question = _read_question(data)
        except (IndexError, struct.error):
            return
        self.lookups.append(lookup)
        fault = self.faults.get(lookup.name)
        if fault == "silence":
            return
        known = lookup.name in self.names
        code = _SERVER_FAILURE if fault else _NO_ERROR if known else _NO_SUCH_NAME
        records = self._records(lookup) if code == _NO_ERROR else []
        header = data[:2] + struct.pack("!5H", _RESPONSE_FLAGS | code, 1, len(records), 0, 0)
        self._transport.sendto(header + question + b"".join(records), sender)

    def _records(self, lookup: Lookup) -> list[bytes]:
        start = struct.pack("!3HI", _POINTER_TO_QUESTION, lookup.record_type, 1, self.ttl_seconds)
        return [
            start + struct.pack("!H", len(address.packed)) + address.packed
            for address in map(ipaddress.ip_address, self.names[lookup.name])
            if _TYPE_BY_VERSION[address.version] == lookup.record_type
        ]


def _read_question(packet: bytes) -> tuple[Lookup, bytes]:
    labels, position = [], _HEADER_BYTES
    while length := packet[position]:
        labels.append(packet[position + 1 : position + 1 + length].decode("latin-1"))
        position += 1 + length
    record_type, _ = struct.unpack_from("!2H", packet, position + 1)
    return Lookup(".".join(labels).lower(), record_type), packet[_HEADER_BYTES : position + 5]
