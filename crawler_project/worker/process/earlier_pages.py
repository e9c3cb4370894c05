"""Withdraws the pages of an earlier crawl that a crawl made anew has not found again.

The new crawl remembers nothing of them, so no revisit can. In doubt a page stays, and the next
run to finish looks at it again.
"""

from __future__ import annotations

import asyncio
import contextlib
import logging
import sqlite3
from collections import Counter
from typing import Literal

from xxhash import xxh3_128_hexdigest

from crawler_project.archive.errors import NotSynced
from crawler_project.archive.journal import journal_names
from crawler_project.archive.live_pages import LivePages
from crawler_project.archive.reader import Reader
from crawler_project.archive.records import (
    EARLIER_KIND,
    Notes,
    Reason,
    Version,
    Visit,
    Withdrawal,
    payload_digest,
)
from crawler_project.archive.settings import ArchiveSettings, opened_at
from crawler_project.archive.threads import off_loop
from crawler_project.archive.writer import Archive
from crawler_project.errors import ArchiveError, Unavailable
from crawler_project.frontier.earlier_turn import EarlierTurn
from crawler_project.frontier.operator.urls import UrlFacts, read_url
from crawler_project.items import Exchange, Outcome, Position
from crawler_project.policy.masking import MASK
from crawler_project.policy.outcomes import HOST_FAILURES, REDIRECT_STATUSES
from crawler_project.policy.urls import exact_address
from crawler_project.worker.fetch.page_state import PageState
from crawler_project.worker.fetch.withdrawals import MIN_REFUSALS
from crawler_project.worker.process.journaling import journal_of
from crawler_project.worker.process.member import Member
from crawler_project.worker.tasks import every

logger = logging.getLogger(__name__)

Fate = Withdrawal | Literal["stays", "undecided"]

_RENEW_SECONDS = 2.0
_MAX_REFERRERS = 20
_REASONS: dict[str | int | None, Reason] = {
    Outcome.GONE: "not-found",
    Outcome.ROBOTS_DENIED: "robots-denied",
    Outcome.SKIPPED_TYPE: "not-a-page",
    301: "moved",
    308: "moved",
    451: "legal",
}


async def settle_earlier_pages(member: Member, turn: EarlierTurn) -> Counter[str]:
    """For a run that has finished. Returns what it adds to the run's counts."""
    counts: Counter[str] = Counter()
    try:
        if member.archive and (since := await turn.take()):
            keeping = asyncio.create_task(every(_RENEW_SECONDS, turn.take))
            try:
                await _Settling(member, member.archive, since, counts).run()
            finally:
                keeping.cancel()
            # After withdrawals too: the next run then sees that they have reached the store.
            await turn.give_up(settled=not counts)
    except (ArchiveError, NotSynced, Unavailable, sqlite3.Error) as error:
        logger.error("The pages of an earlier crawl cannot be checked: %s", error)
        counts["earlier/unchecked"] = 1
    return counts


