"""Turns the frontier's messages into the scripts' arguments, and their results back."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

from xxhash import xxh32_intdigest

from crawler_project.frontier.locator import Locator, Place, full_url
from crawler_project.frontier.messages import Ack, Entry, PageLinks, Survey, UrlLease
from crawler_project.frontier.rules import milliseconds
from crawler_project.items import Outcome
from crawler_project.policy.outcomes import SUCCESSES
from crawler_project.policy.revisit import HostChanges
from crawler_project.policy.urls import stored_address

# One script call gets at most this much, which keeps it to a few milliseconds.
ITEMS_A_CALL = 64
LINKS_A_CALL = 200
GROUP_COST = 4  # a host to look up and save, counted in links
_LONG_CRAWL_MS = 60_000

Fields = dict[str, Any]
T = TypeVar("T")


def fields_of(message: Any, *left_out: str, **converted: Any) -> Fields:
    """A message's fields by name, but for the empty ones: to Lua, 0 and '' are true."""
    own = {name: getattr(message, name) for name in message.__slots__ if name not in left_out}
    return {name: value for name, value in (own | converted).items() if value}


def batches(items: Iterable[tuple[int, T]]) -> Iterator[tuple[int, list[T]]]:
    """Items that each come with their partition, in lists that one call may take."""
    filling: dict[int, list[T]] = defaultdict(list)
    for partition, item in items:
        filling[partition].append(item)
        if len(filling[partition]) == ITEMS_A_CALL:
            yield partition, filling.pop(partition)
    yield from filling.items()


def entry_fields(entry: Entry, locator: Locator) -> Fields:
    place = locator.place(entry.address)
    optional = fields_of(
        entry,
        "address",
        "key",
        kind=entry.kind != "page" and entry.kind,
        modified_at=entry.modified_at and milliseconds(entry.modified_at),
        nesting=entry.kind == "requisite" and entry.nesting,
        linker=entry.linker and linker_id(locator.domain(entry.linker)),
    )
    return optional | {
        "host": place.host,
        "domain": place.domain,
        "hostname": place.hostname,
        "member": locator.member(entry.address, entry.key),
        "importance": entry.importance,
    }


class LinkGroup(NamedTuple):
    """A page's links to one origin, or as many of them as a call may take."""

    page: PageLinks
    place: Place
    members: list[bytes]
    importances: list[float]

    @property
    def is_foreign(self) -> bool:
        return self.place.domain != self.page.domain


def link_groups(page: PageLinks, locator: Locator) -> Iterator[LinkGroup]:
    origins: dict[str, LinkGroup] = {}
    for address, importance in page.links:
        group = origins.get(address.origin)
        if group is None:
            group = origins[address.origin] = LinkGroup(page, locator.place(address), [], [])
        _, place, members, importances = group
        members.append(address.key + place.origin + address.path.encode())
        importances.append(importance)
        if len(members) == LINKS_A_CALL:
            yield origins.pop(address.origin)
    yield from origins.values()


def link_calls(groups: Iterable[LinkGroup]) -> Iterator[tuple[int, list[Any]]]:
    """By partition, in flat lists that one call may take: see admit.lua."""
    calls: dict[int, list[Any]] = defaultdict(list)
    costs: dict[int, int] = defaultdict(int)
    last: dict[int, tuple[PageLinks, int]] = {}  # of a list: its page, and where that counts groups
    for group in groups:
        page, place, members, importances = group
        partition, cost = place.partition, len(members) + GROUP_COST
        if costs[partition] + cost > LINKS_A_CALL + GROUP_COST:
            yield partition, calls.pop(partition)
            costs[partition] = 0
        values = calls[partition]
        if not values or last[partition][0] is not page:
            values += (page.depth, page.referrer, linker_id(page.domain), page.counts, 0)
            last[partition] = page, len(values) - 1
        values[last[partition][1]] += 1
        values += (place.host, place.domain, place.hostname, group.is_foreign, len(members))
        values += members
        values += importances
        costs[partition] += cost
    yield from calls.items()


def linker_id(domain: str) -> int:
    return xxh32_intdigest(domain.encode()) >> 1


