"""Notices partitions that Redis has lost, and has their hosts wait out the lost leases."""

from __future__ import annotations

import asyncio
import contextlib
import logging

from redis.exceptions import ResponseError

from crawler_project.config import Config
from crawler_project.errors import SetupError
from crawler_project.scheduler.connection import Connection, Unavailable
from crawler_project.scheduler.frontier import Frontier
from crawler_project.scheduler.keys import Keys
from crawler_project.scheduler.manifest import DEFAULT_PARTITIONS, read_manifest
from crawler_project.scheduler.rules import milliseconds
from crawler_project.scheduler.scripts import PACKAGE, Script

logger = logging.getLogger(__name__)

_ROLL_CALL = Script(PACKAGE, "roll_call")


async def check_for_lost_shards(connection: Connection, keys: Keys, config: Config) -> None:
    """Joining makes what is missing, and would hide that a shard has come back empty."""
    manifest = await read_manifest(connection, keys)
    if manifest is None:
        present = await _roll_call(connection, keys, DEFAULT_PARTITIONS)
        # Read again, because another worker may be making the crawl just now.
        if any(present) and not await read_manifest(connection, keys):
            raise SetupError(
                f"Redis has lost the manifest of the crawl '{keys.name}' but not all its URLs; "
                "restore Redis from a backup, or run: scrapy frontier reset"
            )
    elif manifest.seeded:
        quiet_ms = milliseconds(config.lease_seconds)
        present = await _roll_call(connection, keys, manifest.partitions, quiet_ms=quiet_ms)
        if lost := present.count(False):
            logger.error(
                "Redis has lost %d of the crawl's %d partitions. They start empty; add the seeds "
                "again to crawl their sites.",
                lost,
                manifest.partitions,
            )


def has_vanished(error: BaseException) -> bool:
    """Has a script found its partition gone?"""
    return isinstance(error, ResponseError) and "VANISHED" in str(error)


async def rest_all_hosts(frontier: Frontier) -> None:
    """An empty Redis looks like a new crawl to all but the workers that saw it go.

    Partitions that are there rest too, since someone may have made them anew already.
    """
    connection, partitions = frontier.connection, len(frontier.partitions)
    quiet_ms = milliseconds(frontier.config.lease_seconds)
    with contextlib.suppress(Unavailable, ResponseError):
        await _roll_call(connection, frontier.keys, partitions, quiet_ms=quiet_ms, anyway=True)


async def _roll_call(
    connection: Connection, keys: Keys, partitions: int, **rest: int
) -> list[bool]:
    tags = map(keys.partition, range(partitions))
    answers = await asyncio.gather(*(connection.run(_ROLL_CALL, tag, rest) for tag in tags))
    return [bool(answer) for answer in answers]
