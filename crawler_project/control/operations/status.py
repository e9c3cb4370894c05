"""The whole crawl at a glance, from counters: its cost does not grow with the crawl."""

from __future__ import annotations

import asyncio
import time
from dataclasses import dataclass, field
from typing import Any, Literal

from crawler_project.control.operations import copy_fields
from crawler_project.control.session import CrawlHandle, Session
from crawler_project.database import DatabaseRefused, DatabaseUnavailable
from crawler_project.frontier.costs import Cost, leading_costs
from crawler_project.frontier.lockouts import locked_hosts
from crawler_project.frontier.messages import Survey, counts_under
from crawler_project.frontier.registry import RegisteredWorker
from crawler_project.frontier.run_counts import RunCounts
from crawler_project.frontier.shares import Shares
from crawler_project.items import Outcome
from crawler_project.policy.outcomes import SUCCESSES
from crawler_project.worker.process.progress import duration, refused_links

Limit = Literal[
    "hosts",
    "workers",
    "latency",
    "no-crawl",
    "no-workers",
    "paused",
    "trouble",
    "recovering",
    "held",
    "idle",
]
# With more of the download slots than this idle for want of a host, hosts are the limit.
_MAX_IDLE_SHARE = 0.5
# Each request costs its host two round trips to Redis on top of the pause.
_FAR_SECONDS = 0.1
_DATABASE_SECONDS = 1.5
_MAX_LOCKED_OUT = 100


@dataclass(frozen=True, kw_only=True)
class WorkerStatus:
    name: str
    alive: bool
    silent_seconds: float
    slots: int
    downloading: int
    pages: int
    pages_per_second: float
    idle_slot_share: float
    trouble: str  # why it leases nothing
    notice: str
    redis_seconds: float  # its round trip to Redis


@dataclass(frozen=True, kw_only=True)
class Held:
    """Hosts that wait for one cause, which the end of a crawl does not sit out."""

    hosts: int
    urls: int


@dataclass(frozen=True, kw_only=True)
class DatabaseStatus:
    name: str
    waiting: int  # of the crawl's waiting URLs and due revisits
    bytes: int | None
    trouble: str  # why this command cannot read it


@dataclass(frozen=True, kw_only=True)
class RunVerdict:
    is_short: bool
    exit_status: int
    lines: list[str]  # as the run's summary ended
    classes: dict[str, dict[str, int]]  # delivered, site, choice and short, each by `family/cause`
    changes: dict[str, int]  # pages that were new, changed and gone; empty for an ordinary spider


@dataclass(frozen=True, kw_only=True)
class Status:
    crawl: str
    at: float  # Unix time
    limit: Limit
    advice: str
    scope: str | None = None
    paused: bool = False
    waiting: int = 0
    leased: int = 0
    fetched: int = 0  # first visits
    revisited: int = 0
    revisit_backlog: int = 0
    pages_per_second: float = 0.0
    bytes: int = 0
    hosts: int = 0
    ready_hosts: int = 0
    resting_hosts: int = 0
    held: dict[str, Held] = field(default_factory=dict)
    locked_out: list[str] = field(default_factory=list)  # up to _MAX_LOCKED_OUT hosts
    outcomes: dict[str, int] = field(default_factory=dict)
    guess_outcomes: dict[str, int] = field(default_factory=dict)  # these two are among `outcomes`
    requisite_outcomes: dict[str, int] = field(default_factory=dict)
    robots_outcomes: dict[str, int] = field(default_factory=dict)
    refused: dict[str, int] = field(default_factory=dict)
    costs: list[Cost] = field(default_factory=list)
    duplicate_share: float = 0.0
    idle_slot_share: float = 0.0
    workers: list[WorkerStatus] = field(default_factory=list)
    redis_memory_bytes: int = 0
    redis_memory_limit_bytes: int | None = None
    database: DatabaseStatus | None = None
    stats: dict[str, Any] = field(default_factory=dict)  # Scrapy's, over the run's workers
    verdict: RunVerdict | None = None  # of the last run; None while one is under way or stopped


async def status(session: Session) -> Status:
    crawl = await session.find()
    if crawl is None:
        advice = await session.why_no_crawl()
        return Status(crawl=session.keys.name, at=time.time(), limit="no-crawl", advice=advice)
    return await crawl_status(crawl)