def ack_fields(ack: Ack, *, after_outage: bool) -> Fields:
    denied = ack.outcome is Outcome.ROBOTS_DENIED and ack.lease.kind != "request"
    return fields_of(
        ack,
        "lease",
        "wait_seconds",
        "cause",
        "withheld",
        counts_as=ack.counts_as,
        token=ack.lease.token,
        key=ack.lease.key,
        outcome=ack.outcome and ack.outcome.value,
        partial=ack.memory and ack.outcome in SUCCESSES and ack.lease.partial,
        wait_ms=ack.wait_seconds and milliseconds(ack.wait_seconds),
        fetched_at=ack.fetched_at and milliseconds(ack.fetched_at),
        due_at=ack.due_at and milliseconds(ack.due_at),
        evidence=ack.evidence and (ack.evidence.changes, ack.evidence.seconds),
        denied_by=denied and ack.lease.robots_version,
        after_outage=after_outage,
    )


def read_lease(fields: Mapping[bytes, Any], partition: int, deadline: float) -> UrlLease:
    get, host, member = fields.get, fields[b"host"], fields[b"member"]
    rules, referrer, fetched_at = get(b"rules"), get(b"referrer_url"), get(b"fetched_at")
    return UrlLease(
        token=fields[b"token"],
        address=stored_address(full_url(host, member[8:])),
        key=member[:8],
        host=host.decode(),
        partition=partition,
        deadline=deadline,
        kind=get(b"kind", b"page").decode(),
        seed=b"seed" in fields,
        depth=fields[b"depth"],
        importance=fields[b"importance"],
        visits=fields[b"visits"],
        attempts=get(b"attempts", 0),
        hops=get(b"hops", 0),
        demoted=fields[b"demoted"],
        lost=b"lost" in fields,
        pause_ms=fields[b"pause_ms"],
        at_once=get(b"at_once", 0),
        not_before=time.monotonic() + get(b"early_ms", 0) / 1000,
        partition_id=fields[b"partition_id"],
        partial=get(b"partial", 0),
        fetched_at=fetched_at and fetched_at / 1000,
        memory=get(b"memory"),
        payload=get(b"payload"),
        referrer=get(b"referrer"),
        referrer_url=full_url(*referrer) if referrer else None,
        robots_version=get(b"robots"),
        robots_rules=None if rules is None else rules.decode(),
        denial=Outcome(fields[b"denial"].decode()) if b"denial" in fields else None,
        trusted=b"trusted" in fields,
        render=get(b"render", b"").decode(),
        ticket=bool(get(b"ticket")),
        verdicts=get(b"verdicts"),
        owners=[name.decode() for name in get(b"owners", ())],
        guessed=b"guessed" in fields,
        nesting=get(b"nesting", 0),
        no_sitemap=b"no_sitemap" in fields,
        host_changes=HostChanges(get(b"changes", 0.0), get(b"change_seconds", 0.0)),
    )


def read_survey(answers: Mapping[int, Mapping[bytes, Any]]) -> Survey:
    counts: Counter[str] = Counter()
    for answer in answers.values():
        counts.update({name.decode(): n for name, n in dict(answer[b"counts"]).items()})

    def each(name: bytes) -> list[Any]:
        return [answer[name] for answer in answers.values()]

    queues = [queue for some in each(b"queues") for queue in some] + [(0, None)] * 2
    (longest_ms, host), (next_ms, _), *_ = sorted(queues, key=lambda queue: -queue[0])
    is_limit = host and longest_ms >= max(_LONG_CRAWL_MS, 2 * next_ms)
    return Survey(
        counts=dict(counts),
        leased=sum(each(b"leased")),
        ready_hosts=sum(each(b"ready")),
        resting_hosts=sum(each(b"resting")),
        revisit_backlog=counts["due"] + sum(each(b"overdue")),
        longest_queue_seconds=longest_ms / 1000,
        limiting_host=host.decode() if is_limit else None,
        quiet_seconds=max(each(b"quiet_ms")) / 1000,
        paused=any(each(b"paused")),
        busy=tuple(partition for partition, answer in answers.items() if answer[b"busy"]),
    )
