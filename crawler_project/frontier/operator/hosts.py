"""The leading hosts, one host in full, and an operator's rules for hosts."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from crawler_project.frontier.disk.rows import QUEUES
from crawler_project.frontier.frontier import RedisFrontier
from crawler_project.frontier.locator import full_url, shown_url
from crawler_project.frontier.operator import partition_of, scan, script
from crawler_project.frontier.rules import milliseconds
from crawler_project.items import RenderMode
from crawler_project.parse.dates import iso_date
from crawler_project.policy.causes import cause_in_words
from crawler_project.policy.importance import SEED_IMPORTANCE
from crawler_project.policy.priority import importance_factor
from crawler_project.policy.verdicts import list_verdicts

Sort = Literal["waiting", "fetched", "errors", "slowest"]
Reply = Mapping[bytes, Any]
_NEXT_URLS = 10


@dataclass(frozen=True, kw_only=True)
class HostRules:
    """None leaves the crawl's own setting in force."""

    pause_seconds: float | None = None
    concurrency: int | None = None  # requests at once
    render: RenderMode | None = None
    page_limit: int | None = None
    depth_limit: int | None = None
    traps: bool | None = None  # whether the learned trap rules apply


@dataclass(frozen=True, kw_only=True)
class LastError:
    at: str | None  # None if an earlier release noted it
    outcome: str
    status: int | None
    cause: str  # in words


@dataclass(frozen=True, kw_only=True)
class Host:
    host: str
    state: str  # downloading, ready, resting, idle, or what it is held for
    fetched: int  # requests, robots.txt included
    errors: int  # failures, and refusals such as a 403
    last_error: LastError | None
    waiting: int
    revisits_due: int
    response_seconds: float | None  # a running mean
    pause_seconds: float
    pause_reason: str  # default, rule, crawl-delay or slow-answers
    concurrency: int  # requests at once, which failures may have lowered
    ready_in_seconds: float | None  # None: not until an operator acts


@dataclass(frozen=True, kw_only=True)
class RobotsState:
    origin: str
    state: str  # rules, allows-all, not-fetched, unavailable or address-refused
    fetched: str | None
    crawl_delay_seconds: float | None
    failures: int


@dataclass(frozen=True, kw_only=True)
class Budget:
    pages: int  # new pages in the current 30 days
    limit: int | None
    renews: str | None
    domain_pages: int | None  # these two: only while the domain has an allowance
    domain_allowance: int | None


@dataclass(frozen=True, kw_only=True)
class ClosedPattern:
    pattern: str
    state: str  # closed, or only demoted
    until: str | None


@dataclass(frozen=True, kw_only=True)
class NextUrl:
    url: str
    priority: float | None  # None for a robots.txt, which goes first
    revisit: bool


@dataclass(frozen=True, kw_only=True)
class HostDetail(Host):
    rules: HostRules
    robots: list[RobotsState]
    budget: Budget
    closed_patterns: list[ClosedPattern]
    next_urls: list[NextUrl]
    is_locked_out: bool  # also between two rests, when its state does not say so


async def leading_hosts(frontier: RedisFrontier, sort: Sort, limit: int) -> list[Host]:
    figure = "response_ms" if sort == "slowest" else sort
    answers = await frontier.everywhere(script("leaders"), {"figure": figure, "limit": limit})
    views = [view for answer in answers for view in answer]
    views.sort(key=lambda view: (-view.get(figure.encode(), 0), -view[b"fetched"], view[b"name"]))
    return [read_host_view(view) for view in views[:limit]]


async def host_detail(frontier: RedisFrontier, name: str) -> HostDetail | None:
    argument = {"host": name, "domain": frontier.locator.domain(name), "urls": _NEXT_URLS}
    partition, on_disk = partition_of(frontier, name), {}
    if frontier.disk:
        for place, queue in QUEUES.items():
            best = await frontier.disk.best(partition, name.encode(), place, _NEXT_URLS)
            on_disk[queue] = [field for row in best for field in (row.member, row.score)]
    reply = await frontier.call(script("host"), partition, argument | {"on_disk": on_disk})
    if not reply:
        return None
    window_end, allowance = reply.get(b"window_end", 0), reply.get(b"allowance")
    return HostDetail(
        **vars(read_host_view(reply[b"view"])),
        rules=_read_rule(reply.get(b"rule", {})),
        is_locked_out=bool(reply.get(b"is_locked_out")),
        robots=[_robots(name, *each) for each in sorted(reply[b"robots"], key=lambda r: r[0])],
        budget=Budget(
            pages=reply[b"spent"],
            limit=reply.get(b"limit"),
            renews=iso_date(window_end / 1000) if window_end > reply[b"now"] else None,
            domain_pages=reply[b"domain_spent"] if allowance else None,
            domain_allowance=allowance or None,
        ),
        closed_patterns=[
            ClosedPattern(
                pattern=each.pattern,
                state=each.state,
                until=iso_date(each.until) if each.until else None,
            )
            for each in list_verdicts(reply.get(b"verdicts"), reply[b"now"] / 1000)
        ],
        next_urls=[
            NextUrl(
                url=shown_url(key, full_url(name.encode(), short)),
                priority=priority_of(importance) if importance else None,
                revisit=revisit,
            )
            for short, importance, revisit, key in reply[b"next"]
        ],
    )


