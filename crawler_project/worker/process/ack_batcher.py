"""Makes fetches final, in batches: records and items synced, links admitted, then the acks."""

from __future__ import annotations

import asyncio
import logging
import math
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from crawler_project.archive.errors import NotSynced
from crawler_project.archive.writer import Written
from crawler_project.frontier.frontier import RedisFrontier
from crawler_project.frontier.link_sender import LinkSender
from crawler_project.frontier.log import CrawlLog, Event
from crawler_project.frontier.messages import Ack, Entry, PageLinks, UrlLease
from crawler_project.frontier.page_budget import PageBudget
from crawler_project.items import Outcome
from crawler_project.values import fixed
from crawler_project.worker.process.item_keeper import ItemKeeper
from crawler_project.worker.process.resending import Resender
from crawler_project.worker.tasks import Tasks

logger = logging.getLogger(__name__)

# Between the starts of two batches. The longer, the more pages share each call to Redis.
BATCH_SECONDS = 0.04
# A page whose host is resting anyway may wait for a quarter of that pause, up to this long.
RESTING_BATCH_SECONDS = 0.25
_REMEMBERED_FILES = 64
_LIFTABLE_RULES = (Outcome.EXCLUDED.value, Outcome.TRAP_CLOSED.value)


@fixed(kw_only=True)
class FinishedFetch:
    ack: Ack
    event: Event | None  # None if it was no attempt
    links: PageLinks | None
    entries: Sequence[Entry]
    refused: Mapping[str, int]
    released: asyncio.Task[None] | None
    written: Written | None

    @property
    def batch_seconds(self) -> float:
        """A robots fetch, and one that sent no request, hold their hosts until the ack."""
        lease = self.ack.lease
        if self.released is None or self.ack.action != "done" or lease.kind == "robots":
            return BATCH_SECONDS
        return min(max(BATCH_SECONDS, lease.pause_ms / 4000), RESTING_BATCH_SECONDS)