async def crawl_status(crawl: CrawlHandle) -> Status:
    survey, totals, costs, members, servers, verdict = await asyncio.gather(
        crawl.frontier.survey(),
        crawl.log.totals(),
        leading_costs(crawl.frontier),
        crawl.registry.members(),
        crawl.connection.infos(),
        RunCounts(crawl.frontier).last_verdict(),
    )
    workers = [_worker(m) for m in sorted(members, key=lambda m: m.name) if not m.report.stopped]
    alive = [worker for worker in workers if worker.alive]
    slots = sum(worker.slots for worker in alive)
    idle_share = sum(w.idle_slot_share * w.slots for w in alive) / slots if slots else 0.0
    outcomes, held_urls = counts_under(totals, "outcome"), survey.under("parked-urls")
    duplicates = outcomes.get(Outcome.DUPLICATE, 0)
    visits = sum(outcomes.get(each, 0) for each in SUCCESSES)
    limit, advice = _bottleneck(survey, alive, idle_share)
    if crawl.frontier.manifest.rebuild == "unfinished":
        cure = "wait for the rebuild" if alive else "run `scrapy frontier rebuild` again"
        limit, advice = "trouble", f"The crawl is only partly rebuilt; {cure}."
    if verdict:
        advice += f" The last run was {'. '.join(verdict.lines)}."
    return Status(
        crawl=crawl.name,
        at=time.time(),
        limit=limit,
        advice=advice,
        scope=crawl.frontier.manifest.scope,
        paused=survey.paused,
        waiting=survey.waiting,
        leased=survey.leased,
        fetched=survey.counts.get("fetched", 0),
        revisited=survey.counts.get("revisited", 0),
        revisit_backlog=survey.revisit_backlog,
        pages_per_second=round(sum(worker.pages_per_second for worker in alive), 2),
        bytes=totals.get("bytes", 0),
        hosts=survey.counts.get("hosts", 0),
        ready_hosts=survey.ready_hosts,
        resting_hosts=survey.resting_hosts,
        held={
            cause: Held(hosts=hosts, urls=held_urls.get(cause, 0))
            for cause, hosts in survey.under("parked-hosts").items()
        },
        locked_out=await locked_hosts(crawl.frontier, _MAX_LOCKED_OUT),
        outcomes=outcomes,
        guess_outcomes=survey.under("guessed"),
        requisite_outcomes=survey.under("requisite"),
        robots_outcomes=counts_under(totals, "robots"),
        refused=refused_links(survey, totals),
        costs=costs,
        duplicate_share=round(duplicates / max(1, visits), 4),
        idle_slot_share=round(idle_share, 3),
        workers=workers,
        redis_memory_bytes=sum(int(info.get("used_memory", 0)) for info in servers),
        redis_memory_limit_bytes=sum(int(info.get("maxmemory", 0)) for info in servers) or None,
        database=await _database(crawl, survey),
        stats=(await Shares(crawl.connection, crawl.keys).read()).stats,
        verdict=copy_fields(RunVerdict, verdict) if verdict else None,
    )


async def _database(crawl: CrawlHandle, survey: Survey) -> DatabaseStatus | None:
    if not (tables := crawl.frontier.tables):
        return None
    database, size, trouble = tables.database, None, ""
    try:
        async with asyncio.timeout(_DATABASE_SECONDS):
            if await database.tables(tables.prefix):
                size = await database.size(tables.prefix)
            else:
                trouble = "it does not have the crawl's tables"
    except (DatabaseUnavailable, DatabaseRefused, TimeoutError) as error:
        trouble = str(error).removeprefix(f"FRONTIER_DB {database.name}: ") or "no answer in time"
    waiting = survey.counts.get("on-disk", 0)
    return DatabaseStatus(name=database.name, waiting=waiting, bytes=size, trouble=trouble)


def _worker(member: RegisteredWorker) -> WorkerStatus:
    report = member.report
    liveness = {"name": member.name, "alive": member.alive, "silent_seconds": member.silent_seconds}
    return copy_fields(WorkerStatus, report, idle_slot_share=report.starved_share, **liveness)


def _bottleneck(survey: Survey, alive: list[WorkerStatus], idle_share: float) -> tuple[Limit, str]:
    """What holds the rate down now, and a sentence on it."""
    work = survey.waiting + survey.revisit_backlog + survey.leased
    if survey.paused:
        return "paused", "An operator has paused the crawl; resume it to go on."
    if not work:
        return "idle", "Nothing is waiting, and no revisit is due."
    if not alive:
        return "no-workers", "No worker is running; start one with `scrapy crawl`."
    if all(worker.trouble for worker in alive):
        return "trouble", f"No worker can lease: {alive[0].trouble}"
    if survey.quiet_seconds:
        rest = duration(survey.quiet_seconds)
        return "recovering", f"Redis may have lost leases, so all hosts rest for {rest}."
    if work <= sum(survey.under("parked-urls").values()):
        return "held", "All that waits is on hosts that are blocked, down or over budget."
    if (nearest := min(worker.redis_seconds for worker in alive)) > _FAR_SECONDS:
        return "latency", (
            f"Redis's latency is the limit: it is {nearest * 1000:.0f} ms from the nearest worker, "
            "which lengthens every pause; run the workers nearer to it."
        )
    if idle_share > _MAX_IDLE_SHARE and (host := survey.limiting_host):
        return "hosts", (
            f"Hosts are the limit, and {host} most of all. If its owner agrees to more, give it a "
            "concurrency and a delay in DOWNLOAD_SLOTS, or at once with: "
            f"scrapy frontier rules {host} --concurrency N --pause S"
        )
    if idle_share > _MAX_IDLE_SHARE:
        return "hosts", "Hosts are the limit: more workers would not help, more sites would."
    return "workers", "Workers are the limit: hosts are ready, so another worker would help."
