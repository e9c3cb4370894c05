"""What is remembered of a URL from one acknowledged visit to the next.

Redis holds it as a list in the order of `pack`, once for every fetched page, so it is kept small.
New fields go at the end.
"""

from __future__ import annotations

import re
import struct
import uuid
from dataclasses import dataclass
from typing import Any

import msgpack

from crawler_project.archive.records import Capture, Original
from crawler_project.archive.settings import WARC_SUFFIX
from crawler_project.items import Position
from crawler_project.policy.revisit import History

_FIELDS = 13
_FILE = re.compile(r"-(\d{17})-([0-9a-f]{8})\.warc\.gz$")
_POSITION = struct.Struct(">QIQI")


@dataclass(slots=True, kw_only=True)
class Memory:
    status: int = 0  # of the last answer
    text_hash: bytes | None = None  # of the version that consumers know; None once it is gone
    simhash: int | None = None
    history: History = History()  # noqa: RUF009 (frozen)
    dull_visits: int = 0  # in a row: gone, a copy, or otherwise without a page of its own
    etag: bytes | None = None
    last_modified: bytes | None = None
    last: Position | None = None  # the latest capture, which leads to all earlier ones
    body: Capture | None = None  # the full record of the current body
    body_url: str | None = None  # that record's URL, if it is another page's
    duplicate_of: bytes | None = None  # a `Lease.reference`
    canonical: bytes | None = None  # the key of the canonical that the page declared
    indexed: bool = False  # `body` and `simhash` are in the duplicate index

    def original(self, url: str) -> Original | None:
        return Original(self.body_url or url, self.body) if self.body else None

    def pack(self) -> bytes:
        body = self.body
        fields = [
            self.status,
            self.indexed,
            self.text_hash,
            self.simhash,
            body
            and (
                _pack_position(body.position),
                uuid.UUID(body.record_id).bytes,
                round(body.captured_at * 1000),
                body.digest,
            ),
            self.etag,
            self.last_modified,
            None if self.history == History() else self.history.pack(),
            _pack_position(self.last)
            if self.last and self.last != (body and body.position)
            else None,
            self.dull_visits or None,
            self.duplicate_of,
            self.body_url,
            self.canonical,
        ]
        while fields[-1] is None:
            fields.pop()
        return bytes(msgpack.packb(fields))

    @classmethod
    def unpack(cls, packed: bytes | None, file_prefix: str) -> Memory:
        if not packed:
            return cls()
        fields: list[Any] = [*msgpack.unpackb(packed), *[None] * _FIELDS][:_FIELDS]
        status, indexed, text_hash, simhash, stored, etag, last_modified, history, *rest = fields
        last, dull_visits, duplicate_of, body_url, canonical = rest
        body = None
        if stored:
            position, record_id = (
                _unpack_position(stored[0], file_prefix),
                uuid.UUID(bytes=stored[1]),
            )
            body = Capture(position, str(record_id), stored[2] / 1000, stored[3])
        return cls(
            status=status,
            text_hash=text_hash,
            simhash=simhash,
            history=History.unpack(history or b""),
            dull_visits=dull_visits or 0,
            etag=etag,
            last_modified=last_modified,
            last=_unpack_position(last, file_prefix) if last else body.position if body else None,
            body=body,
            body_url=body_url,
            duplicate_of=duplicate_of,
            canonical=canonical,
            indexed=indexed,
        )


def _pack_position(position: Position) -> bytes:
    """All files of a crawl start alike, so only their time and random part are kept."""
    name = _FILE.search(position.file)
    if name is None:
        raise ValueError(f"{position.file} is not the name of one of the crawl's files")
    return _POSITION.pack(int(name[1]), int(name[2], 16), position.offset, position.length)


def _unpack_position(packed: bytes, file_prefix: str) -> Position:
    stamp, random, offset, length = _POSITION.unpack(packed)
    return Position(f"{file_prefix}-{stamp:017}-{random:08x}{WARC_SUFFIX}", offset, length)
