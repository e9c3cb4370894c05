"""The file that a worker is appending to: it takes captures at once, and syncs them in groups."""

from __future__ import annotations

import asyncio
import logging
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Generator
from typing import Any, BinaryIO

from crawler_project.archive.errors import NotSynced
from crawler_project.archive.records import Members, Original, Version
from crawler_project.archive.sealing import Contents
from crawler_project.archive.spool import Spool, append_and_sync
from crawler_project.archive.threads import off_loop, wait_for
from crawler_project.errors import Unavailable
from crawler_project.items import Position

logger = logging.getLogger(__name__)

# A capture that finds the disk idle is synced at once; under load, groups are this far apart.
SYNC_GAP_SECONDS = 0.025
# While nobody waits for a capture, its group may grow for this much longer, or to this size.
UNASKED_SECONDS, _UNASKED_BYTES = 0.25, 4_000_000
# Registration is repeated, because the file may have been abandoned while the worker was frozen.
REGISTERED_SECONDS = 1.0
_REDIS_RETRY_SECONDS = 0.25
_BODIES_REMEMBERED = 10_000


class _Synced(asyncio.Future[None]):
    """Tells its file when someone waits for it."""

    def __init__(self, is_wanted: asyncio.Event) -> None:
        super().__init__()
        self._is_wanted = is_wanted

    def __await__(self) -> Generator[Any, None, None]:
        if not self.done():
            self._is_wanted.set()
        return super().__await__()


class OpenFile:
    def __init__(
        self, name: str, warcinfo: bytes, spool: Spool, register: Callable[[], Awaitable[None]]
    ) -> None:
        self.name = name
        self.size = len(warcinfo)
        self.sealed = False
        self.unlocked = asyncio.Event()
        self.failure: OSError | None = None
        self.contents: Contents | None = Contents(spool, name)  # of what is synced
        self._spool = spool
        self._register = register
        self._handle: BinaryIO | None = None
        self._synced_size = 0
        self._pieces = [warcinfo]
        self._versions: list[Version] = []
        self._awaiting_disk: list[asyncio.Future[None]] = []
        self._awaiting_redis: list[asyncio.Future[None]] = []
        self._registered_until = 0.0
        self._registering: asyncio.Task[None] | None = None
        self._bodies: OrderedDict[bytes, Original] = OrderedDict()
        self._wake = asyncio.Event()
        self._is_wanted = asyncio.Event()  # the group that is gathering

    @property
    def unsynced_bytes(self) -> int:
        return self.size - self._synced_size

    def next_position(self, members: Members) -> Position:
        """Where the response will lie if these are appended now."""
        return Position(self.name, self.size + len(members.request), len(members.response))

    def append(self, members: Members, version: Version) -> asyncio.Future[None]:
        """The future is done once the capture may be acknowledged."""
        pieces = (members.request, members.response, members.metadata)
        self.size += sum(map(len, pieces))
        self._pieces += pieces
        self._versions.append(version)
        synced = _Synced(self._is_wanted)
        if self.unsynced_bytes > _UNASKED_BYTES:
            self._is_wanted.set()
        self._awaiting_disk.append(synced)
        self._wake.set()
        return synced

    def holds(self, position: Position) -> bool:
        return position.file == self.name and position.offset + position.length <= self.size

    def remember_body(self, original: Original) -> None:
        self._bodies[original.capture.digest] = original
        if len(self._bodies) > _BODIES_REMEMBERED:
            self._bodies.popitem(last=False)

    def find_body(self, digest: bytes) -> Original | None:
        return self._bodies.get(digest)

    def seal(self) -> None:
        """Take no more captures. `run` returns once those taken are synced."""
        self.sealed = True
        self._bodies.clear()
        self._wake.set()
        self._is_wanted.set()

    async def run(
        self, on_unlocked: Callable[[OpenFile], None], after: asyncio.Event | None
    ) -> None:
        """It stays locked until `after`, lest it reach the feed before an earlier file."""
        try:
            await self._sync_until_sealed()
            if after:
                await after.wait()
            if self._handle:
                self._handle.close()
            on_unlocked(self)
            self.unlocked.set()
            if self._registering:
                await self._registering
        finally:
            self.unlocked.set()
            self.seal()
            if self._registering:
                self._registering.cancel()
            reason = f"the worker stopped before {self.name} was synced and registered"
            _fail(self._awaiting_disk, reason)
            _fail(self._awaiting_redis, reason)

    async def _sync_until_sealed(self) -> None:
        while self._pieces or not self.sealed:
            if not self._pieces:
                self._wake.clear()
                await self._wake.wait()
                continue
            next_sync = time.monotonic() + SYNC_GAP_SECONDS
            pieces, self._pieces = self._pieces, []
            versions, self._versions = self._versions, []
            size, self._is_wanted = self.size, asyncio.Event()
            try:
                await off_loop(self._write, pieces, versions)
            except OSError as error:
                self._give_up(error)
                return
            self._synced_size = size
            self._awaiting_redis += self._awaiting_disk[: len(versions)]
            del self._awaiting_disk[: len(versions)]
            self._release_once_registered()
            if not self.sealed:
                await asyncio.sleep(next_sync - time.monotonic())
                await wait_for(self._is_wanted, UNASKED_SECONDS)

    def _write(self, pieces: list[bytes], versions: list[Version]) -> None:
        data = b"".join(pieces)
        self._handle = self._handle or self._spool.create(self.name)
        append_and_sync(self._handle, data)
        if self.contents:
            try:
                self.contents.add_written(data, versions)
            except OSError:
                # The captures are safe, and the indexes can be rebuilt from them.
                self.contents.close()
                self.contents = None

    def _give_up(self, error: OSError) -> None:
        """Every position handed out past the last good sync is void, so the file ends there."""
        self.failure = error
        self.size = self._synced_size
        self._pieces, self._versions = [], []
        self.seal()
        _fail(self._awaiting_disk, f"{self.name} could not be written: {error.strerror or error}")

    def _release_once_registered(self) -> None:
        if time.monotonic() < self._registered_until:
            self._release()
        elif self._registering is None or self._registering.done():
            # In a task of its own, so that captures keep reaching the disk while Redis is away.
            self._registering = asyncio.create_task(self._register_and_release())

    async def _register_and_release(self) -> None:
        while True:
            asked_at = time.monotonic()
            try:
                await self._register()
            except Unavailable:
                await asyncio.sleep(_REDIS_RETRY_SECONDS)
            except Exception as error:
                logger.exception("Redis would not register %s.", self.name)
                _fail(self._awaiting_redis, f"{self.name} could not be registered: {error}")
                return
            else:
                self._registered_until = asked_at + REGISTERED_SECONDS
                self._release()
                return

    def _release(self) -> None:
        for synced in self._awaiting_redis:
            if not synced.done():
                synced.set_result(None)
        self._awaiting_redis.clear()


def _fail(waiting: list[asyncio.Future[None]], reason: str) -> None:
    for synced in waiting:
        if not synced.done():
            synced.set_exception(NotSynced(reason))
            synced.exception()  # A caller that never asks has nothing to acknowledge: no warning.
    waiting.clear()
