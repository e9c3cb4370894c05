"""Applies an operator's exclusions and robots.txt, as they stand when a URL is leased."""

from __future__ import annotations

from functools import lru_cache

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from crawler_project.items import Outcome
from crawler_project.middlewares.base import SchedulerPart, leave, refuse
from crawler_project.parse.robots import Rules
from crawler_project.scheduler.messages import Lease

# Long rules are fetched when needed, and kept up to this many characters in all.
_KEPT_CHARACTERS = 8_000_000
_short_rules = lru_cache(maxsize=2048)(Rules)


class RobotsMiddleware(SchedulerPart):
    """The frontier fetches each robots.txt before any page of its origin, in the host's turn."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._long_rules: dict[bytes, tuple[Rules, int]] = {}  # the least recently used first
        self._kept_characters = 0

    async def process_request(self, request: Request) -> None:
        visit = self.scheduler.visit_of(request)
        if visit is None or visit.lease.kind == "robots":
            return
        lease = visit.lease
        if lease.denial:
            refuse(visit, lease.denial, f"{lease.address.host} has no public address")
        if self.context.excluded and self.context.is_excluded(lease.url):
            refuse(visit, Outcome.EXCLUDED)
        if lease.robots_rules != "" and not (await self._rules(lease)).allows(lease.url):
            refuse(visit, Outcome.ROBOTS_DENIED)

    def process_response(self, request: Request, response: Response) -> Response:
        visit = self.scheduler.visit_of(request)
        if visit and visit.lease.kind == "robots":
            leave(request)
        return response

    async def _rules(self, lease: Lease) -> Rules:
        if lease.robots_rules is not None:
            return _short_rules(lease.robots_rules)
        version = lease.robots_version or b""
        kept = self._long_rules.pop(version, None)
        if kept is None:
            version, text = await self.context.frontier.robots_rules(lease.address)
            kept = self._long_rules.pop(version, None)
            if kept is None:
                kept = Rules(text), len(text)
                self._kept_characters += len(text)
        self._long_rules[version] = kept
        while self._kept_characters > _KEPT_CHARACTERS:
            self._kept_characters -= self._long_rules.pop(next(iter(self._long_rules)))[1]
        return kept[0]