async def host_rules(frontier: RedisFrontier, name: str) -> HostRules:
    return _read_rule(
        await frontier.call(script("rule"), partition_of(frontier, name), {"host": name})
    )


async def all_host_rules(frontier: RedisFrontier) -> dict[str, HostRules]:
    found: dict[str, HostRules] = {}
    for partition in frontier.partitions:
        async for batch in scan(frontier, "rules", partition):
            found |= {name.decode(): _read_rule(rule) for name, rule in batch}
    return dict(sorted(found.items()))


async def set_host_rules(frontier: RedisFrontier, name: str, rules: HostRules, merge: bool) -> bool:
    """True if they switch the trap rules off, so that the host is to be reopened."""
    pause_ms = None if rules.pause_seconds is None else milliseconds(rules.pause_seconds)
    fields: dict[str, object] = {"pause_ms": pause_ms, "render": rules.render}
    fields |= {"pages": rules.page_limit, "depth": rules.depth_limit}
    fields |= {"traps": rules.traps, "concurrency": rules.concurrency}
    rule = {part: value for part, value in fields.items() if value is not None}
    argument = {"host": name, "rule": rule, "merge": merge}
    partition = partition_of(frontier, name)
    return bool(await frontier.call(script("rule"), partition, argument, replicated=True))


def priority_of(importance: float) -> float:
    """The priority that would give a seed this importance."""
    per_step = math.log(importance_factor(math.sinh(1)))
    return round(math.sinh(math.log(importance / SEED_IMPORTANCE) / per_step), 2) + 0.0


def read_host_view(view: Reply) -> Host:
    wait_ms, response_ms = view[b"wait_ms"], view.get(b"response_ms")
    return Host(
        host=view[b"name"].decode(),
        state=_state(view),
        fetched=view[b"fetched"],
        errors=view[b"errors"],
        last_error=_last_error(view),
        waiting=view[b"waiting"],
        revisits_due=view[b"due"],
        response_seconds=None if response_ms is None else response_ms / 1000,
        pause_seconds=view[b"pause_ms"] / 1000,
        pause_reason=view[b"pause_why"].decode(),
        concurrency=view[b"concurrency"],
        ready_in_seconds=None if wait_ms is False or view[b"blocked"] else wait_ms / 1000,
    )


def _last_error(view: Reply) -> LastError | None:
    if noted := view.get(b"last_error"):
        at_ms, is_robots, outcome, status, detail = noted
        cause = cause_in_words(outcome.decode(), status, detail.decode())
        return LastError(
            at=iso_date(at_ms / 1000),
            outcome=outcome.decode(),
            status=status or None,
            cause=f"robots.txt cannot be fetched: {cause}" if is_robots else cause,
        )
    if outcome := view.get(b"last_failure", b"").decode():
        return LastError(at=None, outcome=outcome, status=None, cause=cause_in_words(outcome))
    return None


def _state(view: Reply) -> str:
    if view[b"blocked"]:
        return "blocked"
    if view.get(b"leased"):
        return "downloading"
    if cause := view.get(b"cause"):
        return str(cause.decode())
    if not view[b"waiting"] + view[b"due"]:
        return "idle"
    return "resting" if view[b"wait_ms"] else "ready"


def _read_rule(rule: Reply) -> HostRules:
    rule = dict(rule)  # Lua packs an empty map as a list
    pause_ms = rule.get(b"pause_ms")
    return HostRules(
        pause_seconds=None if pause_ms is None else pause_ms / 1000,
        concurrency=rule.get(b"concurrency"),
        render=rule[b"render"].decode() if b"render" in rule else None,
        page_limit=rule.get(b"pages"),
        depth_limit=rule.get(b"depth"),
        traps=rule.get(b"traps"),
    )


def _robots(host: str, origin: bytes, robots: Reply, delay_ms: int) -> RobotsState:
    if b"denial" in robots:
        state = robots[b"denial"].decode()
    elif b"version" in robots:
        state = "allows-all" if robots.get(b"rules") == b"" else "rules"
    else:
        state = "unavailable" if b"retry_at" in robots else "not-fetched"
    return RobotsState(
        origin=full_url(host.encode(), origin),
        state=state,
        fetched=iso_date(robots[b"fetched_at"] / 1000) if b"fetched_at" in robots else None,
        crawl_delay_seconds=delay_ms / 1000 or None,
        failures=robots.get(b"failures", 0),
    )
