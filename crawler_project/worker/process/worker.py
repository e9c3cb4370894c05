"""A crawling process: leases URLs for its engine, lends turns, and stops cleanly."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

from crawler_project.config import Config
from crawler_project.errors import CannotFetch, Unavailable
from crawler_project.frontier.borrowing import FetchRobots
from crawler_project.frontier.earlier_turn import EarlierTurn
from crawler_project.frontier.messages import Entry, Grant, Survey, UrlLease
from crawler_project.frontier.registry import SILENT_SECONDS
from crawler_project.frontier.run_counts import RunCounts
from crawler_project.frontier.shard_check import has_vanished, rest_all_hosts
from crawler_project.frontier.trap_switch import apply_trap_learning
from crawler_project.policy.run_verdict import Run, Verdict, judge_run
from crawler_project.policy.urls import exact_address
from crawler_project.render.browser import find_browser
from crawler_project.worker.fetch.fetch import Fetch
from crawler_project.worker.fetch.plans import HANG_UP_SECONDS
from crawler_project.worker.process.completion import CompletionDetector
from crawler_project.worker.process.contribution import Contribution, Outlet
from crawler_project.worker.process.earlier_pages import settle_earlier_pages
from crawler_project.worker.process.ending import OwnClose, hand_back, is_giving_up, leave_run
from crawler_project.worker.process.handover import Handover
from crawler_project.worker.process.held import HeldFetches
from crawler_project.worker.process.joining import Assignment, Joined, join
from crawler_project.worker.process.leasing import Leaser
from crawler_project.worker.process.member import SAMPLE_SECONDS, Member
from crawler_project.worker.process.rechecking import replan_at_start
from crawler_project.worker.process.reporting import ProgressReporter, Terminal
from crawler_project.worker.process.seeding import SeedLoader
from crawler_project.worker.process.stranded import count_stranded
from crawler_project.worker.shutdown import Stopping
from crawler_project.worker.tasks import every, patiently

logger = logging.getLogger(__name__)

# Pages may pile up behind a slow disk or Redis, but not without bound.
MAX_UNACKNOWLEDGED = 1000
# While a shard is away, more pages would only be more to fetch again if this worker died.
MAX_UNACKNOWLEDGED_IN_TROUBLE = 50
_FIRST_SEED_BATCHES = 10
_LEAVE_SECONDS = 10.0
_VERDICT_SECONDS = 2.0
_RETRY_SECONDS = 1.0
_REPLAN_SECONDS = 5.0  # in a larger crawl, fetching begins meanwhile


class Engine(Protocol):
    """What a worker needs of whatever does the downloading."""

    @property
    def outlet(self) -> Outlet: ...
    def is_full(self) -> bool: ...
    def is_closing(self) -> bool: ...
    def wake(self) -> None: ...
    def close_as(self, reason: str) -> None: ...
    def cut_downloads(self) -> None: ...
    def fail(self, error: BaseException) -> None: ...


class Stats(Protocol):
    def inc_value(self, key: str, count: int = 1, /) -> None: ...
    def get_stats(self) -> dict[str, Any]: ...


class Worker:
    def __init__(
        self,
        joined: Joined,
        assignment: Assignment,
        engine: Engine,
        console: Terminal,
        stats: Stats,
    ) -> None:
        frontier, seeds = joined.frontier, assignment.seeds
        self.frontier, self.config, self._seeds = frontier, frontier.config, seeds
        self._engine, self._stats = engine, stats
        self._member = member = Member(
            joined,
            assignment,
            reserve_seconds=self.config.download_timeout + HANG_UP_SECONDS,
            count_downloads=lambda: len(self.held.downloading),
            count=stats.inc_value,
            on_borrow_wait=self.check_borrowing,
        )
        self._stages, self.tasks, self.acks = member.stages, member.tasks, member.acks
        self.normaliser, self._shutdown = member.stages.parser.normaliser, member.stages.shutdown
        due_by = member.due_by
        self._leaser = Leaser(frontier, member.tasks, member.budget, due_by, self._room, self._take)
        self.held: HeldFetches = HeldFetches(member.stages, self._leaser.poke)
        self.handover = Handover(member, self.held, self._offer_ready)
        self._counts = RunCounts(frontier)
        self._run = Run(
            is_ordinary=seeds is None,
            ignores_robots=assignment.ignores_robots,
            is_temporary=assignment.is_temporary,
        )
        self._contribution = Contribution(member, engine.outlet)
        self._completion = CompletionDetector(
            frontier, due_by, member.heartbeat, self._count, self._is_idle, gives_up=seeds is None
        )
        self._reporter = ProgressReporter(member, console, self._counts, seeds)
        self.own_close = OwnClose(member)
        self.final_verdict: Verdict | None = None  # after `close`, if the run has ended
        self._started_at, self._rechecks = due_by or member.clock(), assignment.recheck
        self._earlier = EarlierTurn(frontier, self._started_at)
        self._replanning: asyncio.Task[None] | None = None
        self._is_closing = False
        self._resting: asyncio.Task[None] | None = None
        frontier.on_work, member.on_new_exclusions = self._leaser.expect, self._leaser.expect_all
        member.is_starved = lambda: self._leaser.starved

    @classmethod
    async def open(
        cls, config: Config, assignment: Assignment, engine: Engine, console: Terminal, stats: Stats
    ) -> Worker:
        """Raises SetupError or RunOver, with nothing left running."""
        if config.render != "off":
            find_browser(config.render_browser)
        async with contextlib.AsyncExitStack() as undo:
            joined = await join(config, assignment)
            undo.push_async_callback(joined.close)
            self = cls(joined, assignment, engine, console, stats)
            undo.push_async_callback(self._member.close)
            await self._start()
            undo.pop_all()
        self._contribution.open_feeds()
        return self

    @property
    def has_work(self) -> bool:
        return not (self._completion.reached and self._is_idle())

    @property
    def verdict(self) -> Verdict:
        """On the run, as it stood when its end was found."""
        return judge_run(self._completion.counts, self._run)

    @property
    def is_stopping(self) -> bool:
        return self._shutdown.began_at is not None

    @property
    def unsent_entries(self) -> int:
        """Entries that a spider should wait for. None are worth waiting for once it is too late."""
        return 0 if self._shutdown.cuts_downloads else self.acks.unsent_entries

    def add(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            if entry.seed:
                self._member.logins.credentials.add_seed(entry.address)
        self.acks.add(entries)
        self.expect_work()

    def expect_work(self) -> None:
        """New entries are on their way, so an end that was found no longer holds."""
        self._completion.expect_work()

    def watch_others(self, on_progress: Callable[[], None]) -> None:
        self.tasks.start(self._contribution.watch_others(on_progress))

    def poke(self) -> None:
        """The engine may have room."""
        self._leaser.poke()

    def note_missed_turn(self) -> None:
        self._leaser.slow_down()
        self._stats.inc_value("frontier/turns_missed")

    async def borrow(self, url: str, fetch_robots: FetchRobots, *, unasked: bool = False) -> Fetch:
        """Wait for a turn outside the queues. Raises BadUrl, CannotFetch or Stopping.

        `unasked`: it is the crawler's own affair, and so in neither the feed nor the run's counts.
        """
        self.check_borrowing()
        address = exact_address(url)
        try:
            lease = await self._stages.borrower.borrow(address, fetch_robots)
        except CannotFetch as error:
            if not unasked:
                self.acks.tally(f"unsent/{error.reason}")
            raise
        return self.borrowed_fetch(replace(lease, guessed=unasked))

    def borrowed_fetch(self, lease: UrlLease) -> Fetch:
        return Fetch(self._stages, lease, borrowed=True)

    def check_borrowing(self) -> None:
        """Called while a borrower waits. Raises Stopping."""
        if self._shutdown.cuts_downloads or self._is_closing:
            # One of the pages in hand asked for this download, and is not done without it.
            self.held.requeue_downloaded()
            raise Stopping("the worker is stopping")
        if self._engine.is_full():
            # Leases that the engine has no room for may hold the very host that it waits for.
            self.held.requeue_ready()

    async def close(self, verdict: Verdict | None, *, has_read_start: bool) -> str | None:
        """Return what is held, seal the archive, and sum up. Returns why the run failed, if so.

        There is a `verdict` if the run came to its end, and none if it was stopped or closed.
        """
        finished, self.final_verdict = verdict is not None, verdict
        member, has_failed, self._is_closing = self._member, self.tasks.failure.done, True
        self._begin_stopping()
        try:
            await self.handover.leave()
            await hand_back(member, lambda: not self._leaser.idle)
            if verdict and self._seeds and not (verdict.is_short or has_failed()):
                settled = await settle_earlier_pages(member, self._earlier)
                verdict = judge_run(self._completion.counts + settled, self._run)
            await member.seal_archive()
            has_ended = finished or self.own_close.reason is not None
            if unwritten := await self._contribution.close_feeds(has_ended=has_ended):
                # The run stays open, so that the same command writes them.
                verdict, self.final_verdict, finished, has_read_start = None, None, False, False
            if not has_failed():
                stats = self._stats.get_stats()
                shown = None if unwritten else await self._settle(verdict)
                await self._reporter.summarise(
                    stats,
                    finished=self.final_verdict is not None,
                    verdict=shown,
                    is_temporary=self._run.is_temporary,
                )
                await self._contribution.leave(self.final_verdict)
            with contextlib.suppress(Unavailable, TimeoutError):
                if has_failed():
                    await asyncio.wait_for(self._resting or asyncio.sleep(0), _LEAVE_SECONDS)
                elif await leave_run(member, finished=finished, has_read_start=has_read_start):
                    async with asyncio.timeout(_LEAVE_SECONDS):
                        await self._contribution.tidy()
                        if finished and self._seeds:
                            return await self._reporter.why_nothing_was_fetched()
        finally:
            await member.close()
            await member.joined.close()
        return unwritten

    async def _count(self, survey: Survey) -> Counter[str]:
        counts = await self._counts.read(survey) + await self._contribution.missing()
        return counts + await count_stranded(self._member)

    async def _settle(self, verdict: Verdict | None) -> Verdict | None:
        """Record the verdict on a run that has ended, or judge one that has not."""
        is_closed = self.own_close.reason is not None  # then a silent worker's items must be judged
        with contextlib.suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(_VERDICT_SECONDS + SILENT_SECONDS * is_closed):
                await self.own_close.record()
                if verdict is None:
                    count = self._count if is_closed else self._counts.read
                    counts = await count(await self.frontier.survey())
                    run = replace(self._run, has_ended=is_closed, has_closed_itself=is_closed)
                    verdict = judge_run(counts, run)
                    if not is_closed:
                        return verdict
                self.final_verdict = verdict
                await self._counts.end(verdict)
        return verdict

    async def _start(self) -> None:
        frontier, seeds, start = self.frontier, self._seeds, self.tasks.start
        await self._counts.begin()
        await self._member.start()
        await self._contribution.start()
        await self.handover.start()
        await apply_trap_learning(frontier)
        await frontier.recheck_held_hosts()  # budgets may have been raised
        if seeds:
            await self._earlier.note_start()
            replan = partial(replan_at_start, frontier, self._started_at, recheck=self._rechecks)
            self._replanning = start(patiently(_RETRY_SECONDS, replan))
            await asyncio.wait([self._replanning], timeout=_REPLAN_SECONDS)
        if seeds and seeds.loading:
            seeds.on_batch = self._member.logins.add_seeds
            # Seeds make the scope, so a list of ordinary length is whole before any link is judged.
            await seeds.load(frontier, _FIRST_SEED_BATCHES)
            start(self._load_seeds(seeds))
        self.tasks.failure.add_done_callback(lambda done: self._on_failure(done.result()))
        start(every(SAMPLE_SECONDS, self._watch))
        start(self._reporter.run())
        self.own_close.watch(self._engine.close_as)
        if not self.config.crawl_continuous:
            start(self._completion.watch(self._engine.wake))
        self._leaser.start()

    async def _load_seeds(self, seeds: SeedLoader) -> None:
        await seeds.load(self.frontier)
        self._reporter.seeds_loaded()

    def _room(self) -> int:
        member, run, downloading = self._member, self._member.joined.run, len(self.held.downloading)
        if run and not run.is_lasting and member.heartbeat.may_count_as_gone:
            return 0
        is_troubled = self.frontier.connection.is_troubled(1.0) or member.database_trouble
        most = MAX_UNACKNOWLEDGED_IN_TROUBLE if is_troubled else MAX_UNACKNOWLEDGED
        if len(self.acks.unacknowledged) - downloading > most:
            return 0
        is_full = self._engine.is_full() or (member.archive and not member.archive.has_room)
        return 0 if is_full else member.load.slots - downloading

    def _take(self, grant: Grant) -> None:
        self.acks.log_poisoned(grant.poisoned, self._member.clock())
        for lease in grant.leases:
            self.held.add(replace(lease, run=run) if (run := self._member.run) else lease)
        if grant.leases:
            self._offer_ready()

    def _offer_ready(self) -> None:
        if self.is_stopping:
            self.held.requeue_ready()
        else:
            self._completion.expect_work()
            self._engine.wake()

    async def _watch(self) -> None:
        if self._engine.is_closing():
            self._begin_stopping()
        if self._shutdown.cuts_downloads:
            self._engine.cut_downloads()
        if is_giving_up(self._member):
            self.frontier.connection.give_up()
        # Before Redis is given up, so that pages which wait for the database can be handed back.
        if (database := self._member.joined.database) and database.trouble and self.is_stopping:
            database.retry_enabled = False

    def _begin_stopping(self) -> None:
        self._shutdown.begin()
        self._leaser.stop()
        self.held.requeue_ready()

    def _on_failure(self, error: BaseException) -> None:
        if has_vanished(error):
            self._resting = self.tasks.start(rest_all_hosts(self.frontier))
        if not isinstance(error, Unavailable):  # which only giving up lets through
            self._engine.fail(error)

    def _is_idle(self) -> bool:
        is_replanning = self._replanning is not None and not self._replanning.done()
        return self.acks.idle and not (is_replanning or (self._seeds and self._seeds.loading))
