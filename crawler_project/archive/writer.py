"""The archive as a worker sees it: write a capture, wait until it is safe, and stop cleanly."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import math
import secrets
import time
from collections.abc import Awaitable, Callable
from functools import partial
from io import BytesIO

from crawler_project.archive.catalog import Catalog
from crawler_project.archive.errors import NotSynced
from crawler_project.archive.journal import Journal
from crawler_project.archive.open_file import OpenFile
from crawler_project.archive.reader import Reader, Response
from crawler_project.archive.records import (
    Capture,
    Notes,
    Original,
    capture_members,
    describe,
    warcinfo,
)
from crawler_project.archive.retention import last_expired, remove_expired
from crawler_project.archive.settings import ArchiveSettings, opened_at
from crawler_project.archive.shipper import Shipper
from crawler_project.archive.spool import Spool
from crawler_project.archive.threads import off_loop, wait_for
from crawler_project.errors import SetupError, StoreError, Unavailable
from crawler_project.items import Exchange, Position
from crawler_project.redis_io.connection import RedisConnection
from crawler_project.redis_io.keys import Keys
from crawler_project.stores import Store
from crawler_project.values import fixed

logger = logging.getLogger(__name__)

_THREAD_BYTES = 256_000  # a larger body would hold the event loop for milliseconds
_MAX_UNSYNCED_BYTES = 64_000_000
_DISK_CHECK_SECONDS = 1.0
_RETENTION_CHECK_SECONDS = 60.0
_POLL_SECONDS = 0.01


@fixed()
class Written:
    capture: Capture  # this record
    original: Original | None  # what it refers to, if it is a revisit record
    synced: Awaitable[None]  # done once the page may be acknowledged; else raises NotSynced


class Archive:
    """`on_stored(file)` is awaited once a file is published. It may come twice for one file, and
    for files that another worker wrote. If it raises, it is tried again.
    """

    def __init__(
        self,
        connection: RedisConnection,
        keys: Keys,
        settings: ArchiveSettings,
        worker: str,
        clock: Callable[[], float],
        on_stored: Callable[[str], Awaitable[None]],
    ) -> None:
        self.catalog = Catalog(connection, keys)
        self.left_in_spool: list[str] = []  # set by `close`
        self.on_expiry: Callable[[str], Awaitable[None]] | None = None  # before a file is deleted
        self._last_expired = ""  # as the store had it when this worker started
        self._settings = settings
        self._worker = worker
        self._clock = clock
        self._spool = Spool(settings)
        self.store = settings.open_store()
        self._shipper = Shipper(self._spool, self.store, self.catalog, worker, on_stored)
        self._journal = Journal(connection, keys, settings)
        self._journal_changed = asyncio.Event()
        self._file: OpenFile | None = None
        self._opened_at = 0.0
        self._locked: set[OpenFile] = set()
        self._file_tasks: set[asyncio.Task[None]] = set()
        self._chores: list[asyncio.Task[None]] = []
        self._disk_problem = ""
        self._write_failure = ""
        self._accepting = False

    @property
    def location(self) -> str:
        return self.store.location

    @property
    def stored_files(self) -> int:
        return self._shipper.stored_files

    @property
    def stored_bytes(self) -> int:
        return self._shipper.stored_bytes

    @property
    def has_room(self) -> bool:
        return not self.why_full

    @property
    def why_full(self) -> str:
        if sum(file.unsynced_bytes for file in self._locked) > _MAX_UNSYNCED_BYTES:
            return f"the disk of {self._spool.folder} is not keeping up"
        return self._write_failure or self._disk_problem

    async def open(self) -> None:
        """Raise SetupError unless spool and store take writes. Store what dead workers left."""
        await off_loop(self._check_spool)
        await off_loop(_check_store, self.store, self._settings)
        await self._check_disk()
        with contextlib.suppress(StoreError):  # a store may let us write and not read
            self._last_expired = await off_loop(
                last_expired, self.store, self._settings.file_prefix
            )
        with contextlib.suppress(Unavailable, OSError):  # The chore below tries again.
            await self._shipper.adopt_orphans()
        await self._recover_all()
        sweep_seconds = self._settings.sweep_seconds
        chores = [
            self._shipper.run(sweep_seconds),
            _every(_DISK_CHECK_SECONDS, self._check_disk),
            _every(sweep_seconds, self._shipper.adopt_orphans),
            _every(sweep_seconds, self._recover_overdue),
            _every(sweep_seconds, self._flush_journal, self._journal_changed),
        ]
        if (retention := self._settings.retention_seconds) is not None:
            pause_seconds = min(max(retention / 4, 0.1), _RETENTION_CHECK_SECONDS)
            chores.append(_every(pause_seconds, self._remove_expired))
        self._chores = [asyncio.create_task(chore) for chore in chores]
        self._accepting = True
        await self._drain()

    async def write(
        self,
        exchange: Exchange,
        notes: Notes,
        *,
        digest: bytes,
        original: Original | None = None,
        may_refer: bool = True,
        captured_at: float | None = None,
    ) -> Written:
        """Append one capture without waiting for the disk.

        `original` is the URL's last full capture, and `may_refer` allows a reference to the same
        body at any URL in the open file. A 304 whose original is gone gets no revisit
        record, and `Written.original` is None. Only a withdrawal needs no answer.
        Without `captured_at`, the exchange is taken to have just ended.
        """
        if not (exchange.status or notes.withdrawal):
            raise ValueError(f"There is no response to archive for {exchange.url}")
        if captured_at is None:
            captured_at = round(self._clock() - exchange.seconds, 3)
        is_page = exchange.status == 200 and not exchange.truncated and bool(exchange.raw_body)
        is_page &= notes.conversion is None  # no revisit record may refer to a conversion record
        if original and not await self._is_revisit(exchange, digest, original):
            original = None
        if original is None and may_refer and is_page and self._file:
            original = self._file.find_body(digest)
        if original:
            digest = original.capture.digest
        parts = (exchange, notes, digest, captured_at, original)
        # Nothing is awaited between choosing an original and appending, so it is still there.
        if original is None and len(exchange.raw_body) > _THREAD_BYTES:
            members = await off_loop(capture_members, *parts)
        else:
            members = capture_members(*parts)
        if self._file and notes.change and notes.previous and notes.previous.file > self._file.name:
            self._file.seal()  # Files expire by name, and this entry must outlive the one before.
        file = self._writable_file()
        capture = Capture(file.next_position(members), members.record_id, captured_at, digest)
        synced = file.append(members, describe(exchange, notes, capture, original))
        if is_page and original is None:
            file.remember_body(Original(exchange.url, capture))
        if file.size >= self._settings.max_bytes:
            file.seal()
        return Written(capture, original, synced)

    async def can_refer(self, original: Original) -> bool:
        """May validators be sent, so that a 304 would become a revisit record of `original`?"""
        position = original.capture.position
        if not position.length or self._is_past_retention(original):
            return False
        return self._is_in_own_spool(position) or await self._pin(position, if_unknown=False)

    def may_have_expired(self, body: Position, listed_at: int | None) -> bool:
        """Has an earlier retention, which may have been shorter, removed a page's feed entry?"""
        if not self._last_expired:
            return False
        ended_at = opened_at(self._last_expired) + self._settings.max_seconds
        return body.file <= self._last_expired or (listed_at or math.inf) <= ended_at

    async def is_expiring(self, body: Capture, listed_at: int | None) -> bool:
        """Has a page's feed entry expired, or may it before the next visit? Raises Unavailable."""
        if self.may_have_expired(body.position, listed_at):
            return True
        if (retention := self._settings.retention_seconds) is None:
            return False
        safe_seconds = retention * 2 / 3  # the next visit is due within a third
        if self._clock() - (listed_at or body.captured_at) <= safe_seconds:
            return False
        # Revisits keep the body's file, but not that of an older entry.
        return bool(listed_at) or not await self.catalog.was_needed(
            body.position.file, safe_seconds
        )

    async def files_elsewhere(self) -> dict[str, str]:
        """The unsealed files that this spool lacks, with their workers. Raises Unavailable."""
        owners = await self.catalog.unsealed()
        with contextlib.suppress(OSError):
            for file in await off_loop(self._spool.files):
                owners.pop(file, None)
        return owners

    async def read(self, position: Position) -> Response:
        """An earlier record with its body. Raises an ArchiveError."""
        return (await off_loop(Reader(self._settings, self.store).read, position)).content

    async def check_store(self) -> None:
        """Raise SetupError if the store refuses files for good. They stay in the spool."""
        if error := self._shipper.refusal:
            raise SetupError(f"WARC_STORE {self.location} cannot be written: {error}.") from error

    def flush_journal_soon(self) -> None:
        self._journal_changed.set()

    async def close(self) -> None:
        """Seal and store. What cannot be stored in time stays in the spool for the next run."""
        if not self._accepting:
            return
        self._accepting = False
        for file in self._locked:
            file.seal()
        self._shipper.sweep_now()
        try:
            if await self._drain():
                with contextlib.suppress(TimeoutError, Unavailable, StoreError):
                    async with asyncio.timeout(self._settings.close_failing_seconds):
                        await self._recover_all()
                        await self._flush_journal()
                        await self._remove_expired()
        finally:
            self.left_in_spool = sorted({*self._shipper.unshipped, *(f.name for f in self._locked)})
            tasks = [*self._chores, *self._file_tasks]
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        if self.left_in_spool:
            logger.warning(
                "%d WARC file(s) stay in %s, and the next run with this CRAWL_DIR stores them. %s",
                len(self.left_in_spool),
                self._spool.folder,
                self._shipper.trouble or f"{self.location} was too slow.",
            )

    async def _is_revisit(self, exchange: Exchange, digest: bytes, original: Original) -> bool:
        position = original.capture.position
        if exchange.status == 304:
            # `can_refer` has vouched for it. If its file was sealed since, that is stored first.
            return self._is_in_own_spool(position) or await self._pin(position, if_unknown=True)
        if digest != original.capture.digest or exchange.truncated or not position.length:
            return False
        if self._is_past_retention(original):
            return False
        if self._file and not self._file.sealed and self._file.holds(position):
            return True
        return await self._pin(position, if_unknown=False)

    def _is_past_retention(self, original: Original) -> bool:
        retention = self._settings.retention_seconds
        return retention is not None and self._clock() - original.capture.captured_at > retention

    def _is_in_own_spool(self, position: Position) -> bool:
        if position.offset + position.length <= self._shipper.unshipped.get(position.file, 0):
            return True
        return any(file.holds(position) for file in self._locked)

    async def _pin(self, position: Position, *, if_unknown: bool) -> bool:
        try:
            return await self.catalog.pin(position)
        except Unavailable:
            return if_unknown

    def _writable_file(self) -> OpenFile:
        if not self._accepting:
            raise NotSynced("the archive is not open")
        if self._file is None or self._file.sealed:
            # Files are stored in the order of their names, so each gets a later millisecond.
            now = self._opened_at = max(self._clock(), self._opened_at + 0.002)
            name = self._settings.new_file_name(now)
            info = warcinfo(name, self._settings, self._worker, now)
            register = partial(self.catalog.register, name, self._worker)
            earlier = self._file.unlocked if self._file else None
            self._file = OpenFile(name, info, self._spool, register)
            self._locked.add(self._file)
            task = asyncio.create_task(self._file.run(self._on_unlocked, earlier))
            timer = task.get_loop().call_later(self._settings.max_seconds, self._file.seal)
            self._file_tasks.add(task)
            task.add_done_callback(self._file_tasks.discard)
            task.add_done_callback(lambda _: timer.cancel())
        return self._file

    def _on_unlocked(self, file: OpenFile) -> None:
        self._locked.discard(file)
        self._shipper.take(file.name, file.size, file.contents)
        if file.failure:
            cause = file.failure.strerror or file.failure
            problem = f"{self._spool.folder} cannot be written ({cause})"
            if not self._write_failure:
                logger.error("The crawl pauses: %s.", problem)
            self._write_failure = problem

    async def _drain(self) -> bool:
        """Wait, within bounds, until every sealed file is stored."""
        started = last_healthy = time.monotonic()
        while self._file_tasks or not self._shipper.is_idle:
            now = time.monotonic()
            if not self._shipper.trouble:
                last_healthy = now
            if self._shipper.refusal or now - started > self._settings.close_seconds:
                return False
            if now - last_healthy > self._settings.close_failing_seconds:
                return False
            await asyncio.sleep(_POLL_SECONDS)
        return True

    async def _check_disk(self) -> None:
        if self._write_failure:
            with contextlib.suppress(OSError):
                await off_loop(self._spool.probe)
                self._write_failure = ""
        free_bytes = await off_loop(self._spool.free_bytes)
        problem = ""
        if free_bytes < self._settings.min_free_bytes:
            problem = f"only {free_bytes // 1_000_000} MB are free for {self._spool.folder}"
            if self._shipper.trouble:
                problem += f" ({self._shipper.trouble})"
            if not self._disk_problem:
                logger.warning("The crawl pauses until there is room: %s.", problem)
        self._disk_problem = problem

    async def _recover_all(self) -> None:
        with contextlib.suppress(Unavailable, OSError):
            await self._shipper.recover_missing(math.inf)

    async def _recover_overdue(self) -> None:
        """Every worker's open file is unsealed, and asking the store for each would be dear."""
        await self._shipper.recover_missing(self._clock() - 2 * self._settings.max_seconds)

    async def _flush_journal(self) -> None:
        await self._journal.flush(self.store)

    async def _remove_expired(self) -> None:
        retention = self._settings.retention_seconds
        if retention is None:
            return
        if removed := await remove_expired(self.catalog, self.store, retention, self.on_expiry):
            logger.info("Retention removed %d WARC file(s) from %s.", removed, self.location)

    def _check_spool(self) -> None:
        try:
            self._spool.probe()
        except OSError as error:
            raise SetupError(
                f"The spool {self._spool.folder} cannot be written ({error.strerror or error}); "
                "make room there, or set CRAWL_DIR to a writable folder."
            ) from error


