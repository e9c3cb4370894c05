"""What is remembered of a URL from one acknowledged visit to the next.

Redis holds it as a list in the order of `pack`, once for every fetched page, so it is kept small.
New fields go at the end.
"""

from __future__ import annotations

import calendar
import re
import struct
import uuid
from dataclasses import dataclass, replace
from email.utils import formatdate, parsedate
from functools import lru_cache
from typing import Any

import msgpack

from crawler_project.archive.records import Capture, Original
from crawler_project.archive.settings import WARC_SUFFIX
from crawler_project.items import Position
from crawler_project.policy.revisit import History
from crawler_project.policy.usage import UNSAID, Usage, as_bits, from_bits

_FIELDS = 29
UNKNOWN_TEXT = b"?"  # equals no text's hash
_FILE = re.compile(r"-(\d{17})-([0-9a-f]{8})\.warc\.gz$")
_POSITION = struct.Struct(">7sI5sI")  # a file's time and random part; offset; length
_CAPTURE = struct.Struct(f">{_POSITION.size}s16s6s20s")  # then record id, time and digest


@dataclass(slots=True, kw_only=True)
class PageState:
    status: int = 0  # of the last answer
    text_hash: bytes | None = None  # of the version that consumers know; None once it is gone
    simhash: int | None = None
    history: History = History()  # noqa: RUF009 (frozen)
    low_value_visits: int = 0  # in a row: gone, a copy, or otherwise without a page of its own
    etag: bytes | None = None
    last_modified: bytes | None = None
    last: Position | None = None  # the latest capture, which leads to all earlier ones
    body: Capture | None = None  # the full record of the current body
    body_url: str | None = None  # that record's URL, if it is another page's
    duplicate_of: bytes | None = None  # a `Lease.reference`
    canonical: bytes | None = None  # the key of the canonical that the page declared
    indexed: bool = False  # `body` and `simhash` are in the duplicate index
    noindex: bool = False  # or it is only a refresh that leads elsewhere
    details_hash: int | None = None  # see parse/page/details.py; of the title before extractor 3
    extractor: int | None = None  # the `Selectors.extractor` behind the hashes, if it was recorded
    refusals: int = 0  # the latest visits in a row that met a 401, a 403 or a redirect
    keyed_simhash: int | None = None  # mixed with the page's identity; format 1 began without it
    was_withdrawn: bool = False  # ever, by a `gone` entry
    listed_at: int | None = None  # its latest feed entry, if that is older than `body`
    requisites_read: bool = False  # `body` was searched for them
    has_nofollow: bool = False  # links of `body` were refused for that
    seed_target: str | None = None  # where it leads, if it is a seed
    may_be_shell: bool = False  # RENDER=auto would consider `body`
    render_gaps: int | None = None  # of `body`, if that is a rendered document
    reading: int | None = None  # under which `body` need not be read again: see `known_bodies.py`
    usage: Usage = UNSAID  # what the site says that it may be used for
    site_usage: Usage = UNSAID  # robots.txt's part of that
    costs: int | None = None  # what it counts under "Withheld": see `withheld.py`

    @property
    def index_simhash(self) -> int | None:
        """The SimHash under which the duplicate index knows the page."""
        return self.simhash if self.keyed_simhash is None else self.keyed_simhash

    @property
    def withheld(self) -> bool:
        """Consumers did not get the version that is remembered."""
        return self.noindex or self.duplicate_of is not None

    def original(self, url: str) -> Original | None:
        return Original(self.body_url or url, self.body) if self.body else None

    def without_capture(self, *, was_visited: bool) -> PageState:
        """The last capture was lost: it never reached consumers, and nothing may refer to it."""
        state = PageState(
            history=self.history,
            refusals=self.refusals,
            was_withdrawn=self.was_withdrawn,
            costs=self.costs,
        )
        # Consumers may have an earlier version, and must hear that it has changed or gone.
        if was_visited and (self.text_hash or self.was_withdrawn):
            state.text_hash = UNKNOWN_TEXT
            if not self.was_withdrawn:  # then a withheld page has always been so
                state.noindex, state.duplicate_of = self.noindex, self.duplicate_of
        return state

    def without_page(self) -> PageState:
        """Whatever the URL holds next is new, and must be read whole."""
        return replace(
            self,
            text_hash=None,
            details_hash=None,
            simhash=None,
            keyed_simhash=None,
            etag=None,
            last_modified=None,
            duplicate_of=None,
            canonical=None,
            indexed=False,
            noindex=False,
            listed_at=None,
            render_gaps=None,
            reading=None,
            costs=None,
        )

    def pack(self) -> bytes:
        body = self.body
        last = None if body and self.last == body.position else self.last
        fields = [
            self.status,
            self.indexed,
            self.text_hash,
            self.simhash,
            body and _pack_capture(body),
            self.etag,
            self.last_modified and _pack_date(self.last_modified),
            None if self.history == History() else self.history.pack(),
            last and _pack_position(last),
            self.low_value_visits or None,
            self.duplicate_of,
            self.body_url,
            self.canonical,
            self.noindex or None,
            self.details_hash,
            self.extractor,
            self.refusals or None,
            None if self.keyed_simhash == self.simhash else self.keyed_simhash,
            self.was_withdrawn or None,
            self.listed_at,
            self.requisites_read or None,
            self.has_nofollow or None,
            self.seed_target,
            self.may_be_shell or None,
            self.render_gaps,
            self.reading,
            as_bits(self.usage) or None,
            as_bits(self.site_usage) or None,
            self.costs,
        ]
        while fields[-1] is None:
            fields.pop()
        return bytes(msgpack.packb(fields, use_bin_type=False))

    @classmethod
    def unpack(cls, packed: bytes | None, file_prefix: str) -> PageState:
        if not packed:
            return cls()
        fields: list[Any] = [*msgpack.unpackb(packed, raw=True), *[None] * _FIELDS][:_FIELDS]
        status, indexed, text_hash, simhash, capture, etag, last_modified, history, *rest = fields
        last, low_value_visits, duplicate_of, body_url, canonical, noindex, *rest = rest
        details_hash, extractor, refusals, keyed_simhash, *rest = rest
        was_withdrawn, listed_at, requisites_read, has_nofollow, seed_target, *rest = rest
        may_be_shell, render_gaps, reading, *rest = rest
        usage, site_usage, costs = rest
        body = _unpack_capture(capture, file_prefix) if capture else None
        return cls(
            status=status,
            usage=from_bits(usage or 0),
            site_usage=from_bits(site_usage or 0),
            text_hash=text_hash,
            simhash=simhash,
            history=History.unpack(history or b""),
            low_value_visits=low_value_visits or 0,
            etag=etag,
            last_modified=_unpack_date(last_modified),
            last=_unpack_position(last, file_prefix) if last else body.position if body else None,
            body=body,
            body_url=body_url and body_url.decode(),
            duplicate_of=duplicate_of,
            canonical=canonical,
            indexed=indexed,
            noindex=bool(noindex),
            details_hash=details_hash,
            extractor=extractor,
            refusals=refusals or 0,
            keyed_simhash=keyed_simhash,
            was_withdrawn=bool(was_withdrawn),
            listed_at=listed_at,
            requisites_read=bool(requisites_read),
            has_nofollow=bool(has_nofollow),
            seed_target=seed_target and seed_target.decode(),
            may_be_shell=bool(may_be_shell),
            render_gaps=render_gaps,
            reading=reading,
            costs=costs,
        )


