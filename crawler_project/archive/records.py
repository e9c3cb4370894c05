"""Builds WARC 1.1 records, each as one gzip member. The format is in docs/archive.md.

The bytes are put together here because warcio's writer rewrites header bytes that are not ASCII.
"""

from __future__ import annotations

import hashlib
import re
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product
from string import ascii_uppercase
from typing import Literal
from urllib.parse import quote_from_bytes

from zlib_ng import zlib_ng

from crawler_project.archive.method_query import method_query
from crawler_project.archive.settings import ArchiveSettings
from crawler_project.items import Exchange, Outcome, Position
from crawler_project.parse.compressed import GZIP_WINDOW
from crawler_project.parse.dates import iso_date
from crawler_project.parse.media import content_type, media_type
from crawler_project.policy.lockouts import Judgement
from crawler_project.policy.revisit import HostChanges
from crawler_project.policy.usage import UNSAID, Usage, spelled
from crawler_project.values import fixed

FORMAT_VERSION = 2
RENAMED_PREFIX = b"X-Crawler-"
RENDERED_TYPE = b"text/html; charset=utf-8"

_PROFILES = "http://netpreserve.org/warc/1.1/revisit/"
_HTTP = "Content-Type: application/http; msgtype="
_LINE_BREAKS = re.compile(r"[\x00-\x1f\x7f\x85\u2028\u2029]")
_HEADER_BREAKS = bytes.maketrans(b"\r\n", b"  ")
_PLAIN_BYTES = bytes(range(32, 127)).replace(b"%", b"")
_BASE32_PAIRS = [a + b for a, b in product(ascii_uppercase + "234567", repeat=2)]
_PAIR_SHIFTS = range(150, -1, -10)
_MEDIA_TYPE_CHARACTERS = 200
_DETAIL_CHARACTERS = 1000
_LEVEL = 4  # on HTML, a quarter less CPU than level 6 for 4% more bytes

Change = Literal["new", "changed", "gone"]
Reason = Literal[
    "not-found",
    "moved",
    "redirected",
    "forbidden",
    "legal",
    "robots-denied",
    "noindex",
    "usage",
    "not-a-page",
    "duplicate",
    "not-in-crawl",
    "expired",
]
# A `Visit.kind`: no visit, but the withdrawal of a page that only an earlier crawl had.
EARLIER_KIND = "earlier"
# Another: the answer from which the next capture, a rendered document, was made.
SHELL_KIND = "shell"


@dataclass(frozen=True, slots=True)
class Conversion:
    """Of a capture that holds a rendered document."""

    source_id: str  # the record of the answer as it was sent
    gaps: int  # 0 if the document is whole


@dataclass(frozen=True, slots=True)
class Withdrawal:
    """Why a page is gone."""

    reason: Reason = "not-found"  # the only one in format 1, which does not name it
    moved_to: str | None = None


@fixed()
class Capture:
    """A response, revisit or conversion record."""

    position: Position  # empty, just before the metadata record, if there is neither
    record_id: str  # a UUID in its usual spelling
    captured_at: float  # Unix time, in whole milliseconds
    digest: bytes  # SHA-1 of the raw body; for a revisit record, of its original's


@fixed()
class Original:
    """A full response record that a revisit record may refer to."""

    url: str
    capture: Capture


@fixed(kw_only=True)
class Visit:
    """What the frontier knew of a URL as it was fetched, for a rebuild. See `UrlLease`."""

    kind: str
    number: int  # visits before this one
    depth: int
    importance: float
    seed: bool = False
    hops: int = 0
    nesting: int = 0
    guessed: bool = False
    refusal: Judgement | None = None  # what followed, if the host turned us away
    owners: tuple[str, ...] = ()
    price: float = 0.0  # of a revisit
    host_changes: HostChanges | None = None


@fixed()
class Notes:
    """What the crawler knows about a capture. It becomes the metadata record."""

    fetch_id: str
    outcome: Outcome
    referrer: str | None = None
    duplicate_of: str | None = None  # a URL
    simhash: int | None = None
    text_hash: bytes | None = None
    previous: Position | None = None  # the capture of this URL before this one
    change: Change | None = None  # None: not for the feed
    noindex: bool = False
    usage: Usage = UNSAID
    detail: str = ""
    withdrawal: Withdrawal | None = None  # with the change "gone"
    visit: Visit | None = None  # format 1 has none
    conversion: Conversion | None = None

    @property
    def is_listed(self) -> bool:
        """In the feed, if only among its duplicates."""
        return self.change == "gone" or (self.change is not None and not self.noindex)

    @property
    def listed_as_copy_of(self) -> str | None:
        """That a page has become a copy concerns also those who ask for no duplicates."""
        return None if self.change == "gone" else self.duplicate_of or None


@fixed()
class Version:
    """One capture of a URL, with all that the index and the feed need."""

    url: str
    capture: Capture
    status: int
    media_type: str
    notes: Notes
    original: Position | None  # for a revisit record, the record that has the body
    seconds: float = field(default=0.0, compare=False)  # of the download; stored to a millisecond
    method_query: str = field(default="", compare=False)  # for the index; from the request record

    @property
    def body_position(self) -> Position:
        return self.original or self.capture.position


