"""What our downloader middlewares have in common."""

from __future__ import annotations

from functools import cached_property
from typing import NoReturn, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest

from crawler_project.items import Outcome
from crawler_project.scheduler.scheduler import FrontierScheduler
from crawler_project.worker.context import Context
from crawler_project.worker.visit import Visit


class SchedulerPart:
    """A Scrapy component that works on the scheduler's visits."""

    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    @cached_property
    def scheduler(self) -> FrontierScheduler:
        return FrontierScheduler.of(self.crawler)

    @cached_property
    def context(self) -> Context:
        return self.scheduler.worker.context


def refuse(visit: Visit, outcome: Outcome, detail: str = "") -> NoReturn:
    """End a visit for good, with no request sent."""
    visit.skip(outcome, detail)
    raise IgnoreRequest(f"{outcome}: {detail}" if detail else outcome.value)


def leave(request: Request) -> NoReturn:
    """Take a request out of Scrapy's hands without telling its spider: this is not its end."""
    request.errback = None
    raise IgnoreRequest("the request is back in the frontier")