@lru_cache(maxsize=256)  # the pages of a site are often built at once
def _pack_date(header: bytes) -> bytes | int:
    """As a number, if that gives the very same bytes back: servers may compare them as text."""
    try:
        seconds = calendar.timegm(parsedate(header.decode()) or ())
        return seconds if _unpack_date(seconds) == header else header
    except (ValueError, OverflowError, OSError):
        return header


def _unpack_date(packed: bytes | int | None) -> bytes | None:
    return formatdate(packed, usegmt=True).encode() if isinstance(packed, int) else packed


def _pack_capture(capture: Capture) -> bytes:
    record_id = bytes.fromhex(capture.record_id.replace("-", ""))
    captured_ms = round(capture.captured_at * 1000).to_bytes(6)
    return _CAPTURE.pack(_pack_position(capture.position), record_id, captured_ms, capture.digest)


def _unpack_capture(packed: bytes, file_prefix: str) -> Capture:
    position, record_id, captured_ms, digest = _CAPTURE.unpack(packed)
    return Capture(
        _unpack_position(position, file_prefix),
        str(uuid.UUID(bytes=record_id)),
        int.from_bytes(captured_ms) / 1000,
        digest,
    )


def _pack_position(position: Position) -> bytes:
    """All files of a crawl start alike, so only their time and random part are kept."""
    name = _FILE.search(position.file)
    if name is None:
        raise ValueError(f"{position.file} is not the name of one of the crawl's files")
    stamp, offset = int(name[1]).to_bytes(7), position.offset.to_bytes(5)
    return _POSITION.pack(stamp, int(name[2], 16), offset, position.length)


def _unpack_position(packed: bytes, file_prefix: str) -> Position:
    stamp, random, offset, length = _POSITION.unpack(packed)
    file = f"{file_prefix}-{int.from_bytes(stamp):017}-{random:08x}{WARC_SUFFIX}"
    return Position(file, int.from_bytes(offset), length)
