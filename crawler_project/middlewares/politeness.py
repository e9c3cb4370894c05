"""The last step before a download: the checks, and the plan.

The host's own clock was consulted by the lease.
"""

from __future__ import annotations

import logging
from dataclasses import replace
from functools import cached_property

from scrapy import Request
from scrapy.exceptions import CannotResolveHostError, IgnoreRequest
from scrapy.http import Response

from crawler_project.errors import Refused, Unavailable
from crawler_project.fetch.plan import FetchFailed, TurnMissed
from crawler_project.items import Outcome
from crawler_project.middlewares import robots_stats
from crawler_project.middlewares.borrowing import borrow
from crawler_project.middlewares.refusing import drop, refuse
from crawler_project.scheduler.download_handler import HttpDownloader
from crawler_project.scheduler.local_requests import WEB
from crawler_project.scheduler.scheduler import SchedulerPart
from crawler_project.worker.fetch.fetch import Fetch

logger = logging.getLogger(__name__)


class PolitenessMiddleware(SchedulerPart):
    @cached_property
    def _downloader(self) -> HttpDownloader:
        return HttpDownloader.of(self.crawler)

    async def process_request(self, request: Request) -> Request | None:
        # Borrowing comes last, so that what a cache answers waits for no host.
        leased = self.scheduler.leased(request) or await borrow(self.scheduler, request)
        if leased is None:
            return None
        if leased.is_clearing:
            raise IgnoreRequest(f"{request} has had its turn; download a copy of it")
        fetch, url = leased.fetch, request.url
        if url != leased.url and not url.startswith(f"{fetch.lease.address.origin}/"):
            return request.copy()  # a middleware has pointed it at another host
        leased.is_clearing = True
        if not await fetch.check(proxied=bool(request.meta.get("proxy"))):
            if fetch.results.requeued:
                return _wait_again(fetch, request)
            leased.is_clearing = False
            refuse(request, fetch.results)
        if fetch.validators:
            request.headers.update(fetch.validators)
        self._downloader.permit(request, fetch.plan(request.meta.get("download_maxsize")))
        return None

    async def process_response(self, request: Request, response: Response) -> Response | Request:
        fetch = self.scheduler.fetch_of(request)
        if fetch and fetch.results.requeued:
            return _wait_again(fetch, request)
        if request.url.startswith(WEB) and not (fetch and fetch.results.downloaded):
            plan = fetch.plan(request.meta.get("download_maxsize")) if fetch else None
            # Unless it is a cache, the middleware that answered may have asked the host itself.
            if plan and fetch and "cached" in response.flags:
                plan = replace(plan, on_end=fetch.release_unused)
            response, _ = await self._downloader.adopt(request, response, plan)
        if fetch and fetch.lease.kind == "robots":
            await robots_stats.count_answer(self.crawler, fetch, request, response)
        return response

    def process_exception(self, request: Request, exception: Exception) -> Request | None:
        fetch = self.scheduler.fetch_of(request)
        if fetch is None:
            return None
        if isinstance(exception, TurnMissed):
            self.scheduler.worker.note_missed_turn()
        if isinstance(exception, Refused):
            self.scheduler.worker.tasks.fail(exception)
        if isinstance(exception, TurnMissed | Unavailable | Refused):
            fetch.requeue()
        if fetch.results.requeued:
            return _wait_again(fetch, request)
        robots_stats.count_failure(self.crawler, fetch, request, exception)
        is_foreseen = isinstance(exception, IgnoreRequest | FetchFailed | CannotResolveHostError)
        if not (is_foreseen or fetch.results.downloaded or fetch.results.ended):
            fetch.set_outcome(Outcome.PROCESSING_ERROR, repr(exception))
            if fetch.lease.kind != "request":
                logger.error("A middleware failed on %s", request, exc_info=exception)
        return None


def _wait_again(fetch: Fetch, request: Request) -> Request:
    """A URL goes back to its queue. A download that has none starts over, and borrows anew."""
    if not fetch.borrowed or fetch.lease.kind == "robots":
        drop(request)
    return request
