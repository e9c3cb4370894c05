"""Resolves a request's host, and refuses addresses that are not public."""

from __future__ import annotations

from functools import cached_property

from scrapy import Request
from scrapy.exceptions import CannotResolveHostError

from crawler_project.fetch.dns import DnsFailure, NoSuchHost
from crawler_project.items import Exchange, Outcome
from crawler_project.middlewares.base import SchedulerPart, refuse
from crawler_project.policy.addresses import AddressGuard


class AddressMiddleware(SchedulerPart):
    """The download connects to the very address that was checked here."""

    @cached_property
    def _guard(self) -> AddressGuard:
        return AddressGuard(self.context.config.crawl_allowed_networks)

    async def process_request(self, request: Request) -> None:
        visit = self.scheduler.visit_of(request)
        if visit is None:
            return
        host = visit.lease.address.host
        try:
            addresses = await self.context.dns.resolve(host)
        except (NoSuchHost, DnsFailure) as error:
            if request.meta.get("proxy"):  # which may know names that we do not
                return
            problem = Outcome.NO_SUCH_HOST if isinstance(error, NoSuchHost) else Outcome.DNS_FAILED
            exchange = Exchange(url=request.url, problem=problem, detail=str(error))
            self.scheduler.worker.release(visit, exchange)
            raise CannotResolveHostError(str(error)) from None
        allowed = [one for one in addresses if visit.lease.trusted or self._guard.allows(one)]
        if not allowed:
            refuse(visit, Outcome.ADDRESS_REFUSED, f"{addresses[0]} is not a public address")
        visit.address = allowed[0]
