"""Looks for a crawl in Redis, and removes it. Its manifest may be missing."""

from __future__ import annotations

import asyncio

from crawler_project.frontier.manifest import DEFAULT_PARTITIONS, list_crawls
from crawler_project.frontier.operator import script
from crawler_project.frontier.shard_check import check_shards
from crawler_project.redis_io.connection import RedisConnection
from crawler_project.redis_io.keys import Keys


async def manifest_version(connection: RedisConnection, keys: Keys) -> object:
    """A value that changes whenever the manifest does. False if there is no crawl."""
    return await connection.run(script("manifest"), keys.crawl)


async def any_part_exists(connection: RedisConnection, keys: Keys) -> bool:
    is_listed = keys.name in await list_crawls(connection)
    return is_listed or any(await check_shards(connection, keys, DEFAULT_PARTITIONS))


async def remove_crawl(connection: RedisConnection, keys: Keys) -> int:
    """Returns the number of keys removed."""
    partitions = await connection.run(script("unmake"), keys.crawl, replicated=True)
    close = script("close")
    await asyncio.gather(*(connection.run(close, keys.partition(n)) for n in range(partitions)))
    removed = partitions + bool(partitions)
    while swept := await connection.delete_matching(keys.pattern):
        removed += swept
    await list_crawls(connection, name=keys.name, remove=True)
    return int(removed)
