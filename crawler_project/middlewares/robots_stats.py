"""The `robotstxt/*` stats, log line and `robots_parsed` signal, as Scrapy gives them."""

from __future__ import annotations

import logging

from pydispatch.dispatcher import getAllReceivers
from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.utils.misc import build_from_crawler, load_object

from crawler_project.items import Outcome
from crawler_project.worker.fetch.fetch import Fetch
from crawler_project.worker.fetch.robots import origin_of

logger = logging.getLogger(__name__)


async def count_answer(
    crawler: Crawler, fetch: Fetch, request: Request, response: Response
) -> None:
    """For a robots fetch. A chain of redirects counts once, at its end."""
    if fetch.next_robots_hop():
        return
    for name in ("request_count", "response_count", f"response_status_count/{response.status}"):
        crawler.stats.inc_value(f"robotstxt/{name}")
    if any(getAllReceivers(crawler, signals.robots_parsed)):  # or the parsing would be wasted
        parser_class = load_object(crawler.settings["ROBOTSTXT_PARSER"])
        await crawler.signals.send_catch_log_async(
            signals.robots_parsed,
            robotparser=build_from_crawler(parser_class, crawler, response.body),
            request=request.replace(url=origin_of(fetch.lease).url),
        )


def count_failure(crawler: Crawler, fetch: Fetch, request: Request, exception: Exception) -> None:
    """For any fetch."""
    if fetch.results.outcome is Outcome.ROBOTS_DENIED:
        logger.debug("Forbidden by robots.txt: %s", request)
        crawler.stats.inc_value("robotstxt/forbidden")
    elif fetch.lease.kind == "robots" and not isinstance(exception, IgnoreRequest):
        crawler.stats.inc_value("robotstxt/request_count")
        crawler.stats.inc_value(f"robotstxt/exception_count/{type(exception)}")
