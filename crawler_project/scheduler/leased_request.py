"""A fetch while Scrapy has its request, and what a middleware's replacement of that means."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from scrapy import Request

from crawler_project.items import Outcome
from crawler_project.policy.masking import password_inputs
from crawler_project.policy.outcomes import outcome_of
from crawler_project.scheduler.intake import Source
from crawler_project.scheduler.kept_requests import KeptRequests
from crawler_project.worker.fetch.fetch import Fetch

logger = logging.getLogger(__name__)

_MAX_REPLACEMENTS = 10

# "hand-over": it gets the turn, which is still unused. "schedule": it is a request of its own.
Replacement = Literal["hand-over", "schedule", "settled"]


@dataclass(eq=False)
class LeasedRequest:
    fetch: Fetch
    url: str  # as the request spelled it at first
    replacements: int = 0
    is_clearing: bool = False  # it has reached the last middleware, and will use its turn

    @cached_property
    def source(self) -> Source:
        """Of the requests that its callback or errback yields."""
        return Source(self.fetch.lease.fetch_id.encode(), self.fetch.lease)

    @cached_property
    def password_inputs(self) -> set[str]:
        """The names of those on its page."""
        exchange = self.fetch.results.exchange
        return password_inputs(exchange.body) if exchange else set()

    def replace(
        self, request: Request, new: Request, kept: KeptRequests, retry_times: int
    ) -> Replacement:
        """A downloader middleware has returned `new` in place of `request`."""
        fetch, results, is_same_url = self.fetch, self.fetch.results, new.url == self.url
        if is_same_url and results.downloaded is None:
            # Scrapy's retries of a denied request have a limit of their own.
            self.replacements += new.meta.get("retry_times") == request.meta.get("retry_times")
            if self.replacements <= _MAX_REPLACEMENTS:
                self.is_clearing = False
                return "hand-over"
            logger.error("A downloader middleware keeps replacing %s with itself.", request)
            fetch.set_outcome(Outcome.PROCESSING_ERROR, "a middleware keeps replacing the request")
            return "settled"
        is_own = fetch.lease.kind == "request"
        is_redirect = new.meta.get("redirect_times") != request.meta.get("redirect_times")
        if is_redirect or not is_same_url or (is_own and not new.dont_filter):
            fetch.redirect(new.url, is_replacement=not is_redirect)
            return "schedule" if is_own else "settled"
        if is_own:
            fetch.retry(kept.pack_retry(fetch.lease, new))
        elif results.is_page:
            if fetch.lease.attempts < retry_times:
                fetch.retry()
            if results.exchange and outcome_of(results.exchange) is Outcome.FETCHED:
                fetch.set_outcome(Outcome.IGNORED, "a middleware turned the answer down")
        return "settled"
