"""Tells the user how the crawl is going, and at the end how it went."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Mapping
from typing import Any, Protocol

from crawler_project.errors import Unavailable
from crawler_project.frontier.costs import Cost, leading_costs
from crawler_project.frontier.lockouts import locked_hosts
from crawler_project.frontier.messages import counts_under
from crawler_project.frontier.run_counts import RunCounts
from crawler_project.items import Outcome
from crawler_project.parse.printable import printable
from crawler_project.policy.outcomes import RENDER_FAILURES, SUCCESSES
from crawler_project.policy.run_verdict import Verdict
from crawler_project.worker.process.member import Member
from crawler_project.worker.process.progress import Summary, counted, progress_line, refused_links
from crawler_project.worker.process.seed_fates import failed_seeds
from crawler_project.worker.process.seeding import SeedLoader
from crawler_project.worker.tasks import every

_LIVE_SECONDS = 0.5
_RATE_SECONDS = 10.0
_PARTITIONS_A_SECOND = 64
_ANSWER_SECONDS = 2.0
_LOCKED_HOSTS_SHOWN = 10
_SEEDS_SHOWN = 10
_LIST_SEEDS = "scrapy frontier failed-seeds"
_CURES = {
    Outcome.ADDRESS_REFUSED: "allow its network with CRAWL_ALLOWED_NETWORKS",
    Outcome.NO_SUCH_HOST: "check the spelling",
    Outcome.DNS_FAILED: "check the network, or set DNS_SERVERS",
    Outcome.ROBOTS_DENIED: "the site's robots.txt does not allow it",
    Outcome.TLS_ERROR: "try http://, or trust the site's authority with TLS_CA_FILE",
}


class Terminal(Protocol):
    is_live: bool

    def say(self, text: str) -> None: ...
    def show(self, line: str) -> None: ...


class ProgressReporter:
    def __init__(
        self, member: Member, console: Terminal, counts: RunCounts, seeds: SeedLoader | None
    ) -> None:
        self._member, self._frontier, self._log = member, member.frontier, member.acks.crawl_log
        self._console, self._counts, self._seeds = console, counts, seeds
        self._began = time.monotonic()
        self._samples: deque[tuple[float, int]] = deque()

    async def run(self) -> None:
        seconds = self._frontier.config.crawl_progress_seconds
        if not seconds:
            return
        if self._console.is_live:
            seconds = _LIVE_SECONDS
        with contextlib.suppress(Unavailable):
            await self._line()
        seconds = max(seconds, len(self._frontier.partitions) / _PARTITIONS_A_SECOND)
        await every(seconds, self._tell)

    def seeds_loaded(self) -> None:
        assert self._seeds
        counts = self._seeds.counts
        notes = [f"{counts[key]:,} {text}" for key, text in _SEED_NOTES.items() if counts[key]]
        added = f"Added {counted(counts['admitted'], 'seed')} to the crawl"
        name = self._frontier.keys.name
        self._console.say(f"{added} '{name}'{' (' + ', '.join(notes) + ')' if notes else ''}.")

    async def summarise(
        self,
        stats: Mapping[str, Any],
        *,
        finished: bool,
        verdict: Verdict | None,
        is_temporary: bool,
    ) -> None:
        archive, outcomes = self._member.archive, self._member.acks.outcomes
        survey, unstored, gone = None, {}, {}
        costs: list[Cost] = []
        locked: list[str] = []
        counts = {outcome.value: number for outcome, number in outcomes.items()}
        refused = counts_under(stats, "frontier/refused")
        with contextlib.suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(_ANSWER_SECONDS):
                survey, totals, costs = await asyncio.gather(
                    self._frontier.survey(), self._log.totals(), leading_costs(self._frontier)
                )
                counts, refused = counts_under(totals, "outcome"), refused_links(survey, totals)
                if any(cause.startswith("locked-out") for cause in survey.under("parked-hosts")):
                    locked = await locked_hosts(self._frontier, _LOCKED_HOSTS_SHOWN)
                gone = await self._counts.gone_pages()
                unstored = await archive.catalog.unsealed() if archive else {}
        is_kept = not is_temporary or self._frontier.config.warc_store
        summary = Summary(
            failed_seeds=await self._failed_seeds() if survey else [],
            crawl=self._frontier.keys.name,
            finished=finished,
            verdict=verdict,
            seconds=time.monotonic() - self._began,
            pages=sum(outcomes[outcome] for outcome in SUCCESSES),
            outcomes=counts,
            refused=refused,
            costs=costs,
            locked_hosts=locked,
            gone=gone,
            survey=survey,
            is_temporary=is_temporary,
            archive=archive.location if archive and is_kept else None,
            stored_files=archive.stored_files if archive else 0,
            stored_bytes=archive.stored_bytes if archive else 0,
            unstored_files=len(unstored),
        )
        self._console.say(summary.text())

    async def why_nothing_was_fetched(self) -> str | None:
        """None if any worker of the crawl ever got a page."""
        totals = await self._log.totals()
        pages = SUCCESSES | RENDER_FAILURES  # one that was rendered in part is handed on too
        if not totals or any(totals.get(f"outcome/{outcome}") for outcome in pages):
            return None
        events = await self._log.read(limit=20)
        last = next((e for e in reversed(events) if e["outcome"] != Outcome.ROBOTS_FETCHED), None)
        if last is None:
            return None
        cause = ", ".join(str(last[name]) for name in ("status", "detail") if name in last)
        cure = _CURES.get(last["outcome"], "check that the address opens in a browser")
        return printable(
            f"No seed could be fetched. {last['url']} ended in {last['outcome']}"
            f"{f' ({cause})' if cause else ''}; {cure}."
        )

    async def _failed_seeds(self) -> list[str]:
        seeds = self._seeds.kept if self._seeds else {}
        with contextlib.suppress(Unavailable, TimeoutError):
            if seeds is not None:
                async with asyncio.timeout(_ANSWER_SECONDS):
                    failed = await failed_seeds(self._frontier, seeds.values())
                lines = [printable(f"{each.url} gave no page: {each.reason}") for each in failed]
                more = f"and {len(lines) - _SEEDS_SHOWN:,} more, which `{_LIST_SEEDS}` lists"
                return lines if len(lines) <= _SEEDS_SHOWN else [*lines[:_SEEDS_SHOWN], more]
        return [f"`{_LIST_SEEDS}` lists any that gave no page"]

    async def _tell(self) -> None:
        line = await self._line()
        (self._console.show if self._console.is_live else self._console.say)(line)

    async def _line(self) -> str:
        survey = await self._frontier.survey(due_by=self._member.due_by)
        now, samples, report = time.monotonic(), self._samples, self._member.report()
        pages = self._counts.visits(survey)
        while len(samples) > 1 and now - samples[1][0] >= _RATE_SECONDS:
            samples.popleft()
        rate = (pages - samples[0][1]) / (now - samples[0][0]) if samples else 0.0
        samples.append((now, pages))
        loaded = self._seeds.counts.total() if self._seeds and self._seeds.loading else None
        return progress_line(
            survey,
            pages,
            rate,
            starved=report.starved_share > 0.5,
            trouble=report.trouble or report.notice,
            seeds=loaded,
        )


_SEED_NOTES = {"known": "known already", "bad": "left out"}
