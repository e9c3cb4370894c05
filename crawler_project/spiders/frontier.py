"""The spider that follows links through the frontier."""

from __future__ import annotations

import itertools
import re
from collections.abc import AsyncIterator, Iterable, Sequence
from pathlib import Path
from typing import Any

from scrapy import Spider
from scrapy.http import Response
from scrapy.utils.asyncgen import as_async_generator

from crawler_project.config import SCOPES, Config, Scope
from crawler_project.errors import SetupError
from crawler_project.items import Link, Page
from crawler_project.parse.seeds import read_seeds
from crawler_project.policy.urls import Normaliser
from crawler_project.scheduler.scheduler import FrontierScheduler
from crawler_project.worker.links import LinkHooks
from crawler_project.worker.seeding import SeedLoader
from crawler_project.worker.worker import Assignment


class FrontierSpider(Spider):
    """Crawls from `seeds` within `scope`, and yields a `Page` for each new or changed page.

    Every attribute can also be given as a spider argument: `-a scope=host`.
    """

    #: Addresses, or files of them. One string may hold several addresses, with commas between.
    seeds: str | Path | Sequence[str | Path] = ()
    #: "domain" (for a new crawl, the default), "host", "prefix" or "all".
    scope: Scope | None = None
    #: Regular expressions. A link must match one of `allow`, if there are any, and none of `deny`.
    allow: str | Sequence[str] = ()
    deny: str | Sequence[str] = ()
    #: Whether to read the sitemaps in robots.txt and the feeds that pages name.
    follow_listings: bool | str = True

    def should_follow(self, link: Link) -> bool:
        """Asked for each link, redirect and sitemap entry that the other rules let through."""
        return True

    def link_priority(self, link: Link, page: Page) -> float:
        """Higher goes sooner. As with a request's priority, 0 changes nothing."""
        return 0

    def parse_page(self, page: Page, response: Response) -> Any:
        """Yield items or requests of your own. Called for each new or changed page."""
        return None

    async def start(self) -> AsyncIterator[Any]:
        """Seeds go straight to Redis, so there are no start requests unless you add some."""
        nothing: tuple[Any, ...] = ()
        for request in nothing:
            yield request

    def frontier_assignment(self, crawl: str, config: Config) -> Assignment:
        """Called by the scheduler as it opens. Raises SetupError."""
        if self.scope is not None and self.scope not in SCOPES:
            raise SetupError(f"scope is {self.scope!r}; make it one of {', '.join(SCOPES)}.")
        normaliser = Normaliser(config.url_strip_parameters)
        sources = [
            read_seeds(str(each), normaliser) for each in _several(self.seeds or self.start_urls)
        ]
        self._allow, self._deny = _compile("allow", self.allow), _compile("deny", self.deny)
        return Assignment(
            crawl=crawl,
            scope=self.scope,
            seeds=SeedLoader(itertools.chain(*sources), config.shape_limits),
            needs_seeds=not config.crawl_continuous and not self._overrides("start"),
            hooks=LinkHooks(
                self._pattern_refusal if self._allow or self._deny else None,
                self.should_follow if self._overrides("should_follow") else None,
                self.link_priority if self._overrides("link_priority") else None,
            ),
            follow_listings=str(self.follow_listings).lower() not in ("false", "0", "no"),
        )

    async def frontier_response(self, response: Response) -> AsyncIterator[Any]:
        """The callback for every URL that the frontier chose."""
        scheduler = FrontierScheduler.of(self.crawler)
        visit = scheduler.visit_of(response.request)
        page = await scheduler.worker.reader.read(visit) if visit else None
        if visit is None or page is None:
            return
        scheduler.pages[page] = visit
        has_news = visit.has_news
        yield page
        if has_news and (results := self.parse_page(page, response)) is not None:
            async for result in as_async_generator(results):
                yield result

    def _overrides(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(FrontierSpider, method)

    def _pattern_refusal(self, url: str) -> str | None:
        if any(pattern.search(url) for pattern in self._deny):
            return "deny"
        is_allowed = not self._allow or any(pattern.search(url) for pattern in self._allow)
        return None if is_allowed else "allow"


def _several(value: str | Path | Iterable[Any]) -> list[Any]:
    return [value] if isinstance(value, str | Path | re.Pattern) else list(value)


def _compile(name: str, patterns: str | Sequence[str]) -> list[re.Pattern[str]]:
    try:
        return [re.compile(pattern) for pattern in _several(patterns) if pattern]
    except re.error as error:
        raise SetupError(
            f"{name} holds {error.pattern!r}, which is no regular expression ({error}); correct it."
        ) from None