@fixed()
class Members:
    """One capture, ready to append. The metadata comes last and so marks the capture as whole."""

    record_id: str
    request: bytes
    response: bytes
    metadata: bytes


def payload_digest(raw_body: bytes) -> bytes:
    return hashlib.sha1(raw_body, usedforsecurity=False).digest()


def digest_label(digest: bytes) -> str:
    """A SHA-1 in base 32. `base64.b32encode` is a loop in Python, and a capture needs five."""
    bits = int.from_bytes(digest)
    return "sha1:" + "".join([_BASE32_PAIRS[bits >> shift & 1023] for shift in _PAIR_SHIFTS])


def warcinfo(file: str, settings: ArchiveSettings, worker: str, now: float) -> bytes:
    head = (
        f"WARC-Type: warcinfo\r\nWARC-Record-ID: <urn:uuid:{uuid.uuid4()}>\r\n"
        f"WARC-Date: {iso_date(now)}\r\nWARC-Filename: {file}\r\n"
        "Content-Type: application/warc-fields\r\n"
    )
    fields = {
        "format": "WARC File Format 1.1",
        "conformsTo": "https://iipc.github.io/warc-specifications/specifications/warc-format/warc-1.1/",
        "crawler-format": str(FORMAT_VERSION),
        "software": settings.software,
        "isPartOf": settings.crawl,
        "worker": worker,
        "operator": settings.contact,
        "http-header-user-agent": settings.user_agent,
    }
    return _member(head, _fields(fields))


def capture_members(
    exchange: Exchange, notes: Notes, digest: bytes, captured_at: float, original: Original | None
) -> Members:
    """With an `original`, the response is written as a revisit record that refers to it.

    Replay tools show whatever a response record holds. So an answer whose body we neither have
    nor can refer to gets none, and a 304's revisit record is empty, which makes them use the
    original's head too. The head that was received then goes into the metadata record.
    """
    record_id = str(uuid.uuid4())
    label = digest_label(digest)
    shared = f"WARC-Date: {iso_date(captured_at)}\r\nWARC-Target-URI: {_uri(exchange.url)}\r\n"
    own_id = f"WARC-Record-ID: <urn:uuid:{record_id}>\r\n"
    peer = f"WARC-IP-Address: {_one_line(exchange.peer)}\r\n" if exchange.peer else ""
    lacks_body = _lacks_body(exchange)
    request = response = b""
    if exchange.status and not notes.conversion:
        head = f"WARC-Type: request\r\n{_concurrent_to(record_id)}{shared}{peer}{_HTTP}request\r\n"
        request = _member(head, exchange.request_head + exchange.request_body)
    head = f"{own_id}{shared}WARC-Payload-Digest: {label}\r\n{peer}"
    if notes.conversion:  # an unchanged document is only named, in the metadata record
        head = f"WARC-Type: conversion\r\n{head}Content-Type: {RENDERED_TYPE.decode()}\r\n"
        head += f"WARC-Refers-To: <urn:uuid:{notes.conversion.source_id}>\r\n"
        response = b"" if original else _member(head, exchange.raw_body)
    elif original:
        block = b"" if lacks_body else _http_head(exchange)
        response = _member(f"WARC-Type: revisit\r\n{head}{_reference(original, exchange)}", block)
    elif exchange.status and not lacks_body:
        head += f"WARC-Truncated: {exchange.truncated}\r\n" if exchange.truncated else ""
        head = f"WARC-Type: response\r\n{head}{_HTTP}response\r\n"
        response = _member(head, _http_head(exchange) + exchange.raw_body, _level(exchange))
    head = f"WARC-Type: metadata\r\n{shared}Content-Type: application/warc-fields\r\n"
    head += _concurrent_to(record_id) if response else own_id
    fields = _notes_block(exchange, notes, label, original)
    if lacks_body or notes.conversion:
        http_head = quote_from_bytes(_http_head(exchange), _PLAIN_BYTES)
        fields += _fields({"http-head": http_head, "truncated": exchange.truncated})
    return Members(record_id, request, response, _member(head, fields))


def describe(
    exchange: Exchange, notes: Notes, capture: Capture, original: Original | None
) -> Version:
    """What reading the capture back would tell."""
    position = original.capture.position if original else None
    media = _media_type(exchange)
    url, query = _uri(exchange.url), method_query(exchange.request_head + exchange.request_body)
    return Version(url, capture, exchange.status, media, notes, position, exchange.seconds, query)


def _media_type(exchange: Exchange) -> str:
    return media_type(content_type(exchange.headers))[:_MEDIA_TYPE_CHARACTERS]


def _lacks_body(exchange: Exchange) -> bool:
    """The answer stands for a body that was not sent, or not read. An error needs none."""
    is_unread = bool(exchange.truncated or exchange.method == "HEAD") and not exchange.raw_body
    return exchange.status == 304 or (is_unread and 200 <= exchange.status < 300)


