"""The Scrapy scheduler. Its methods must not wait, so a `Worker` does the talking to Redis."""

from __future__ import annotations

import asyncio
import logging
import secrets
from typing import Self
from weakref import WeakKeyDictionary

from redis.exceptions import ResponseError
from scrapy import Request, Spider, signals
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider
from scrapy.http import Response
from scrapy.utils.defer import deferred_from_coro
from twisted.internet.defer import Deferred
from twisted.python.failure import Failure
from xxhash import xxh3_64_digest

from crawler_project.addon import Addon
from crawler_project.errors import SetupError
from crawler_project.fetch.handler import DownloadHandler
from crawler_project.items import Outcome, Page
from crawler_project.policy.priority import importance_factor
from crawler_project.policy.urls import BadUrl
from crawler_project.scheduler.connection import Unavailable
from crawler_project.scheduler.engine_hook import EngineHook, exit_with_error, silence
from crawler_project.scheduler.messages import Entry
from crawler_project.scheduler.stored_requests import (
    UnstorableRequest,
    pack_request,
    unpack_request,
)
from crawler_project.worker.console import Console
from crawler_project.worker.redirects import Chain
from crawler_project.worker.seeding import seed_entry
from crawler_project.worker.visit import Visit
from crawler_project.worker.worker import Assignment, Worker

logger = logging.getLogger(__name__)

# The crawler sees to the redirects and retries of the URLs that it chose.
_OWN_META = {
    "dont_redirect": True,
    "dont_retry": True,
    "handle_httpstatus_all": True,
    "verbatim_url": True,  # Scrapy would escape some characters that browsers send as they are
}