class _Settling:
    def __init__(
        self, member: Member, archive: Archive, since: float, counts: Counter[str]
    ) -> None:
        self._frontier, self._links = member.frontier, member.stages.parser.links
        self._log = member.acks.crawl_log
        self._archive, self._since, self._counts = archive, since, counts
        self._settings = ArchiveSettings.from_config(
            self._frontier.config, self._frontier.keys.name
        )
        self._reader = Reader(self._settings, archive.store)

    async def run(self) -> None:
        store = self._archive.store
        try:
            files = await off_loop(lambda: list(self._reader.files()))
            lapsed = await off_loop(lambda: list(journal_names(store, self._settings, "lapsed")))
        except ArchiveError as error:  # a store may let us write and not list
            logger.warning("%s cannot be searched for earlier pages (%s).", store.location, error)
            return
        if not (lapsed or (files and opened_at(files[0]) < self._since)):
            return
        ended = (await self._frontier.survey()).under("ended")
        self._has_failures = not HOST_FAILURES.isdisjoint(ended)
        self._pages = await off_loop(LivePages, store, files, lapsed, self._since)
        with contextlib.closing(self._pages):
            while batch := await off_loop(self._pages.next_batch):
                found = await asyncio.gather(*(self._facts(url) for url, _ in batch))
                synced, gone = [], list[tuple[str, str]]()
                for (url, record), facts in zip(batch, found, strict=True):
                    fate = await self._fate(url, record, facts)
                    if isinstance(fate, Withdrawal):
                        written = await self._archive.write(
                            Exchange(url=url), self._notes(url, fate), digest=payload_digest(b"")
                        )
                        # A lapsed page's row stays until a later run finds this in the store.
                        synced.append(written.synced)
                        gone.append((url, fate.reason))
                    elif fate == "stays" and facts.page_state:
                        self._pages.settle(url)
                    elif fate == "undecided":
                        self._counts["earlier/undecided"] += 1
                for each in synced:
                    await each
                    self._counts["change/gone"] += 1
                if gone:
                    await self._log.write([], {}, gone)
            if lapsed:
                await self._replace_lapsed(lapsed)

    async def _replace_lapsed(self, names: list[str]) -> None:
        """By one file, without the pages that the store or the crawl has news of."""
        store, journal, kept = self._archive.store, journal_of(self._frontier), None
        if rows := await off_loop(self._pages.still_lapsed):
            kept = await journal.add("lapsed", rows)
            await journal.flush(store)
        for name in names:
            if name != kept:
                await off_loop(store.delete, name)

    async def _fate(self, url: str, record: Position | None, facts: UrlFacts) -> Fate:
        if facts.seen:
            return Withdrawal("moved", facts.url) if facts.url != url else self._as_met(facts)
        is_wanted = self._links.passes(Counter(), facts.address, 0, listed=True)
        if facts.refusal == "out-of-scope" or not is_wanted or MASK in url:  # its secret is lost
            return "stays"
        notes = (await self._version(record)).notes if record else None
        if notes and notes.visit and notes.visit.kind == "request":
            return "stays"  # a spider's own request is not known by its address
        is_held_up = facts.refusal or facts.held_by or (facts.host and facts.host.waiting)
        if is_held_up or not await self._was_searched_for(notes.referrer if notes else None, facts):
            return "undecided"
        return Withdrawal("not-in-crawl")

    def _as_met(self, facts: UrlFacts) -> Fate:
        if facts.state not in ("done", "due") or facts.failed:
            return "undecided"
        state = PageState.unpack(facts.page_state, self._settings.file_prefix)
        if reason := _REASONS.get(facts.outcome) or _REASONS.get(state.status):
            return Withdrawal(reason)
        if state.refusals >= MIN_REFUSALS:
            return Withdrawal("redirected" if state.status in REDIRECT_STATUSES else "forbidden")
        if state.withheld:
            return Withdrawal("noindex" if state.noindex else "duplicate")
        if state.text_hash or facts.outcome == Outcome.EXCLUDED:
            return "stays"
        return Withdrawal("not-a-page") if state.body else "undecided"

    async def _was_searched_for(self, referrer: str | None, facts: UrlFacts) -> bool:
        """False if the pages that once led to it end in one that gave no answer this time."""
        for _ in range(_MAX_REFERRERS):
            if not referrer:
                break
            if (theirs := await self._facts(referrer)).seen:
                return self._as_met(theirs) != "undecided"
            if not (record := self._pages.record_of(referrer)):
                break
            referrer = (await self._version(record)).notes.referrer
        # The way to it is not known, so any failure may have lain on it.
        return not (facts.host.errors if facts.host else self._has_failures)

    async def _facts(self, url: str) -> UrlFacts:
        return await read_url(self._frontier, exact_address(url))

    async def _version(self, record: Position) -> Version:
        return await off_loop(self._reader.version, record)

    def _notes(self, url: str, withdrawal: Withdrawal) -> Notes:
        return Notes(
            fetch_id=xxh3_128_hexdigest(f"{url} {self._since}".encode()),
            outcome=Outcome.GONE,
            change="gone",
            withdrawal=withdrawal,
            visit=Visit(kind=EARLIER_KIND, number=0, depth=0, importance=0.0),
        )