def _check_store(store: Store, settings: ArchiveSettings) -> None:
    name = f".write-check-{secrets.token_hex(4)}"
    try:
        store.put(name, BytesIO(b"This file only shows that the store takes writes.\n"))
    except StoreError as error:
        raise SetupError(
            f"WARC_STORE {store.location} cannot be written ({error}); give a writable folder, "
            "or an existing bucket with the right AWS_* settings."
        ) from error
    try:
        store.delete(name)
    except StoreError as error:
        if settings.retention_days is not None:
            raise SetupError(
                f"WARC_STORE {store.location} refuses to delete ({error}); "
                "allow that, or unset WARC_RETENTION_DAYS."
            ) from error


async def _every(
    seconds: float, chore: Callable[[], Awaitable[None]], sooner: asyncio.Event | None = None
) -> None:
    complaint, sooner = "", sooner or asyncio.Event()
    while True:
        await wait_for(sooner, seconds)
        sooner.clear()
        try:
            await chore()
            complaint = ""
        except Unavailable:
            continue  # The connection reports an outage itself.
        except Exception as error:
            if complaint != str(error):
                complaint = str(error)
                foreseen = isinstance(error, StoreError | OSError)
                logger.warning("Upkeep of the archive failed: %s", error, exc_info=not foreseen)
