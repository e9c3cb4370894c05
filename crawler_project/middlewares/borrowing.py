"""Gets a turn for a download that bypasses the scheduler, as those of the files pipeline do."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial

from scrapy import Request
from scrapy.exceptions import IgnoreRequest

from crawler_project.errors import CannotFetch
from crawler_project.frontier.messages import UrlLease
from crawler_project.policy.urls import BadUrl, Url
from crawler_project.scheduler.frontier_requests import frontier_request, share_proxy
from crawler_project.scheduler.issuer_requests import UNASKED
from crawler_project.scheduler.leased_request import LeasedRequest
from crawler_project.scheduler.local_requests import WEB, check_scheme, refusal_count
from crawler_project.scheduler.scheduler import FrontierScheduler
from crawler_project.scheduler.subrequests import FETCHES
from crawler_project.worker.shutdown import Stopping

# The request whose middlewares are running in this task. Weak, because every task, timer and
# socket that starts here copies the context, and would keep the page's body alive.
current: ContextVar[Callable[[], LeasedRequest | None]] = ContextVar(
    "current", default=lambda: None
)


async def borrow(scheduler: FrontierScheduler, request: Request) -> LeasedRequest | None:
    """None for a request that needs no turn. Raises IgnoreRequest if none will come soon."""
    try:
        if not request.url.startswith(WEB):
            check_scheme(request, from_web=False)
            return None
        # A middleware that downloads something first would wait for the turn its request holds.
        if (outer := current.get()()) and not outer.is_clearing:
            outer.fetch.release_unused()
        fetch_robots = partial(_fetch_robots, scheduler, request)
        fetch = await scheduler.worker.borrow(
            request.url, fetch_robots, unasked=UNASKED in request.meta
        )
        request.meta.get(FETCHES, []).append(fetch)
        return scheduler.track(request, fetch)
    except (BadUrl, CannotFetch, Stopping) as error:
        if isinstance(error, BadUrl):
            scheduler.worker.acks.tally(refusal_count(scheduler.crawler, request))
        raise IgnoreRequest(str(error)) from None


async def _fetch_robots(
    scheduler: FrontierScheduler, waiting: Request, lease: UrlLease
) -> Url | None:
    worker, request = scheduler.worker, frontier_request(lease, scheduler.spider)
    share_proxy(waiting, request)
    fetch = scheduler.track(request, worker.borrowed_fetch(lease)).fetch
    with contextlib.suppress(Exception):  # the fetch has the outcome, whatever it is
        await scheduler.crawler.engine.download_async(request)
    worker.check_borrowing()
    return fetch.next_robots_hop()