class FrontierScheduler(BaseScheduler):
    worker: Worker

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        # By identity, and not in `meta`, which redirects and spiders copy to other requests.
        self._visits: dict[Request, Visit] = {}
        self.pages: WeakKeyDictionary[Page, Visit] = WeakKeyDictionary()
        self._is_open = False
        self._failure: str | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    @classmethod
    def of(cls, crawler: Crawler) -> FrontierScheduler:
        scheduler = crawler.engine.scheduler
        assert isinstance(scheduler, FrontierScheduler)
        return scheduler

    def visit_of(self, request: Request | None) -> Visit | None:
        return self._visits.get(request) if request else None

    def open(self, spider: Spider) -> Deferred[None]:
        self._spider = spider
        return deferred_from_coro(self._open())

    def close(self, reason: str) -> Deferred[None]:
        return deferred_from_coro(self._close(reason))

    def has_pending_requests(self) -> bool:
        return self._is_open and self.worker.has_work

    def enqueue_request(self, request: Request) -> bool:
        """True says that the request is on its way to the frontier, which may know it already."""
        if not self._is_open:
            return False
        try:
            self.worker.settler.add([self._entry(request)])
        except (BadUrl, UnstorableRequest) as error:
            logger.error("%s cannot enter the frontier: %s", request, error)
            self._crawler.stats.inc_value("frontier/refused/unstorable")
            return False
        self._crawler.stats.inc_value("scheduler/enqueued")
        return True

    def next_request(self) -> Request | None:
        while self._is_open and (visit := self.worker.next_visit()):
            try:
                request = self._request(visit)
            except (ValueError, ImportError, NameError) as error:
                logger.error("The request for %s cannot be made: %s", visit.lease.url, error)
                visit.skip(Outcome.PROCESSING_ERROR, str(error))
                self.worker.finish(visit)
                continue
            self._visits[request] = visit
            self._crawler.stats.inc_value("scheduler/dequeued")
            return request
        return None

    # What the worker asks of its engine.

    def is_full(self) -> bool:
        return self._crawler.engine.scraper.slot is None or self._crawler.engine.needs_backout()

    def is_closing(self) -> bool:
        return self._hook.is_closing

    def wake(self) -> None:
        self._hook.wake()

    def cut_downloads(self) -> None:
        DownloadHandler.cut_downloads(self._crawler)

    def fail(self, error: BaseException) -> None:
        if isinstance(error, ResponseError) and "VANISHED" in str(error):
            self._failure = (
                "The crawl is gone from Redis: it was reset, or Redis restarted without its data; "
                "start it again with its seeds."
            )
        else:
            foreseen = isinstance(error, SetupError)
            logger.error("The worker stops: %s", error, exc_info=None if foreseen else error)
            self._failure = str(error) if foreseen else f"The worker stopped on {error!r}."
        self._closing = asyncio.ensure_future(
            self._crawler.engine.close_spider_async(reason="error")
        )

    async def _open(self) -> None:
        crawler = self._crawler
        self._console = Console(crawler.settings)
        try:
            self._hook = EngineHook(crawler)
            addon = crawler.get_addon(Addon)
            if addon is None:
                raise SetupError(
                    'The scheduler needs its add-on; set ADDONS = {"crawler_project.Addon": 0}.'
                )
            config = addon.checked_config()
            name = config.crawl_name or addon.crawl_name(self._spider.name)
            assign = getattr(self._spider, "frontier_assignment", None)
            assignment = assign(name, config) if assign else Assignment(crawl=name, scope="all")
            self.worker = await Worker.open(config, assignment, self, self._console, crawler.stats)
        except SetupError as error:
            self._refuse_to_start(str(error))
        except Unavailable as error:
            self._refuse_to_start(f"Redis went away ({error}); check REDIS_URL, and start again.")
        else:
            self._is_open = True
            self._hook.when_done(self._on_done)
            crawler.signals.connect(self._on_error, signals.spider_error)
            crawler.signals.connect(self._on_error, signals.item_error)
            crawler.signals.connect(self.worker.leaser.poke, signals.engine_started)

    def _refuse_to_start(self, message: str) -> None:
        def close() -> None:
            raise CloseSpider("setup-error")

        # Nothing hears of this run, so that feed exports leave their files as they are.
        for signal in (signals.spider_opened, signals.spider_closed, signals.engine_stopped):
            silence(self._crawler, signal)
        self._crawler.signals.connect(close, signals.spider_opened, weak=False)
        self._console.log(f"Error: {message}")
        exit_with_error(self._crawler, message)

    async def _close(self, reason: str) -> None:
        if not self._is_open:
            return
        self._is_open = False
        failure = await self.worker.close(finished=reason == "finished") or self._failure
        if failure:
            self._console.log(f"Error: {failure}")
            exit_with_error(self._crawler, failure)

    def _on_done(self, request: Request) -> None:
        if visit := self._visits.pop(request, None):
            self.worker.finish(visit)

    def _on_error(self, failure: Failure, response: Response | Failure | None) -> None:
        visit = self.visit_of(getattr(response, "request", None))
        if visit and isinstance(failure.value, Unavailable):
            visit.go_back()
        elif visit and not visit.written:
            visit.skip(Outcome.PROCESSING_ERROR, repr(failure.value))

    def _entry(self, request: Request) -> Entry:
        address = self.worker.context.normaliser.exact(request.url)
        payload = pack_request(request, self._spider)
        identity = self._crawler.request_fingerprinter.fingerprint(request)
        is_start = bool(request.meta.get("is_start_request"))
        if request.dont_filter:
            identity = payload if is_start else secrets.token_bytes(16)
        return Entry(
            address,
            importance_factor(request.priority),
            kind="request",
            depth=request.meta.get("depth", 0),
            key=xxh3_64_digest(identity),
            payload=payload,
            seed=is_start and "redirect_times" not in request.meta,
            trusted=is_start and seed_entry(address).trusted,
            any_scope=True,
        )

    def _request(self, visit: Visit) -> Request:
        lease = visit.lease
        if lease.kind == "request":
            return unpack_request(lease.payload or b"", self._spider)
        meta = _OWN_META | {"depth": lease.depth, "dont_merge_cookies": True}
        request = Request(lease.url, errback=_named_already, meta=meta, dont_filter=True)
        if visit.is_page:
            request.callback = getattr(self._spider, "frontier_response", None)
            if lease.payload and (cookies := Chain.of(lease).cookie_header(lease.address.host)):
                request.headers[b"Cookie"] = cookies
        return request


def _named_already(failure: Failure) -> None:
    """A failed download has its outcome in the crawl log, and needs no traceback."""
