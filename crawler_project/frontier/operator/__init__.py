"""What an operator's commands read and change in the frontier."""

from __future__ import annotations

from collections.abc import AsyncIterator
from functools import cache
from typing import Any

from crawler_project.frontier import PACKAGE
from crawler_project.frontier.frontier import RedisFrontier
from crawler_project.redis_io.scripts import Script


@cache
def script(name: str) -> Script:
    return Script(PACKAGE, f"operator/{name}")


async def scan(
    frontier: RedisFrontier, name: str, partition: int, **rest: Any
) -> AsyncIterator[Any]:
    """The batches of a script that takes a cursor, and returns the next one with a batch."""
    cursor = None
    while cursor != b"0":
        argument = {"cursor": cursor or b"0", **rest}
        cursor, batch = await frontier.call(script(name), partition, argument)
        yield batch


def partition_of(frontier: RedisFrontier, host: str) -> int:
    return frontier.locator.partition(frontier.locator.domain(host))
