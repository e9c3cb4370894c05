"""What Redis knows of the archive: one row a file. The keys are in lua/lib/catalog.lua.

A file is registered, then published, then settled, and at last expired. Each call is safe to
repeat, and raises Unavailable while Redis is away.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from crawler_project.archive.errors import NewerFormat
from crawler_project.archive.feed_file import FeedBlock, pack_blocks, unpack_blocks
from crawler_project.archive.records import FORMAT_VERSION
from crawler_project.items import Position
from crawler_project.redis_io.connection import RedisConnection
from crawler_project.redis_io.keys import Keys
from crawler_project.redis_io.scripts import Script

# Answers for a damaged file. It has no heartbeat, so the file's pages are fetched again.
NOBODY = "nobody"

_EXPIRED_A_CALL = 100
_PACKAGE = "crawler_project.archive"
_REGISTER = Script(_PACKAGE, "register")
_HAND_OVER = Script(_PACKAGE, "hand_over")
_PUBLISH = Script(_PACKAGE, "publish")
_SETTLE = Script(_PACKAGE, "settle")
_UNSEALED = Script(_PACKAGE, "unsealed")
_PIN = Script(_PACKAGE, "pin")
_FILES = Script(_PACKAGE, "files")
_SIZES = Script(_PACKAGE, "sizes")
_FEED_FILES = Script(_PACKAGE, "feed_files")
_HAS_EXPIRED = Script(_PACKAGE, "has_expired")
_WAS_NEEDED = Script(_PACKAGE, "was_needed")
_EXPIRE = Script(_PACKAGE, "expire")


@dataclass(frozen=True, slots=True, kw_only=True)
class Publication:
    """What is recorded of a file once it is in the store."""

    file: str
    size: int = 0
    entries: int = 0
    entries_to_last_original: int = 0
    blocks: tuple[FeedBlock, ...] = ()
    refers_to: frozenset[str] = frozenset()  # other files, with the bodies of its revisit records


@dataclass(frozen=True, slots=True)
class FeedFile:
    file: str
    first_id: int
    last_id: int
    size: int
    blocks: tuple[FeedBlock, ...]


class Catalog:
    def __init__(self, connection: RedisConnection, keys: Keys) -> None:
        self._connection = connection
        self._tag = keys.crawl

    async def register(self, file: str, worker: str) -> None:
        await self._run(_REGISTER, replicated=True, file=file, worker=worker)

    async def hand_over(self, file: str, worker: str) -> None:
        """Change who answers for a file, if it is still unsealed."""
        await self._run(_HAND_OVER, replicated=True, file=file, worker=worker)

    async def publish(self, publication: Publication, stored_at: float | None = None) -> int:
        """List a stored file, and return the id of its first feed entry."""
        first_id = await self._run(
            _PUBLISH,
            replicated=True,
            file=publication.file,
            format=FORMAT_VERSION,
            size=publication.size,
            entries=publication.entries,
            entries_to_last_original=publication.entries_to_last_original,
            blocks=pack_blocks(publication.blocks),
            refers_to=sorted(publication.refers_to),
            stored_at=stored_at,
        )
        return int(first_id)

    async def settle(self, file: str) -> None:
        """The frontier has let go of the file's pages: it is published, or they are queued again.

        A file that was abandoned so is still published if it turns up after all.
        """
        await self._run(_SETTLE, replicated=True, file=file)

    async def unsealed(self) -> dict[str, str]:
        """The files that are not yet settled, each with the worker that answers for it."""
        words = [word.decode() for word in await self._run(_UNSEALED)]
        return dict(zip(words[::2], words[1::2], strict=True))

    async def pin(self, position: Position) -> bool:
        """Is this record in the store? If so, its file's retention starts afresh."""
        end_offset = position.offset + position.length
        return bool(await self._run(_PIN, file=position.file, end_offset=end_offset))

    async def sizes(self, files: Collection[str]) -> dict[str, int]:
        """The stored size of each file: 0 if it has expired or was never published."""
        names = list(files)
        return dict(zip(names, await self._run(_SIZES, files=names), strict=True))

    async def published(self) -> tuple[dict[str, int], str]:
        """Every listed file with its size, and the latest name of a file that has expired."""
        sizes, cursor = dict[str, int](), b"0"
        while True:
            cursor, files, last_expired = await self._run(_FILES, cursor=cursor)
            sizes.update((file.decode(), size) for file, size in files)
            if cursor == b"0":
                return sizes, last_expired.decode()

    async def feed_files(
        self, cursor: int, limit: int, *, duplicates: bool, backward: bool = False
    ) -> list[FeedFile]:
        """The next `limit` files that have an id above `cursor`; backward, that end below it."""
        rows = await self._run(
            _FEED_FILES, cursor=str(cursor), limit=limit, duplicates=duplicates, backward=backward
        )
        files = []
        for row in rows:
            file = row[b"file"].decode()
            if row[b"format"] > FORMAT_VERSION:
                raise NewerFormat(file, row[b"format"])
            first_id = int(row[b"first_id"])
            last_id = first_id + row[b"entries"] - 1
            blocks = unpack_blocks(row[b"blocks"])
            files.append(FeedFile(file, first_id, last_id, row[b"size"], blocks))
        return files

    async def expire(self, retention_seconds: float, deleted: Sequence[str] = ()) -> list[str]:
        """Unlist old files. Each is returned until a later call has it in `deleted`."""
        files = await self._run(
            _EXPIRE,
            replicated=True,
            retention_seconds=retention_seconds,
            limit=_EXPIRED_A_CALL,
            deleted=list(deleted),
        )
        return [file.decode() for file in files]

    async def has_expired(self, file: str) -> bool:
        """Is the file unlisted, and no younger than one that retention has removed?"""
        return bool(await self._run(_HAS_EXPIRED, file=file))

    async def was_needed(self, file: str, seconds: float) -> bool:
        """Was the file stored or referred to within so long, or does it wait in a spool?"""
        return bool(await self._run(_WAS_NEEDED, file=file, seconds=seconds))

    async def _run(self, script: Script, *, replicated: bool = False, **argument: object) -> Any:
        return await self._connection.run(script, self._tag, argument, replicated=replicated)
