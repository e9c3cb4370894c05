"""All that the frontier knows of one URL."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from crawler_project.frontier.disk import rows
from crawler_project.frontier.frontier import RedisFrontier
from crawler_project.frontier.locator import full_url
from crawler_project.frontier.operator import script
from crawler_project.frontier.operator.hosts import Host, priority_of, read_host_view
from crawler_project.parse.dates import iso_date
from crawler_project.policy.urls import Url
from crawler_project.policy.verdicts import Verdict, Verdicts

State = Literal["unseen", "waiting", "due", "leased", "done"]


@dataclass(frozen=True, kw_only=True)
class UrlFacts:
    address: Url
    url: str  # as it is fetched
    seen: bool
    state: State
    outcome: str | None
    failed: bool  # given up
    visits: int
    fetched: str | None
    next_visit: str | None
    page_state: bytes | None
    referrer: bytes | None
    seed: bool
    depth: int | None
    priority: float | None
    place_in_queue: int | None
    demoted: bool
    refusal: str  # the rule that would refuse a link to it now, if any
    held_by: str  # a block, a pause or a budget, if any
    robots_denial: str  # why its origin must not be contacted, if so
    has_robots: bool
    verdict: Verdict | None  # of the trap rules
    host: Host | None


async def read_url(frontier: RedisFrontier, address: Url) -> UrlFacts:
    reply = await _ask_both_tiers(frontier, address)
    get, record, robots = reply.get, reply.get(b"record") or {}, dict(reply[b"robots"])
    budget = "" if record.get(b"visits") else get(b"over_budget", b"").decode()
    return UrlFacts(
        address=address,
        url=full_url(record[b"host"], record[b"short"]) if record else address.url,
        seen=bool(reply[b"seen"]),
        state=get(b"state", b"waiting" if reply[b"seen"] else b"unseen").decode(),
        outcome=record[b"outcome"].decode() if b"outcome" in record else None,
        failed=reply[b"failed"],
        visits=record.get(b"visits", 0),
        fetched=iso_date(record[b"fetched_at"] / 1000) if record.get(b"fetched_at") else None,
        next_visit=iso_date(record[b"due_at"] / 1000) if record.get(b"due_at") else None,
        page_state=record.get(b"memory"),
        referrer=get(b"referrer"),
        seed=bool(get(b"seed")),
        depth=get(b"depth"),
        priority=priority_of(reply[b"importance"]) if b"importance" in reply else None,
        place_in_queue=get(b"place"),
        demoted=bool(get(b"demoted")),
        refusal=get(b"refusal", b"").decode(),
        held_by="blocked" if reply[b"blocked"] else "paused" if get(b"paused") else budget,
        robots_denial=robots.get(b"denial", b"").decode(),
        has_robots=b"version" in robots,
        verdict=Verdicts.unpack(get(b"verdicts")).on_path(address.path, reply[b"now"] / 1000),
        host=read_host_view(reply[b"view"]) if get(b"view") else None,
    )


async def _ask_both_tiers(frontier: RedisFrontier, address: Url) -> dict[bytes, Any]:
    place, disk = frontier.locator.place(address), frontier.disk
    argument: dict[str, Any] = {"member": frontier.locator.member(address), "host": place.host}
    argument |= {"domain": place.domain, "hostname": place.hostname}
    reply: dict[bytes, Any] = await frontier.call(script("url"), place.partition, argument)
    if not (disk and reply[b"seen"]):
        return reply
    is_in_redis = b"record" in reply or b"place" in reply
    if not is_in_redis and (row := await disk.find(place.partition, address.key)):
        argument["on_disk"] = {
            "record": row.values(),
            "score": row.score,
            "is_queued": row.place in rows.QUEUES,
            "depth": row.depth,
            "referrer": row.referrer,
        }
        reply = await frontier.call(script("url"), place.partition, argument)
    if b"place" in reply:
        # Among equals, those in Redis go first.
        tail = rows.DUE if reply.get(b"state") == b"due" else rows.WAITING
        up_to = int(reply[b"score"]) - is_in_redis
        reply[b"place"] += await disk.count(place.partition, place.host.encode(), tail, up_to)
    return reply
