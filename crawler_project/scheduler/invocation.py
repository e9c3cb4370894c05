"""Which command runs a crawler, and with which arguments. Only the call stack says so."""

from __future__ import annotations

import inspect
import traceback
from collections.abc import Iterator
from types import FrameType
from typing import Any

from scrapy.commands import ScrapyCommand
from scrapy.crawler import Crawler


def is_inspecting(crawler: Crawler) -> bool:
    """Is this `scrapy shell`, or one of `fetch`, `view`, `parse` and `check`?

    The shell sets its crawler up by itself, and the others give the spider a `start` of theirs.
    """
    if getattr(crawler.spidercls.start, "__module__", "").startswith("scrapy.commands."):
        return True
    return any(_frames_in("scrapy.commands.shell"))


def is_crawl_command() -> bool:
    """Is this `scrapy crawl`, and not a program that runs a crawl among other things?"""
    return any(_frames_in("scrapy.commands.crawl"))


def is_starting_crawl_command() -> bool:
    """Is Scrapy making the process of `scrapy crawl` or `runspider`, which has yet to run?"""
    frame = next(_frames_in("scrapy.cmdline"), None)
    return frame is not None and frame.f_locals.get("cmdname") in ("crawl", "runspider")


def running_command() -> ScrapyCommand | None:
    """None in a program that runs crawlers by itself."""
    runners = (frame.f_locals.get("self") for frame in _frames() if frame.f_code.co_name == "run")
    return next((each for each in runners if isinstance(each, ScrapyCommand)), None)


def spider_arguments(crawler: Crawler) -> dict[str, Any]:
    """Scrapy keeps them nowhere but in the call that is setting the crawler up."""
    for frame in _frames_in("scrapy.crawler"):
        names = frame.f_locals
        if frame.f_code.co_name in ("crawl", "crawl_async") and names["self"] is crawler:
            return {**{str(n): arg for n, arg in enumerate(names["args"])}, **names["kwargs"]}
    return {}


def _frames() -> Iterator[FrameType]:
    """The innermost first."""
    return (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))


def _frames_in(module: str) -> Iterator[FrameType]:
    return (frame for frame in _frames() if frame.f_globals.get("__name__") == module)
