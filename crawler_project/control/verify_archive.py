"""Reads back the captures that the frontier's records point to, and the feed."""

from __future__ import annotations

import asyncio
import contextlib
from collections import OrderedDict, defaultdict
from dataclasses import dataclass

from crawler_project.archive.errors import DamagedRecord
from crawler_project.archive.feed_file import read_block
from crawler_project.archive.reader import Reader
from crawler_project.archive.settings import feed_name
from crawler_project.archive.threads import off_loop
from crawler_project.control.session import CrawlHandle
from crawler_project.errors import NotInArchive
from crawler_project.frontier.operator.verify import CaptureRef, Findings, is_current
from crawler_project.items import Position

_READS_AT_ONCE = 8
# A small file is read whole and cached, which saves a request for each of its pages.
_SMALL_FILE_BYTES = 2_000_000
_MAX_CACHED_CAPTURES = 500_000
_FEED_FILES_AT_ONCE = 100


@dataclass(frozen=True, slots=True)
class _ExpectedCapture:
    ref: CaptureRef
    position: Position
    digest: bytes | None  # None for the latest capture, if it is not the one with the body


class ArchiveCheck:
    def __init__(self, crawl: CrawlHandle, findings: Findings) -> None:
        self._crawl, self._catalog, self._findings = crawl, crawl.catalog, findings
        self._reader = Reader(crawl.archive_settings, use_spool=False)
        self._read_slots = asyncio.Semaphore(_READS_AT_ONCE)
        self._digests: OrderedDict[str, dict[int, bytes]] = OrderedDict()  # by file and offset
        self._cached = 0
        findings.count("captures", 0)

    async def check(self, refs: list[CaptureRef]) -> None:
        by_file: dict[str, list[_ExpectedCapture]] = defaultdict(list)
        for ref in refs:
            page = self._crawl.page_state(ref.page_state)
            if body := page.body:
                by_file[body.position.file].append(
                    _ExpectedCapture(ref, body.position, body.digest)
                )
            if page.last and page.last != (body and body.position):
                by_file[page.last.file].append(_ExpectedCapture(ref, page.last, None))
        # In this order, a file that is stored meanwhile is in one or the other.
        unsealed = await self._catalog.unsealed()
        sizes = await self._catalog.sizes(by_file)
        for file in unsealed.keys() & by_file.keys():
            for _ in by_file.pop(file):
                self._findings.skip("captures in files that are not stored yet")
        await asyncio.gather(*(self._check_file(f, sizes[f], own) for f, own in by_file.items()))

    async def check_feed(self) -> None:
        catalog, after = self._catalog, 0

        def read(file: str, offset: int, length: int) -> int:
            with contextlib.closing(self._reader.store.open(feed_name(file), offset, length)) as s:
                return len(read_block(s.read(length), 0))

        while files := await catalog.feed_files(after, _FEED_FILES_AT_ONCE, duplicates=True):
            for file in files:
                problem, listed = "", file.last_id - file.first_id + 1
                try:
                    found = [
                        await off_loop(read, file.file, b.offset, b.length) for b in file.blocks
                    ]
                    if sum(found) != listed:
                        problem = f"{file.file} has {sum(found):,} entries, not {listed:,}"
                except (NotInArchive, DamagedRecord) as error:
                    problem = str(error)
                if problem and (await catalog.sizes([file.file]))[file.file]:
                    self._findings.problem("feed-damaged", problem)
                self._findings.count("feed entries", listed)
            after = files[-1].last_id

    async def _check_file(self, file: str, size: int, captures: list[_ExpectedCapture]) -> None:
        digests = await self._read_whole(file) if 0 < size <= _SMALL_FILE_BYTES else {}
        await asyncio.gather(*(self._check_one(each, size, digests) for each in captures))

    async def _read_whole(self, file: str) -> dict[int, bytes]:
        """The digests of the captures that hold their own body, up to any damage."""

        def read() -> dict[int, bytes]:
            digests = {}
            with contextlib.suppress(NotInArchive, DamagedRecord):
                for version, _ in self._reader.captures(file):
                    if not version.original:
                        digests[version.capture.position.offset] = version.capture.digest
            return digests

        if file not in self._digests:
            async with self._read_slots:
                digests = await off_loop(read)
            while self._cached > _MAX_CACHED_CAPTURES:
                self._cached -= len(self._digests.popitem(last=False)[1])
            self._digests[file] = digests
            self._cached += len(digests)
        return self._digests[file]

    async def _check_one(
        self, expected: _ExpectedCapture, size: int, digests: dict[int, bytes]
    ) -> None:
        position, url = expected.position, expected.ref.url
        try:
            if position.offset >= size:
                raise NotInArchive(f"{position.file} is not listed as holding it")
            if (digest := digests.get(position.offset)) is None:
                async with self._read_slots:
                    version, _ = await off_loop(self._reader.capture, position)
                    digest = version.capture.digest
            if expected.digest not in (None, digest):
                raise DamagedRecord(f"{position.file} has another body at byte {position.offset}")
        except DamagedRecord as error:
            self._findings.problem("capture-damaged", f"{url}: {error}")
        except NotInArchive as error:
            if reason := await self._skip_reason(expected):
                self._findings.skip(reason)
                return
            self._findings.problem("capture-missing", f"{url}: {error}")
        self._findings.count("captures")

    async def _skip_reason(self, expected: _ExpectedCapture) -> str | None:
        if not await is_current(self._crawl.frontier, expected.ref):
            return "captures that were replaced meanwhile"
        if await self._catalog.has_expired(expected.position.file):
            return "captures whose retention is over"
        return None
