"""Notices partitions that Redis has lost, and has their hosts wait out the lost leases."""

from __future__ import annotations

import asyncio
import logging

from crawler_project.config import Config
from crawler_project.errors import SetupError
from crawler_project.scheduler.connection import Connection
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
    elif manifest.seeded and (
        lost := await rest_lost_partitions(connection, keys, config, manifest.partitions)
    ):
        logger.error(
            "Redis has lost %d of the crawl's %d partitions. They start empty; add the seeds "
            "again to crawl their sites.",
            lost,
            manifest.partitions,
        )


async def rest_lost_partitions(
    connection: Connection, keys: Keys, config: Config, partitions: int
) -> int:
    """Whoever makes them anew finds that their hosts must wait a lease. Returns how many."""
    quiet_ms = milliseconds(config.lease_seconds)
    return (await _roll_call(connection, keys, partitions, quiet_ms)).count(False)


async def _roll_call(
    connection: Connection, keys: Keys, partitions: int, quiet_ms: int | None = None
) -> list[bool]:
    tags, argument = map(keys.partition, range(partitions)), {"quiet_ms": quiet_ms}
    answers = await asyncio.gather(*(connection.run(_ROLL_CALL, tag, argument) for tag in tags))
    return [bool(answer) for answer in answers]
