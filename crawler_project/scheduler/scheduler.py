"""The Scrapy scheduler. Its methods must not wait, so a `Worker` does the talking to Redis."""

from __future__ import annotations

import asyncio
import logging
from collections import deque
from contextlib import ExitStack
from functools import cached_property
from weakref import WeakKeyDictionary

from scrapy import Request, Spider, signals
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.utils.defer import deferred_from_coro
from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from crawler_project.config import Config
from crawler_project.errors import Refused, SetupError, Unavailable
from crawler_project.frontier.shard_check import has_vanished
from crawler_project.items import Outcome, Page
from crawler_project.policy.urls import BadUrl
from crawler_project.scheduler import forms, start_urls
from crawler_project.scheduler.addon_base import AddonBase, Component, is_redis_spider
from crawler_project.scheduler.console import Console
from crawler_project.scheduler.download_handler import HttpDownloader
from crawler_project.scheduler.engine_hook import EngineHook
from crawler_project.scheduler.exits import (
    close_at_once,
    exit_with_error,
    refuse_to_start,
    worker_failed,
)
from crawler_project.scheduler.feeds.outlet import ScrapyOutlet
from crawler_project.scheduler.intake import Intake, Source
from crawler_project.scheduler.jobs import assignment_of
from crawler_project.scheduler.kept_requests import KeptRequests
from crawler_project.scheduler.leased_request import LeasedRequest
from crawler_project.scheduler.local_requests import WEB, LocalRequests, refusal_count
from crawler_project.scheduler.no_item_limits import share_no_item_limits
from crawler_project.scheduler.request_maker import RequestMaker, Unsent
from crawler_project.scheduler.run_end import RunEnd
from crawler_project.scheduler.secret_settings import default_secrets, drop_default_secrets
from crawler_project.scheduler.spider_attributes import AttributeWatch
from crawler_project.worker.fetch.fetch import Fetch
from crawler_project.worker.process.jobs import RunOver
from crawler_project.worker.process.joining import Assignment
from crawler_project.worker.process.tuning import infrequent_collection
from crawler_project.worker.process.worker import Worker

logger = logging.getLogger(__name__)

# A spider that yields requests faster than Redis takes them waits at this many.
MAX_UNSENT = 4096
_REQUESTS_A_TURN = 64


class SchedulerPart(Component):
    """A Scrapy component that works on the scheduler's fetches."""

    @cached_property
    def scheduler(self) -> FrontierScheduler:
        return FrontierScheduler.of(self.crawler)


