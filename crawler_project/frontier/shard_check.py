"""Notices partitions that Redis has lost, and has their hosts wait out the lost leases."""

from __future__ import annotations

import asyncio
import contextlib
import logging

from redis.exceptions import ResponseError

from crawler_project.config import Config
from crawler_project.errors import SetupError, Unavailable
from crawler_project.frontier import PACKAGE
from crawler_project.frontier.frontier import RedisFrontier
from crawler_project.frontier.manifest import DEFAULT_PARTITIONS, read_manifest
from crawler_project.frontier.rules import milliseconds
from crawler_project.redis_io.connection import RedisConnection
from crawler_project.redis_io.keys import Keys
from crawler_project.redis_io.scripts import Script

logger = logging.getLogger(__name__)

_SHARD_CHECK = Script(PACKAGE, "shard_check")


async def check_for_lost_shards(connection: RedisConnection, keys: Keys, config: Config) -> None:
    """Joining makes what is missing, and would hide that a shard has come back empty."""
    manifest = await read_manifest(connection, keys)
    if manifest is None:
        present = await check_shards(connection, keys, DEFAULT_PARTITIONS)
        # Read again, because another worker may be making the crawl just now.
        if any(present) and not await read_manifest(connection, keys):
            raise SetupError(
                f"Redis has lost the manifest of the crawl '{keys.name}' but not all its URLs; "
                "restore Redis from a backup, or run: scrapy frontier rebuild (or reset)"
            )
    elif manifest.rebuild == "unfinished":
        raise SetupError(
            f"The crawl '{keys.name}' is only partly rebuilt; wait for the rebuild, or if it has "
            "stopped, run again: scrapy frontier rebuild"
        )
    elif manifest.seeded:
        quiet_ms = milliseconds(config.lease_seconds)
        present = await check_shards(connection, keys, manifest.partitions, quiet_ms=quiet_ms)
        if lost := present.count(False):
            logger.error(
                "Redis has lost %d of the crawl's %d partitions. They start empty; add the seeds "
                "again to crawl their sites, or stop and run: scrapy frontier rebuild --replace",
                lost,
                manifest.partitions,
            )


def has_vanished(error: BaseException) -> bool:
    """Has a script found its partition gone?"""
    return isinstance(error, ResponseError) and "VANISHED" in str(error)


async def rest_all_hosts(frontier: RedisFrontier) -> None:
    """An empty Redis looks like a new crawl to all but the workers that saw it go.

    Partitions that are there wait too, since someone may have made them anew already.
    """
    connection, partitions = frontier.connection, len(frontier.partitions)
    quiet_ms = milliseconds(frontier.config.lease_seconds)
    with contextlib.suppress(Unavailable, ResponseError):
        await check_shards(connection, frontier.keys, partitions, quiet_ms=quiet_ms, anyway=True)


async def check_shards(
    connection: RedisConnection, keys: Keys, partitions: int, **argument: int
) -> list[bool]:
    tags = map(keys.partition, range(partitions))
    answers = await asyncio.gather(*(connection.run(_SHARD_CHECK, tag, argument) for tag in tags))
    return [bool(answer) for answer in answers]
