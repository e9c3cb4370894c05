"""Reads captures back, from the store or this machine's spool. It needs no Redis, and blocks."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args
from urllib.parse import unquote_to_bytes

from crawler_project.archive.errors import DamagedRecord, TornRecord
from crawler_project.archive.records import RENDERED_TYPE, Version, payload_digest
from crawler_project.archive.scan import (
    GzipMember,
    members,
    parse_record,
    parse_version,
    whole_captures,
)
from crawler_project.archive.settings import ArchiveSettings
from crawler_project.errors import NotInArchive
from crawler_project.fetch.codings import decode, real_codings
from crawler_project.items import Position, Truncation
from crawler_project.stores import Store, Stream
from crawler_project.stores.folder import FolderStore

MAX_DECODED_BYTES = 64_000_000
_METADATA_GUESS_BYTES = 8192
_TRUNCATIONS: dict[str, Truncation] = {name: name for name in get_args(Truncation)}


@dataclass(frozen=True, slots=True)
class Response:
    """A response or revisit record with the bytes as they were stored, or a rendered document."""

    url: str
    status_line: bytes
    headers: tuple[tuple[bytes, bytes], ...]
    raw_body: bytes  # empty in a revisit record
    truncated: Truncation | None

    def header(self, name: bytes) -> bytes | None:
        """The first value of a header; `name` is lower case."""
        return next((value for key, value in self.headers if key.lower() == name), None)

    def body(self, limit_bytes: int = MAX_DECODED_BYTES) -> bytes:
        """Without content coding: as much as decodes, or the raw body if none of it does."""
        values = [value for key, value in self.headers if key.lower() == b"content-encoding"]
        tokens = [token.strip() for token in b",".join(values).lower().split(b",")]
        decoded = decode(self.raw_body, real_codings(tokens), limit_bytes)
        return self.raw_body[:limit_bytes] if decoded.error and not decoded.body else decoded.body


@dataclass(frozen=True, slots=True)
class Snapshot:
    version: Version
    response: Response  # what the server sent this time
    content: Response  # the record that has the body: `response`, or the original of a revisit


class Reader:
    """Checksums and payload digests are checked on every read. Failures are ArchiveErrors."""

    def __init__(
        self, settings: ArchiveSettings, store: Store | None = None, *, use_spool: bool = True
    ) -> None:
        self.store = store or settings.open_store()
        self._settings = settings
        self._spool = FolderStore(settings.spool_folder) if use_spool else None

    def read(self, position: Position) -> Snapshot:
        """The capture at `position`, with its body even if it is a revisit record."""
        version, own = self.capture(position)
        if version.original is None:
            return Snapshot(version, own, own)
        original = version.original
        (member,) = self._members(original.file, original.offset, original.length, 1)
        return Snapshot(version, own, _response(member, version, is_original=True))

    def version(self, position: Position) -> Version:
        """What is known of the capture at `position`, without reading its body."""
        (metadata,) = self._members(position.file, position.offset + position.length, 0, 1)
        return parse_version(position, metadata)

    def versions(self, latest: Position) -> Iterator[Version]:
        """A URL's captures, newest first, for as far back as the archive has them."""
        position: Position | None = latest
        while position:
            try:
                version = self.version(position)
            except NotInArchive:
                return
            yield version
            position = version.notes.previous

    def files(self) -> Iterator[str]:
        """This crawl's WARC files in the store, oldest first."""
        return filter(self._settings.owns, self.store.names(self._settings.file_prefix + "-"))

    def captures(self, file: str | None = None) -> Iterator[tuple[Version, Response]]:
        """Stream one file, or all that are stored. A revisit record's body is not looked up."""
        if file is None:
            for name in self.files():
                with contextlib.suppress(NotInArchive):  # It expired after it was listed.
                    yield from self.captures(name)
            return
        with contextlib.closing(self.open(file)) as stream:
            for each in whole_captures(stream.read, file):
                yield each.version, own_response(each.version, each.response, each.metadata)

    def capture(self, position: Position) -> tuple[Version, Response]:
        """One capture, as `captures` gives it."""
        count = 2 if position.length else 1
        *response, metadata = self._members(position.file, position.offset, position.length, count)
        version = parse_version(position, metadata)
        return version, own_response(version, response[0] if response else None, metadata)

    def _members(self, file: str, offset: int, known_bytes: int, count: int) -> list[GzipMember]:
        """One range read, as a rule: the length of a metadata record has to be guessed."""
        try:
            return self._take(file, offset, known_bytes + _METADATA_GUESS_BYTES, count)
        except TornRecord:
            return self._take(file, offset, None, count)

    def _take(self, file: str, offset: int, length: int | None, count: int) -> list[GzipMember]:
        with contextlib.closing(self.open(file, offset, length)) as stream:
            stream_members = members(stream.read, file, offset)
            found = [member for _, member in zip(range(count), stream_members, strict=False)]
        if len(found) < count:
            raise NotInArchive(f"{file} has no whole capture at byte {offset}")
        return found

    def open(self, file: str, offset: int = 0, length: int | None = None) -> Stream:
        if not self._settings.owns(file) or offset < 0:
            raise NotInArchive(f"{file!r} at byte {offset} is no place in this crawl's archive")
        # In this order, a file that is just being moved is found in one or the other.
        if self._spool:
            with contextlib.suppress(NotInArchive):
                return self._spool.open(file, offset, length)
        return self.store.open(file, offset, length)


def own_response(version: Version, member: GzipMember | None, metadata: GzipMember) -> Response:
    """Where no record has the answer's head, the metadata does, unless no request was sent."""
    response = _response(member, version) if member else None
    if response and response.status_line and not version.notes.conversion:
        return response
    fields = parse_record(metadata).fields()
    head = unquote_to_bytes(fields.get("http-head", "")).removesuffix(b"\r\n\r\n")
    return _from_parts(
        version.url, head, response.raw_body if response else b"", fields.get("truncated")
    )


def _response(member: GzipMember, version: Version, *, is_original: bool = False) -> Response:
    record = parse_record(member)
    if member.is_conversion:
        head, raw_body = b"HTTP/1.1 200 \r\nContent-Type: " + RENDERED_TYPE, record.block
    else:
        head, _, raw_body = record.block.partition(b"\r\n\r\n")
    has_body = is_original or not version.original
    if has_body and payload_digest(raw_body) != version.capture.digest:
        position = member.position
        raise DamagedRecord(f"{position.file} has the wrong body at byte {position.offset}")
    truncated = record.headers.get("WARC-Truncated") if has_body else None
    return _from_parts(record.headers.get("WARC-Target-URI", ""), head, raw_body, truncated)


def _from_parts(url: str, head: bytes, raw_body: bytes, truncated: str | None) -> Response:
    status_line, *lines = head.split(b"\r\n")
    return Response(
        url=url,
        status_line=status_line,
        headers=tuple(line.partition(b": ")[::2] for line in lines),
        raw_body=raw_body,
        truncated=_TRUNCATIONS.get(truncated or ""),
    )
