"""Cuts the archive into batches of captures, and reads the pages of one batch."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from crawler_project.archive.cdxj import is_shell
from crawler_project.archive.errors import DamagedRecord, TornRecord
from crawler_project.archive.reader import Reader, Response, Snapshot
from crawler_project.archive.records import Version
from crawler_project.archive.retention import last_expired
from crawler_project.archive.settings import ArchiveSettings
from crawler_project.control.export.newest import newest_page
from crawler_project.control.export.progress import Lack, some_of
from crawler_project.control.export.selection import LatestPages, Selection
from crawler_project.control.operations.pages import PageReader, UnreadablePage
from crawler_project.errors import NotInArchive
from crawler_project.items import Position
from crawler_project.parse.dates import iso_date
from crawler_project.parse.page.selectors import GUESS, Selectors
from crawler_project.policy.urls import Normaliser

MAX_BATCH_CAPTURES = 32
MAX_BATCH_BYTES = 2_000_000


@dataclass(frozen=True)
class ExportSource:
    """All that another process needs to read the archive as the workers read the web."""

    archive: ArchiveSettings
    strip_parameters: tuple[str, ...]
    agent: str
    selection: Selection
    spooled: frozenset[str]  # as in `Holdings`
    last_expired: str
    selectors: Selectors = GUESS


@dataclass
class CaptureBatch:
    source: ExportSource
    file: str
    pages: list[tuple[Version, Response]] = field(default_factory=list)
    answers: list[tuple[Version, bytes | None, bool]] = field(default_factory=list)
    newer: dict[int, Position] = field(default_factory=dict)  # captures, by their page's offset
    lacks: list[Lack] = field(default_factory=list)  # of the whole file
    is_last: bool = False  # of its file


def batches_of(
    source: ExportSource,
    file: str,
    offsets: dict[int, Position | None] | None,
    *,
    with_answers: bool = False,
) -> Iterator[CaptureBatch]:
    """`offsets` narrows the pages down. An answer has its Location and whether it is cut."""
    batch, size, selection = CaptureBatch(source, file), 0, source.selection
    lacks: list[Lack] = []
    for version, response in _captures(source, file, offsets, with_answers, lacks):
        capture = version.capture
        if selection.lists(version) and (offsets is None or capture.position.offset in offsets):
            batch.pages.append((version, response))
            if offsets and (newer := offsets[capture.position.offset]):
                batch.newer[capture.position.offset] = newer
            size += len(response.raw_body)
        # A rendered page's one answer has two captures, and the second has its outcome.
        if with_answers and version.status and selection.covers(version) and not is_shell(version):
            is_cut = response.truncated is not None
            batch.answers.append((version, response.header(b"location"), is_cut))
        is_full = len(batch.pages) >= MAX_BATCH_CAPTURES or size >= MAX_BATCH_BYTES
        if is_full or len(batch.answers) >= 16 * MAX_BATCH_CAPTURES:
            yield batch
            batch, size = CaptureBatch(source, file), 0
    batch.is_last, batch.lacks = True, lacks
    yield batch


def _captures(
    source: ExportSource,
    file: str,
    offsets: Container[int] | None,
    with_answers: bool,
    lacks: list[Lack],
) -> Iterator[tuple[Version, Response]]:
    """At least the wanted captures of a file. What cannot be read is added to `lacks`."""
    reader, selection, since = reader_of(source.archive), source.selection, source.selection.since
    entries = selection.feed_entries(reader, file)
    unread = {
        entry.record.offset: entry
        for entry in entries or ()
        if entry.fetched >= iso_date(since) and (offsets is None or entry.record.offset in offsets)
    }
    # Only the WARC file itself lists every answer. For one host, no other's pages are read.
    needs_all, failure = with_answers or entries is None, None
    if needs_all or (unread and not selection.host):
        try:
            for version, response in reader.captures(file):
                unread.pop(version.capture.position.offset, None)
                yield version, response
        except (NotInArchive, DamagedRecord) as error:
            is_unacknowledged = isinstance(error, TornRecord) and file in source.spooled
            failure = None if is_unacknowledged else error
    # Each record is compressed by itself, so those behind a damaged one can be read by position.
    for entry in [] if isinstance(failure, NotInArchive) else list(unread.values()):
        try:
            yield reader.capture(entry.record)
            del unread[entry.record.offset]
        except (NotInArchive, DamagedRecord) as error:
            failure = failure or error
    if isinstance(failure, NotInArchive) and offsets is None and _has_just_expired(source, file):
        return
    if unread:
        some = some_of(len(unread), next(iter(unread.values())).address)
        lacks.append(Lack(f"{failure}, so the export lacks {some}.", len(unread)))
    elif failure and needs_all:
        lacks.append(Lack(f"{failure}."))


def page_batches(
    source: ExportSource, files: Iterable[str], latest: LatestPages | None
) -> Iterator[CaptureBatch]:
    for file in files:
        offsets = latest.offsets(file) if latest else None
        if offsets is None or offsets:
            yield from (b for b in batches_of(source, file, offsets) if b.pages or b.lacks)


def read_pages(
    batch: CaptureBatch, fields: tuple[str, ...]
) -> tuple[list[dict[str, Any]], list[Lack]]:
    """The pages as `export` writes them, and what cannot be read now."""
    source, pages, lacks = batch.source, [], list(batch.lacks)
    page_reader = PageReader(
        Normaliser(source.strip_parameters), source.agent, fields, source.selectors
    )
    for version, response in batch.pages:
        try:
            snapshot = _newest(batch, version, lacks)
            if snapshot is None and version.original and not version.notes.withdrawal:
                snapshot = reader_of(source.archive).read(version.capture.position)
            pages.append(page_reader.exported(snapshot or Snapshot(version, response, response)))
        except (NotInArchive, DamagedRecord) as error:
            # The feed too drops a version whose body has expired, but a live page must have one.
            if source.selection.latest or version.body_position.file > source.last_expired:
                lacks.append(Lack(f"The body of {version.url} cannot be read: {error}.", 1))
        except UnreadablePage as error:
            lacks.append(Lack(str(error), 1))
    return pages, lacks


def _newest(batch: CaptureBatch, listed: Version, lacks: list[Lack]) -> Snapshot | None:
    """A later capture of the page, under the id, time and change of its entry."""
    position = batch.newer.get(listed.capture.position.offset)
    try:
        newest = position and newest_page(reader_of(batch.source.archive), listed, position)
    except (NotInArchive, DamagedRecord) as error:
        lacks.append(Lack(f"{error}, so some pages are from earlier captures."))
        return None
    if not newest:
        return None
    capture = replace(listed.capture, position=newest.version.capture.position)
    return replace(newest, version=replace(listed, capture=capture))


def _has_just_expired(source: ExportSource, file: str) -> bool:
    return file <= last_expired(reader_of(source.archive).store, source.archive.file_prefix)


@cache
def reader_of(archive: ArchiveSettings) -> Reader:
    return Reader(archive)
