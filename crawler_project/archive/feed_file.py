"""The feed entries of one WARC file: JSON Lines, gzipped in blocks that can be read by range."""

from __future__ import annotations

import contextlib
import json
import struct
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import IO

from zlib_ng import zlib_ng

from crawler_project.archive.errors import DamagedRecord
from crawler_project.archive.records import FORMAT_VERSION, Change, Reason, Version, Withdrawal
from crawler_project.archive.scan import Read, members
from crawler_project.archive.settings import feed_name
from crawler_project.items import Position
from crawler_project.parse.compressed import GZIP_WINDOW, GzipError
from crawler_project.parse.dates import iso_date
from crawler_project.stores import Store

BLOCK_ENTRIES = 256
_BLOCK = struct.Struct(">QIH")


@dataclass(frozen=True, slots=True)
class FeedFileEntry:
    id: int
    address: str
    fetched: str  # ISO 8601, UTC
    status: int
    fetch_id: str
    change: Change
    duplicate_of: str | None
    record: Position
    body: Position  # the same as `record`, unless that is a revisit record
    reason: Reason | None = None  # why it is gone
    moved_to: str | None = None


@dataclass(frozen=True, slots=True)
class FeedBlock:
    offset: int
    length: int
    originals: int  # entries that are not duplicates


def pack_blocks(blocks: Iterable[FeedBlock]) -> bytes:
    return b"".join(_BLOCK.pack(block.offset, block.length, block.originals) for block in blocks)


def unpack_blocks(packed: bytes) -> tuple[FeedBlock, ...]:
    return tuple(FeedBlock(*values) for values in _BLOCK.iter_unpack(packed))


def read_block(data: bytes, first_id: int) -> list[FeedFileEntry]:
    try:
        lines = zlib_ng.decompress(data, GZIP_WINDOW)
    except GzipError as error:
        raise DamagedRecord(f"The feed is damaged at entry {first_id}: {error}") from error
    return _read_entries(lines, first_id)


def read_feed(read: Read, name: str) -> Iterator[tuple[Position, list[FeedFileEntry]]]:
    """Each block's place and entries, which have no real ids. Raises an ArchiveError."""
    blocks = members(read, name)
    if next(blocks, None) is None:  # the first only names the format
        raise DamagedRecord(f"{name} is empty")
    return ((block.position, _read_entries(block.data, 0)) for block in blocks)


def stored_entries(store: Store, file: str) -> Iterator[FeedFileEntry]:
    """Of a WARC file. Blocks, and raises an ArchiveError."""
    with contextlib.closing(store.open(name := feed_name(file))) as stream:
        for _, entries in read_feed(stream.read, name):
            yield from entries


def _read_entries(lines: bytes, first_id: int) -> list[FeedFileEntry]:
    entries = []
    for number, line in enumerate(lines.splitlines()):
        facts = json.loads(line)
        if facts["change"] == "gone":
            facts = asdict(Withdrawal()) | facts
        record = Position(*facts.pop("record"))
        original = facts.pop("original")
        body = Position(*original) if original else record
        entries.append(FeedFileEntry(id=first_id + number, record=record, body=body, **facts))
    return entries


class FeedBuilder:
    """Entries have no ids here: an id is the file's first id plus the entry's number."""

    def __init__(self, out: IO[bytes]) -> None:
        self.blocks: list[FeedBlock] = []
        self.entries = 0
        self.entries_to_last_original = 0
        self._out = out
        self._lines: list[str] = []
        self._originals = 0
        self._write([json.dumps({"crawler_format": FORMAT_VERSION})])

    def add(self, version: Version) -> None:
        notes = version.notes
        if not notes.is_listed:
            return
        facts = {
            "address": version.url,
            "fetched": iso_date(version.capture.captured_at),
            "status": version.status,
            "fetch_id": notes.fetch_id,
            "change": notes.change,
            "duplicate_of": notes.listed_as_copy_of,
            "record": _triple(version.capture.position),
            "original": _triple(version.original) if version.original else None,
            **(asdict(notes.withdrawal) if notes.withdrawal else {}),
        }
        self._lines.append(json.dumps(facts))
        self.entries += 1
        if not notes.listed_as_copy_of:
            self._originals += 1
            self.entries_to_last_original = self.entries
        if len(self._lines) == BLOCK_ENTRIES:
            self.flush()

    def flush(self) -> None:
        if self._lines:
            offset = self._out.tell()
            self.blocks.append(FeedBlock(offset, self._write(self._lines), self._originals))
            self._lines, self._originals = [], 0

    def _write(self, lines: list[str]) -> int:
        text = "\n".join(lines) + "\n"
        return self._out.write(zlib_ng.compress(text.encode(), 6, GZIP_WINDOW))


def _triple(position: Position) -> tuple[str, int, int]:
    return position.file, position.offset, position.length
