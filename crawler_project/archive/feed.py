"""The feed for indexers: new, changed and gone pages, in the order they became readable."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from zlib_ng import zlib_ng

from crawler_project.archive.catalog import Catalog, FeedFile
from crawler_project.archive.feed_file import BLOCK_ENTRIES, FeedBlock, FeedFileEntry, read_block
from crawler_project.archive.settings import feed_name
from crawler_project.archive.threads import off_loop
from crawler_project.errors import NotInArchive
from crawler_project.parse.compressed import GZIP_WINDOW, GzipError
from crawler_project.stores import Store

SEARCH_SECONDS = 5.0
_FILES_AT_ONCE = 16
_MAX_ID = 2**53


@dataclass(frozen=True)
class PageFilter:
    host: str | None = None  # without its subdomains, on any scheme and port
    path: str = ""  # the start of a path with its query

    def matches(self, url: str) -> bool:
        if self.host and not (self.host in url and urlsplit(url).hostname == self.host):
            return False
        return f"/{url.partition('://')[2].partition('/')[2]}".startswith(self.path)


@dataclass(frozen=True)
class Found:
    entries: list[FeedFileEntry]
    reached: int  # the cursor to go on from
    more: bool  # the search stopped before the feed's end


class Feed:
    """Raises Unavailable while Redis is away, and an ArchiveError while the store is."""

    def __init__(self, catalog: Catalog, store: Store) -> None:
        self._catalog = catalog
        self._store = store

    async def pages(self, after: int, limit: int, duplicates: bool = False) -> list[FeedFileEntry]:
        """Up to `limit` entries with ids above `after`. The next cursor is the last one's id."""
        after = min(max(after, 0), _MAX_ID)
        return (await self.search(PageFilter(), after, limit, duplicates, seconds=math.inf)).entries

    async def entry(self, entry_id: int) -> FeedFileEntry | None:
        """One entry, duplicate or not; None if there never was one or it has expired."""
        if not 0 < entry_id <= _MAX_ID:
            return None
        files = await self._catalog.feed_files(entry_id - 1, 1, duplicates=True)
        if not (files and files[0].first_id <= entry_id):
            return None  # whatever state the later files are in
        found = await self.pages(entry_id - 1, 1, duplicates=True)
        return found[0] if found and found[0].id == entry_id else None

    async def search(
        self,
        wanted: PageFilter,
        cursor: int,
        limit: int,
        duplicates: bool,
        *,
        backward: bool = False,
        seconds: float = SEARCH_SECONDS,
    ) -> Found:
        """The entries beyond `cursor`. After so many `seconds` it returns what it has so far."""
        deadline, found = time.monotonic() + seconds, list[FeedFileEntry]()
        async for file in self._files(cursor, duplicates, backward):
            for number in await self._blocks(file, cursor, wanted.host, backward):
                entries = await self._block(file, number, duplicates)
                found += [
                    entry
                    for entry in (entries[::-1] if backward else entries)
                    if (entry.id < cursor if backward else entry.id > cursor)
                    and wanted.matches(entry.address)
                ]
                if len(found) >= limit:
                    return Found(found[:limit], found[limit - 1].id, more=True)
            earlier, cursor = cursor, min(cursor, file.first_id) if backward else file.last_id
            if time.monotonic() > deadline and cursor != earlier:
                return Found(found, cursor, more=True)
        return Found(found, cursor, more=False)

    async def _files(
        self, cursor: int, duplicates: bool, backward: bool
    ) -> AsyncIterator[FeedFile]:
        listed = self._catalog.feed_files
        if backward:  # Files are listed by their last ids, and one may span the cursor.
            for file in await listed(cursor - 1, 1, duplicates=duplicates):
                yield file
        while files := await listed(
            cursor, _FILES_AT_ONCE, duplicates=duplicates, backward=backward
        ):
            for file in files:
                yield file
            cursor = files[-1].first_id if backward else files[-1].last_id

    async def _blocks(
        self, file: FeedFile, cursor: int, host: str | None, backward: bool
    ) -> Sequence[int]:
        """The numbers of the blocks that are worth parsing, in the search's order."""
        at = (cursor + (-1 if backward else 1) - file.first_id) // BLOCK_ENTRIES
        count = len(file.blocks)
        numbers: Sequence[int] = range(min(at + 1, count)) if backward else range(max(0, at), count)
        if host and numbers:
            # `_block` knows what to make of a file that is missing or damaged.
            with contextlib.suppress(NotInArchive, GzipError):
                numbers = await off_loop(self._naming, host.encode(), file, numbers)
        return numbers[::-1] if backward else numbers

    def _naming(self, host: bytes, file: FeedFile, numbers: Sequence[int]) -> list[int]:
        """Blocks lie one after another, so one request to the store reads them all."""
        first, last = file.blocks[numbers[0]], file.blocks[numbers[-1]]
        length = last.offset + last.length - first.offset
        stream = self._store.open(feed_name(file.file), first.offset, length)
        with contextlib.closing(stream):
            return [
                number
                for number in numbers
                if host in zlib_ng.decompress(stream.read(file.blocks[number].length), GZIP_WINDOW)
            ]

    async def _block(self, file: FeedFile, number: int, duplicates: bool) -> list[FeedFileEntry]:
        """The entries of one block whose pages can still be read."""
        block = file.blocks[number]
        if not (duplicates or block.originals):
            return []
        first_id = file.first_id + number * BLOCK_ENTRIES
        try:
            entries = await off_loop(self._read, file.file, block, first_id)
        except NotInArchive:
            # To pass over a file that is still listed would hide its pages for good.
            if (await self._catalog.sizes([file.file]))[file.file]:
                raise
            return []
        wanted = [e for e in entries if duplicates or not e.duplicate_of]
        # A rebuild lists a damaged file with the size of its whole part.
        wanted = [e for e in wanted if e.record.offset < file.size or e.change == "gone"]
        return await self._with_bodies(wanted)

    async def _with_bodies(self, entries: list[FeedFileEntry]) -> list[FeedFileEntry]:
        """A file that is kept for its own bodies may outlive those that it refers to."""
        elsewhere = {entry.body.file for entry in entries if entry.body.file != entry.record.file}
        if not elsewhere:
            return entries
        sizes = await self._catalog.sizes(elsewhere)
        return [
            e for e in entries if e.body.file not in sizes or e.body.offset < sizes[e.body.file]
        ]

    def _read(self, file: str, block: FeedBlock, first_id: int) -> list[FeedFileEntry]:
        stream = self._store.open(feed_name(file), block.offset, block.length)
        with contextlib.closing(stream):
            return read_block(stream.read(block.length), first_id)