class FrontierScheduler(Component, BaseScheduler):
    worker: Worker
    spider: Spider

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self.pages: WeakKeyDictionary[Page, Fetch] = WeakKeyDictionary()  # for the pipeline
        # By identity, and not in `meta`, which redirects and spiders copy to other requests.
        self._leased: dict[Request, LeasedRequest] = {}
        self._expected: tuple[Request, Source] | None = None
        self._handed_over: deque[tuple[Request, LeasedRequest]] = deque()
        self.outlet = ScrapyOutlet(crawler, self.fetch_of)
        self._local = LocalRequests(crawler)
        self._default_secrets = default_secrets(crawler.settings)
        self._start_urls: start_urls.StartUrls | None = None
        self._refused: WeakKeyDictionary[Request, Source | None] = WeakKeyDictionary()
        self.has_read_start = False
        self._requests_taken = 0
        self._is_open = False
        self._failure: str | None = None
        self._process_changes = ExitStack()

    @classmethod
    def of(cls, crawler: Crawler) -> FrontierScheduler:
        scheduler = crawler.engine.scheduler
        assert isinstance(scheduler, FrontierScheduler)
        return scheduler

    # What Scrapy asks of a scheduler.

    def open(self, spider: Spider) -> Deferred[None]:
        self.spider = spider
        return deferred_from_coro(self._open())

    def close(self, reason: str) -> Deferred[None]:
        return deferred_from_coro(self._close(reason))

    def has_pending_requests(self) -> bool:
        is_reading = self._start_urls is not None and self._start_urls.busy
        return self._is_open and bool(
            self.worker.has_work or is_reading or self._local.waiting or self._kept.has_unsent
        )

    def enqueue_request(self, request: Request) -> bool:
        """True says that the request is on its way to the frontier, which may know it already."""
        if not self._is_open:
            return False
        expected, self._expected = self._expected, None
        source = expected[1] if expected and expected[0] is request else None
        try:
            if not request.url.startswith(WEB):
                return self._local.add(request, from_web=bool(source and source.parent))
            drop_default_secrets(request, self._default_secrets)
            entry = self._intake.entry(request, source)
        except BadUrl as error:
            logger.error("%s cannot enter the frontier: %s", request, error)
            self.worker.acks.tally(refusal_count(self.crawler, request))
            if self._local.is_new(request):
                self._call_errback(request, error, source)
            return False
        self._kept.add(request, entry, source)
        self.crawler.stats.inc_value("scheduler/enqueued")
        return True

    def next_request(self) -> Request | None:
        if self._handed_over:
            request, leased = self._handed_over.popleft()
            self._leased[request] = leased
            return request
        while self._is_open and (fetch := self.worker.held.take()):
            self._attributes.begin()
            made = self._maker.request_for(fetch, has_read_start=self.has_read_start)
            if isinstance(made, Unsent):
                self._fail_unsent(fetch, *made)
            elif made:
                self.track(made, fetch)
                self.crawler.stats.inc_value("scheduler/dequeued")
                return made
        return self._local.waiting.popleft() if self._local.waiting else None

    # What the middlewares, the pipelines and `FrontierSpider` ask of it.

    def track(self, request: Request, fetch: Fetch) -> LeasedRequest:
        """The fetch is finished when the engine is done with the request."""
        leased = self._leased[request] = LeasedRequest(fetch, request.url)
        forms.hide_passwords(request)
        forms.restore_address(fetch, request)
        return leased

    def leased(self, request: Request | None) -> LeasedRequest | None:
        return self._leased.get(request) if request else None

    def fetch_of(self, request: Request | None) -> Fetch | None:
        leased = self.leased(request)
        return leased.fetch if leased else None

    def expect(self, request: Request, source: Source) -> None:
        """This request is about to be enqueued."""
        self._expected = request, source

    async def make_room(self) -> None:
        """Wait until another request may be enqueued."""
        self._requests_taken += 1
        if self._requests_taken % _REQUESTS_A_TURN == 0:
            await asyncio.sleep(0)  # a busy engine would read `start()` without ever pausing
        while self.worker.unsent_entries >= MAX_UNSENT:
            await asyncio.sleep(0.02)

    # What the worker asks of its engine.

    def is_full(self) -> bool:
        return self.crawler.engine.scraper.slot is None or self.crawler.engine.needs_backout()

    def is_closing(self) -> bool:
        return self._hook.is_closing

    def wake(self) -> None:
        self._hook.wake()

    def close_as(self, reason: str) -> None:
        self._closing = asyncio.ensure_future(self.crawler.engine.close_spider_async(reason=reason))

    def cut_downloads(self) -> None:
        HttpDownloader.of(self.crawler).cut_downloads()

    def fail(self, error: BaseException) -> None:
        if has_vanished(error):
            self._failure = (
                "The crawl is gone from Redis: it was reset, or Redis restarted without its data; "
                "start it again with its seeds."
            )
        else:
            foreseen = isinstance(error, SetupError | RunOver)
            logger.error("The worker stops: %s", error, exc_info=None if foreseen else error)
            self._failure = str(error) if foreseen else f"The worker stopped on {error!r}."
        self.crawler.signals.send_catch_log(worker_failed)
        self._end.has_failed = True
        self.close_as("error")

    async def _open(self) -> None:
        crawler, spider = self.crawler, self.spider
        self._console = Console(crawler.settings)
        try:
            self._hook = EngineHook(crawler)
            config = AddonBase.config_of(crawler)
            assignment = await assignment_of(crawler, config)
            self.worker = await self._open_worker(config, assignment)
        except RunOver as error:
            logger.warning("%s", error)
            self.outlet.keep_earlier_feeds()
            close_at_once(crawler, "finished")
            return
        except (SetupError, Unavailable) as error:
            went_away = f"Redis went away ({error}); check REDIS_URL, and start again."
            message = str(error) if isinstance(error, SetupError) else went_away
            self._console.log(f"Error: {message}", logging.ERROR)
            refuse_to_start(crawler, message)
            return
        self._is_open = True
        self._process_changes.enter_context(infrequent_collection())
        self._intake = Intake(crawler, self.worker.normaliser, config.shape_limits)
        self._kept = KeptRequests(spider, self.worker)
        self._maker = RequestMaker(spider, self.worker, self._kept)
        self._attributes = AttributeWatch(spider)
        self.worker.handover.on_company = self._attributes.check
        self._process_changes.callback(self._console.close)
        self._hook.process_outputs_with_fewer_tasks()
        self._end = RunEnd(crawler, self.worker)
        share_no_item_limits(crawler, self.worker)
        self._hook.when_closing(self._end.name)
        self._hook.when_done(self._on_done)
        self._hook.when_not_answered(self._on_no_response)
        self._hook.when_requested(self._on_request)
        crawler.signals.connect(self._on_error, signals.spider_error)
        crawler.signals.connect(self._on_error, signals.item_error)
        crawler.signals.connect(self.worker.poke, signals.engine_started)
        if config.redis_url and (assignment.seeds or is_redis_spider(spider)):
            self._start_urls = start_urls.StartUrls(spider, self.worker, self._schedule)
            crawler.signals.connect(self._read_start_urls, signals.engine_started)

    async def _open_worker(self, config: Config, assignment: Assignment) -> Worker:
        """Sits out a moving slot or a failover. A Redis that is down raises SetupError."""
        told = False
        while True:
            try:
                return await Worker.open(
                    config, assignment, self, self._console, self.crawler.stats
                )
            except Unavailable as error:
                if not self.crawler.crawling:  # Ctrl-C
                    raise
                if not told:
                    logger.warning("Redis is in trouble (%s); waiting for it.", error)
                told = True
                await asyncio.sleep(0.5)

    def _read_start_urls(self) -> None:
        assert self._start_urls
        if self._is_open:
            self.worker.tasks.start(self._start_urls.read(self.wake))

    async def _close(self, reason: str) -> None:
        if not self._is_open:
            return
        self._is_open = False
        for _, leased in self._handed_over:
            leased.fetch.requeue()
            self._finish(leased.fetch)
        self._kept.send_all()
        if not (self._end.verdict or self.worker.own_close.reason):
            self._attributes.check()
        failure = await self.worker.close(self._end.verdict, has_read_start=self.has_read_start)
        failure = failure or self._failure
        self._process_changes.close()
        if failure:
            self._console.log(f"Error: {failure}", logging.ERROR)
            exit_with_error(self.crawler, failure)
        else:
            self._end.report()

    def _fail_unsent(self, fetch: Fetch, request: Request | None, error: Exception) -> None:
        if request and request.errback:
            self.track(request, fetch)
            fetch.release_unused()  # the errback may download from the same host
            self._hook.call_errback(request, error, self._on_done)
        else:
            self.crawler.stats.inc_value("frontier/set_aside")
            self._finish(fetch)

    def _call_errback(self, request: Request, error: Exception, source: Source | None) -> None:
        if request.errback:
            self._refused[request] = source
            self._hook.call_errback(request, error, self._on_done)

    def _schedule(self, request: Request, source: Source | None) -> None:
        if source:
            self.expect(request, source)
        self.crawler.engine.crawl(request)

    async def _on_request(self, request: Request, parent: Request | None) -> None:
        leased = self.leased(parent)
        source = leased.source if leased else self._refused.get(parent) if parent else None
        if leased and forms.form_of(request) and (exchange := leased.fetch.results.exchange):
            forms.mark_passwords(request, leased.password_inputs, exchange.body)
        if parent:
            forms.mask_referer(request, parent)
        await self.make_room()
        self._schedule(request, source)

    def _on_no_response(self, request: Request, result: Request | Failure) -> bool:
        """Returns whether the engine is to do no more about it."""
        leased = self.leased(request)
        if leased is None:
            return False
        lease = leased.fetch.lease
        if isinstance(result, Failure):
            if request.errback and lease.kind == "request":
                leased.fetch.release_unused()  # the errback may download from the same host
            # Scrapy would start a task only to find nobody to tell, as after every robots.txt.
            return request.errback is None and isinstance(result.value, IgnoreRequest)
        drop_default_secrets(result, self._default_secrets)
        verdict = leased.replace(request, result, self._kept, self.worker.config.retry_times)
        if verdict == "hand-over":
            self._handed_over.append((result, self._leased.pop(request)))
        elif verdict == "schedule":
            self._schedule(result, Source(lease.fetch_id.encode(), lease, is_redirect=True))
        return True

    def _on_done(self, request: Request) -> None:
        if leased := self._leased.pop(request, None):
            if exchange := leased.fetch.results.exchange:
                exchange.secret_fields = forms.secret_fields(request)
            self._finish(leased.fetch)

    def _finish(self, fetch: Fetch) -> None:
        self._kept.finish(fetch)  # first, since it sends the requests that the callback gave
        self.worker.held.finish(fetch)

    def _on_error(self, failure: Failure, response: Response | Failure | None) -> None:
        fetch = self.fetch_of(getattr(response, "request", None))
        if isinstance(failure.value, Refused):
            self.worker.tasks.fail(failure.value)
        if fetch and isinstance(failure.value, Unavailable | Refused):
            fetch.requeue()
        elif fetch and not fetch.results.written:
            fetch.set_outcome(Outcome.PROCESSING_ERROR, repr(failure.value))