class AckBatcher:
    """`count` adds a number to one of Scrapy's stats."""

    def __init__(
        self,
        frontier: RedisFrontier,
        tasks: Tasks,
        budget: PageBudget | None = None,
        count: Callable[[str, int], None] = lambda name, number: None,
    ) -> None:
        self._frontier, self._tasks, self._budget, self._count = frontier, tasks, budget, count
        self.crawl_log = CrawlLog(
            frontier.connection, frontier.keys, frontier.config.crawl_log_events
        )
        self._links, self._resender = LinkSender(frontier), Resender(frontier)
        self._fetches: list[FinishedFetch] = []
        self._entries: list[Entry] = []
        self._events: list[Event] = []
        self._tallies: Counter[str] = Counter()
        self._timer: asyncio.TimerHandle | None = None
        self._last_batch_at, self._gap_seconds = 0.0, math.inf
        self._batches: set[asyncio.Task[set[bytes]]] = set()
        self._adding: asyncio.Task[None] | None = None
        self._stored_files: deque[str] = deque(maxlen=_REMEMBERED_FILES)
        self.unacknowledged: dict[bytes, UrlLease] = {}
        self.unsent_entries = 0
        self.items: ItemKeeper | None = None  # of a worker with a feed
        self.outcomes: Counter[Outcome] = Counter()  # of this run, robots.txt aside

    @property
    def idle(self) -> bool:
        return not (self._timer or self._batches or self.unacknowledged)

    def submit(self, fetch: FinishedFetch) -> None:
        self._fetches.append(fetch)
        self._flush_within(fetch.batch_seconds)
        if fetch.entries:
            self.add(fetch.entries)

    def add(self, entries: Sequence[Entry]) -> None:
        """The entries are in the frontier before any later fetch is acknowledged."""
        self._entries += entries
        self.unsent_entries += len(entries)
        self._flush_within(BATCH_SECONDS)

    async def add_now(self, entries: Sequence[Entry]) -> None:
        self._resender.remember(entries)
        self._count_verdicts(Counter(await self._frontier.add(entries)))

    def log(self, event: Event) -> None:
        """Log an attempt that no fetch of this process stands for."""
        self._events.append(event)
        self.add(())

    def tally(self, name: str, number: int = 1) -> None:
        """Add to one of the run's counts. `policy/run_verdict.py` names their classes."""
        self._tallies[name] += number
        self.add(())

    def log_poisoned(self, urls: Iterable[str], now: float) -> None:
        for url in urls:
            logger.warning("%s is set aside: five workers died while they held it.", url)
            self.log(Event(at=now, url=url, outcome=Outcome.POISON))

    async def forget_file(self, file: str) -> None:
        """The file is stored. Acks under way may still name it, so they go first."""
        self._stored_files.append(file)
        if self._batches:
            await asyncio.wait(self._batches)
        await self._frontier.forget_file(file)

    def flush(self) -> asyncio.Task[set[bytes]]:
        """Send what has gathered. The task's result is the tokens that had not expired."""
        if self._timer:
            self._timer.cancel()
        self._timer, self._gap_seconds, self._last_batch_at = None, math.inf, time.monotonic()
        if self._entries:
            self._adding = self._tasks.start(self._add(self._entries, self._adding))
        task = self._tasks.start(self._send(self._fetches, self._events, self._adding))
        self._fetches, self._entries, self._events = [], [], []
        self._batches.add(task)
        task.add_done_callback(self._batches.discard)
        return task

    def _flush_within(self, seconds: float) -> None:
        """Of the last batch's start."""
        if seconds < self._gap_seconds:
            if self._timer:
                self._timer.cancel()
            self._gap_seconds, delay = seconds, self._last_batch_at + seconds - time.monotonic()
            self._timer = asyncio.get_running_loop().call_later(max(0.0, delay), self.flush)

    async def _add(self, entries: list[Entry], earlier: asyncio.Task[None] | None) -> None:
        await self.add_now(entries)
        self.unsent_entries -= len(entries)
        if earlier:
            await earlier

    async def _send(
        self, fetches: list[FinishedFetch], events: list[Event], adding: asyncio.Task[None] | None
    ) -> set[bytes]:
        servers_before = self._resender.servers
        pages = [(fetch.ack.lease, fetch.links) for fetch in fetches if fetch.links]
        self._count_verdicts(await self._links.admit(pages))
        if adding:
            await adding
        acks = [await _safe_ack(fetch) for fetch in fetches]
        if self.items:
            await self.items.before_acks(acks)
        attempts = [fetch for fetch, ack in zip(fetches, acks, strict=True) if ack.outcome]
        await self._write_log(attempts, events)
        acks = [replace(a, file=None) if a.file in self._stored_files else a for a in acks]
        accepted = await self._frontier.ack(acks)
        await self._resender.after_acks((links for _, links in pages), servers_before)
        if self.items:
            self.items.after_acks(acks, accepted)
        if self._budget:
            await self._budget.settle(ack for ack in acks if ack.lease.token in accepted)
        for ack in acks:
            del self.unacknowledged[ack.lease.token]
        self._resender.forget_before(next(iter(self.unacknowledged.values()), None))
        if late := len(acks) - len(accepted):
            self._count("frontier/expired", late)
        return accepted

    async def _write_log(self, attempts: list[FinishedFetch], events: list[Event]) -> None:
        totals: Counter[str] = Counter(f"outcome/{event.outcome}" for event in events)
        totals, self._tallies = totals + self._tallies, Counter()
        for fetch in attempts:
            event, is_robots = fetch.event, fetch.ack.lease.kind == "robots"
            assert event
            events.append(event)
            is_outcome = not (is_robots or fetch.ack.lease.is_subrequest)
            if is_robots or is_outcome:
                totals[f"{'robots' if is_robots else 'outcome'}/{event.outcome}"] += 1
            totals["bytes"] += event.bytes or 0
            for rule, links in fetch.refused.items():
                totals[f"refused/{rule}"] += links
            if is_outcome:
                self.outcomes[event.outcome] += 1
        for name, number in totals.items():
            self._count(f"frontier/{name}", number)
        if totals:
            await self.crawl_log.write(events, totals)

    def _count_verdicts(self, verdicts: Mapping[str, int]) -> None:
        for verdict, links in verdicts.items():
            name = verdict if verdict in ("admitted", "known") else f"refused/{verdict}"
            self._count(f"frontier/{name}", links)


async def _safe_ack(fetch: FinishedFetch) -> Ack:
    """The ack, once it may be sent. A page that the disk did not take goes back."""
    if fetch.released:
        await fetch.released
    try:
        if fetch.written:
            await fetch.written.synced
    except NotSynced:
        return Ack(lease=fetch.ack.lease, action="back", outcome=None)
    if any(fetch.refused.get(rule) for rule in _LIFTABLE_RULES):
        return replace(fetch.ack, links_refused=True)
    return fetch.ack