def _concurrent_to(record_id: str) -> str:
    return (
        f"WARC-Record-ID: <urn:uuid:{uuid.uuid4()}>\r\n"
        f"WARC-Concurrent-To: <urn:uuid:{record_id}>\r\n"
    )


def _reference(original: Original, exchange: Exchange) -> str:
    profile = "server-not-modified" if exchange.status == 304 else "identical-payload-digest"
    block = "" if _lacks_body(exchange) else f"WARC-Truncated: length\r\n{_HTTP}response\r\n"
    return (
        f"{block}WARC-Profile: {_PROFILES}{profile}\r\n"
        f"WARC-Refers-To: <urn:uuid:{original.capture.record_id}>\r\n"
        f"WARC-Refers-To-Target-URI: {_uri(original.url)}\r\n"
        f"WARC-Refers-To-Date: {iso_date(original.capture.captured_at)}\r\n"
    )


def _http_head(exchange: Exchange) -> bytes:
    """The status line and headers as received, but for names that would mislead a reader."""
    has_body = exchange.status != 304 and exchange.method != "HEAD"
    length = b"%d" % len(exchange.raw_body)
    lines = [exchange.status_line or b"HTTP/1.1 %d " % exchange.status]
    for name, value in exchange.headers:
        lower = name.lower()
        if lower == b"transfer-encoding" or (
            lower == b"content-length" and has_body and value.strip() != length
        ):
            name = RENAMED_PREFIX + name
        lines.append(name + b": " + value)
    # A line break inside a value would end the head early, and shift the payload.
    return b"\r\n".join([line.translate(_HEADER_BREAKS) for line in lines]) + b"\r\n\r\n"


def _level(exchange: Exchange) -> int:
    """Level 0 for a body that the server compressed, unless it is small beside its headers."""
    return 0 if 4096 < len(exchange.raw_body) < len(exchange.body) else _LEVEL


def _notes_block(exchange: Exchange, notes: Notes, label: str, original: Original | None) -> bytes:
    return _fields(
        {
            "fetch-id": notes.fetch_id,
            "outcome": notes.outcome,
            "status": str(exchange.status),
            "media-type": _media_type(exchange),
            "payload-digest": label,
            "fetchTimeMs": str(round(exchange.seconds * 1000)),
            "fetcher": exchange.fetcher,
            "via": notes.referrer,
            "duplicate-of": notes.duplicate_of,
            "simhash": None if notes.simhash is None else f"{notes.simhash:016x}",
            "text-hash": notes.text_hash.hex() if notes.text_hash else None,
            "previous": _place(notes.previous) if notes.previous else None,
            "original": _place(original.capture.position) if original else None,
            "change": notes.change,
            "reason": notes.withdrawal.reason if notes.withdrawal else None,
            "moved-to": notes.withdrawal.moved_to if notes.withdrawal else None,
            "noindex": "true" if notes.noindex else None,
            "rendered-from": notes.conversion.source_id if notes.conversion else None,
            "render-gaps": str(notes.conversion.gaps) if notes.conversion else None,
            "usage": spelled(notes.usage) if notes.usage else None,
            "detail": notes.detail[:_DETAIL_CHARACTERS],
            **(_visit_fields(notes.visit) if notes.visit else {}),
        }
    )


def _visit_fields(visit: Visit) -> dict[str, str | None]:
    host = visit.host_changes
    return {
        "kind": visit.kind,
        "visit": str(visit.number),
        "depth": str(visit.depth),
        "importance": f"{visit.importance:.5g}",
        "seed": "true" if visit.seed else None,
        "hops": str(visit.hops or ""),
        "nesting": str(visit.nesting or ""),
        "guessed": "true" if visit.guessed else None,
        "refusal": visit.refusal,
        "owners": " ".join(visit.owners),
        "price": f"{visit.price:.5g}" if visit.price else None,
        "host-changes": f"{host.changes:.5g} {host.seconds:.5g}" if host and host.seconds else None,
    }


def _place(position: Position) -> str:
    return f"{position.file} {position.offset} {position.length}"


def _fields(fields: Mapping[str, str | None]) -> bytes:
    lines = [f"{name}: {_one_line(value)}\r\n" for name, value in fields.items() if value]
    return "".join(lines).encode(errors="backslashreplace")


def _one_line(text: str) -> str:
    return text if text.isprintable() else _LINE_BREAKS.sub(" ", text)


def _uri(url: str) -> str:
    return _one_line(url).replace(" ", "%20").encode(errors="backslashreplace").decode()


def _member(head: str, block: bytes, level: int = _LEVEL) -> bytes:
    header = (
        f"WARC/1.1\r\n{head}WARC-Block-Digest: {digest_label(payload_digest(block))}\r\n"
        f"Content-Length: {len(block)}\r\n\r\n"
    ).encode(errors="backslashreplace")
    return zlib_ng.compress(b"".join((header, block, b"\r\n\r\n")), level, GZIP_WINDOW)
