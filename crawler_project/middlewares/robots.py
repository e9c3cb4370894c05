"""Applies exclusions, robots.txt and learned traps, as they stand when a URL is leased."""

from __future__ import annotations

import contextlib
import logging
import weakref
from functools import lru_cache

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from crawler_project.frontier.messages import UrlLease
from crawler_project.items import Outcome
from crawler_project.middlewares.borrowing import current
from crawler_project.middlewares.refusing import drop, refuse
from crawler_project.policy.outcomes import HOST_FAILURES
from crawler_project.scheduler.addon_base import is_frontier_spider
from crawler_project.scheduler.frontier_requests import is_cached_failure, share_proxy
from crawler_project.scheduler.scheduler import SchedulerPart
from crawler_project.scheduler.stored_requests import unpack_request
from crawler_project.worker.fetch.results import Results
from crawler_project.worker.fetch.robots import origin_of

logger = logging.getLogger(__name__)


class RobotsMiddleware(SchedulerPart):
    """The frontier fetches each robots.txt before any page of its origin, in the host's turn."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._is_ordinary_spider = not is_frontier_spider(crawler.spider)
        self._cached_failures: set[str] = set()  # of robots.txt, which would otherwise never pass
        self._warn_once = lru_cache(maxsize=4096)(lambda text: logger.warning("%s", text))

    async def process_request(self, request: Request) -> None:
        leased = self.scheduler.leased(request)
        if leased is None:
            return
        current.set(weakref.ref(leased))
        fetch = leased.fetch
        if request.url in self._cached_failures:
            request.meta["dont_cache"] = True
        if not await fetch.check_rules():
            refuse(request, fetch.results)
        if fetch.lease.kind == "robots" and self._is_ordinary_spider and not fetch.borrowed:
            await self._use_proxy_of_waiting_request(fetch.lease, request)

    def process_response(self, request: Request, response: Response) -> Response:
        fetch = self.scheduler.fetch_of(request)
        if fetch and fetch.lease.kind == "robots":
            if is_cached_failure(response):
                self._cached_failures.add(request.url)
            else:
                self._report_trouble(fetch.results)
            drop(request)
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        fetch = self.scheduler.fetch_of(request)
        if fetch and fetch.lease.kind == "robots":
            self._report_trouble(fetch.results)

    async def _use_proxy_of_waiting_request(self, lease: UrlLease, robots: Request) -> None:
        if payload := await self.scheduler.worker.frontier.next_request(origin_of(lease)):
            with contextlib.suppress(Exception):  # which that request reports in its own turn
                share_proxy(unpack_request(payload, self.scheduler.spider), robots)

    def _report_trouble(self, results: Results) -> None:
        """Errbacks tell of it only at the end of the job, and without the details."""
        if not self._is_ordinary_spider:
            return
        origin, outcome = results.lease.address.origin, results.outcome
        if outcome is Outcome.ADDRESS_REFUSED:
            cure = "allow its network with CRAWL_ALLOWED_NETWORKS"
            self._warn_once(f"{origin} is not contacted: {results.detail}; {cure}.")
        elif outcome in HOST_FAILURES:
            detail = results.exchange.detail if results.exchange else ""
            cause = f"{outcome}: {detail}" if detail else outcome
            self._warn_once(
                f"The robots.txt of {origin} cannot be fetched ({cause}). Its requests wait, and "
                "fail if that lasts."
            )
