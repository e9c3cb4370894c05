"""Turns a spider's requests into the frontier's entries."""

from __future__ import annotations

import secrets
from dataclasses import dataclass, field, replace

from scrapy import Request
from scrapy.crawler import Crawler
from w3lib.url import canonicalize_url
from xxhash import xxh3_64_digest

from crawler_project.frontier.messages import Entry, UrlLease
from crawler_project.policy import shapes
from crawler_project.policy.importance import SEED_IMPORTANCE
from crawler_project.policy.priority import importance_factor
from crawler_project.policy.urls import BadUrl, Normaliser, stored_address
from crawler_project.scheduler.forms import queued_address
from crawler_project.worker.process.seeding import seed_entry

START = b"start"  # the identity of `start()` as a source


@dataclass(eq=False, slots=True)
class Source:
    """Where requests come from: `start()`, a batch of start URLs, or a response.

    A source may run twice, on two workers or after a crash. A request with `dont_filter` is
    therefore known by its source, its fingerprint, and how many like it the source gave before.
    """

    identity: bytes
    parent: UrlLease | None = None  # None for start requests
    is_redirect: bool = False
    entries: list[Entry] | None = None  # if the source sees to adding them itself
    _given: dict[bytes, int] = field(default_factory=dict)

    def key_for(self, fingerprint: bytes) -> bytes:
        first = xxh3_64_digest(self.identity + fingerprint)
        earlier = self._given[first] = self._given.get(first, -1) + 1
        return xxh3_64_digest(first + earlier.to_bytes(8)) if earlier else first


class Intake:
    def __init__(
        self, crawler: Crawler, normaliser: Normaliser, limits: shapes.ShapeLimits
    ) -> None:
        assert crawler.spider
        self._normaliser, self._limits = normaliser, limits
        self._fingerprint = crawler.request_fingerprinter.fingerprint
        self._is_link = getattr(crawler.spider, "frontier_takes_as_link", lambda request: False)

    def entry(self, request: Request, source: Source | None) -> Entry:
        """Without its payload. Raises BadUrl."""
        if self._is_link(request):
            return self.page_entry(request, source)
        address = queued_address(request)
        parent = source.parent if source else None
        is_start = source is not None and parent is None
        return Entry(
            address,
            importance_factor(request.priority),
            kind="request",
            depth=_depth(request),
            referrer=parent.reference if parent else None,
            key=self._key(request, source),
            seed=is_start,
            trusted=is_start and seed_entry(address).trusted,
            any_scope=True,
        )

    def page_entry(self, request: Request, source: Source | None) -> Entry:
        """The request's URL as a page that the crawler sees to, within the crawl's scope."""
        address, depth = self._normaliser.resolve(request.url), _depth(request)
        if rule := shapes.refusal(address, depth, self._limits, listed=True):
            raise BadUrl(f"the rule {rule} refuses it")
        if source and source.parent is None:
            return seed_entry(address, request.priority or None)
        parent = source.parent if source else None
        share = (parent.importance if parent else SEED_IMPORTANCE) / 2
        entry = Entry(address, share * importance_factor(request.priority), depth=depth)
        return replace(entry, referrer=parent.reference) if parent else entry

    def _key(self, request: Request, source: Source | None) -> bytes:
        fingerprint = self._fingerprint(request)
        if request.meta.get("render"):  # Scrapy's leaves out the fragment, and so the route
            fingerprint += stored_address(request.url).path.partition("#")[2].encode()
        if source and (request.dont_filter or (source.is_redirect and _returns(request))):
            return source.key_for(fingerprint)
        return secrets.token_bytes(8) if request.dont_filter else xxh3_64_digest(fingerprint)


def _depth(request: Request) -> int:
    depth = request.meta.get("depth")
    return depth if type(depth) is int and depth > 0 else 0


def _returns(request: Request) -> bool:
    """A chain may come back to where it was, with a cookie or with its parameters reordered."""
    earlier = request.meta.get("redirect_urls", ())
    return canonicalize_url(request.url) in map(canonicalize_url, earlier)
