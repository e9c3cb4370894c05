"""Runs a project's own download handler, such as a browser, within the host's turn."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Iterator, MutableMapping
from dataclasses import replace
from typing import Any

from scrapy import Request, exceptions
from scrapy.http import Response
from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object

from crawler_project.fetch.downloader import Downloader, new_exchange
from crawler_project.fetch.plan import FetchFailed, FetchPlan
from crawler_project.fetch.route import ACCEPT_ENCODING
from crawler_project.items import Exchange, Outcome
from crawler_project.scheduler.downloader_hooks import Download
from crawler_project.scheduler.exchanges import Exchanges
from crawler_project.scheduler.overrides import HANDLER, name_of

logger = logging.getLogger(__name__)

# Kept free at the end of a lease, for a handler to hang up or to close its page.
_HANG_UP_SECONDS = 1.0
_PAGE_CALLBACK = "playwright_page_init_callback"
# Without this key in `meta`, these would only pass a request on to Scrapy's default handler.
_META_KEYS = {
    "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler": "playwright",
    "scrapy_impersonate.ImpersonateDownloadHandler": "impersonate",
    "scrapy_impersonate.handler.ImpersonateDownloadHandler": "impersonate",
}
# Any other error counts as a lost connection, after which the host backs off.
_OUTCOMES: dict[type[Exception], Outcome] = {
    exceptions.DownloadTimeoutError: Outcome.TIMEOUT,
    exceptions.DownloadConnectionRefusedError: Outcome.CONNECT_FAILED,
    exceptions.CannotResolveHostError: Outcome.DNS_FAILED,
    exceptions.ResponseDataLossError: Outcome.INCOMPLETE,
    exceptions.DownloadCancelledError: Outcome.TOO_LARGE,
    exceptions.StopDownload: Outcome.IGNORED,
    exceptions.IgnoreRequest: Outcome.IGNORED,
    exceptions.NotSupported: Outcome.PROCESSING_ERROR,
}


def other_handlers(settings: BaseSettings) -> dict[str, str]:
    """The name of each web scheme's handler, if it is not ours."""
    handlers = settings.getwithbase("DOWNLOAD_HANDLERS")
    names = {scheme: name_of(handlers.get(scheme)) for scheme in ("http", "https")}
    return {scheme: name for scheme, name in names.items() if name != HANDLER}


def wants(handler: str, request: Request) -> bool:
    """If not, our own handler downloads it, at the address that the guard has checked."""
    return handler not in _META_KEYS or bool(request.meta.get(_META_KEYS[handler]))


class OtherHandler:
    """Carries out plans with `download`, as far as that can be done from outside a handler.

    `plans` and `downloader` are the crawler's own.
    """

    def __init__(
        self,
        download: Download,
        exchanges: Exchanges,
        plans: MutableMapping[Request, FetchPlan],
        downloader: Downloader,
    ) -> None:
        self._download, self._exchanges = download, exchanges
        self._plans, self._downloader, self._timeouts = plans, downloader, downloader.timeouts
        self._has_warned_of_browser = False

    async def carry_out(self, request: Request, plan: FetchPlan) -> Response:
        plan.check_time()
        self._prepare(request, plan)
        exchange, started = new_exchange(self._exchanges.outgoing(request), plan), time.monotonic()
        # Some handlers pass requests on to the default one, which is ours and needs a plan.
        own: list[Exchange] = []
        self._plans[request] = replace(
            plan, start_by=plan.finish_by, is_called_off=lambda: False, on_end=own.append
        )
        try:
            with self._identified(request, plan):
                response = await self._download_by(request, plan.finish_by)
            if own and own[0].body is response.body and own[0].status == response.status:
                exchange = own[0]
                return response
            exchange.detail = "downloaded by the project's handler"
            return await self._exchanges.judged(request, response, exchange, plan)
        except BaseException as error:
            exchange = own[0] if own and own[0].problem else exchange
            if not exchange.problem:
                known = (outcome for kind, outcome in _OUTCOMES.items() if isinstance(error, kind))
                exchange.problem = next(known, Outcome.CONNECTION_LOST)
                exchange.detail = f"{type(error).__name__}: {error}".partition("\n")[0][:200]
            if plan.lenient and isinstance(error, Exception):
                raise FetchFailed(exchange) from error
            raise
        finally:
            self._plans.pop(request, None)
            # The handler's own figure leaves out such things as starting a browser.
            exchange.seconds = request.meta.get("download_latency", time.monotonic() - started)
            plan.on_end(exchange)

    @contextlib.contextmanager
    def _identified(self, request: Request, plan: FetchPlan) -> Iterator[None]:
        """Only while the handler has it: a redirect or a retry would copy the headers."""
        if plan.credentials and request.meta.get("playwright"):
            plan = replace(plan, credentials=None)
            if not self._has_warned_of_browser:
                self._has_warned_of_browser = True
                logger.warning(
                    "scrapy-playwright gets no credentials, since it would send them on to the "
                    "hosts of redirects and frames; give its context `http_credentials` or cookies."
                )
        added = self._downloader.identify(self._exchanges.outgoing(request), plan)
        own, request.headers = request.headers, request.headers.copy() if added else request.headers
        request.headers.update(added)
        try:
            yield
        finally:
            request.headers = own

    def _prepare(self, request: Request, plan: FetchPlan) -> None:
        request.meta.pop("download_latency", None)
        if plan.sitemap_bytes > plan.max_bytes > 0:
            request.meta["download_maxsize"] = plan.sitemap_bytes
        if self._exchanges.compression:
            request.headers.setdefault(b"Accept-Encoding", ACCEPT_ENCODING)

    async def _download_by(self, request: Request, finish_by: float) -> Response:
        left = finish_by - time.monotonic()
        seconds = left - min(_HANG_UP_SECONDS, left / 4)
        # A task of its own, so that a handler which ignores its cancellation holds up nothing.
        task = asyncio.create_task(self._download_and_tidy(request))
        timeout = asyncio.timeout(seconds)
        try:
            async with timeout:
                self._timeouts.add(timeout)
                return await asyncio.shield(task)
        except TimeoutError:
            if not timeout.expired():
                raise
            raise exceptions.DownloadTimeoutError(
                f"{request.url}: the handler was stopped after {seconds:.1f} s, before the end of "
                "the lease; raise DOWNLOAD_TIMEOUT"
            ) from None
        finally:
            self._timeouts.discard(timeout)
            if task.cancel():
                grace = min(_HANG_UP_SECONDS, finish_by - time.monotonic())
                await asyncio.wait([task], timeout=grace)

    async def _download_and_tidy(self, request: Request) -> Response:
        is_browser = request.meta.get("playwright")
        async with _closing_pages(request) if is_browser else contextlib.nullcontext():
            return await self._download(request)


@contextlib.asynccontextmanager
async def _closing_pages(request: Request) -> AsyncIterator[None]:
    """When scrapy-playwright is cancelled it leaves its page open, and that goes on loading."""
    theirs, pages = request.meta.get(_PAGE_CALLBACK), []

    async def note(page: Any, request: Request) -> None:
        pages.append(page)
        if theirs:
            await load_object(theirs)(page, request)

    request.meta[_PAGE_CALLBACK] = note
    try:
        yield
    except asyncio.CancelledError:
        await asyncio.gather(*(page.close() for page in pages), return_exceptions=True)
        raise
    finally:
        del request.meta[_PAGE_CALLBACK]
        if theirs:
            request.meta[_PAGE_CALLBACK] = theirs
