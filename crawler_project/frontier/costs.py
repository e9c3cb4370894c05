"""The hosts and patterns on which the crawler's guesses have cost the most pages."""

from __future__ import annotations

import asyncio
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Literal, get_args

from crawler_project.frontier import PACKAGE
from crawler_project.frontier.frontier import RedisFrontier
from crawler_project.policy.patterns import as_exclusion
from crawler_project.policy.urls import Url
from crawler_project.redis_io.scripts import Script

Cause = Literal[
    "closed",
    "lowered",
    "duplicate",
    "challenge",
    "purpose",
    "nofollow",
    "javascript",
    "render",
    "unmatched",
    "cut-short",
]
CAUSES: tuple[Cause, ...] = get_args(Cause)
MAX_KEPT = 256  # for each cause
MAX_LISTED = 10
_CANDIDATES = 3  # read for each that is listed, since a high score may be mostly inherited

_COSTS = Script(PACKAGE, "costs")
_LOWERED = Script(PACKAGE, "lowered")
_UNDO: dict[Cause, str] = {
    "closed": "scrapy frontier rules --traps off {host}",
    "lowered": "scrapy frontier rules --traps off {host}",
    "duplicate": "-s DEDUPE_MODE=off -a recheck=true",
    "challenge": "-s CHALLENGE_DETECTION=false",
    "purpose": "CRAWL_PURPOSE",
    "nofollow": "-s LINKS_OBEY_NOFOLLOW=false -a recheck=true",
    "javascript": "-s RENDER=auto -a recheck=true",  # or the pages that it has would not be due
    "render": "scrapy frontier log --host {host}",
    "unmatched": "scrapy frontier get URL --text",
    "cut-short": "scrapy frontier get URL",
}


@dataclass(frozen=True, kw_only=True)
class Cost:
    cause: Cause
    host: str
    pattern: str | None  # None for the whole host
    where: str  # both, as shown. For duplicates with any port, and in the syntax of `exclude`
    pages: int  # links, for `nofollow`. Beyond MAX_KEPT hosts and patterns, a lower bound
    undo: str  # a command, quoted for a POSIX shell, or a setting


async def leading_costs(frontier: RedisFrontier) -> list[Cost]:
    """Up to MAX_LISTED for each cause, the highest first. Raises Unavailable."""
    run, keys = frontier.connection.run, frontier.keys
    counted, *lowered = await asyncio.gather(
        run(_COSTS, keys.crawl, {"causes": CAUSES, "limit": _CANDIDATES * MAX_LISTED}),
        *(run(_LOWERED, keys.partition(number), MAX_LISTED) for number in frontier.partitions),
    )
    rows = dict(zip(CAUSES, counted, strict=True))
    rows["lowered"] = [row for answer in lowered for row in answer]  # these URLs still wait
    return [cost for cause, found in rows.items() for cost in _highest(cause, found)]


def _highest(cause: Cause, rows: Iterable[tuple[bytes, int]]) -> list[Cost]:
    """Patterns that are shown as their host alone become one."""
    costs: dict[str, Cost] = {}
    for member, pages in sorted(rows):
        cost = _cost(cause, member.decode(), pages)
        if other := costs.get(cost.where):
            cost = replace(cost, pattern=None, pages=pages + other.pages)
        costs[cost.where] = cost
    return sorted(costs.values(), key=lambda cost: -cost.pages)[:MAX_LISTED]


async def forget_closed(frontier: RedisFrontier, is_freed: Callable[[str], bool]) -> None:
    """`is_freed` says, of a queue's name, whether its closed URLs are waiting again."""
    run, tag = frontier.connection.run_with_retry, frontier.keys.crawl
    (rows,) = await run(_COSTS, tag, {"causes": ["closed"], "limit": MAX_KEPT})
    hosts = {member: member.decode().partition(" ")[0] for member, _ in rows}
    members = [each for each, host in hosts.items() if is_freed(frontier.locator.queue_name(host))]
    if members:
        await run(_COSTS, tag, {"cause": "closed", "forget": members})


def cost_member(cause: str, address: Url, pattern: str) -> str:
    """What a cost is counted under: the host, any pattern, and for duplicates an unusual port."""
    has_port = cause == "duplicate" and address.origin.endswith(f":{address.port}")
    return f"{address.host} {pattern}" + (f" {address.port}" if has_port else "")


def _cost(cause: Cause, member: str, pages: int) -> Cost:
    host, _, pattern = member.partition(" ")
    where = host + pattern
    if cause == "duplicate":
        pattern, _, port = pattern.partition(" ")
        site = (f"[{host}]" if ":" in host else host) + (port and f":{port}")
        # A `*` crosses slashes, so such a pattern would exclude most of the host.
        is_vague = (path := as_exclusion(pattern)).startswith("/*") and not path.strip("/*$")
        where = site if is_vague else site + path
    # A host's name may begin as an option does.
    argument = ("-- " if host.startswith("-") else "") + shlex.quote(host)
    undo = _UNDO[cause].format(host=argument)
    return Cost(
        cause=cause, host=host, pattern=pattern or None, where=where, pages=pages, undo=undo
    )
