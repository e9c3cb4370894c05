"""The last step before a download: clearance from the IP address's clock, and then the release.

The host's own clock was consulted by the lease.
"""

from __future__ import annotations

import asyncio
import logging
import time
from functools import partial

from scrapy import Request
from scrapy.exceptions import CannotResolveHostError, IgnoreRequest
from scrapy.http import Response

from crawler_project.fetch.plan import FetchFailed, FetchPlan, TurnMissed, plans
from crawler_project.items import Exchange, Outcome
from crawler_project.middlewares.base import SchedulerPart, leave
from crawler_project.parse.listing_text import MAX_LISTING_BYTES
from crawler_project.scheduler.connection import Unavailable
from crawler_project.worker import robots
from crawler_project.worker.visit import Visit

logger = logging.getLogger(__name__)

# Kept free at the end of a lease, for closing the socket.
_LEASE_END_SECONDS = 0.05
_BUDGET_WAIT_SECONDS = 0.25


class PolitenessMiddleware(SchedulerPart):
    async def process_request(self, request: Request) -> None:
        visit = self.scheduler.visit_of(request)
        if visit is None:
            return  # without a plan, the download handler refuses it
        try:
            start_by = await self._wait_for_clearance(visit)
        except Unavailable:
            visit.go_back()
            start_by = None
        if start_by is None:
            leave(request)
        plans[request] = self._plan(request, visit, start_by)

    def process_response(self, request: Request, response: Response) -> Response:
        visit = self.scheduler.visit_of(request)
        if visit and visit.put_back:
            leave(request)
        if visit and visit.exchange is None:
            # Another middleware made the response, perhaps by asking the host its own way.
            self.scheduler.worker.release(visit, _exchange_of(request, response))
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        visit = self.scheduler.visit_of(request)
        if visit is None:
            return
        if isinstance(exception, TurnMissed):
            self.scheduler.worker.leaser.slow_down()
            self.crawler.stats.inc_value("frontier/turns_missed")
        if isinstance(exception, TurnMissed | Unavailable):
            visit.go_back()
        if visit.put_back:
            leave(request)
        if not isinstance(exception, IgnoreRequest | FetchFailed | CannotResolveHostError):
            if visit.exchange is None:
                visit.skip(Outcome.PROCESSING_ERROR, repr(exception))
            if visit.exchange is None and visit.lease.kind != "request":
                logger.error("A middleware failed on %s", request, exc_info=exception)

    async def _wait_for_clearance(self, visit: Visit) -> float | None:
        """The time by which the download must begin, or None if the URL goes back."""
        context, lease = self.context, visit.lease
        if context.budget.applies_to(lease) and await context.budget.ask(lease) != "yes":
            visit.go_back(_BUDGET_WAIT_SECONDS)
            return None
        last_start = lease.deadline - context.config.download_timeout - _LEASE_END_SECONDS
        if context.stopping or time.monotonic() > last_start:
            visit.go_back()
            return None
        clearance = await context.frontier.clear(lease, visit.address or lease.address.host)
        if not clearance.granted:
            visit.go_back(clearance.wait_seconds, ticket=clearance.ticket)
            return None
        while (early := clearance.start_at - time.monotonic()) > 0:
            await asyncio.sleep(early)
        return min(clearance.void_at, last_start)

    def _plan(self, request: Request, visit: Visit, start_by: float) -> FetchPlan:
        lease = visit.lease
        max_bytes = request.meta.get("download_maxsize", self.context.config.download_maxsize)
        may_be_listing = lease.kind == "listing" or (lease.kind == "page" and lease.seed)
        return FetchPlan(
            address=visit.address,
            start_by=start_by,
            finish_by=lease.deadline - _LEASE_END_SECONDS,
            any_type=not visit.is_page,
            max_bytes=robots.DOWNLOAD_BYTES if lease.kind == "robots" else max_bytes,
            listing_bytes=MAX_LISTING_BYTES if may_be_listing else 0,
            on_end=partial(self._on_end, visit),
            lenient=lease.kind != "request",
        )

    def _on_end(self, visit: Visit, exchange: Exchange) -> None:
        if exchange.problem is Outcome.CONNECT_FAILED and visit.address:
            self.context.dns.connection_failed(visit.lease.address.host, visit.address)
        self.scheduler.worker.release(visit, exchange)


def _exchange_of(request: Request, response: Response) -> Exchange:
    headers = [(name, value) for name, values in response.headers.items() for value in values]
    return Exchange(
        url=request.url,
        method=request.method,
        request_head=f"{request.method} {request.url} HTTP/1.1\r\n\r\n".encode(),
        status=response.status,
        status_line=b"HTTP/1.1 %d " % response.status,
        headers=tuple(headers),
        raw_body=response.body,
        body=response.body,
        detail="made by a downloader middleware",
    )
