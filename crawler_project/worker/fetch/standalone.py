"""The stages of a fetch for a process that has no frontier, such as `scrapy shell`."""

from __future__ import annotations

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import cache

from crawler_project.config import Config, Scope
from crawler_project.fetch.plan import FetchPlan
from crawler_project.frontier.locator import Locator
from crawler_project.frontier.messages import Entry, UrlLease, local_lease
from crawler_project.items import Exchange, Page
from crawler_project.parse.robots.file import RobotsFile
from crawler_project.parse.robots.rules import RobotsRules
from crawler_project.parse.setting_kinds import Slot
from crawler_project.policy.domains import SuffixList, bundled_suffix_text
from crawler_project.policy.outcomes import outcome_of
from crawler_project.policy.urls import Normaliser, Url, exact_address
from crawler_project.values import changed
from crawler_project.worker.fetch import robots
from crawler_project.worker.fetch.checks import AddressCheck, Checks, Exclusions, RobotsCheck
from crawler_project.worker.fetch.credentials import Credentials
from crawler_project.worker.fetch.links import LinkHooks
from crawler_project.worker.fetch.page_state import PageState
from crawler_project.worker.fetch.parsing import ResponseParser
from crawler_project.worker.fetch.plans import plan_for
from crawler_project.worker.fetch.results import Checked, Downloaded, Ended, Parsed, Results
from crawler_project.worker.tasks import sleep_until


class Standalone:
    """Checks as a crawl does, and keeps each host's pause on a clock of its own.

    `fetch_robots` downloads one hop of a robots.txt, by a plan from `plan`.
    """

    def __init__(
        self, config: Config, fetch_robots: Callable[[Url], Awaitable[Exchange | Ended]] | None
    ) -> None:
        self._config, self._fetch_robots = config, fetch_robots
        self._robots: dict[str, asyncio.Task[RobotsFile | Ended]] = {}  # by origin
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._ended_at: defaultdict[str, float] = defaultdict(lambda: -math.inf)
        self._crawl_delays: dict[str, float] = {}
        self.credentials = Credentials(config)
        self.checks = Checks([self._check_robots] if fetch_robots else [], AddressCheck(config))

    async def plan(
        self, lease: UrlLease, *, proxied: bool, max_bytes: int | None
    ) -> FetchPlan | Ended:
        """Waits for the host's turn, which lasts until `release`."""
        config, host = self._config, lease.address.host

        async def wait_for_turn(ip: str | None) -> float:
            await self._turns[host].acquire()
            delay = config.download_slots.get(host, Slot()).delay
            pause = config.politeness_delay if delay is None else delay
            pause = max(pause, self._crawl_delays.get(host, 0))
            await sleep_until(self._ended_at[host] + pause)
            return math.inf

        checked = await self.checks.run(lease, wait_for_turn, proxied=proxied, may_requeue=False)
        if not isinstance(checked, Checked):
            assert isinstance(checked, Ended)
            return checked
        lease = changed(lease, deadline=time.monotonic() + config.lease_seconds)
        secrets = self.credentials.headers_for(lease.address)
        return plan_for(
            lease, checked, config, lambda exchange: None, max_bytes=max_bytes, credentials=secrets
        )

    def release(self, host: str) -> None:
        self._ended_at[host] = time.monotonic()
        self._turns[host].release()

    async def _check_robots(self, lease: UrlLease) -> Ended | None:
        address, exempt = lease.address, self._config.robotstxt_exempt_hosts
        if address.host in exempt:
            return None
        if address.origin not in self._robots:
            self._robots[address.origin] = asyncio.create_task(self._read_robots(address))
        file = await asyncio.shield(self._robots[address.origin])
        if isinstance(file, Ended):
            self._robots.pop(address.origin, None)  # the next request asks again
            return file
        self._crawl_delays[address.host] = file.crawl_delay_seconds

        async def rules_of(lease: UrlLease) -> RobotsRules:
            return RobotsRules(file.rules)

        verdict = await RobotsCheck(rules_of, exempt).check(lease)
        return verdict if isinstance(verdict, Ended) else None

    async def _read_robots(self, address: Url) -> RobotsFile | Ended:
        assert self._fetch_robots
        url, hops = exact_address(f"{address.origin}/robots.txt"), 0
        while isinstance(answer := await self._fetch_robots(url), Exchange):
            if target := robots.next_hop(Normaliser(), answer, hops):
                url, hops = target, hops + 1
            elif file := await robots.read_answer(answer, self._config.robots_agent):
                return file
            else:
                cause = answer.detail if answer.problem else f"status {answer.status}"
                return Ended(outcome_of(answer), f"{url.url} cannot be fetched ({cause})")
        return answer


async def parse_alone(
    exchange: Exchange, depth: int, config: Config, hooks: LinkHooks, *, follow_sitemaps: bool
) -> tuple[Parsed, Page | None]:
    """A sitemap's URLs are among the result's `entries`."""
    listed: list[Entry] = []

    async def add(entries: Sequence[Entry]) -> None:
        listed.extend(entries)

    parser = ResponseParser(
        config, _locator(), "all", hooks, Exclusions(), add, follow_sitemaps=follow_sitemaps
    )
    lease = local_lease(exact_address(exchange.url), "page", depth=depth)
    downloaded = Downloaded.of(exchange, time.time(), config, lease)
    parsed, page = await parser.parse(Results(lease, PageState(), downloaded=downloaded))
    return changed(parsed, entries=[*listed, *parsed.entries]), page


class LocalScope:
    """Judges as a new crawl from the same seeds would. A crawl asks `lua/lib/scope.lua`."""

    def __init__(self, scope: Scope | None, seeds: Iterable[Url]) -> None:
        self._scope = scope
        self._sites = set(map(self._site_of, seeds))

    def add(self, seed: Url) -> None:
        self._sites.add(self._site_of(seed))

    def __contains__(self, address: Url) -> bool:
        site = self._site_of(address)
        folders = (site[: at + 1] for at, letter in enumerate(site) if letter == "/")
        return not self._sites.isdisjoint((site, *folders))

    def _site_of(self, address: Url) -> str:
        if self._scope == "prefix":
            return f"{address.host}{address.path.partition('?')[0].rpartition('/')[0]}/"
        if self._scope == "all":
            return ""
        return address.host if self._scope == "host" else _locator().domain(address.host)


@cache
def _locator() -> Locator:
    return Locator(SuffixList(bundled_suffix_text()), 1, "host")
