"""The spider that follows links through the frontier."""

from __future__ import annotations

import inspect
import itertools
import re
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.asyncgen import as_async_generator
from scrapy.utils.misc import arg_to_iter, load_object

from crawler_project.config import SCOPES, Config, Scope
from crawler_project.errors import SetupError
from crawler_project.items import Exchange, Link, Page
from crawler_project.parse.seeds.source import BadSeed, Seed, read_seeds
from crawler_project.parse.setting_kinds import FLAG
from crawler_project.policy.outcomes import outcome_of
from crawler_project.policy.urls import Normaliser, exact_address
from crawler_project.scheduler.addon_base import AddonBase
from crawler_project.scheduler.exchanges import header_pairs
from crawler_project.scheduler.invocation import is_inspecting
from crawler_project.scheduler.scheduler import FrontierScheduler
from crawler_project.scheduler.subrequests import download_for, rendered_response
from crawler_project.worker.fetch.links import LinkHooks
from crawler_project.worker.fetch.standalone import LocalScope, parse_alone
from crawler_project.worker.process.joining import Assignment
from crawler_project.worker.process.seeding import SeedLoader

# What Scrapy's spider middlewares put on every request.
_ROUTINE_META = frozenset({"depth", "is_start_request"})
_ROUTINE_HEADERS = frozenset({b"Referer"})
_OWN_CODE = ("should_follow", "link_priority", "parse_page", "start")
_SAID = {"yes": True, "on": True, "no": False, "off": False}
PAGE_EXPORTERS = {
    "csv": "crawler_project.pipelines.exporters.PageCsvExporter",
    "xml": "crawler_project.pipelines.exporters.PageXmlExporter",
}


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
    #: As in Scrapy. It narrows the scope, and does not widen it.
    allowed_domains: str | Sequence[str] = ()
    #: With False, only the seeds and their redirects are fetched.
    follow: bool | str = True
    #: Whether to read the sitemaps in robots.txt and the feeds that pages name.
    follow_listings: bool | str = True
    #: Whether to archive what pages need to be shown: style sheets, scripts, pictures and so on.
    requisites: bool | str = False
    #: Whether to check every known page for changes now, and not when its revisit is due.
    recheck: bool | str = False

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        """It cannot crawl without the add-on, so it brings that along."""
        addons = crawler.settings["ADDONS"]
        has_ours = any(AddonBase in getattr(load_object(each), "__mro__", ()) for each in addons)
        if not (crawler.settings.frozen or has_ours):
            addons["crawler_project.Addon"] = 0
        # As defaults, so that a project's own come first. Scrapy's commands would undo
        # defaults that were set in `update_settings`.
        if not crawler.settings.frozen:
            crawler.settings["FEED_EXPORTERS_BASE"].update(PAGE_EXPORTERS, "default")
        return super().from_crawler(crawler, *args, **kwargs)

    def should_follow(self, link: Link) -> bool:
        """Asked for each link, redirect and sitemap entry that the other rules let through."""
        return True

    def link_priority(self, link: Link, page: Page) -> float:
        """Higher goes sooner. As with a request's priority, 0 changes nothing."""
        return 0

    def parse_page(self, page: Page, response: Response) -> Any:
        """Yield items or requests of your own, for each page that is handed on."""
        return None

    async def start(self) -> AsyncIterator[Any]:
        """Seeds go straight to Redis, so there are no start requests unless you add some."""
        nothing: tuple[Any, ...] = ()
        for request in nothing:
            yield request

    async def parse(self, response: Response) -> AsyncIterator[Any]:
        """Tries the hooks on a response that the frontier did not choose, as in `scrapy parse`."""
        exchange = Exchange(url=response.url, status=response.status)
        exchange.headers = tuple(header_pairs(response))
        exchange.raw_body = exchange.body = response.body
        depth = response.request.meta.get("depth", 0) if response.request else 0
        parsed, page = await parse_alone(
            exchange, depth, self._config, self._hooks(), follow_sitemaps=self._follows_listings
        )
        content = parsed.content
        if page and content and not content.noindex:
            page.fetch_id = ""
            yield page
            async for result in self._own_results(page, response):
                yield result
        elif not parsed.is_sitemap:
            why = parsed.detail or ("noindex" if content else outcome_of(exchange))
            self.logger.warning("A crawl would hand on no page for %s: %s.", response.url, why)
        scope = self._local_scope
        scope.add(exact_address(response.url))  # the user named it, or it lies in the scope
        for n, target in enumerate(content.targets if content else ()):
            priority = content.priorities[n] if content and content.priorities else 0
            if target.address in scope:
                yield Request(target.address.url, priority=round(priority))
        for entry in parsed.entries:
            is_wanted = entry.kind == "page" or parsed.is_sitemap
            if is_wanted and (entry.any_scope or entry.address in scope):
                yield Request(entry.address.url)

    # What the scheduler asks of it.

    def frontier_assignment(self, crawl: str, config: Config) -> Assignment:
        """Raises SetupError."""
        if self.scope is not None and self.scope not in SCOPES:
            raise SetupError(f"scope is {self.scope!r}; make it one of {', '.join(SCOPES)}.")
        seeds, hooks = self._read_seeds(config), self._hooks()
        return Assignment(
            crawl=crawl,
            scope=self.scope,
            seeds=SeedLoader(seeds, config.shape_limits),
            needs_seeds=not config.crawl_continuous and not self._overrides("start"),
            archives=True,
            hooks=hooks,
            follow_sitemaps=self._follows_listings,
            recheck=_flag("recheck", self.recheck),
            spider={
                "name": self.name,
                "arguments": {
                    "allow": list(map(_with_flags, self._patterns[0])),
                    "deny": list(map(_with_flags, self._patterns[1])),
                    "allowed_domains": list(self.allowed_domains),
                    "follow": str(self.follow),
                    "follow_listings": str(self.follow_listings),
                    "requisites": str(self.requisites),
                },
                "overrides": [method for method in _OWN_CODE if self._overrides(method)],
            },
        )

    def frontier_takes_as_link(self, request: Request) -> bool:
        """A request that is no more than an address becomes a page like any other."""
        return (
            request.method == "GET"
            and not (request.callback or request.errback or request.cb_kwargs)
            and not (request.body or request.cookies or self._overrides("parse"))
            and _ROUTINE_META.issuperset(request.meta)
            and _ROUTINE_HEADERS.issuperset(request.headers)
        )

    async def frontier_response(self, response: Response) -> AsyncIterator[Any]:
        """The callback for every URL that the frontier chose."""
        scheduler = FrontierScheduler.of(self.crawler)
        fetch = scheduler.fetch_of(response.request)
        download = partial(download_for, self.crawler, response.request or Request(response.url))
        page = await fetch.parse(download) if fetch else None
        if fetch is None or page is None:
            return
        if not self._overrides("parse_page"):
            scheduler.pages[page] = fetch
            yield page
            return
        why_withheld = await fetch.store(page)  # `parse_page` sees only pages that are handed on
        if why_withheld is None:
            yield page
            async for result in self._own_results(page, rendered_response(response, fetch)):
                yield result

    async def _own_results(self, page: Page, response: Response) -> AsyncIterator[Any]:
        results = self.parse_page(page, response)
        if inspect.isawaitable(results):
            results = await results
        if not inspect.isasyncgen(results):
            results = arg_to_iter(results)
        async for result in as_async_generator(results):
            yield result

    def _read_seeds(self, config: Config) -> Iterator[Seed | BadSeed]:
        normaliser = Normaliser(config.url_strip_parameters, routes=config.render != "off")
        named = _several(self.seeds or self.start_urls)
        return itertools.chain(*[read_seeds(str(each), normaliser) for each in named])

    @cached_property
    def _local_scope(self) -> LocalScope:
        if not is_inspecting(self.crawler):
            return LocalScope("all", ())  # the crawl's frontier judges
        seeds = self._read_seeds(self._config)
        return LocalScope(self.scope, (each.address for each in seeds if isinstance(each, Seed)))

    def _hooks(self) -> LinkHooks:
        if isinstance(self.allowed_domains, str):
            self.allowed_domains = self.allowed_domains.replace(",", " ").split()
        return LinkHooks(
            self._pattern_refusal if any(self._patterns) or self.allowed_domains else None,
            self.should_follow if self._overrides("should_follow") else None,
            self.link_priority if self._overrides("link_priority") else None,
            _flag("requisites", self.requisites),
            _flag("follow", self.follow),
        )

    @property
    def _follows_listings(self) -> bool:
        return _flag("follow_listings", self.follow_listings) and _flag("follow", self.follow)

    def _overrides(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(FrontierSpider, method)

    @cached_property
    def _config(self) -> Config:
        return Config.from_settings(self.settings)

    @cached_property
    def _patterns(self) -> tuple[list[re.Pattern[str]], list[re.Pattern[str]]]:
        return _compile("allow", self.allow), _compile("deny", self.deny)

    def _pattern_refusal(self, url: str) -> str | None:
        allow, deny = self._patterns
        if any(pattern.search(url) for pattern in deny):
            return "deny"
        if self.allowed_domains:
            host = f".{urlsplit(url).hostname}"
            if not any(host.endswith(f".{name.lower()}") for name in self.allowed_domains):
                return "offsite"
        return None if not allow or any(pattern.search(url) for pattern in allow) else "allow"


def _several(value: str | Path | Iterable[Any]) -> list[Any]:
    return [value] if isinstance(value, str | Path | re.Pattern) else list(value)


def _with_flags(pattern: re.Pattern[str]) -> str:
    letters = "".join(each for each in "aimsx" if pattern.flags & re.RegexFlag[each.upper()])
    return f"(?{letters}){pattern.pattern}" if letters else pattern.pattern


def _flag(name: str, value: object) -> bool:
    try:
        return bool(FLAG.read(_SAID.get(str(value).lower(), value)))
    except (ValueError, TypeError):
        raise SetupError(f"{name} is {value!r}; make it {FLAG.wanted}.") from None


def _compile(name: str, patterns: str | Sequence[str]) -> list[re.Pattern[str]]:
    try:
        return [re.compile(pattern) for pattern in _several(patterns) if pattern]
    except re.error as error:
        raise SetupError(
            f"{name} holds {error.pattern!r}, which is no regular expression ({error}); correct it."
        ) from None
