"""All that relies on the insides of Scrapy's engine. Its minor version is pinned for this file."""

from __future__ import annotations

import atexit
import sys
from collections.abc import Callable
from typing import Any

import scrapy
from pydispatch.dispatcher import getAllReceivers, liveReceivers
from scrapy import Request, Spider
from scrapy.crawler import Crawler

from crawler_project.errors import SetupError


class EngineHook:
    def __init__(self, crawler: Crawler) -> None:
        self._slot: Any = getattr(crawler.engine, "_slot", None)
        if not all(hasattr(self._slot, name) for name in ("remove_request", "nextcall", "closing")):
            raise SetupError(
                f"Scrapy {scrapy.__version__} lacks the hook by which pages are acknowledged; "
                "install Scrapy 2.19."
            )

    def when_done(self, callback: Callable[[Request], None]) -> None:
        """No public signal says that a request's callback and pipelines have all finished."""
        remove_request = self._slot.remove_request

        def remove_and_tell(request: Request) -> None:
            try:
                callback(request)
            finally:
                remove_request(request)

        self._slot.remove_request = remove_and_tell

    def wake(self) -> None:
        """An idle engine asks its scheduler only every five seconds."""
        if self._slot.closing is None:
            self._slot.nextcall.schedule()

    @property
    def is_closing(self) -> bool:
        return self._slot.closing is not None


def silence(crawler: Crawler, signal: object) -> None:
    """Scrapy's own `disconnect_all` skips every other receiver: it edits the list it walks."""
    for receiver in list(liveReceivers(getAllReceivers(crawler, signal))):
        crawler.signals.disconnect(receiver, signal)


def exit_with_error(crawler: Crawler, message: str) -> None:
    """End the command non-zero, with `message` as its last line and no traceback.

    Scrapy's commands exit non-zero after an exception, which they print, or when a crawler ends
    without a spider.
    """

    engine: Any = crawler.engine
    after_closing = engine._spider_closed_callback

    def drop_spider(spider: Spider) -> Any:
        crawler.spider = None
        return after_closing(spider)

    engine._spider_closed_callback = drop_spider
    atexit.register(print, f"Error: {message}", file=sys.stderr)
